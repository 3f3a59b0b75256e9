"""Input past a limit is refused by the real command, in little memory, and leaves no store."""

import io
import json
import os
import subprocess
import sys
import zipfile

import numpy as np
import pyarrow as pa
from pyarrow import parquet
from scipy.io import savemat

from reid_core._support import limits

# One process runs every case, as starting it takes longer than all the refusals.
CAPPED = """
import contextlib, io, json, pathlib, resource, sys
resource.setrlimit(resource.RLIMIT_DATA, (2 * 2**30,) * 2)
from reid_flows.cli import main

endings = {}
for path in sorted(pathlib.Path(sys.argv[1]).iterdir()):
    sys.argv = ["reidnet", "run", str(path), "--store", f"{path}.zarr", "--in-process"]
    sys.argv += ["--embedder", "lomo"]
    with contextlib.redirect_stderr(io.StringIO()) as said:
        try:
            main()
        except BaseException as ending:
            endings[path.name] = getattr(ending, "code", repr(ending)), said.getvalue()
print(json.dumps(endings))
"""
WIDE = np.ones((1, limits.DIMENSIONS + 1), np.float32)
NUMBERED = [f"f{number}" for number in range(WIDE.size)]
CAMERAS = np.arange(limits.CAMERAS + 1)
ROWS = limits.ROWS_PER_FILE + 1


def claim(path, compression=zipfile.ZIP_STORED, **arrays):
    """An .npz of headers alone, from each array's type and shape."""
    arrays.setdefault("camera", ("i1", arrays["features"][1][:1]))
    with zipfile.ZipFile(path, "w", compression) as archive:
        for name, (kind, shape) in arrays.items():
            layout = {"descr": kind, "fortran_order": False, "shape": shape}
            np.lib.format.write_array_header_1_0(header := io.BytesIO(), layout)
            archive.writestr(f"{name}.npy", header.getvalue())


def constant(rows):
    features = np.ones((rows, 2), "i1")
    features[1] = 1, 2  # Features that are all alike would be refused for that.
    return {"features": features, "camera": np.ones(rows, "i1")}


def repeated(path, batch, times):
    with parquet.ParquetWriter(path, batch.schema, compression="zstd") as writer:
        for _ in range(times):
            writer.write_table(batch)


def long_names(path, rows=4000, **options):
    """Gigabytes of camera names, from one that is stored once."""
    names = pa.DictionaryArray.from_arrays(np.zeros(rows, np.int32), ["x" * 2**20])
    table = pa.table({"f0": np.ones(rows), "f1": np.ones(rows), "camera": names})
    parquet.write_table(
        table, path, write_statistics=False, dictionary_pagesize_limit=2**24, **options
    )


def mat(path, features, cameras):
    parts = {"f": features, "cam": cameras, "label": cameras}
    arrays = {f"{split}_{name}": parts[name] for split in ("query", "gallery") for name in parts}
    savemat(path, arrays, do_compression=True)


def mat_claim(path, rows):
    """A MATLAB file whose last array claims more rows than it has."""
    savemat(path, {"query_cam": [1], "query_f": np.ones((7, 512))})
    shape, claimed = (np.array([count, 512], "<i4").tobytes() for count in (7, rows))
    path.write_bytes(path.read_bytes().replace(shape, claimed))


def lzma_crops(path):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_LZMA) as archive:
        archive.writestr("door/1/a.jpg", bytes(100))


def crops(path):
    (path / "door/1").mkdir(parents=True)
    (path / "door/1/a.ppm").write_bytes(b"P6 9000 9000 255 ")


DIMENSIONS = f"dimensions is past the limit of {limits.DIMENSIONS:,}"
TOO_MANY_CAMERAS = f"cameras is past the limit of {limits.CAMERAS:,}"
TOO_MANY_ROWS = f"rows is past the limit of {limits.ROWS_PER_FILE:,}"
BYTES = "unpacked bytes is past the limit"
UNBOUNDED = "cannot be held to a limit"
CASES = {
    "wide.npz": (DIMENSIONS, lambda path: np.savez(path, features=WIDE, camera=[1])),
    "wider.npz": (DIMENSIONS, lambda path: claim(path, features=("<f4", (3, 10**9)))),
    "wide.mat": (DIMENSIONS, lambda path: mat(path, WIDE, [1])),
    "wide.parquet": (
        DIMENSIONS,
        lambda path: parquet.write_table(pa.table({"features": list(WIDE), "camera": [1]}), path),
    ),
    # The broken last lines show that these are refused before they have been read.
    "wide.csv": (DIMENSIONS, lambda path: path.write_text(f'camera,{",".join(NUMBERED)}\n"')),
    "list.csv": (
        DIMENSIONS,
        lambda path: path.write_text(f'camera,features\n1,"{WIDE[0].tolist()}"\n"'),
    ),
    "cameras.npz": (
        TOO_MANY_CAMERAS,
        lambda path: np.savez(path, features=np.ones((len(CAMERAS), 2)), camera=CAMERAS),
    ),
    "cameras.csv": (
        TOO_MANY_CAMERAS,
        lambda path: path.write_text("camera,f0,f1\n" + "".join(f"{n},1,2\n" for n in CAMERAS)),
    ),
    "long.npz": (TOO_MANY_ROWS, lambda path: claim(path, features=("<f2", (ROWS, 2)))),
    "long.mat": (TOO_MANY_ROWS, lambda path: mat_claim(path, ROWS)),
    "long.parquet": (
        TOO_MANY_ROWS,
        lambda path: repeated(
            path, pa.table(dict.fromkeys(["f0", "f1", "camera"], np.ones(10**6, "i1"))), 21
        ),
    ),
    "untimed.npz": (
        f"at once is past the limit of {limits.ROWS_PER_FIT:,}",
        lambda path: np.savez(path, **constant(limits.ROWS_PER_FIT + 1)),
    ),
    "crowded.npz": (
        f"at once is past the limit of {limits.ROWS_PER_FIT:,}",
        lambda path: np.savez(path, **constant(rows := 2_100_000), start=np.ones(rows, "i1")),
    ),
    "constant.npz": (BYTES, lambda path: np.savez_compressed(path, **constant(10**7))),
    "claim.npz": (BYTES, lambda path: claim(path, features=("<f4", (4 * 10**6, 512)))),
    "claim.mat": (BYTES, lambda path: mat_claim(path, 2 * 10**6)),
    "together.npz": (
        BYTES,
        lambda path: claim(path, features=("<f4", (10**5, 512)), camera=("<U500", (10**5,))),
    ),
    "uneven.npz": (
        "one value per row",
        lambda path: claim(path, features=("<f4", (3, 8)), camera=("<i8", (10**9,))),
    ),
    "categories.parquet": (BYTES, long_names),
    "names.parquet": (BYTES, lambda path: long_names(path, store_schema=False)),
    "cells.mat": (UNBOUNDED, lambda path: mat(path, np.array([[1, "a"]], object), [1])),
    "bzip2.npz": (
        UNBOUNDED,
        lambda path: claim(path, zipfile.ZIP_BZIP2, features=("<f4", (3, 8))),
    ),
    "lzma.zip": (UNBOUNDED, lzma_crops),
    "crops": ("pixels is past the limit", crops),
}


def test_input_past_a_limit_is_refused_under_a_memory_cap(tmp_path):
    for name, (_, write) in CASES.items():
        write(tmp_path / name)
    assert max(path.stat().st_size for path in tmp_path.iterdir()) < 10**7
    done = subprocess.run(
        [sys.executable, "-c", CAPPED, tmp_path],
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    endings = json.loads(done.stdout.splitlines()[-1])
    for name, (message, _) in CASES.items():
        code, said = endings[name]
        errors = [line for line in said.splitlines() if line.startswith("Error: ")]
        assert (code, len(errors)) == (2, 1), (name, said)
        assert message in errors[0], name
    assert not list(tmp_path.glob("*.zarr"))
