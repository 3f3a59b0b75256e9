import csv
from collections import defaultdict
from datetime import datetime
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harness import cli, identities, rows_of, run, save, tree
from reid_core import open_store, simulate
from reid_core._support.private import atomic_file
from reid_core.results.exports.time_formats import iso_8601, timestamps
from reid_core.results.exports.writing import file_names
from reid_core.results.snapshot import Snapshot
from reid_core.store.store import Store


def exported(store, folder, what="identities", *options):
    cli("export", store, "--what", what, "--output", folder / "table.parquet", *options)
    return pd.read_parquet(folder / "table.parquet")


def csv_rows(store, folder, *options):
    cli("export", store, "--output", folder / "table.csv", *options)
    with open(folder / "table.csv", newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def test_identities_come_back_as_given(store, columns, tmp_path):
    table = exported(store, tmp_path)
    assert ",".join(table) == "key,tracklet,camera,source,start,end,identity,confidence"
    assert table["camera"].tolist() == columns["camera"].tolist()
    assert table["tracklet"].tolist() == list(map(str, columns["tracklet"]))
    assert str(table["start"].dt.tz) == "Asia/Kolkata"
    assert np.array_equal(table["start"].dt.tz_localize(None), columns["start"])
    expected = {f"t{key}": identity for key, identity in identities(store).items()}
    assert dict(zip(table["key"], table["identity"], strict=True)) == expected


def test_csv_has_iso_times_and_no_formula(store, columns, tmp_path):
    rows = csv_rows(store, tmp_path)
    assert [row["end"] for row in rows] == [f"{end}+05:30" for end in columns["end"]]
    assert {row["camera"] for row in rows} == set(columns["camera"]) - {"=1+1"} | {"'=1+1"}


def test_only_text_that_would_run_is_quoted(store_of, tmp_path):
    ids = ["-7", "+1-2", "@SUM(A1)", "007", "a,\rb", "-A1"]
    store = store_of({"features": np.eye(6), "camera": np.arange(6) % 2, "tracklet": np.array(ids)})
    written = [row["tracklet"] for row in csv_rows(store, tmp_path)]
    assert written == ["-7", "'+1-2", "'@SUM(A1)", "007", "a,\rb", "'-A1"]


@pytest.mark.parametrize("zone", ["America/St_Johns", "Europe/Paris"])
def test_iso_times_agree_with_pythons(zone):
    stamps = timestamps(pd.Series(np.arange(1.7e9, 1.74e9, 1e6) + 0.125), zone)
    assert iso_8601(stamps).tolist() == [t.isoformat(timespec="milliseconds") for t in stamps]


def test_journeys_and_transitions_follow_each_identity(store, tmp_path):
    walks, gaps = defaultdict(list), defaultdict(list)
    for row in rows_of(store).sort_values("start").itertuples():
        walks[row.identity].append(row)
    for before, after in (pair for walk in walks.values() for pair in pairwise(walk)):
        if before.camera != after.camera:
            gaps[before.camera, after.camera].append(after.start - before.end)

    journeys = exported(store, tmp_path, "journeys")
    assert list(journeys[["identity", "visit", "key"]].itertuples(index=False, name=None)) == [
        (identity, visit, f"t{row.key}")
        for identity in sorted(walks)
        for visit, row in enumerate(walks[identity], 1)
    ]
    routes = exported(store, tmp_path, "transitions").set_index(["from_camera", "to_camera"])
    assert routes["count"].to_dict() == {pair: len(found) for pair, found in gaps.items()}
    medians = {pair: np.median(found) for pair, found in gaps.items()}
    assert routes["median_seconds"].to_dict() == pytest.approx(medians, abs=0.002)


def test_periods_divide_the_rows_in_the_sites_zone(store, columns, tmp_path):
    cut = columns["start"][200]
    early = exported(store, tmp_path, "identities", "--until", cut)
    late = exported(store, tmp_path, "identities", "--since", cut)
    assert (len(early), len(late)) == (200, len(columns["start"]) - 200)


def test_present_keeps_whoever_was_in_view_at_any_moment(store_of, tmp_path):
    spans = {"before": (0, 9), "into": (5, 12), "across": (0, 30), "within": (11, 12)}
    spans |= {"out": (19, 25), "after": (20, 25)}
    start, end = np.array([*spans.values()]).T
    table = {"tracklet": np.array([*spans]), "camera": np.arange(6) % 2, "start": start, "end": end}
    store, period = store_of({"features": np.eye(6), **table}), ("--since", 10, "--until", 20)
    assert exported(store, tmp_path, "identities", *period)["tracklet"].tolist() == [
        "within",
        "out",
    ]
    present = exported(store, tmp_path, "identities", *period, "--present")
    assert present["tracklet"].tolist() == ["into", "across", "within", "out"]


@pytest.mark.parametrize("what", ["identities", "journeys", "features"])
def test_cameras_and_identities_filter_the_whole_table(what, store, tmp_path):
    whole = exported(store, tmp_path, what)
    filters = "--camera", "=1+1", "--camera", "../x", "--identity", 2, "--identity", 5
    expected = whole[whole["camera"].isin(["=1+1", "../x"]) & whole["identity"].isin([2, 5])]
    assert len(expected)
    assert exported(store, tmp_path, what, *filters)["key"].tolist() == expected["key"].tolist()


def test_a_camera_keeps_its_own_transitions_and_invents_none(store):
    whole = open_store(store).transitions()
    expected = whole[(whole["from_camera"] == "../x") | (whole["to_camera"] == "../x")]
    assert open_store(store).transitions(camera="../x").equals(expected.reset_index(drop=True))


def test_a_period_may_be_centuries_long_but_not_in_another_unit(store, columns, tmp_path):
    period = "--since", "0001-01-01", "--until", "2999-12-31"
    assert len(exported(store, tmp_path, "identities", *period)) == len(columns["start"])
    for time, message in (("20260301", "run together"), ("3600", "times are dates")):
        assert message in cli("export", store, "-o", tmp_path, "--since", time, code=2).err


@pytest.mark.parametrize("what", ["identities", "journeys", "transitions", "changes", "features"])
def test_an_empty_period_keeps_the_columns(what, store, tmp_path):
    everything = exported(store, tmp_path, what)
    nothing = exported(store, tmp_path, what, "--until", "2001-01-01")
    assert nothing.empty
    assert nothing.dtypes.equals(everything.dtypes)


def test_seconds_dates_and_no_times_in_one_store(store_of, tmp_path):
    features, camera = np.eye(6), np.array([1, 2])
    store = store_of(
        {"features": features[:2], "camera": camera, "start": np.array(["2026-01-01T10:00"] * 2)},
        {"features": features[2:4], "camera": camera, "start": np.array([1.5, 9]), "clock": camera},
        {"features": features[4:], "camera": camera},
    )
    rows = csv_rows(store, tmp_path)
    assert [row["start"] for row in rows[1:5]] == [
        "2026-01-01T10:00:00.000+00:00",
        "1.5",
        "9.0",
        "",
    ]
    assert [row["tracklet"] for row in rows] == ["0", "1"] * 3
    assert len(csv_rows(store, tmp_path, "--until", "2027-01-01")) == 2


def test_changes_let_a_copy_follow_the_store(tmp_path):
    site, store = simulate(people=100, cameras=4, noise=1.6), tmp_path / "site.zarr"
    run(store, save(tmp_path / "site.npz", site))
    copy = exported(store, tmp_path).set_index("key")["identity"].to_dict()
    run(store, "--method", "ccm", "--refit")
    cli("forget", store, "--identity", 1)
    changes = exported(store, tmp_path, "changes")
    assert {"removed"} < set(changes["change"])
    for change in changes.itertuples():
        assert copy.pop(change.key) == change.old
        if change.change != "removed":
            copy[change.key] = change.new
    assert copy == exported(store, tmp_path).set_index("key")["identity"].to_dict()
    tomorrow = datetime.now().timestamp() + 86_400
    assert exported(store, tmp_path, "changes", "--since", tomorrow).empty


@pytest.mark.parametrize("suffix", [".npz", ".parquet", ".csv"])
def test_features_keep_their_rows(suffix, store, columns, tmp_path, monkeypatch):
    monkeypatch.setattr("reid_core.results.exports.features._VALUES_AT_ONCE", 128 * 100)
    cli("export", store, "--what", "features", "--output", path := tmp_path / f"out{suffix}")
    table = {".npz": np.load, ".parquet": pd.read_parquet, ".csv": pd.read_csv}[suffix](path)
    features = table.filter(regex=r"^f\d") if suffix == ".csv" else np.stack(table["features"])
    given = columns["features"][np.asarray(table["tracklet"]).astype(int)]
    assert len(given) == len(columns["features"])
    assert np.allclose(features, given / np.linalg.norm(given, axis=1, keepdims=True), atol=1e-6)
    assert np.array_equal(
        table["pseudo_label"], np.unique(table["identity"], return_inverse=True)[1]
    )


def test_mot_files_stay_in_their_folder_with_one_box_a_frame(store, tmp_path, monkeypatch):
    def boxes(site, rows):
        return [
            np.array([[7, 1, 2, 3, 4], [10 + key, 1, 2, 3, 4]], np.float32) for key in rows["key"]
        ]

    monkeypatch.setattr(Snapshot, "boxes", boxes)
    as_if_footage = Store(store).published().model_copy(update={"embedder": {"model": "lomo"}})
    monkeypatch.setattr(Store, "published", lambda self: as_if_footage)
    cli("export", store, "--what", "mot", "--output", folder := tmp_path / "deep" / "mot")
    index, rows = pd.read_csv(folder / "index.csv"), rows_of(store)
    files = {path for path, content in tree(tmp_path).items() if content}
    assert files == {folder / name for name in ["index.csv", *index["file"]]}
    assert len(index) == 4
    for name, camera in zip(index["file"], index["camera"], strict=True):
        own, lines = (
            rows[rows["camera"] == camera.lstrip("'")],
            np.loadtxt(folder / name, delimiter=","),
        )
        expected = {(7, i) for i in own["identity"]} | {
            (10 + r.key, r.identity) for r in own.itertuples()
        }
        assert lines[:, :2].tolist() == sorted(map(list, expected))


@pytest.mark.slow
def test_mot_files_hold_the_given_boxes(videos, data, tmp_path):
    cli("export", videos, "--what", "mot", "--output", tmp_path)
    for track in (data / "nlpr_mct3" / "tracks").glob("*.txt"):
        given, written = (np.loadtxt(p, delimiter=",") for p in (track, tmp_path / track.name))
        before, after = ({*map(tuple, m[:, [0, 2, 3, 4, 5]].round(1))} for m in (given, written))
        assert after <= before
        assert len(after) > 0.99 * len(before)


@settings(derandomize=True, deadline=None)
@given(
    st.lists(st.text("aA./\\~2 _é\0", max_size=3) | st.sampled_from(["nul", "x" * 300]), max_size=9)
)
def test_file_names_are_harmless_and_distinct(names):
    safe = file_names(names)
    assert len({name.casefold() for name in safe}) == len(names)
    assert not any({*name} & {*"/\\\0"} or name[:1] == "." or len(name) > 200 for name in safe)


def test_a_failed_write_leaves_the_old_file(tmp_path):
    (path := tmp_path / "table.csv").write_text("old")
    with pytest.raises(KeyboardInterrupt), atomic_file(path) as file:
        file.write(b"half")
        raise KeyboardInterrupt
    assert tree(tmp_path) == {path: b"old"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--output", "out.xlsx"], ".csv or .parquet"),
        (["--output", "taken/out.csv"], "Cannot write"),
        (["--output", "out", "--what", "mot"], "no boxes"),
        (["--output", "out.csv", "--what", "mot"], "must be a folder"),
        (["--output", "out.csv", "--since", "soon"], "--since"),
        (["--output", "out.csv", "--present"], "--present needs a period"),
        (["--output", "out.csv", "--camera", "roof"], "no camera roof"),
        (["--output", "out.csv", "--identity", 9999], "no identity 9999"),
        (["--output", "out.csv", "--since", "2026-01-02", "--until", "2026-01-01"], "earlier"),
    ],
)
def test_mistakes_are_explained_and_write_nothing(options, message, store, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "taken").write_text("mine")
    assert message in cli("export", store, *options, code=2).err
    assert tree(tmp_path) == {tmp_path / "taken": b"mine"}


def test_a_date_cannot_select_among_seconds(store_of, tmp_path):
    store = store_of({"features": np.eye(2), "camera": np.arange(2), "start": np.array([5, 60])})
    refused = cli("export", store, "--output", tmp_path / "t.csv", "--until", "2026-01-01", code=2)
    assert "between 5 and 60" in refused.err
    assert len(csv_rows(store, tmp_path, "--since", 30)) == 1
