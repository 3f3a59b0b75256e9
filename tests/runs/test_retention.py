"""Nothing stays past ``retention_days``, and nothing is lost to it unmentioned."""

import time

import numpy as np
import pytest

from harness import cli, rows_of, run, save
from reid_core.simulation.site import FIRST_DAY

YEAR = np.timedelta64(365, "D")


@pytest.fixture
def set_day(monkeypatch):
    """Sets the clock to some days after the start of the simulated site's day."""
    return lambda day: monkeypatch.setattr(time, "time", lambda: FIRST_DAY + day * 86400.0)


@pytest.fixture
def keeping_a_week(table, tmp_path, set_day):
    set_day(1)
    run(tmp_path / "store", table.parent, "--set", "retention_days=7")
    return tmp_path / "store"


def moved(site, path, camera, shift):
    shift = (site["camera"] == camera) * shift
    return save(path, site, start=site["start"] + shift, end=site["end"] + shift)


@pytest.mark.parametrize(("inbox", "code"), [("empty", 0), ("broken", 3)])
def test_it_runs_whatever_the_inbox_holds(keeping_a_week, table, set_day, inbox, code):
    table.unlink()
    if inbox == "broken":
        table.with_name("next.npz").write_bytes(b"cut short")
    set_day(9)
    run(keeping_a_week, table.parent, code=code)
    assert rows_of(keeping_a_week).empty


@pytest.mark.parametrize("runner", [["--in-process"], []])
def test_it_runs_when_the_inbox_is_gone(keeping_a_week, tmp_path, set_day, runner):
    set_day(9)
    cli("run", tmp_path / "unmounted", "--store", keeping_a_week, *runner, code=2)
    assert rows_of(keeping_a_week).empty


def test_rows_dated_in_the_future_age_from_their_arrival(site, tmp_path, set_day):
    store, table = tmp_path / "store", moved(site, tmp_path / "site.npz", "cam1", 70 * YEAR)
    set_day(1)
    assert "cam1" in run(store, table, "--set", "retention_days=7").err
    assert len(rows_of(store)) == len(site["camera"])
    set_day(9)
    run(store, table)
    assert rows_of(store).empty
    run(store, save(tmp_path / "copy.npz", dict(np.load(table)), slice(1, None)))
    assert rows_of(store).empty


def test_a_camera_whose_clock_was_reset_is_kept_and_named(site, tmp_path, set_day):
    store, table = tmp_path / "store", moved(site, tmp_path / "site.npz", "cam1", -26 * YEAR)
    set_day(1)
    assert "cam1" in run(store, table, "--set", "retention_days=7").err
    assert len(rows_of(store)) == len(site["camera"])


@pytest.mark.parametrize("years", [-1, 70])
def test_a_camera_s_name_gives_the_terminal_no_orders(years, site, tmp_path, set_day):
    site = site | {"camera": np.char.replace(site["camera"].astype("U9"), "cam1", "a\x1b[2J")}
    table = moved(site, tmp_path / "site.npz", "a\x1b[2J", years * YEAR)
    set_day(1)
    said = run(tmp_path / "store", table, "--set", "retention_days=7").err
    assert "a?[2J: " in said
    assert "\x1b[2J" not in said


def test_rows_that_were_too_old_are_named_and_come_in_once_it_is_raised(site, tmp_path, set_day):
    store, table = tmp_path / "store", moved(site, tmp_path / "site.npz", "cam1", -YEAR)
    set_day(1)
    assert "cam1" in run(store, table, "--set", "retention_days=7").err
    assert "cam1" not in set(rows_of(store)["camera"])
    run(store, "--set", "retention_days=400")
    assert len(rows_of(store)) == len(site["camera"])
