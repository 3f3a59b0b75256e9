"""Position in a whole run, on simulated cameras."""

import json

import numpy as np
import pytest

from harness import cli, run, save
from plaza import CORNERS, Camera, film, together
from reid_core.results.snapshot import Snapshot

A, B, C = CORNERS
SITES = {
    "flat": lambda: film(CORNERS),
    "wrong clocks": lambda: film([A, B._replace(ahead=31.4), C._replace(ahead=-600)]),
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
