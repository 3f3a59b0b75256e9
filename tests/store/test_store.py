import json
import subprocess
import sys

import numpy as np
import pytest
import zarr

from harness import cli, identities, rows_of, run, save, tree
from reid_core._support.errors import StoreBusyError
from reid_core.methods.adaptive import Adaptive
from reid_core.results.snapshot import Snapshot, reading
from reid_core.store import lock
from reid_core.store.manifest import FORMAT
from reid_core.store.store import Store
from reid_core.store.writer import writing


@pytest.fixture(params=["disk", "s3"])
def location(request, tmp_path, table):
    url = request.getfixturevalue("bucket") if request.param == "s3" else str(tmp_path / "store")
    run(url, table)
    return url


@pytest.mark.filterwarnings("error")
def test_plain_zarr_reads_everything(store, site):
    root = zarr.open_group(store, mode="r")
    assert root.attrs["reidnet_format"] == FORMAT
    assert all(node[...] is not None for _, node in root.members(None) if hasattr(node, "shape"))
    manifest = root["versions/1"].attrs
    assert manifest["settings"]["method"] == "adaptive"
    assert manifest["rounds"][0]["round"] == 1
    (day,) = manifest["days"].values()
    rows = root["arrays"][day["table"]]
    features = root["arrays"][str(rows["part"][...][5])]["features"][int(rows["offset"][5])]
    given = site["features"][rows["position"][5]]
    np.testing.assert_allclose(features, given / np.linalg.norm(given), rtol=1e-5)


def test_a_folder_of_other_things_is_left_alone(table):
    before = tree(table.parent)
    assert "not a reidnet store" in run(table.parent, table, code=2).err
    assert "is a file" in run(table, table, code=2).err
    assert tree(table.parent) == before


def test_a_newer_format_is_refused_untouched(store, table):
    zarr.open_group(store).attrs["reidnet_format"] = FORMAT + 1
    before = tree(store)
    assert "Upgrade reidnet" in run(store, table, code=2).err
    assert "Upgrade reidnet" in cli("status", store, code=2).err
    assert "Upgrade reidnet" in cli("forget", store, "--identity", 1, code=2).err
    assert tree(store) == before


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda f: {"features": np.where(np.arange(len(f))[:, None] == 3, np.nan, f)}, "Row 3"),
        (lambda f: {"features": f * (np.arange(len(f))[:, None] != 4)}, "all zeros"),
        (lambda f: {"features": f[1:]}, "one value per row"),
        (lambda f: {"camera": None}, "camera"),
    ],
)
def test_bad_input_leaves_everything_as_it_was(store, site, tmp_path, change, message):
    bad = save(tmp_path / "bad.npz", site, **change(site["features"]))
    (tmp_path / "empty").mkdir()
    before = tree(tmp_path)
    for target in (store, tmp_path / "new", tmp_path / "empty"):
        error = run(target, bad, code=2).err.splitlines()[-1]
        assert "bad.npz" in error
        assert message in error
    assert tree(tmp_path) == before


def test_a_failed_stage_publishes_nothing(store, site, tmp_path, monkeypatch):
    before = identities(store)
    monkeypatch.setattr(Adaptive, "result", lambda self: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        run(store, save(tmp_path / "more.npz", site, features=-site["features"]))
    assert Store(store).latest().version == 1
    assert identities(store) == before


def test_arrays_never_change_and_do_not_pile_up(store, site, table):
    first = tree(store / "arrays")
    sizes = []
    for number in range(6):
        run(store, save(table, site, label=site["label"] + number + 1))
        sizes.append(len(tree(store)))
        assert all(first.get(path, now) == now for path, now in tree(store / "arrays").items())
    assert Store(store).latest().version == 7
    assert len(set(sizes[1:])) == 1


def test_a_lost_chunk_is_an_error_and_not_zeros(store):
    next(store.glob("arrays/part-*/features/c.0.0")).unlink()
    assert "has no arrays/part-" in cli("evaluate", store, code=1).err


def test_a_reader_starts_again_if_its_version_is_cleared_away(store):
    versions = []

    def work(snapshot):
        versions.append(snapshot.manifest.version)
        if len(versions) == 1:
            cli("forget", store, "--camera", "cam1")
        return set(snapshot.rows["camera"])

    assert reading(store, work) == {"cam2", "cam3", "cam4"}
    assert versions == [1, 2]


def test_a_second_writer_is_told_to_wait(location, table):
    with writing(Store(location)):
        assert "Another run" in run(location, table, "--refit", code=1).err
        assert len(Snapshot(location).rows)
    run(location, table, "--refit")


def test_a_dead_writers_lock_frees_itself(location, table):
    script = (
        "import os, sys; from reid_core.store import store, writer\n"
        "with writer.writing(store.Store(sys.argv[1])): os._exit(0)"
    )
    subprocess.run([sys.executable, "-c", script, location], check=True)
    assert lock.holder(Store(location).nodes)
    assert "Nothing new" in run(location, table).out


def test_a_writer_that_lost_its_lock_cannot_commit(location, table, site, monkeypatch):
    with writing(Store(location)) as stalled:
        lease = stalled.nodes.read("locks/1")
        stalled.nodes.write("locks/1", lease | {"expires": 0})
        for label in (7, 8, 9):
            run(location, save(table, site, label=site["label"] + label))
        with pytest.raises(StoreBusyError):
            stalled.commit(stalled.base)
        # Not even if it stalls between checking its lock and writing.
        monkeypatch.setattr(stalled.lock, "check", lambda: None)
        with pytest.raises(StoreBusyError):
            stalled.commit(stalled.base)
    assert list(rows_of(location)["label"].astype(int)) == list(site["label"] + 9)


def test_status_as_json(store, site):
    status = json.loads(cli("status", store, "--json").out)
    assert status["tracklets"] == len(site["camera"])
    assert status["identities"] == rows_of(store)["identity"].nunique()
    assert "Nothing is published" in cli("status", store.parent / "other", code=2).err


@pytest.mark.parametrize(
    ("pattern", "code"), [("versions/1/zarr.json", 2), ("arrays/table-*/start/c.0", 1)]
)
def test_a_damaged_file_is_named(store, pattern, code):
    next(store.glob(pattern)).write_bytes(b"cut short")
    assert "is damaged" in cli("evaluate", store, code=code).err
