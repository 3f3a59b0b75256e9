"""Stores that earlier releases wrote open, search and grow. See ``released/write.py``."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import zarr

from harness import cli, identities, rows_of, run, save, tree
from reid_core.runs import read_step
from reid_core.simulation.site import simulate
from reid_core.store.manifest import FORMAT
from reid_core.store.store import Store

ARCHIVES = sorted(Path(__file__).with_name("released").glob("*.tar.xz"))
WRITTEN_IN = "/tmp/site"
INPUTS = {
    **dict.fromkeys(["tables", "erased", "ccm", "joint-bayesian"], "tables"),
    **dict.fromkeys(["tracked", "tracked-erased", "detected"], "door.mkv"),
}


@pytest.fixture(params=ARCHIVES, ids=lambda archive: archive.name)
def released(request, tmp_path):
    """A release's stores and their inputs, as if it had written them in this folder."""
    shutil.unpack_archive(request.param, tmp_path, filter="data")
    for document in tmp_path.rglob("zarr.json"):
        document.write_text(document.read_text().replace(WRITTEN_IN, str(tmp_path)))
    for folder in tmp_path.glob("*.zarr/arrays/sources-*/place"):
        places = zarr.open_array(folder)
        places[:] = np.strings.replace(places[:], WRITTEN_IN, str(tmp_path))
    return tmp_path


@pytest.mark.parametrize("name", INPUTS)
def test_it_opens_whole_and_reading_changes_nothing(released, name):
    store, output = released / f"{name}.zarr", released / "now.csv"
    before = tree(store)
    cli("export", store, "--output", output)
    then = pd.read_csv(released / f"{name}.csv")
    pd.testing.assert_frame_equal(pd.read_csv(output)[then.columns], then)
    assert json.loads(cli("status", store, "--json").out)["tracklets"] == len(then)
    cli("search", store, "--tracklet", then["key"][0])
    cli("report", store, "--output", released / "report.html")
    assert tree(store) == before


@pytest.mark.parametrize("name", ["tables", "ccm", "joint-bayesian"])
def test_its_model_still_finds_people(released, name):
    scores = json.loads(cli("evaluate", released / f"{name}.zarr", "--json").out)
    assert scores["retrieval"]["map"] > scores["baseline"]["map"]


@pytest.mark.parametrize("name", INPUTS)
def test_no_input_is_read_again(released, name, monkeypatch):
    store = released / f"{name}.zarr"
    before = identities(store)
    monkeypatch.setattr(read_step, "read", None)
    run(store, released / INPUTS[name])
    assert identities(store) == before


@pytest.mark.parametrize("name", ["tables", "erased", "ccm", "joint-bayesian"])
def test_it_takes_another_day(released, name):
    store, day = released / f"{name}.zarr", simulate(30, 3, dimensions=16, day=2)
    before = rows_of(store)
    save(released / "tables" / "day2.npz", day)
    run(store, released / "tables")
    assert len(rows_of(store)) == len(before) + len(day["camera"])
    assert set(before["key"]) <= set(rows_of(store)["key"])
    assert Store(store).format == FORMAT


def test_an_erased_person_stays_out_of_a_table_that_grows(released):
    store, table = released / "erased.zarr", released / "tables" / "day0.npz"
    before, day = len(rows_of(store)), dict(np.load(table))
    more = simulate(5, 3, dimensions=16, day=3)
    more["tracklet"] = more["tracklet"] + 1000
    save(table, {name: np.concatenate([day[name], more[name]]) for name in day})
    run(store, released / "tables")
    assert len(rows_of(store)) == before + len(more["camera"])


@pytest.mark.parametrize(("name", "keys"), [("tracked", [1, 2, 3]), ("tracked-erased", [1, 3])])
def test_its_video_can_grow(released, name, keys):
    store = released / f"{name}.zarr"
    for suffix in ("mkv", "txt"):
        shutil.copy(released / f"door-grown.{suffix}", released / f"door.{suffix}")
    run(store, released / "door.mkv", "--tracks", released / "door.txt")
    rows = rows_of(store).sort_values("key")
    assert list(rows["key"]) == keys
    assert rows["end"].max() == pytest.approx(7)


def test_it_can_forget(released):
    store = released / "tables.zarr"
    kept = {key: identity for key, identity in identities(store).items() if identity != 2}
    cli("forget", store, "--identity", 2)
    run(store, released / "tables", "--refit")
    assert identities(store).keys() == kept.keys()
