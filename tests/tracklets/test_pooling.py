import numpy as np
import pandas as pd
import pytest

from harness import cli, rows_of, run, save
from reid_core import InputError, simulate
from reid_core.results.snapshot import Snapshot
from reid_core.store import parts
from reid_core.tracklets.table import Tracklets


@pytest.mark.parametrize("frames", [1, 3])
def test_ids_that_restart_at_noon_name_other_tracklets(frames):
    site = simulate()
    afternoon = site["start"] >= np.datetime64("2026-01-01T12:00")
    site["tracklet"] = site["tracklet"] - afternoon * afternoon.argmax()
    rows = {name: values.repeat(frames, axis=0) for name, values in site.items()}
    if frames > 1:
        rows["start"] += np.tile(np.arange(frames), len(afternoon)) * np.timedelta64(2, "s")
        del rows["end"]
    table = Tracklets.from_columns(rows)
    assert len(table) == 1223
    unit = site["features"] / np.linalg.norm(site["features"], axis=1, keepdims=True)
    np.testing.assert_allclose(table.features, unit, atol=1e-6)


def test_a_pause_is_measured_from_the_last_frame_in_any_row_order():
    start = np.array([200.0, 0, 50, 100, 260])
    columns = {"features": np.eye(5), "camera": [1] * 5, "tracklet": [7] * 5, "start": start}
    rows = Tracklets.from_columns(columns).rows
    assert rows[["start", "end"]].to_numpy().tolist() == [[200, 260], [0, 100]]


@pytest.mark.parametrize("suffix", [".npz", ".csv", ".parquet"])
@pytest.mark.parametrize("times", [{}, {"start": None, "end": None}])
def test_an_export_of_two_days_reads_back_whole(tmp_path, suffix, times):
    for day in (0, 1):
        save(tmp_path / "in" / f"{day}.npz", simulate(20, 3, dimensions=16, day=day), **times)
    run(first := tmp_path / "first", tmp_path / "in")
    cli("export", first, "--what", "features", "--output", table := tmp_path / f"out{suffix}")
    run(tmp_path / "second", table)
    assert len(rows_of(tmp_path / "second")) == len(rows_of(first))


@pytest.mark.parametrize("suffix", [".npz", ".csv", ".parquet"])
def test_a_table_s_boxes_are_stored_with_their_times(tmp_path, suffix):
    box = np.array([[30, 5, 10, 20], [10, 5, 10, 20], [1, 1, np.nan, 1], [15.5, 5, 10, 20]])
    frames = {"camera": ["a"] * 4, "tracklet": [1, 1, 2, 1], "start": [104, 100, 7, 100.5]}
    table = pd.DataFrame(frames | {"f0": 1.0, "f1": 2.0})
    table[["left", "top", "width", "height"]] = box
    path = tmp_path / f"table{suffix}"
    if suffix == ".npz":
        np.savez(path, features=np.ones((4, 2)), box=box, **frames)
    else:
        (table.to_csv if suffix == ".csv" else table.to_parquet)(path, index=False)
    run(tmp_path / "store", path)
    stored = Snapshot(tmp_path / "store")
    walk, none = map(parts.timed_boxes, stored.boxes(stored.rows), [4, 0])
    np.testing.assert_allclose(walk[:, :2], [[0, 10], [0.5, 15.5], [4, 30]], rtol=1e-6)
    assert none.shape == (0, 5)
    assert "no boxes" in cli("export", stored.store.url, "--what=mot", "-o", tmp_path, code=2).err


def test_a_box_of_another_shape_is_refused():
    with pytest.raises(InputError, match="four numbers"):
        Tracklets.from_columns({"features": np.eye(2), "camera": [1, 2], "box": np.ones((2, 5))})
