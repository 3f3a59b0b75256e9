"""Who counts as a person, on a drawn street."""

import json

import numpy as np
import pandas as pd
import pytest

from harness import cli, run, save
from reid_core import open_store
from reid_core.algorithms.visibility import visibility
from reid_core.results.snapshot import Snapshot
from reid_core.simulation.site import simulate
from reid_core.tracklets import people

RATE = 5


def track(seconds, *, speed=0.8, feet=400, share=1.0, sway=0.0):
    """Boxes of someone who walks ``speed`` heights a second, and shows a share of an adult."""
    time = np.arange(seconds * RATE + 1) / RATE
    height = share * feet / 2
    left = 50 + feet / 2 * (speed * time + sway * np.sin(time))
    boxes = np.broadcast_arrays(time * RATE, left, feet - height, height / 2.5, height)
    return np.column_stack(boxes)


CROWD = [track(6, feet=feet) for feet in range(200, 700, 50)]


def kind_of(*tracks, confidence=1.0):
    boxes = [*CROWD, *tracks]
    seconds = np.array([own[-1, 0] / RATE for own in boxes])
    rows = pd.DataFrame(visibility(seconds, boxes)._asdict())
    identity = np.minimum(np.arange(len(boxes)), len(CROWD))
    rows = rows.assign(identity=identity, confidence=confidence, start=0.0, end=seconds)
    return people.judge(rows)["kind"].iloc[-1]


@pytest.mark.parametrize(
    ("tracks", "kind"),
    [
        ([track(2)], "person"),
        ([track(2, feet=120)], "person"),
        ([track(8, speed=0)], "person"),
        ([track(600, speed=0, share=0.4, sway=0.05)], "person"),
        ([track(12, share=0.6)], "person"),
        ([track(0.6)], "glimpse"),
        ([track(0.4)] * 4, "glimpse"),
        ([track(5, speed=0.05, share=0.25)], "glimpse"),
        ([track(600, speed=0)], "ignored"),
        ([track(600, speed=0), track(3)], "person"),
    ],
    ids=[
        *("crosses", "crosses far away", "stands", "sits at a desk", "a child", "half a second"),
        *("flickers", "a head", "a mannequin", "stands and then leaves"),
    ],
)
def test_kinds(tracks, kind):
    assert kind_of(*tracks) == kind


def test_doubt_asks_for_more_evidence():
    assert kind_of(track(2), confidence=0.2) == "glimpse"
    assert kind_of(track(2), confidence=0.48) == "person"
    assert kind_of(track(8), confidence=0.0) == "person"


def status(store):
    return json.loads(cli("status", store, "--json").out)


def test_every_interface_counts_the_same_people(tmp_path):
    boxes = [*CROWD, track(0.4), track(300, speed=0)]
    owner = np.repeat(np.arange(len(boxes)), [len(own) for own in boxes])
    rows = np.vstack(boxes)
    columns = {"features": np.eye(32)[owner], "camera": owner * 0, "tracklet": owner}
    columns |= {"start": rows[:, 0] / RATE, "box": rows[:, 1:]}
    said = run(store := tmp_path / "store", save(tmp_path / "street.npz", columns)).out
    assert "10 people" in said
    assert "1 glimpse, 1 ignored" in cli("status", store).out
    assert [status(store)[name] for name in ("people", "glimpses", "ignored")] == [10, 1, 1]
    cli("export", store, "--what", "people", "--output", tmp_path / "people.csv")
    listed = pd.read_csv(tmp_path / "people.csv").groupby("kind")["seconds"].agg(list)
    assert listed.to_dict() == {"glimpse": [0.4], "ignored": [300], "person": [6] * 10}


def test_the_table_of_people_sums_up_the_identities(store):
    opened = open_store(store)
    table, rows = opened.people().set_index("identity"), opened.identities()
    for identity, own in rows.groupby("identity"):
        first, last = own["start"].min(), own["end"].max()
        assert table.loc[identity].to_dict() == {
            "kind": "person",
            "first": first,
            "last": last,
            "seconds": pytest.approx((last - first).total_seconds()),
            "cameras": own["camera"].nunique(),
            "tracklets": len(own),
            "confidence": pytest.approx(own["confidence"].mean(), abs=1e-3),
        }


def test_the_stored_count_follows_runs_and_erasures(tmp_path):
    store = tmp_path / "store"
    for day in (0, 1, 5):
        table = simulate(15, 3, dimensions=16, day=day)
        run(store, save(tmp_path / f"{day}.npz", table), "--set", "horizon_hours=3")
    for _ in range(2):
        assert people.head_count(Snapshot(store).judged).items() <= status(store).items()
        cli("forget", store, "--identity", Snapshot(store).rows["identity"].max())
