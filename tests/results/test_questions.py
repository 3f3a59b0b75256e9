import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from harness import cli, rows_of, run
from reid_core import open_store, simulate
from reid_core.algorithms.matching.doubts import Appearances
from reid_core.algorithms.similarity.cameras import unit
from reid_core.results.evaluation import identity_scores
from reid_core.results.questions import asking
from reid_core.results.questions.calibration import answers_shift
from reid_core.results.snapshot import Snapshot
from reid_core.store.corrections import Correction, Log


def f1(store):
    snapshot = Snapshot(store)
    return identity_scores(snapshot.rows, snapshot.settings)["f1"]


def test_a_planted_split_and_a_planted_merge_stand_out():
    random = np.random.default_rng(0)
    person = np.repeat(np.arange(60), 8)
    vectors = unit(random.normal(size=(60, 32))[person] + 0.5 * random.normal(size=(480, 32)))
    identity = np.where(person == 59, 5, person)
    identity[:4] = 59
    moment = np.zeros(480)
    appearances = Appearances(vectors, identity, np.arange(480) % 3, moment, horizon=10)

    alike = appearances.look_alikes()
    best = alike.likeness.argmax()
    assert (alike.first[best], alike.second[best]) == (0, 59)
    halves = appearances.halves()
    worst = halves.likeness.argmin()
    sides = (halves.members[side[worst]] for side in (halves.first, halves.second))
    assert sorted(person[rows].tolist() for rows in sides) == [[5] * 8, [59] * 8]

    moment[:4] = 11
    alike = Appearances(vectors, identity, np.arange(480) % 3, moment, horizon=10).look_alikes()
    assert 59 not in alike.second


@pytest.mark.parametrize("method", ["adaptive", "ccm"])
def test_answering_from_the_labels_removes_error_and_nothing_is_asked_twice(
    method, store_of, tmp_path
):
    site = simulate(people=80, cameras=4, dimensions=32, noise=1.1)
    store = store_of(
        {name: site[name] for name in ("features", "camera", "label")}, options=("--method", method)
    )
    rows, sheet, before = rows_of(store), tmp_path / "questions.csv", f1(store)
    label = dict(zip("t" + rows["key"].astype(str), rows["label"], strict=True))
    pairs = []
    for _ in range(3):
        cli("export", store, "--what", "questions", "--output", sheet)
        asked, earlier = pd.read_csv(sheet), asking.ranked(Snapshot(store))
        assert asked.columns[:3].tolist() == ["first", "second", "answer"]
        terms = asked[["prior", "looks", "time", "position"]].sum(axis=1)
        assert asked["probability"].tolist() == pytest.approx(expit(terms).tolist(), abs=0.005)
        together = asked["first_identity"] == asked["second_identity"]
        assert together.equals(asked["doubt"] == "merge")

        same = asked["first"].map(label) == asked["second"].map(label)
        asked["answer"] = same.map({True: "same", False: "different"})[:20]
        asked.to_csv(sheet, index=False)
        cli("correct", store, "--file", sheet)
        pairs += map(frozenset, asked[["first", "second"]][:20].to_numpy())
        assert asking.still_open(earlier, Snapshot(store)).index.min() >= 20
    assert len(set(pairs)) == 60
    assert f1(store) > before + 3


def test_where_looks_are_clear_the_first_questions_find_the_wrong_merges(store_of):
    """Its look-alikes stand far out from other strangers, but not as far as one person's halves."""
    site = simulate(people=300, cameras=6)
    store = store_of({name: site[name] for name in ("features", "camera", "start", "end", "label")})
    rows, asked = rows_of(store), open_store(store).questions()[:10]
    label = dict(zip("t" + rows["key"].astype(str), rows["label"], strict=True))
    same = asked["first"].map(label) == asked["second"].map(label)
    assert (same == (asked["doubt"] == "split")).sum() >= 4


def test_answers_that_find_nothing_lower_the_odds_of_their_own_kind_alone():
    log = Log(tuple(Correction(number=n, answer="different", keys=(n, 99)) for n in range(1, 21)))
    even = pd.Series(np.zeros(30))
    shift = answers_shift(log, "split", even)
    grid = np.linspace(-5, 5, 10_001)
    assert shift == pytest.approx(
        grid[(20 * np.log(expit(-grid)) - grid**2 / 2).argmax()], abs=1e-3
    )
    assert answers_shift(log, "merge", even) == pytest.approx(0)


def test_questions_keep_to_the_filters_and_spare_the_ignored(store_of, site, monkeypatch):
    opened = open_store(store_of(site))
    about = int(opened.questions()["first_identity"][0])
    asked = opened.questions(identity=about)
    assert len(asked)
    assert (asked[["first_identity", "second_identity"]] == about).any(axis=1).all()
    opened.correct(ignore=asked["first"][asked["first_identity"] == about].iloc[0])
    assert about not in opened.questions()[["first_identity", "second_identity"]].to_numpy()
    assert opened.questions(since="2040-01-01").empty

    monkeypatch.setattr(asking, "TRACKLETS", 60)
    last = opened.people().set_index("identity")["last"]
    assert last[opened.questions()["first_identity"]].min() > last.median()


@pytest.mark.parametrize("rows", [1, 2, 3])
def test_a_tiny_store_has_few_questions(rows, site, store_of):
    store = store_of({name: values[:rows] for name, values in site.items()})
    asked = open_store(store).questions()
    assert rows - 2 <= len(asked) <= rows * (rows - 1) / 2
    assert asked["probability"].between(0, 1).all()


def test_position_speaks_where_views_overlap(data, tmp_path):
    run(store := tmp_path / "lab.zarr", data / "walks" / "epfl_lab.npz")
    snapshot = Snapshot(store)
    largest = snapshot.rows["identity"].value_counts().index
    assert asking.comparison(snapshot, largest[0], largest[1])["position"][0] < -4
    asked = asking.ranked(snapshot)
    assert asked["position"][asked["doubt"] == "merge"].median() > 2
