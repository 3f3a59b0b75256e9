"""What a run says that it understood, and what it refuses because it cannot be right."""

import gzip

import numpy as np
import pandas as pd
import pytest

from fixtures.footage import walker
from harness import cli, identities, rows_of, run, save
from reid_core._support.errors import InputError
from reid_core.runs.labelling import agreement
from reid_core.simulation.site import simulate
from reid_core.tracklets.table import Tracklets

NINE = pd.Timestamp("2024-01-31T09:00Z").timestamp()
LOMO = ("--embedder", "lomo")


@pytest.fixture(scope="module")
def small():
    """A simulated site whose times are seconds from 0, and whose ids count from 0."""
    site = simulate(people=25, cameras=3, dimensions=16, noise=0.3)
    zero = site["start"].min()
    ids = np.arange(len(site["camera"]))
    times = {name: (site[name] - zero) / np.timedelta64(1, "s") for name in ("start", "end")}
    return site | times | {"tracklet": ids}


def test_a_dry_run_accounts_for_every_file_and_writes_nothing(tmp_path):
    inbox = tmp_path / "inbox"
    table = "cam,track_id,timestamp,vector,note\nHall,1,2024-01-31 09:00,[1 2],\n"
    empty = "door/20240131_090000.mp4 door/20240131_100000.mp4 door/x.mp4 b.feather c.npz d.jpg"
    for name in empty.split():
        (inbox / name).parent.mkdir(parents=True, exist_ok=True)
        (inbox / name).touch()
    (inbox / "a.csv.gz").write_bytes(gzip.compress(table.encode()))
    (inbox / "e\x1b[2J.csv").write_text("camera,looks\n1,2\n")
    options = "--dry-run", "--set", "timezone=Europe/Paris", "--tracks", tmp_path / "t"
    (tmp_path / "t").mkdir()
    for name in ("20240131_090000", "20240131_100000", "x"):
        (tmp_path / f"t/{name}.txt").write_text("frame,id,x1,y1,x2,y2\n")
    said = " ".join(run(tmp_path / "store", inbox, *options, code=3).out.split())
    for words in (
        "Found 5 sources",
        "Camera door 3 sources starts 2024-01-31 09:00:00+01:00 to 2024-01-31 10:00:00+01:00 "
        "(Europe/Paris)",
        "Camera Hall 1 source starts 2024-01-31 09:00:00+01:00",
        "No start time is known for door/x.mp4",
        "vector as features, cam as camera, track_id as tracklet, timestamp as start.",
        "Not used: note",
        "x2 as right",
        "Cannot read c.npz",
        "Passed over b.feather: Feather is not read. Convert it: pd.read_feather",
        "Passed over d.jpg",
        "Passed over e?[2J.csv: It has no column 'features'",
    ):
        assert words in said
    assert not (tmp_path / "store").exists()


def test_a_run_describes_only_what_is_new(tmp_path, small):
    first = small["camera"] == small["camera"][0]
    save(tmp_path / "in/a.npz", small, first, camera=np.full(first.sum(), "Caf\u00e9 1"))
    assert "Camera Caf\u00e9 1" in run(tmp_path / "store", tmp_path / "in").err
    save(tmp_path / "in/b.npz", small, ~first, camera=np.full((~first).sum(), "CAFE\u03011"))
    said = run(tmp_path / "store", tmp_path / "in").err
    assert "Found 1 source to read, and 1 that the store has seen" in said
    assert f"Read {(~first).sum()} tracklets from 1 source" in said
    assert set(rows_of(tmp_path / "store")["camera"]) == {"Caf\u00e9 1"}


def per_frame(step):
    ids = np.arange(60) // 10
    return {"camera": ids % 2, "tracklet": ids, "start": np.arange(60) * step}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t: {"features": np.ones_like(t["features"])}, "all alike"),
        (lambda t: {"start": t["start"] * 1000, "end": t["end"] * 1000}, "milliseconds"),
        (lambda t: {"start": t["start"] * 1000, "end": None}, "milliseconds"),
        (lambda t: {"start": (t["start"] + NINE) * 1000, "end": None}, "start_ms"),
        (
            lambda t: {"start": t["start"] + NINE * (t["camera"] != t["camera"][0]), "end": None},
            "seconds from 0",
        ),
    ],
)
def test_a_table_that_cannot_be_right_is_refused(small, change, message):
    Tracklets.from_columns(small, check_sense=True)
    with pytest.raises(InputError, match=message):
        Tracklets.from_columns(small | change(small), check_sense=True)


def test_frames_in_milliseconds_are_refused_unless_their_unit_is_stated(tmp_path, kit):
    features = {"features": np.random.default_rng(0).normal(size=(60, 4))}
    with pytest.raises(InputError, match="200 s apart"):
        kit.read(save(tmp_path / "a.npz", features | per_frame(200)))
    for heading, step, tracklets in (("start_ms", 200, 6), ("time_s", 200, 60), ("start", 0.2, 6)):
        columns = features | per_frame(step)
        columns[heading] = columns.pop("start")
        assert len(*kit.read(save(tmp_path / "a.npz", columns))) == tracklets


@pytest.mark.parametrize("together", [True, False])
def test_a_camera_in_seconds_among_dated_ones_is_set_aside(tmp_path, small, together):
    odd = small["camera"] == small["camera"][0]
    dated = small | {"start": small["start"] + NINE, "end": small["end"] + NINE}
    save(tmp_path / "in/rest.npz", dated, ~odd)
    if not together:
        run(tmp_path / "store", tmp_path / "in")
    save(tmp_path / "in/odd.npz", small, odd)
    assert "odd.npz: The times of camera" in run(tmp_path / "store", tmp_path / "in", code=3).err
    assert len(rows_of(tmp_path / "store")) == (~odd).sum()
    save(tmp_path / "in/odd.npz", dated, odd)
    run(tmp_path / "store", tmp_path / "in")
    assert len(rows_of(tmp_path / "store")) == len(odd)


def test_unused_tracks_are_an_error(tmp_path, small):
    table = save(tmp_path / "a.npz", small)
    assert (
        "--tracks would go unused" in run(tmp_path / "s", table, "--tracks", tmp_path, code=2).err
    )


def test_labels_must_be_meant_for_these_tracklets(tmp_path, small):
    run(store := tmp_path / "store", save(tmp_path / "a.npz", small, label=None))
    true = pd.DataFrame({name: small[name] for name in ("camera", "tracklet", "label")})

    def label(lines, code=0):
        lines.to_csv(tmp_path / "labels.csv", index=False)
        return run(store, "--labels", tmp_path / "labels.csv", code=code).err

    strangers = true.assign(label=np.random.default_rng(0).permutation(true["label"]))
    assert "another tracker's ids" in label(true.assign(tracklet=true["tracklet"] + 900), 2)
    assert "no more alike than strangers" in label(strangers[5:], 2)
    assert "Spell them alike" in label(true.assign(camera="elsewhere"), 2)
    assert set(rows_of(store)["label"]) == {""}
    said = label(pd.concat([true[5:], true[:4].assign(camera="roof")]))
    assert (
        f"passed over 4 of {len(true) - 1} lines, for a camera that the store lacks: roof" in said
    )
    assert (rows_of(store)["label"] != "").sum() == len(true) - 5


def test_agreement_is_the_area_under_the_roc_curve():
    from sklearn.metrics import roc_auc_score

    labels = np.arange(40) // 4
    looks = np.random.default_rng(0).normal(size=(40, 10)) + np.eye(10)[labels]
    unit = (centred := looks - looks.mean(axis=0)) / np.linalg.norm(centred, axis=1)[:, None]
    pairs = np.triu_indices(40, 1)
    expected = roc_auc_score(np.equal.outer(labels, labels)[pairs], (unit @ unit.T)[pairs])
    assert agreement(looks, labels, np.zeros(40)) == pytest.approx(expected)


def test_cameras_that_get_better_names_keep_their_keys_and_ids(tmp_path, kit):
    def other(n):
        return [("green", 200 - 3 * n, 60)]

    for name, scene in (("door", walker), ("yard", other)):
        kit.film(tmp_path / f"in/monday/{name}.mp4", scene, 12)
    (tmp_path / "t").mkdir()
    (tmp_path / "t/door.txt").write_text("1,1,10,40,24,64\n1,-1,0,0,9,9\n9,1,34,40,24,64\n")
    (tmp_path / "t/yard.txt").write_text("1,1,200,60,24,64\n9,1,176,60,24,64\n")
    store = tmp_path / "store"
    said = run(store, tmp_path / "in", "--tracks", tmp_path / "t", *LOMO).err
    assert "monday/door.mp4: Left out 1 line whose id is -1" in said
    before = identities(store)
    cli("run", "--store", store, "--in-process", "--set", "footage.pattern={camera}")
    assert sorted(rows_of(store)["camera"]) == ["door", "yard"]
    assert identities(store) == before
