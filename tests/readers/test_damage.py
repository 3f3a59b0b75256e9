"""Damaged input is the file's fault, with a message. A fault of reidnet's never is."""

import gzip
import io
import random
import zipfile

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy.io import savemat

from reid_core._support.errors import InputError
from reid_core.readers.discovery import discover
from reid_core.readers.labels import attach, read_labels
from reid_core.readers.reading import read
from reid_core.readers.tracks import frame_files
from reid_core.readers.tracks.lines import parse
from reid_core.readers.tracks.reading import interpret, of_video
from reid_core.settings import Settings

FEATURES = np.random.default_rng(0).normal(size=(3, 4))
COLUMNS = {"camera": ["a", "a", "b"], "track_id": [1, 1, 2], "start": [1.5, 2, 3]}
WORDS = [
    *(
        b"",
        b",",
        b";",
        b"\t",
        b'"',
        b"\n",
        b"\r",
        b" ",
        b"\0",
        b"\xff",
        b"-1",
        b"0",
        b"nan",
        b"inf",
    ),
    *(b"1e400", b"9" * 30, b"[]", b"[1 2]", b"13/13/2026", b"9999-99-99", b"0001-01-01", b"#"),
    *(b"camera", b"id", b"date", b"box", b"path", b"class", b"start_ms", "\u0663\u00b2".encode()),
]
TEXTS = {
    "table.csv": "camera,track,date,time,bbox,f0,f1\na,1,2026-01-31,09:00,[1 2 3 4],1,2\n"
    "b,2,,,,3,1\n",
    "lists.csv": 'cam,start,end,x,y,w,h,feat\na,31/01/2026 9:00,,1,2,3,4,"[1, 2]"\n',
    "footage.csv": "path,camera,start\na.mp4,1,2026-01-31 09:00\nb.mp4,2,\n",
    "labels": "camera,track,label,source,start\na,1,Ann,x.mp4,2\na,1,Bob,,100\n",
    "tracks": "1,1,10,10,20,40,1,1,1\n2,1,11,10,20,40,1,1,1\n2,2,90,10,20,40,0,3,1\n",
    "tracks with a header": "frame;id;bbox;class;camera\n1;1;[1 2 30 40];person;a\n"
    "2;1;[1 2 30 40];0;a\n",
    "tracks of a frame": "0 0.5 0.5 0.1 0.3 7\n2 0.2 0.5 0.1 0.1 0.9 8\n",
}  # fmt: skip


def written(write):
    write(buffer := io.BytesIO())
    return buffer.getvalue()


def zipped_crops(buffer):
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a/1/1.png", written(lambda to: Image.new("RGB", (4, 9)).save(to, "PNG")))


BINARIES = {
    "a.npz": lambda to: np.savez(to, features=FEATURES, box=np.ones((3, 4)), **COLUMNS),
    "a.npy": lambda to: np.save(to, FEATURES),
    "a.parquet": pd.DataFrame(COLUMNS | {"features": [*FEATURES], "box": [*FEATURES]}).to_parquet,
    "a.mat": lambda to: savemat(to, {"query_f": FEATURES, "query_cam": [1, 2, 3]}),
    "a.csv.gz": lambda to: to.write(gzip.compress(TEXTS["table.csv"].encode(), mtime=0)),
    "a.zip": zipped_crops,
}


def damaged(data, rng, *, is_text):
    data = bytearray(data)
    for _ in range(rng.randint(1, 3)):
        at = rng.randrange(len(data) + 1)
        if is_text:
            data[at : at + rng.choice([0, 1, 2, 5, 12])] = rng.choice(WORDS)
        else:
            data[at : at + 1] = rng.randbytes(1)
    return bytes(data)


def use(name, data, folder):
    """Do with a file all that a run does."""
    if name.startswith("tracks"):
        lines = frame_files.parse({"a_1.txt": data}) if "frame" in name else parse(data)
        interpret(of_video(lines, "a", "a.mp4", is_shared=False), (320, 160), is_truth=False)
        return
    (folder / name).write_bytes(data)
    if name == "labels":
        rows = {"camera": "a", "tracklet": "1", "source": "x.mp4", "label": "", "start": [1, 99]}
        attach(pd.DataFrame(rows).assign(end=100), read_labels(folder / name))
        return
    beside = {"footage.csv": ("a.mp4", ""), "a.npy": ("a.csv", "camera\n1\n2\n3\n")}
    if name in beside:
        (folder / beside[name][0]).write_text(beside[name][1])
    footage = {"tracks": str(folder / "a.mp4")}  # An empty file, which spares a detector.
    settings = Settings(embedder={"model": "lomo"}, timezone="Europe/Paris", footage=footage)
    for source in discover([str(folder)], settings).sources:
        source.outline(settings)
        source.inspect(settings)
        if name != "footage.csv":
            read(source, settings)


@pytest.mark.parametrize("count", [20, pytest.param(1000, marks=pytest.mark.slow)])
@pytest.mark.parametrize("name", [*TEXTS, *BINARIES])
def test_any_damage_gives_a_result_or_a_message(tmp_path, name, count):
    data = TEXTS[name].encode() if name in TEXTS else written(BINARIES[name])
    use(name, data, tmp_path)
    rng, refused = random.Random(count), 0
    for _ in range(count):
        try:
            use(name, damaged(data, rng, is_text=name in TEXTS), tmp_path)
        except InputError:
            refused += 1
    assert refused


@pytest.mark.parametrize("error", [TypeError, IndexError, ValueError])
@pytest.mark.parametrize("name", ["table.csv", "a.npz", "a.parquet", "a.mat", "a.npy"])
def test_a_fault_of_ours_is_not_blamed_on_the_file(tmp_path, monkeypatch, name, error):
    def fail(*_):
        raise error

    monkeypatch.setattr("reid_core.readers.tables.assembly.assemble", fail)
    with pytest.raises(error) as raised:
        use(name, TEXTS[name].encode() if name in TEXTS else written(BINARIES[name]), tmp_path)
    assert not isinstance(raised.value, InputError)


def test_a_date_with_no_month_is_named(tmp_path):
    with pytest.raises(InputError, match="13/13/2026, which is no date"):
        use("a.csv", b"camera,start,f0,f1\na,13/13/2026,1,2\n", tmp_path)


def test_a_matrix_of_an_unknown_type_does_not_crash_the_process(tmp_path):
    doubles = np.array([9, FEATURES.nbytes], "<u4").tobytes()
    data = written(BINARIES["a.mat"]).replace(doubles, b"\xee" + doubles[1:])
    with pytest.raises(InputError, match="neither real numbers nor text"):
        use("a.mat", data, tmp_path)
