import json
import os
import shutil

import numpy as np
import pandas as pd
import pytest
import s3fs

from harness import cli, identities, rows_of, run, same_grouping, save, tree
from reid_core._support.executors import Threads
from reid_core.results.snapshot import Snapshot
from reid_core.runs import contents
from reid_core.runs.request import Request
from reid_core.runs.update import update
from reid_core.simulation.site import simulate
from reid_core.store.store import Store

DAY = np.timedelta64(1, "D")


def f1(store):
    return json.loads(cli("evaluate", store, "--json").out)["identities"]["f1"]


@pytest.mark.parametrize("method", ["adaptive", "ccm"])
def test_order_names_and_labels_do_not_matter(site, table, tmp_path, method):
    order = np.random.default_rng(0).permutation(len(site["camera"]))
    other = save(tmp_path / "other.npz", site, order, label=None, tracklet=np.arange(len(order)))
    run(tmp_path / "a", table, "--method", method)
    run(tmp_path / "b", other, "--method", method)
    assert list(rows_of(tmp_path / "a")["identity"][order]) == list(
        rows_of(tmp_path / "b")["identity"]
    )


def test_nothing_new_reads_and_writes_nothing(store, table, monkeypatch):
    before = tree(store)
    monkeypatch.setattr(contents, "open_file", None)
    assert "Nothing new" in cli("run", table.parent, "--store", store).out
    assert tree(store) == before


def test_a_renamed_or_repeated_file_adds_nothing(store, table):
    shutil.copy(table, table.with_name("copy.npz"))
    table.rename(table.with_name("renamed.npz"))
    assert "Nothing new" in run(store, table.parent).out
    assert Store(store).latest().version == 1


@pytest.mark.parametrize("times", [{}, {"start": None, "end": None}])
def test_overlapping_exports_add_each_tracklet_once(site, tmp_path, times):
    for number, rows in enumerate([slice(0, 100), slice(50, 150), slice(120, None)]):
        save(tmp_path / "inbox" / f"{number}.npz", site, rows, **times)
        if number:
            run(tmp_path / "store", tmp_path / "inbox")
    assert sorted(rows_of(tmp_path / "store")["tracklet"].astype(int)) == list(site["tracklet"])


def test_duplicate_rows_of_one_file_are_all_kept(site, tmp_path):
    twice = np.tile(np.arange(40), 2)
    run(tmp_path / "store", save(tmp_path / "twice.npz", site, twice, tracklet=None))
    assert len(rows_of(tmp_path / "store")) == 80


@pytest.mark.parametrize("times", [{}, {"start": None, "end": None}])
def test_a_file_overwritten_with_other_tracklets_loses_nothing(site, tmp_path, times):
    for rows in (slice(0, 80), slice(80, 160)):
        run(
            tmp_path / "store",
            save(tmp_path / "today.npz", site, rows, tracklet=np.arange(80), **times),
        )
    assert len(rows_of(tmp_path / "store")) == 160


def test_corrections_are_applied_and_can_be_undone(store, site, table):
    before, original = rows_of(store), table.read_bytes()
    moved = site["camera"] == "cam2"
    shift = np.where(moved, 3, 0) * DAY
    camera = np.where(moved, "door", site["camera"])
    save(table, site, camera=camera, start=site["start"] + shift, end=site["end"] + shift)
    assert f"{moved.sum()} tracklets corrected" in run(store, table).out
    after = rows_of(store)
    assert list(after["key"]) == list(before["key"])
    assert list(after["camera"]) == list(camera)
    np.testing.assert_allclose(after["start"] - before["start"], moved * 3 * 86400, atol=1e-3)
    assert not set(after["identity"][moved]) & set(after["identity"][~moved])

    table.write_bytes(original)
    run(store, table)
    pd.testing.assert_frame_equal(
        rows_of(store)[["key", "camera", "start"]], before[["key", "camera", "start"]]
    )
    assert Store(store).latest().identities == rows_of(store)["identity"].nunique()
    assert f1(store) > 90


def test_a_renamed_file_can_be_corrected(store, site, table):
    table = table.rename(table.with_name("renamed.npz"))
    run(store, table.parent)
    run(store, save(table, site, camera=np.char.add("new", site["camera"].astype(str))).parent)
    assert set(rows_of(store)["camera"].str[:3]) == {"new"}


def test_a_rolling_export_that_numbers_its_rows_afresh_loses_nothing(site, tmp_path):
    for rows in (slice(0, 80), slice(40, 120)):
        columns = {"tracklet": np.arange(80), "start": None, "end": None}
        run(tmp_path / "store", save(tmp_path / "latest.npz", site, rows, **columns))
    assert len(rows_of(tmp_path / "store")) == 120


def test_a_setting_that_cannot_reach_an_overwritten_file_is_refused(store, site, table):
    run(store, save(table, site, slice(50)))
    assert "--refit" in run(store, "--set", "timezone=Asia/Tokyo", code=2).err


def test_labels_change_without_matching_again(store, site, table, tmp_path):
    before = identities(store)
    assert "round" not in run(store, save(table, site, label=site["label"] + 1000)).out
    assert rows_of(store)["label"].astype(int).min() == 1000
    (labels := tmp_path / "labels.csv").write_text(
        f"camera,track,label\n{site['camera'][0]},0,Ada\n"
    )
    run(store, "--labels", labels)
    assert rows_of(store)["label"][0] == "Ada"
    assert "Nothing new" in run(store, table, "--labels", labels).out
    assert identities(store) == before


def test_a_changed_setting_is_applied_or_refused(store, table):
    before = tree(store)
    assert "--refit" in run(store, table, "--method", "ccm", code=2).err
    assert "--refit" in run(store, table, "--set", "horizon_hours=2", code=2).err
    assert tree(store) == before
    run(store, "--method", "ccm", "--refit")
    assert "Nothing new" in run(store, table).out
    assert Store(store).published().settings["method"] == "ccm"


def test_a_changed_timezone_reaches_what_is_stored(store, table):
    before = rows_of(store)
    run(store, "--set", "timezone=Asia/Tokyo")
    np.testing.assert_allclose(before["start"] - rows_of(store)["start"], 9 * 3600)
    assert list(rows_of(store)["key"]) == list(before["key"])
    table.unlink()
    assert "--refit" in run(store, "--set", "timezone=UTC", code=2).err


def test_refit_keeps_ids(store):
    before = identities(store)
    run(store, "--refit")
    assert identities(store) == before


@pytest.mark.parametrize("arrival", ["by time", "late", "by camera"])
def test_batches_end_near_one_run_and_changes_let_a_table_follow(tmp_path, arrival):
    site = simulate(people=200, cameras=4, dimensions=64)
    run(tmp_path / "whole", save(tmp_path / "whole.npz", site))
    quarter = np.arange(len(site["camera"])) * 4 // len(site["camera"])
    batch = {"by time": quarter, "late": 3 - quarter, "by camera": pd.factorize(site["camera"])[0]}
    store, downstream, retired = tmp_path / "store", {}, set()
    for number in range(4):
        run(store, save(tmp_path / f"{number}.npz", site, batch[arrival] == number))
        now, changes = identities(store), Snapshot(store).changes().query("version == @number + 1")
        assert [downstream[key] for key in changes["key"]] == list(changes["old"])
        followed = downstream | dict(zip(changes["key"], changes["new"], strict=True))
        assert followed == {key: now[key] for key in downstream}
        assert not retired & set(now.values())
        retired |= set(downstream.values()) - set(now.values())
        downstream = now
        assert Store(store).latest().identities == len(set(now.values()))
    assert f1(store) > f1(tmp_path / "whole") - 3


def test_a_camera_that_was_re_aimed_still_matches(tmp_path):
    days = [simulate(people=200, cameras=4, dimensions=64, day=day) for day in (0, 1)]
    turned = days[1]["camera"] == "cam2"
    days[1]["features"][turned] += np.random.default_rng(0).normal(0, 0.1, 64).astype("f4")
    for name in ("start", "end"):
        days[1][name][turned] += np.timedelta64(90, "s")
    for day, columns in enumerate(days):
        run(tmp_path / "store", save(tmp_path / "inbox" / f"{day}.npz", columns))
    assert f1(tmp_path / "store") > 88


@pytest.mark.parametrize("at_once", [True, False])
def test_look_alikes_do_not_chain_over_days(site, tmp_path, at_once):
    noise = np.random.default_rng(0).normal(0, 0.02, (6, *site["features"].shape))
    for number in range(6):
        times = {name: site[name] + np.timedelta64(20 * number, "h") for name in ("start", "end")}
        save(
            tmp_path / "inbox" / f"{number}.npz",
            site,
            features=site["features"] + noise[number],
            **times,
        )
        if number == 5 or not at_once:
            run(tmp_path / "store", tmp_path / "inbox")
    spans = rows_of(tmp_path / "store").groupby("identity")["start"].agg(np.ptp) / 3600
    assert 19 < spans.max() <= 24


@pytest.mark.parametrize("name", ["{}.npz", "today.npz"])
def test_old_days_are_neither_read_nor_written(tmp_path, name):
    store = tmp_path / "store"
    for day in range(6):
        if day == 5:
            first = next(iter(Store(store).latest().days.values()))
            for key in (first.table, *first.parts):
                shutil.rmtree(store / "arrays" / key)
        run(store, save(tmp_path / name.format(day), simulate(30, 3, dimensions=16, day=day)))
    assert next(iter(Store(store).latest().days.values())) == first


def test_rows_without_times_join_the_batch_before(site, tmp_path):
    for half in (0, 1):
        untimed = save(tmp_path / f"{half}.npz", site, slice(half, None, 2), start=None, end=None)
        run(tmp_path / "store", untimed)
    assert (rows_of(tmp_path / "store").groupby("identity")["source"].nunique() == 2).sum() > 30


def test_only_train_rows_are_fitted_unless_there_are_none(site, tmp_path):
    split = np.where(np.arange(100) % 4, "gallery", "query")
    run(store := tmp_path / "store", save(tmp_path / "test.npz", site, slice(100), split=split))
    assert (rows_of(store)["identity"] > 0).all()
    run(store, save(tmp_path / "train.npz", site, slice(100, None)))
    assert list(rows_of(store)["identity"] > 0) == list(rows_of(store)["split"] == "train")


def test_a_broken_file_is_set_aside_until_it_changes(site, table, tmp_path):
    store, broken = tmp_path / "store", table.with_name("broken.npz")
    broken.write_bytes(table.read_bytes()[:999])
    save(table.with_name("wide.npz"), site, features=np.tile(site["features"], 2))
    errors = run(store, table.parent, code=3).err
    assert "Set aside broken.npz" in errors
    assert "64 dimensions" in errors
    assert "Nothing new" in run(store, table.parent).out
    assert "broken.npz" in cli("status", store).out
    save(broken, site, features=-site["features"])
    run(store, table.parent)
    assert "broken.npz" not in cli("status", store).out
    assert len(rows_of(store)) == 2 * len(site["camera"])


def test_a_schedule_outlasts_a_broken_file_and_a_wrong_clock(store, table):
    table.write_bytes(b"cut short")
    os.utime(table, (4e9, 4e9))
    request = Request(str(store), [str(table.parent)], {"retention_days": 1e-9}, scheduled=True)
    outcome = update(request, Threads())
    assert (len(outcome.set_aside), outcome.manifest.tracklets) == (1, 0)


def test_wide_features_are_reduced(site, store, tmp_path):
    basis = np.linalg.qr(np.random.default_rng(0).normal(size=(5000, 32)))[0]
    run(tmp_path / "wide", save(tmp_path / "wide.npz", site, features=site["features"] @ basis.T))
    snapshot = Snapshot(tmp_path / "wide")
    assert snapshot.features(snapshot.rows).shape[1] == 600
    assert f1(tmp_path / "wide") > f1(store) - 5


def test_a_store_on_s3_gives_the_same_identities(store, table, bucket):
    s3fs.S3FileSystem().put_file(str(table), f"{bucket}/inbox/site.npz")
    run(f"{bucket}/store", f"{bucket}/inbox")
    assert same_grouping(rows_of(f"{bucket}/store")["identity"], rows_of(store)["identity"])
    assert "Nothing new" in run(f"{bucket}/store", bucket).out
    assert "bucket" in run("s3://no-such-bucket/store", table, code=2).err


@pytest.mark.slow
def test_market_in_five_batches(data, tmp_path):
    market = dict(np.load(data / "market1501" / "new_site.npz"))
    train = np.flatnonzero(market["split"] == "train")
    run(tmp_path / "whole", save(tmp_path / "whole.npz", market, train))
    store, before = tmp_path / "store", {}
    for number, rows in enumerate(np.array_split(train[np.argsort(market["start"][train])], 5)):
        run(store, save(tmp_path / f"{number}.npz", market, rows))
        now = identities(store)
        if before:
            print(
                f"kept their id: {(kept := np.mean([now[k] == v for k, v in before.items()])):.1%}"
            )
            assert kept >= 0.95
        before = now
    print(f"F1 in batches {f1(store)}, in one run {f1(tmp_path / 'whole')}")
    assert f1(store) >= f1(tmp_path / "whole") - 3
