"""Accuracy on Market-1501. The Euclidean scores are those of fast-reid's evaluator."""

import numpy as np
import pytest
from accuracy_sites import crowd, subset

from reid_core import Reidentifier
from reid_core.algorithms.retrieval.scoring import Truth, rank
from reid_core.results.evaluation import Euclidean
from reid_core.settings import Settings

SCORES = ("rank1", "rank5", "rank10", "rank20", "map", "minp")
EUCLIDEAN = {
    "new_site": (59.86, 77.52, 83.08, 87.68, 33.64, 6.73),
    "in_domain": (91.48, 96.91, 98.04, 98.72, 77.39, 43.73),
}
RERANKED = {"new_site": (64.1, 48.5), "in_domain": (93.5, 89.7)}


def market(data, name):
    with np.load(data / "market1501" / f"{name}.npz") as columns:
        return dict(columns)


@pytest.mark.parametrize("name", EUCLIDEAN)
def test_baselines_and_joint_bayesian(fit, data, name):
    columns = market(data, name)
    fitted = fit(columns, "joint-bayesian", workers=2)
    baseline, own, _ = fitted.scores().values()
    assert [baseline[score] for score in SCORES] == pytest.approx(EUCLIDEAN[name], abs=0.05)
    assert own["rank1"] > baseline["rank1"] and own["map"] > baseline["map"]
    assert own["rank1"] >= 74 and own["map"] >= 48

    fitted.scorer = type(fitted.scorer)(fitted.fit.model, Settings(joint_bayesian={"alpha": 1}))
    whole = fitted.scores()["retrieval"]
    assert own["rank1"] > whole["rank1"] and own["map"] > whole["map"]

    sides = [np.flatnonzero(columns["split"] == split) for split in ("query", "gallery")]
    distances = Euclidean(Settings()).reranked(*(fitted.seen[rows] for rows in sides))
    truth = Truth(columns["label"], fitted.seen.camera)
    reranked = rank(distances, *(truth[rows] for rows in sides)).summary()
    assert (reranked["rank1"], reranked["map"]) == pytest.approx(RERANKED[name], abs=0.2)


def test_ccm_beats_euclidean_distance_on_a_new_site(fit, data):
    scores = fit(market(data, "new_site"), "ccm", workers=2).scores()
    assert scores["retrieval"]["map"] > scores["baseline"]["map"] + 5


@pytest.mark.parametrize("clusters", ["labels", "first-neighbour"])
def test_triplets_raise_first_round_precision_by_ten_points(fit, data, clusters):
    fitted = fit(market(data, "new_site"), "ccm", workers=2, clusters=clusters, rounds=1)
    method, labels = fitted.method, fitted.rows["label"].iloc[fitted.order]
    person = labels.groupby(method.row_cluster).agg(lambda own: own.mode()[0]).to_numpy()
    kept = [method.matches.left, method.matches.right]
    before, after = (100 * np.equal(*person[np.array(m)]).mean() for m in (method.assigned, kept))
    assert after >= before + 10


@pytest.mark.parametrize(("name", "people", "seed"), [("in_domain", 750, 9), ("new_site", 300, 6)])
def test_a_shoulder_in_the_strangers_scores_is_no_sign_of_matches(data, name, people, seed):
    site = subset(crowd(data, name), seed, people, seen_once=1)
    found = Reidentifier().fit_predict(site["features"], camera=site["camera"], start=site["start"])
    assert len(set(found)) == people
