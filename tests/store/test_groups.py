import numpy as np
import pytest
import zarr

from reid_core._support.fingerprint import fingerprint
from reid_core.store import groups
from reid_core.store.arrays import ArrayStore, Ref
from reid_core.store.parts import View

ARRAYS = {
    "whole_chunks": np.arange(64, dtype=np.int32),
    "short_last_chunk": np.arange(42, dtype=np.float32).reshape(7, 2, 3),
    "rows_wider_than_a_chunk": np.arange(60.0).reshape(3, 20),
    "transposed": np.arange(12).reshape(3, 4).T,
    "big_endian": np.arange(5, dtype=">u2"),
    "flags": np.arange(100) % 3 == 0,
    "number": np.array(2.5),
    "word": np.array("door"),
    "text": np.array(["", "café", "門", "a\nb", "x" * 500, "last"], object),
    "no_rows": np.empty((0, 5), np.float32),
    "no_columns": np.empty((3, 0), np.int64),
    "no_text": np.array([], object),
}


@pytest.fixture(params=["disk", "s3", "memory"])
def written(request, tmp_path, monkeypatch):
    monkeypatch.setattr(groups, "_CHUNK_BYTES", 64)
    if request.param == "s3":
        url = request.getfixturevalue("bucket")
    else:
        url = str(tmp_path) if request.param == "disk" else None
    stored = groups.Groups(url)
    stored.write("key", {name: groups.storable(array) for name, array in ARRAYS.items()})
    return url, stored


def test_arrays_come_back_as_written_and_as_zarr_reads_them(written):
    url, stored = written
    assert stored.has("key")
    assert not stored.has("other")
    assert stored.names("key") == list(ARRAYS)
    for name, array in ARRAYS.items():
        found = stored.read("key", name)
        assert (found.shape, found.tolist()) == (array.shape, array.tolist()), name
        assert found.dtype.kind == "T" or found.dtype.name == array.dtype.name
        assert not found.flags.writeable
        if url:
            theirs = zarr.open_array(f"{url}/arrays/key/{name}", mode="r")
            assert np.asarray(theirs[...]).tolist() == array.tolist(), name


@pytest.mark.parametrize("written", ["disk"], indirect=True)
@pytest.mark.parametrize("file", ["whole_chunks/c.1", "text/c.0", "number/c", "flags/zarr.json"])
@pytest.mark.parametrize("kept", [0, 4, -4])
def test_a_file_cut_short_is_called_damaged(written, tmp_path, file, kept):
    path = tmp_path / "arrays/key" / file
    path.write_bytes(path.read_bytes()[:kept])
    with pytest.raises(OSError, match="is damaged"):
        written[1].read("key", path.parent.name)


def test_a_view_gathers_rows_and_is_named_without_reading_them():
    array_store, features = ArrayStore(), np.arange(8, dtype=np.float32).reshape(4, 2)
    view = View([(Ref(array_store, "part"), np.array([3, 1]), np.array([0, 1]))], 2)
    swapped = View([(Ref(array_store, "part"), np.array([3, 1]), np.array([1, 0]))], 2)
    assert fingerprint(view) != fingerprint(swapped)
    array_store.put("part", {"features": features})
    assert view["features"].tolist() == [[6, 7], [2, 3]]
    assert swapped["features"].tolist() == [[2, 3], [6, 7]]
