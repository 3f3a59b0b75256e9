from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import multivariate_normal
from sklearn.decomposition import PCA

from reid_core import score_identities
from reid_core._support.errors import InputError
from reid_core.algorithms.similarity.joint_bayesian import (
    Covariances,
    Moments,
    estimate,
)
from reid_core.algorithms.similarity.projection import fit_projection, project
from reid_core.algorithms.similarity.quadratic import Form
from reid_core.simulation.site import simulate

METHOD = "joint-bayesian"
TRUE = Covariances(*(np.cov(np.random.default_rng(seed).normal(size=(4, 9))) for seed in (0, 1)))


def drawn(people):
    random = np.random.default_rng(2)
    person = np.repeat(np.arange(people), random.integers(1, 5, people))
    looks = random.multivariate_normal(np.zeros(4), TRUE.identity, people)[person]
    return looks + random.multivariate_normal(np.zeros(4), TRUE.variation, len(person)), person


def test_em_recovers_known_covariances_where_moments_do_not():
    moments = Moments.of(*drawn(40_000))
    found = estimate(moments, steps=200, tolerance=1e-5)
    np.testing.assert_allclose(found.identity, TRUE.identity, atol=0.04)
    np.testing.assert_allclose(found.variation, TRUE.variation, atol=0.04)
    assert np.abs(estimate(moments, steps=0).identity - TRUE.identity).max() > 0.2


def test_a_step_of_em_uses_each_persons_exact_posterior():
    features, person = drawn(30)
    start, found = (estimate(Moments.of(features, person), steps) for steps in (0, 1))
    precision, identity, variation = np.linalg.inv(start.variation), 0, 0
    for rows in (features[person == number] for number in range(30)):
        doubt = np.linalg.inv(np.linalg.inv(start.identity) + len(rows) * precision)
        centre = doubt @ precision @ rows.sum(0)
        identity += (np.outer(centre, centre) + doubt) / 30
        variation += ((rows - centre).T @ (rows - centre) + len(rows) * doubt) / len(features)
    np.testing.assert_allclose(found.identity, identity, atol=1e-3)
    np.testing.assert_allclose(found.variation, variation, atol=1e-3)


def test_moments_of_parts_add_up_and_skip_unknown_people():
    features, person = drawn(30)
    parts = [Moments.of(features[side::2], person[side::2]) for side in (0, 1)]
    total = Moments.total([*parts, Moments.of(features, np.full(len(person), -1))])
    for name, expected in vars(Moments.of(features, person)).items():
        np.testing.assert_allclose(getattr(total, name), expected)


def test_the_score_is_twice_the_log_ratio_of_two_gaussians_less_a_constant():
    x, y = np.random.default_rng(3).normal(size=(2, 6, 4))
    total, zero = TRUE.identity + TRUE.variation, np.zeros((4, 4))
    one, two = (
        multivariate_normal(cov=np.block([[total, between], [between, total]]))
        for between in (TRUE.identity, zero)
    )
    ratio = [[one.logpdf([*a, *b]) - two.logpdf([*a, *b]) for b in y] for a in x]
    constant = np.linalg.slogdet(two.cov)[1] - np.linalg.slogdet(one.cov)[1]
    score = Form(*TRUE.matrices()).distances(x, y)(slice(None))
    np.testing.assert_allclose(score, 2 * np.array(ratio) - constant, atol=1e-9)


def test_pca_agrees_with_scikit_learn():
    features = drawn(100)[0] + 3
    found, expected = fit_projection(features, 2), PCA(2).fit(features)
    overlap = np.abs(expected.components_ @ found["directions"])
    np.testing.assert_allclose(overlap, [[0, 1], [1, 0]], atol=1e-5)
    np.testing.assert_allclose(found["mean"], expected.mean_, rtol=1e-6)


def test_alpha_blends_the_global_score_with_the_pairs(fit, crowd):
    own, mixed, whole = (fit(crowd(), METHOD, alpha=alpha) for alpha in (0, 0.3, 1))
    blend = 0.7 * own.distances() + 0.3 * whole.distances()
    np.testing.assert_allclose(mixed.distances(), blend, atol=1e-3)
    reduced = project(whole.seen.features, whole.fit.model["pca"])
    found = estimate(Moments.of(reduced, crowd()["label"]), 20).widened(0.5)
    scores = Form(*found.matrices()).distances(reduced, reduced)(slice(None))
    np.testing.assert_allclose(whole.distances(), -scores, atol=1e-3)


def test_a_pair_leans_on_the_global_model_the_fewer_people_it_shares(fit, crowd):
    columns = crowd(people=100)
    camera, label = columns["camera"], columns["label"]
    label[(camera == 2) & (label >= 3)] += 1000
    label[camera == 3] += 2000
    scorer = fit(columns, METHOD).scorer
    whole = scorer.form("0", "unseen").cross
    many, few, none = (np.linalg.norm(scorer.form("0", other).cross - whole) for other in "123")
    assert many > 3 * few > none == 0


@pytest.mark.parametrize("each", [1, 3])
def test_new_people_and_an_unseen_camera_rank_better_than_by_euclid(fit, crowd, each):
    columns = crowd(people=200, cameras=5, each=each, noise=0.4)
    columns["features"][:, :4] += 2 * np.random.default_rng(1).normal(size=(1000 * each, 4))
    columns["split"] = np.where(columns["label"] % 4, "train", "gallery")
    columns["split"][(columns["split"] == "gallery") & (np.arange(1000 * each) % 3 == 0)] = "query"
    fitted = fit(columns, METHOD)
    known = fitted.scores()
    fitted.seen = replace(fitted.seen, cameras=("0", "1", "2", "3", "unseen"))
    assert min(known["retrieval"]["map"], fitted.scores()["retrieval"]["map"]) > 80
    assert known["baseline"]["map"] < 50


@pytest.mark.parametrize("hidden", ["people", "rows", "camera"])
def test_unlabelled_rows_get_identities_from_the_scores(fit, crowd, hidden):
    columns = crowd(people=60, dimensions=32, noise=0.4)
    label = columns["label"]
    unknown = {"people": label % 2, "rows": np.arange(720) % 3, "camera": columns["camera"] == 1}
    fitted = fit(columns | {"label": np.where(unknown[hidden], -1, label)}, METHOD)
    assert score_identities(fitted.identity, label, columns["camera"])["f1"] > 97
    assert (fitted.confidence[unknown[hidden] == 0] == 1).all()
    assert 0.7 < fitted.confidence[unknown[hidden] != 0].mean() < 1


@pytest.mark.parametrize("seed", range(3))
def test_identities_are_consistent_keep_the_labels_and_ignore_row_order(fit, seed):
    columns = simulate(120, 4, dimensions=16, seed=seed)
    known = columns["label"] % 2 == 0
    columns["end"] = np.where(known, columns["end"], columns["start"] + 3000)
    columns["label"] = np.where(known, columns["label"], -1)
    fitted = fit(columns, METHOD)
    assert fitted.contradictions() == 0
    label, identity = columns["label"][known], fitted.identity[known]
    assert len(set(zip(label, identity, strict=True))) == len(set(label)) == len(set(identity))
    backwards = fit({name: values[::-1] for name, values in columns.items()}, METHOD, workers=3)
    assert np.array_equal(backwards.identity[::-1], fitted.identity)
    assert np.array_equal(backwards.confidence[::-1], fitted.confidence)


@pytest.mark.parametrize("camera", [[0, 0, 0, 0], [0, 1, 2, 3], [0, 1, 0, 1]])
@pytest.mark.parametrize("features", [np.ones((4, 3)), np.eye(4, 300)])
def test_the_least_input_that_teaches_anything(fit, features, camera):
    fitted = fit({"features": features, "camera": camera, "label": [1, 1, 2, -1]}, METHOD)
    assert np.isfinite(fitted.distances()).all()
    assert fitted.identity[0] == fitted.identity[1] != fitted.identity[2]
    assert ((fitted.confidence >= 0) & (fitted.confidence <= 1)).all()


@pytest.mark.parametrize("label", [None, np.full(240, -1), np.zeros(240), np.arange(240)])
def test_without_usable_labels_it_names_the_method_to_use(fit, crowd, label):
    with pytest.raises(InputError, match=r"labels.*`method` adaptive"):
        fit(crowd() | {"label": label}, METHOD)
