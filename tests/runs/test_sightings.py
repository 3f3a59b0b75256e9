"""Which tracklet is which: ids and file names are only hints."""

import av
import numpy as np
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
