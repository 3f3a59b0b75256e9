"""Which tracklet is which: ids and file names are only hints."""

import av
import numpy as np
import pandas as pd
import pytest

from harness import cli, identities, rows_of, run, save
from reid_core.results.snapshot import Snapshot
from reid_core.simulation.site import simulate

SECOND = np.timedelta64(1, "s")


def night(day, *, dated=True):
    """A day's table, from a tracker that numbers from 0 again."""
    table = simulate(40, 3, dimensions=32, day=day)
    table["tracklet"] = np.arange(len(table["camera"]))
    if not dated:
        midnight = table["start"].astype("datetime64[D]")
        table |= {name: (table[name] - midnight) / SECOND for name in ("start", "end")}
    return table


def size(table):
    return len(table["camera"])


def test_ids_that_restart_at_noon_are_other_people(tmp_path):
    table = night(0)
    restarted = np.arange(size(table)) % (size(table) // 2)
    run(tmp_path / "store", save(tmp_path / "day.npz", table, tracklet=restarted))
    assert len(rows_of(tmp_path / "store")) == size(table)


def test_a_features_export_of_two_days_reads_back_whole(tmp_path):
    run(tmp_path / "store", *(save(tmp_path / f"{day}.npz", night(day)) for day in (0, 1)))
    cli("export", tmp_path / "store", "--what", "features", "--output", tmp_path / "all.parquet")
    run(tmp_path / "again", tmp_path / "all.parquet")
    assert len(rows_of(tmp_path / "again")) == size(night(0)) + size(night(1))


@pytest.mark.parametrize("times", ["dates", "seconds", "the same seconds", "none"])
def test_strangers_in_an_overwritten_file_take_no_keys(tmp_path, times):
    store, nights = tmp_path / "store", [night(day, dated=times == "dates") for day in range(3)]
    count = min(map(size, nights))
    changed = {
        "the same seconds": {name: nights[0][name][:count] for name in ("camera", "start", "end")},
        "none": {"start": None, "end": None},
    }.get(times, {})
    for table in nights:
        said = run(store, save(tmp_path / "today.npz", table, slice(count), **changed)).out
        assert "corrected" not in said
    assert len(rows_of(store)) == 3 * count


@pytest.mark.parametrize("runs_after_rotation", [False, True])
def test_a_table_that_grows_is_rotated_and_is_corrected(tmp_path, runs_after_rotation):
    store, inbox, table = tmp_path / "store", tmp_path / "inbox", night(0)
    for rows in (slice(100), slice(None)):
        save(inbox / "current.npz", table, rows)
        run(store, inbox)
    before = rows_of(store).set_index("key")["start"]
    (inbox / "current.npz").rename(inbox / "monday.npz")
    if runs_after_rotation:
        run(store, inbox)
    later = {name: table[name] + 3600 * SECOND for name in ("start", "end")}
    save(inbox / "monday.npz", table, **later)
    run(store, inbox)
    after = rows_of(store).set_index("key")["start"]
    assert (after - before).round().to_dict() == dict.fromkeys(before.index, 3600)


def test_a_rounded_copy_adds_nothing_and_brings_nobody_back(store, site, tmp_path):
    cli("forget", store, "--identity", 1)
    before = identities(store)
    run(store, save(tmp_path / "half.npz", site, features=site["features"].astype(np.float16)))
    assert identities(store) == before


def record(source, path, seconds):
    """The start of a video as a transport stream, as a recorder has written it so far."""
    with av.open(str(source)) as given, av.open(str(path), "w") as file:
        stream = file.add_stream_from_template(given.streams.video[0])
        for packet in given.demux(video=0):
            if packet.dts is not None and packet.dts * packet.time_base < seconds:
                packet.stream = stream
                file.mux(packet)
    return path


def test_a_transport_stream_that_grows(data, models, tmp_path):
    (source,), video = (data / "pets09").rglob("*.mp4"), tmp_path / "street.ts"
    options = "--embedder", "lomo", "--detector", models / "yolox_nano.onnx"
    run(store := tmp_path / "store", record(source, video, 14), *options)
    before = Snapshot(store)
    still_in_view = before.rows[before.rows["end"] > before.rows["end"].max() - 0.5]
    person = still_in_view.sort_values("start")["identity"].iloc[0]
    erased_boxes = np.vstack(before.boxes(before.rows[before.rows["identity"] == person]))
    cli("forget", store, "--identity", person)

    run(store, record(source, video, 30))
    run(whole := tmp_path / "whole", video, *options)

    def others(snapshot):
        """The times of the tracklets that have none of the erased boxes."""
        shows_them = [
            (np.abs(boxes[:, None] - erased_boxes).max(axis=2) < 1).any()
            for boxes in snapshot.boxes(snapshot.rows)
        ]
        return sorted(snapshot.rows[~np.array(shows_them)][["start", "end"]].to_numpy().tolist())

    assert len(others(Snapshot(store))) == len(rows_of(store))
    assert others(Snapshot(store)) == others(Snapshot(whole))
    assert len(rows_of(whole)) > len(rows_of(store)) > len(before.rows)


def frames(table):
    """A table with a row for each second of each tracklet, in order of time."""
    seconds = ((table["end"] - table["start"]) / SECOND).astype(int)
    rows = np.repeat(np.arange(size(table)), seconds)
    age = np.concatenate([np.arange(count) for count in seconds])
    noise = np.random.default_rng(0).normal(size=(len(rows), 32))
    features = table["features"][rows]
    columns = {name: table[name][rows] for name in ("camera", "tracklet")} | {
        "features": features + 0.2 * noise * features.std(),
        "start": table["start"][rows] + age * SECOND,
    }
    return {name: values[np.argsort(columns["start"])] for name, values in columns.items()}


@pytest.mark.parametrize("forgets", [False, True])
@pytest.mark.parametrize("change", ["grows and is corrected", "rolls on"])
def test_a_tracklet_in_progress_is_known_again(tmp_path, change, forgets):
    store, table = tmp_path / "store", frames(night(0))
    cut = np.flatnonzero(table["tracklet"] == 60)[3]
    run(store, save(tmp_path / "live.npz", table, slice(cut + 2)))
    erased = 0
    if forgets:
        person = rows_of(store).query("tracklet == '60'")["identity"].item()
        erased = (rows_of(store)["identity"] == person).sum()
        cli("forget", store, "--identity", person)
    if change == "rolls on":
        run(store, save(tmp_path / "live.npz", table, slice(cut - 1, None)))
    else:
        run(store, save(tmp_path / "live.npz", table, start=table["start"] + 3600 * SECOND))
    assert len(rows_of(store)) == size(night(0)) - erased


def test_a_file_that_grows_and_is_renamed_before_any_tracklet_has_ended(tmp_path):
    store, inbox, rows = tmp_path / "store", tmp_path / "inbox", np.arange(60)
    looks = np.random.default_rng(0).normal(size=(60, 8)) / 5 + np.eye(8)[rows % 3]
    table = pd.DataFrame(looks).add_prefix("f").assign(camera="door", tracklet=rows % 3, start=rows)
    inbox.mkdir()
    table[:30].to_csv(inbox / "current.csv", index=False)
    run(store, inbox)
    cli("forget", store, "--identity", 1)
    (inbox / "current.csv").unlink()
    table.to_csv(inbox / "monday.csv", index=False)
    run(store, inbox)
    assert rows_of(store)[["key", "end"]].to_numpy().tolist() == [[2, 58], [3, 59]]


@pytest.mark.parametrize("together", [False, True])
@pytest.mark.parametrize(("dimensions", "decimals"), [(128, 2), (512, 2), (2048, 3)])
def test_a_copy_with_short_decimals_and_whole_seconds(tmp_path, dimensions, decimals, together):
    store, table = tmp_path / "store", simulate(20, 3, dimensions=dimensions)
    features = table["features"] / np.linalg.norm(table["features"], axis=1, keepdims=True)
    rounded = {name: table[name].astype("datetime64[s]") for name in ("start", "end")}
    rounded |= {"features": features.round(decimals), "tracklet": None}
    save(tmp_path / "inbox" / "day.npz", table)
    kept = size(table)
    if not together:
        run(store, tmp_path / "inbox")
        cli("forget", store, "--identity", 1)
        kept = len(rows_of(store))
    save(tmp_path / "inbox" / "rounded.npz", table, **rounded)
    assert "corrected" not in run(store, tmp_path / "inbox").out
    assert len(rows_of(store)) == kept
