"""Position in a whole run, on simulated cameras."""

import json

import numpy as np
import pytest
from sites import seconds_in_two_rooms

from harness import cli, run, save
from plaza import CORNERS, Camera, film, together
from reid_core.algorithms.position import fragments
from reid_core.methods.adaptive.terms import position_steps
from reid_core.results.snapshot import Snapshot

A, B, C = CORNERS
SITES = {
    "flat": lambda: film(CORNERS),
    "wrong clocks": lambda: film([A, B._replace(ahead=31.4), C._replace(ahead=-600)]),
    "dressed alike": lambda: film(CORNERS, noise=1.3),
    "stairs": lambda: film(CORNERS, ground=lambda x, y: (0.6 * x).clip(0, 2)),
    "moved camera": lambda: together(
        film(CORNERS), film([A, B, Camera((-9, 9, 5))], begins=130, seed=1)
    ),
}


def f1(folder, table, **changed):
    run(folder / "store", save(folder / "site.npz", table, **changed))
    return json.loads(cli("evaluate", folder / "store", "--json").out)["identities"]["f1"]


@pytest.mark.parametrize("name", SITES)
def test_overlapping_views_are_put_together(name, tmp_path):
    assert f1(tmp_path, SITES[name]()) > 99


def test_recordings_of_unknown_start_are_put_in_step(tmp_path):
    table = film([A, B._replace(ahead=17)])
    assert f1(tmp_path, table, clock=table["camera"].astype(str)) > 99
    assert len(Snapshot(tmp_path / "store").model["floors"]["offset"]) == 1


def test_ground_that_no_map_fits_does_no_harm(tmp_path):
    table = film(CORNERS, ground=lambda x, y: 1.2 * np.sin(x) * np.cos(y))
    assert f1(tmp_path / "with", table) > f1(tmp_path / "without", table, box=None) - 1


def test_the_store_keeps_each_pairs_clock_offset_through_a_quiet_day(tmp_path):
    cameras, store = [A, B._replace(ahead=5), C], tmp_path / "store"
    run(store, save(tmp_path / "monday.npz", film(cameras)))
    quiet = film(cameras[:2], people=2, begins=3 * 86_400, seed=1)
    run(store, save(tmp_path / "thursday.npz", quiet))
    floors = Snapshot(store).model["floors"]
    offsets = dict(zip(map(tuple, floors["cameras"].tolist()), floors["offset"], strict=True))
    assert offsets == pytest.approx({("0", "1"): 5, ("0", "2"): 0, ("1", "2"): -5}, abs=0.2)


def disguised(table, share, seed=0):
    """The table, in which a share of the tracklets look like nobody."""
    random = np.random.default_rng(seed)
    ids, tracklet = np.unique(table["tracklet"], return_inverse=True)
    is_disguised = (random.random(len(ids)) < share)[tracklet, None]
    nobody = random.normal(size=(len(ids), 32))[tracklet]
    return table | {
        "features": np.where(is_disguised, nobody + table["features"] / 2, table["features"])
    }


def test_fragments_join_their_people(tmp_path, monkeypatch):
    table = disguised(film([A], people=100, seconds=400, noise=0.4), 0.15)
    monkeypatch.setattr(position_steps, "_SURE", np.inf)  # or walks would leave few fragments
    attached = f1(tmp_path / "with", table)
    monkeypatch.setattr(fragments, "SLIGHT", 0)
    assert attached > f1(tmp_path / "without", table) + 2


def test_twins_in_separate_rooms_are_two_people(tmp_path):
    here = film([A], people=12, noise=0.3)
    there = here | {"camera": here["camera"] + 1, "tracklet": here["tracklet"] + 1000}
    delay = np.random.default_rng(0).uniform(30, 90, 12) * (np.arange(12) > 0)
    there["start"] = there["start"] + delay[there["label"]]
    run(tmp_path / "store", save(tmp_path / "site.npz", together(here, there)))
    assert seconds_in_two_rooms(tmp_path / "store") == 0
    assert Snapshot(tmp_path / "store").rows["identity"].nunique() == 13


@pytest.mark.parametrize("case", ["no times", "one box", "one camera without", "all in one spot"])
def test_boxes_that_say_little_are_no_trouble(case, tmp_path):
    table = film(CORNERS, people=12, noise=0.3)
    changed = {
        "no times": {"start": None},
        "one box": {"tracklet": None},
        "one camera without": {"box": np.where(table["camera"][:, None], table["box"], np.nan)},
        "all in one spot": {"box": np.ones_like(table["box"])},
    }
    assert f1(tmp_path, table, **changed[case]) > 90


def test_people_are_followed_across_the_cut_between_two_runs_files(tmp_path):
    table = film([A], people=60, seconds=80, noise=0.4)
    is_late, store = table["start"] >= 40, tmp_path / "store"
    cut = np.intersect1d(table["tracklet"][is_late], table["tracklet"][~is_late])
    is_cut_off = is_late & np.isin(table["tracklet"], cut)
    table["features"][is_cut_off] = disguised(table, 1)["features"][is_cut_off]
    run(store, save(tmp_path / "first.npz", table, ~is_late))
    run(store, save(tmp_path / "second.npz", table, is_late))
    rows = Snapshot(store).rows
    halves = rows[rows["tracklet"].astype(int).isin(cut)].groupby("tracklet")["identity"]
    assert halves.size().tolist() == [2] * len(cut) and len(cut) >= 3
    assert (halves.nunique() == 1).all()
