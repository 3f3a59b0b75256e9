import json
import time

import numpy as np
import pytest
import zarr

from harness import cli, identities, rows_of, run, save, tree
from reid_core.algorithms.similarity import projection
from reid_core.methods.adaptive import Adaptive
from reid_core.results.snapshot import Snapshot
from reid_core.simulation.site import FIRST_DAY, simulate
from reid_core.store import parts
from reid_core.store.store import Store


def vectors(store, width):
    """Every stored vector that is as wide as a feature, at unit length, whatever it belongs to."""
    arrays = [zarr.open_array(path.parent)[...] for path in store.glob("arrays/*/*/zarr.json")]
    found = [
        a.reshape(-1, width) for a in arrays if a.dtype.kind == "f" and a.shape[-1:] == (width,)
    ]
    stacked = np.concatenate(found).astype(float)
    return stacked / np.maximum(np.linalg.norm(stacked, axis=1, keepdims=True), 1e-12)


@pytest.mark.parametrize("method", ["adaptive", "ccm", "joint-bayesian"])
def test_nothing_of_a_forgotten_person_is_left(site, table, tmp_path, method):
    run(store := tmp_path / "store", table, "--method", method)
    run(store, save(table, site, label=site["label"] + 1))
    before = Snapshot(store)
    person = before.rows["identity"].value_counts().index[0]
    gone = before.rows[before.rows["identity"] == person]
    features = before.features(gone)
    assert (vectors(store, 32) @ features.T).max(axis=0).min() > 0.9999

    untouched = tree(store)
    assert (
        f"Would erase {len(gone)} " in cli("forget", store, "--identity", person, "--dry-run").out
    )
    assert tree(store) == untouched
    cli("forget", store, "--identity", person)

    assert (vectors(store, 32) @ features.T).max() < 0.999
    assert identities(store) == before.rows.drop(gone.index).set_index("key")["identity"].to_dict()
    assert set(Snapshot(store).changes().query("change == 'removed'")["key"]) == set(gone["key"])
    # The model is that of a store which never saw them, so it holds them in no other form either.
    run(
        clean := tmp_path / "clean",
        save(tmp_path / "rest.npz", site, before.rows.drop(gone.index)["position"]),
        "--method",
        method,
    )
    for name, group in Snapshot(store).model.items():
        np.testing.assert_equal(dict(group), dict(Snapshot(clean).model[name]))


def test_resume_data_goes_too(store, site, tmp_path, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(Adaptive, "result", lambda self: 1 / 0)
        run(store, save(tmp_path / "more.npz", site, features=-site["features"]))
    cli("forget", store, "--camera", "cam1")
    assert {path.name for path in store.glob("arrays/*-*")} == Store(store).latest().groups()
    assert [path.name for path in store.glob("versions/[0-9]*")] == ["2"]


def test_the_forgotten_do_not_come_back(store, site, table):
    cli("forget", store, "--camera", "cam1")
    left = identities(store)
    run(store, table)
    run(store, table, "--refit", "--set", "timezone=Europe/Paris")
    run(store, save(table, site, label=None))
    run(store, save(table, site, features=site["features"].astype("float16")))
    run(store, save(table.with_name("again.npz"), site, site["camera"] == "cam1"))
    assert identities(store).keys() == left.keys()
    assert "cam1" not in Store(store).latest().cameras


def test_forgetting_a_period_and_then_everything(store, site, table, tmp_path):
    cli("forget", store, "--before", "2026-01-01T12:00")
    assert len(rows_of(store)) == (site["start"] >= np.datetime64("2026-01-01T12:00")).sum()
    cli("forget", store, "--before", "2030-01-01")
    assert not Store(store).latest().model
    assert Store(store).published().identities == 0
    assert "Nothing to score" in cli("evaluate", store).out
    assert "no tracklets" in cli("evaluate", store, "--distances", tmp_path / "d.npy", code=2).err
    run(store, table, save(tmp_path / "next.npz", simulate(20, 4, dimensions=32, day=1)))
    assert set(rows_of(store)["source"]) == {"next.npz"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ([], "Choose what"),
        (["--identity", 1, "--camera", "cam1"], "Choose what"),
        (["--identity", 9999], "no identity 9999"),
        (["--camera", "roof"], "no camera 'roof'"),
        (["--before", "last week"], "--before"),
        (["--before", ""], "--before"),
        (["--before", "202601010900"], "run together"),
        (["--before", "8026010109"], "future"),
        (["--before", "3600"], "Give a date"),
    ],
)
def test_an_unclear_request_erases_nothing(store, options, message):
    before = tree(store)
    assert message in cli("forget", store, *options, code=2).err
    assert tree(store) == before


def test_retention_erases_on_schedule(site, tmp_path, monkeypatch):
    store, inbox = tmp_path / "store", tmp_path / "inbox"
    for day in range(7):
        monkeypatch.setattr(time, "time", lambda day=day: FIRST_DAY + (day + 1) * 86400.0)
        save(inbox / f"{day}.npz", simulate(20, 3, dimensions=16, day=day))
        run(store, inbox, "--set", "retention_days=4")
        assert set(rows_of(store)["source"]) == {
            f"{d}.npz" for d in range(max(day - 3, 0), day + 1)
        }
        assert Store(store).latest().identities == rows_of(store)["identity"].nunique()
    assert {path.name for path in store.glob("arrays/*-*")} == Store(store).latest().groups()


def test_a_date_on_another_clock_still_tells_the_age(site, tmp_path):
    table = save(tmp_path / "site.npz", site, clock=site["camera"])
    run(tmp_path / "store", table)
    cli("forget", tmp_path / "store", "--before", "2026-01-05")
    assert rows_of(tmp_path / "store").empty


def test_retention_goes_by_the_corrected_start(store, site, table, monkeypatch):
    monkeypatch.setattr(time, "time", lambda: FIRST_DAY + 86400.0)
    shift = (site["camera"] == "cam1") * np.timedelta64(9, "D")
    save(table, site, start=site["start"] - shift, end=site["end"] - shift)
    run(store, table, "--set", "retention_days=4")
    assert set(rows_of(store)["camera"]) == set(site["camera"]) - {"cam1"}


def test_seconds_that_are_no_dates_age_from_their_arrival(site, tmp_path):
    seconds = np.arange(len(site["camera"])) * 60.0
    table = save(tmp_path / "site.npz", site, start=seconds, end=None)
    run(tmp_path / "store", table, "--set", "retention_days=1")
    assert len(rows_of(tmp_path / "store")) == len(seconds)


def test_a_date_run_together_is_not_taken_for_seconds(site, tmp_path):
    seconds = np.arange(len(site["camera"])) * 60.0
    run(store := tmp_path / "store", save(tmp_path / "site.npz", site, start=seconds, end=None))
    assert "run together" in cli("forget", store, "--before", "20260301", code=2).err
    assert "Erased 2 " in cli("forget", store, "--before", "120").out


def test_a_store_left_with_too_few_labels_says_why_it_has_no_model(site, tmp_path):
    table = save(tmp_path / "site.npz", site, label=np.where(site["label"] < 2, site["label"], -1))
    run(store := tmp_path / "store", table, "--method", "joint-bayesian")
    person = rows_of(store).query("label == '0'")["identity"].iloc[0]
    assert "needs labels for two" in cli("forget", store, "--identity", person).out
    cli("report", store, "--output", tmp_path / "report.html")
    assert "No model could be learned" in (tmp_path / "report.html").read_text("utf-8")
    for command, *options in (["search", "--tracklet", "t2"], ["evaluate"]):
        assert "needs labels for two" in cli(command, store, *options, code=2).err
    run(store, "--method", "adaptive", "--refit")
    assert "Query" in cli("search", store, "--tracklet", "t2").out


def test_the_pca_of_wide_features_does_not_outlive_its_rows(tmp_path, monkeypatch):
    monkeypatch.setattr(projection, "WIDEST", 16)
    for module in (projection, parts):
        monkeypatch.setattr(module, "REDUCED", 8)
    store, means = tmp_path / "store", []
    for day in (0, 4, 6):
        monkeypatch.setattr(time, "time", lambda day=day: FIRST_DAY + (day + 1) * 86400.0)
        table = save(tmp_path / f"{day}.npz", simulate(20, 3, dimensions=32, day=day))
        run(store, table, "--set", "retention_days=5.5")
        means.append(Snapshot(store).projection["mean"])
    assert [np.array_equal(mean, means[0]) for mean in means] == [True, True, False]


@pytest.mark.parametrize(("rows", "days_later"), [(3, 2), (1, 26_000)])
def test_forgetting_keeps_a_model_of_the_busy_day(tmp_path, rows, days_later):
    def rank1():
        return json.loads(cli("evaluate", store, "--json").out)["retrieval"]["rank1"]

    busy, stray = (simulate(100, 4, dimensions=32, day=day) for day in (0, days_later))
    run(store := tmp_path / "store", save(tmp_path / "busy.npz", busy))
    before = rank1()
    run(store, save(tmp_path / "stray.npz", stray, slice(rows), label=None))
    cli("forget", store, "--identity", 1)
    assert rank1() > before - 2


@pytest.mark.parametrize("given", ["file", "folder"])
def test_a_files_name_goes_with_its_last_row(store, site, tmp_path, given):
    visitor = simulate(3, 1, dimensions=32, day=1)
    file = save(tmp_path / "inbox" / "visitor-name.npz", visitor, slice(2), camera=["gate"] * 2)
    run(store, file if given == "file" else file.parent)

    def traces():
        texts = [zarr.open_array(path.parent)[...] for path in store.glob("arrays/*/*/zarr.json")]
        documents = [path.read_text() for path in store.rglob("zarr.json")]
        return "visitor-name" in str([[text.tolist() for text in texts], documents])

    assert traces()
    cli("forget", store, "--camera", "gate")
    assert not traces()
    assert "Nothing new" in run(store, file.parent).out
    assert not traces()
