"""The default method on whole sites, simulated unless a test takes ``data``."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from reid_core._support.executors import Threads
from reid_core.algorithms.retrieval.scoring import Truth, rank, score_identities
from reid_core.algorithms.similarity import cameras
from reid_core.methods import loop
from reid_core.methods.adaptive import Adaptive, history
from reid_core.methods.runner import Runner
from reid_core.methods.window import observe
from reid_core.settings import Settings
from reid_core.simulation.site import simulate
from reid_core.tracklets.table import Tracklets
from windows import window_of


def simulated(people=200, cameras=6, **options):
    site = simulate(people, cameras, **{"dimensions": 64} | options)
    return site | {name: site[name].astype(np.int64) / 1000 for name in ("start", "end")}


def take(site, rows):
    return {name: values[rows] for name, values in site.items()}


def untimed(site):
    return site | {"start": None, "end": None}


def fit(columns, workers=None, known=None, model=None, **settings):
    """The fit, with its rows in the order of the input."""
    runner = Runner(execute=Threads(workers))
    site, order = window_of(Tracklets.from_columns(columns), runner)
    moment = pd.Series(site.start).ffill().bfill().fillna(0).to_numpy()
    site = replace(site, moment=moment, model=model or {})
    site = site if known is None else replace(site, known=known[order])
    found, back = loop.fit(Adaptive(site, Settings(**settings), runner))[0], np.argsort(order)
    return replace(found, identity=found.identity[back], confidence=found.confidence[back])


def truth(site):
    return Truth(site["label"], pd.factorize(site["camera"])[0])


def score(site, identity=None, figure="f1"):
    identity = fit(site).identity if identity is None else identity
    return score_identities(identity, truth(site))[figure]


def seen(site):
    table = Tracklets.from_columns(site)
    return observe(table.features, table.rows)


def mean_precision(site, model, rerank=False):
    scorer, rows = Adaptive.scorer(model, Settings()), seen(site)
    distances = (scorer.reranked if rerank else scorer.distances)(rows, rows)
    return rank(distances, truth(site), truth(site)).summary()["map"]


@pytest.fixture(scope="module")
def site():
    return simulated(noise=1.2)


@pytest.fixture(scope="module")
def fitted(site):
    return fit(site)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"overlap": 0.6},
        {"camera_bias": 2},
        {"noise": 0.2},
        {"dimensions": 1024},
        {"people": 600, "cameras": 30},
        {"people": 20, "cameras": 3, "visits": 15, "look_alikes": 0},
        {"people": 10, "cameras": 3, "visits": 200, "revisits": 0, "look_alikes": 0},
    ],
    ids=str,
)
def test_one_set_of_defaults_serves_every_site(options):
    assert score(simulated(**options)) > 88


def test_one_camera_alone_finds_people_who_come_back():
    site = simulated(80, 1, look_alikes=0)
    every_pair = Truth(site["label"], np.arange(len(site["label"])))
    assert score_identities(fit(site).identity, every_pair)["f1"] > 88


def test_cameras_that_share_nobody_are_not_joined():
    site = simulated(300, 2, visits=8, look_alikes=0)
    site = take(site, site["label"] % 2 == (site["camera"] == "cam1"))
    identity = fit(site).identity
    assert len(set(identity)) < 0.5 * len(identity)
    assert (pd.Series(site["camera"]).groupby(identity).nunique() > 1).mean() < 0.02


def test_neither_workers_nor_row_order_change_a_bit():
    site = simulated(400)
    order = np.random.default_rng(0).permutation(len(site["label"]))
    one, other = fit(site, workers=1), fit(take(site, order), workers=3)
    assert np.array_equal(one.identity[order], other.identity)
    assert np.array_equal(one.confidence[order], other.confidence)
    for name, values in one.model["cameras"].items():
        assert np.array_equal(values, other.model["cameras"][name])


def test_times_help_and_bad_times_do_not_hurt(site, fitted):
    rng, third = np.random.default_rng(0), site["camera"] == "cam3"
    timed, without = score(site, fitted.identity), score(untimed(site))
    assert timed > without + 3

    def moved(by):
        return score(site | {"start": site["start"] + by, "end": site["end"] + by})

    assert moved(300 * third) > timed - 2
    assert moved(3600 * third) > timed - 2
    assert moved(rng.permutation(site["start"]) - site["start"]) > without - 1
    assert moved(np.where(rng.random(len(third)) < 0.5, 0, np.nan)) > without - 1
    assert score(site | {"clock": site["camera"]}) > without - 1


def test_people_who_come_back_hours_later_are_matched():
    site = simulated(revisits=0.1, noise=0.7, look_alikes=0)
    rows = pd.DataFrame({"label": site["label"], "start": site["start"]})
    rows["identity"] = fit(site).identity
    before = rows.groupby("label").shift()
    back = rows["start"] - before["start"] > 3600
    assert back.sum() > 30
    assert (rows["identity"] == before["identity"])[back].mean() > 0.9


@pytest.mark.parametrize("people", [30, 100, 600])
def test_with_nobody_seen_twice_nothing_is_merged(people):
    found = fit(simulated(people, seen_once=1, look_alikes=0))
    assert len(set(found.identity)) >= 0.98 * people
    assert "no sign" in found.notes[0]


def test_staff_in_one_uniform_pull_in_no_customers():
    site = simulated(staff=10)
    identity, customer = fit(site).identity, site["label"] < 200
    assert np.isin(identity[customer], identity[~customer]).mean() < 0.01
    assert score(take(site, customer), identity[customer]) > 88


@pytest.mark.parametrize("kept", ["three rows", "one person"])
def test_a_camera_that_saw_little_loses_nothing(kept):
    site = simulated(60, 4, visits=20, look_alikes=0, camera_bias=0.3)
    there = site["camera"] == "cam4"
    wanted = there & (site["label"] == np.bincount(site["label"][there]).argmax())
    wanted = wanted if kept == "one person" else there & (there.cumsum() <= 3)
    site, there = take(site, ~there | wanted), there[~there | wanted]
    identity = fit(untimed(site)).identity
    for found, label in zip(identity[there], site["label"][there], strict=True):
        assert set(site["label"][(identity == found) & ~there]) == {label}


def test_identities_keep_to_the_horizon_and_to_one_place_at_a_time(site):
    twins = take(site, np.tile(np.arange(len(site["label"])), 2)) | {"tracklet": None}
    rows = pd.DataFrame({name: twins[name] for name in ("camera", "start", "end")})
    rows["identity"] = fit(twins, horizon_hours=0.05).identity
    assert rows.groupby("identity")["start"].agg(np.ptp).between(0, 180).all()
    assert rows["identity"].nunique() < 0.7 * len(rows)
    pairs = rows.reset_index().merge(rows.reset_index(), on=["identity", "camera"])
    shared = pairs[["end_x", "end_y"]].min(axis=1) - pairs[["start_x", "start_y"]].max(axis=1)
    assert (shared[pairs["index_x"] != pairs["index_y"]] <= 1).all()


@pytest.mark.parametrize("rows", [1, 2, 3, 12])
@pytest.mark.parametrize("dimensions", [2, 4096])
@pytest.mark.parametrize("alike", [False, True])
def test_the_smallest_inputs_work(rows, dimensions, alike):
    features = np.random.default_rng(0).random((1 if alike else rows, dimensions))
    site = {"features": np.resize(features, (rows, dimensions)), "camera": np.arange(rows) % 2}
    found = fit(site)
    assert ((found.confidence >= 0) & (found.confidence <= 1)).all()
    scorer, own = Adaptive.scorer(found.model, Settings()), seen(site)
    for measure in scorer.distances, scorer.reranked:
        assert np.isfinite(measure(own, own)(slice(0, rows))).all()
    if rows <= 3:
        assert not found.model["cameras"]["means"].any()


@pytest.mark.parametrize(("people", "cameras"), [(2, 2), (3, 3), (5, 2), (20, 2), (100, 4)])
def test_plainly_separate_people_are_found_however_few(people, cameras):
    rng, (camera, label) = np.random.default_rng(0), np.indices((cameras, people)).reshape(2, -1)
    features = rng.normal(size=(people, 128))[label] + rng.normal(0, 0.1, (len(label), 128))
    assert score({"features": features, "camera": camera, "label": label}) == 100


def test_the_dial_trades_precision_against_recall(site):
    site = untimed(site)
    loose, strict = (fit(site, adaptive={"strictness": value}).identity for value in (0.1, 0.9))
    assert score(site, strict, "precision") > score(site, loose, "precision") + 3
    assert score(site, loose, "recall") > score(site, strict, "recall") + 3


def test_the_more_confident_half_has_under_half_the_errors(site):
    found = fit(untimed(site))
    rows = pd.DataFrame({"found": found.identity, "true": site["label"]})
    both, *each = (rows.groupby(by).transform("size") for by in ([*rows], "found", "true"))
    wrong = 2 * both <= np.maximum(*each)
    assert wrong[found.confidence > np.median(found.confidence)].mean() < wrong.mean() / 2


def test_the_model_ranks_another_day_and_unknown_cameras(fitted):
    day = simulated(noise=1.2, day=1)
    rows = seen(day)
    plain = rank(lambda some: -rows.features[some] @ rows.features.T, truth(day), truth(day))
    unknown = untimed(day) | {"camera": np.char.add("new ", day["camera"])}
    figures = [mean_precision(other, fitted.model) for other in (unknown, untimed(day), day)]
    assert plain.summary()["map"] - 1 < figures[0] < figures[1] < figures[2]
    assert mean_precision(untimed(day), fitted.model, rerank=True) > figures[1] - 3


def test_a_distance_depends_on_its_two_rows_alone(site, fitted):
    scorer, rows = Adaptive.scorer(fitted.model, Settings()), seen(site)
    whole = scorer.distances(rows, rows)(slice(10, 20))
    part = scorer.distances(rows[10:20], rows[::7])(slice(0, 10))
    np.testing.assert_allclose(part, whole[:, ::7], atol=1e-3)


@pytest.mark.parametrize("later", ["two cameras", "three rows"])
def test_the_model_remembers_cameras_that_a_later_fit_hardly_sees(fitted, later):
    day, next_day = simulated(noise=1.2, day=1), simulated(noise=1.2, day=2)
    rows = np.isin(day["camera"], ["cam1", "cam2"]) if later == "two cameras" else slice(3)
    model = fit(take(day, rows), model=fitted.model).model
    assert model["cameras"]["names"].tolist() == [f"cam{number}" for number in range(1, 7)]
    assert mean_precision(next_day, model) > mean_precision(next_day, fitted.model) - 2


@pytest.mark.parametrize("affordable", [0, 30_000])
def test_new_rows_join_known_identities_whether_settled_or_open(monkeypatch, affordable):
    monkeypatch.setattr(history, "_AFFORDABLE_ROWS", affordable)
    site = simulated(400, revisits=0.15, look_alikes=0)
    old = site["start"] < np.median(site["start"])
    first, known = fit(take(site, old)), np.full(len(old), -1)
    known[old] = pd.factorize(first.identity)[0]
    found = fit(site, known=known, model=first.model)
    assert np.isnan(found.confidence).any() == (not affordable)
    assert not np.isnan(found.confidence[~old]).any()
    assert score(take(site, old) | {"label": known[old]}, found.identity[old]) > 97
    assert score(site, found.identity) > score(site) - 3


def test_a_camera_that_was_re_aimed_is_matched_again(site, fitted):
    day = simulated(noise=1.2, day=1)
    turned = day["features"] + (day["camera"] == "cam2")[:, None] * np.linspace(-0.15, 0.15, 64)
    found = fit(day | {"features": turned}, model=fitted.model)
    assert score(day, found.identity) > score(day) - 2


def test_an_object_that_is_seen_all_day_changes_nobody_else():
    site, rng = simulated(60, look_alikes=0), np.random.default_rng(0)
    thing = take(simulated(60, day=1), np.zeros(600, int))
    thing["features"] += rng.normal(0, 0.02, thing["features"].shape)
    thing["start"] = np.linspace(site["start"].min(), site["start"].max(), 600)
    thing["end"] = thing["start"] + 5
    both = {name: np.concatenate([site[name], thing[name]]) for name in site} | {"tracklet": None}
    of_people, of_thing = np.split(fit(both).identity, [len(site["label"])])
    assert score(site, of_people) > score(site) - 2
    assert len(set(of_thing)) == 1
    assert of_thing[0] not in of_people


def test_where_everyone_passes_each_camera_once_rivals_compete():
    rng, (camera, label) = np.random.default_rng(0), np.indices((2, 150)).reshape(2, -1)
    features = rng.normal(size=(150, 48))[label] + rng.normal(0, 0.9, (300, 48))
    site = {"features": features, "camera": camera, "label": label}
    assert score(site) > score(site, fit(site, adaptive={"without": ["rivals"]}).identity) + 5


def test_a_quiet_day_is_judged_by_the_model_of_the_days_before(fitted):
    days = [simulated(6, noise=1.2, day=day, visits=2, look_alikes=0) for day in range(1, 6)]
    found = [fit(day, model=fitted.model) for day in days]
    with_memory = np.mean([score(day, own.identity) for day, own in zip(days, found, strict=True)])
    assert with_memory > max(np.mean([score(day) for day in days]) + 20, 80)
    assert all(own.model["cameras"].key == fitted.model["cameras"].key for own in found)


def test_a_site_with_no_evidence_is_unsure():
    assert fit(simulated(30, seen_once=1, look_alikes=0)).confidence.max() <= 0.5


def test_keeping_an_identity_does_not_make_it_surer(site):
    first = fit(untimed(site))
    again = fit(untimed(site), known=pd.factorize(first.identity)[0])
    assert again.confidence.mean() < first.confidence.mean() + 0.02


def rectified(site):
    """As after a ReLU, and with a few large values, whose roots are the simulator's features."""
    return site | {"features": np.maximum(site["features"], 0) ** 2}


def test_rectified_features_are_compared_by_their_roots(monkeypatch):
    site = rectified(simulated(dimensions=128))
    found = fit(site)
    with_roots = score(site, found.identity), mean_precision(site, found.model)
    monkeypatch.setattr(cameras, "is_rectified", lambda sample: False)
    plain = fit(site)
    assert with_roots[0] > score(site, plain.identity) + 2
    assert with_roots[1] > mean_precision(site, plain.model) + 2


def test_a_model_keeps_its_choice_of_roots(site, fitted):
    assert not fitted.model["cameras"]["takes_roots"]
    assert not fit(rectified(site), model=fitted.model).model["cameras"]["takes_roots"]
