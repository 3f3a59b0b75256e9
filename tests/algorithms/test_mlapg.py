"""Eq. 10 and 11, and the optimiser."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import minimize

from reid_core.algorithms.similarity import mlapg
from reid_core.algorithms.similarity.mlapg import Objective, Pairs, learn, nearest_psd


def examples(count=12, width=5, closest=False, seed=0, dtype=np.float32):
    random = np.random.default_rng(seed)
    left = random.normal(size=(count, width))
    right = left + random.normal(size=(count, width)) * np.linspace(0.2, 2, width)
    left, right = (side.astype(dtype) / dtype(width**0.5) for side in (left, right))
    if closest:
        return Pairs(left, right, np.eye(4, 6, dtype=bool), random.integers(count, size=(2, 4, 6)))
    return Pairs(left, right, np.eye(count, dtype=bool))


def gaps_of(pairs):
    rows, columns = np.indices(pairs.same.shape) if pairs.chosen is None else pairs.chosen
    return (pairs.left[rows] - pairs.right[columns]).reshape(pairs.same.size, -1).astype(float)


def naive(pairs, metric, margin):
    """Eq. 11 and its gradient, from each pair's own outer product."""
    same, loss, gradient = pairs.same.ravel(), 0, 0
    for gap, match in zip(gaps_of(pairs), same, strict=True):
        label, weight = (1, 1 / same.sum()) if match else (-1, 1 / (~same).sum())
        odds = np.exp(label * (gap @ metric @ gap - margin))
        loss += weight * np.log(1 + odds)
        gradient += weight * label * odds / (1 + odds) * np.outer(gap, gap)
    return loss, gradient


def clipped(matrix):
    values, vectors = np.linalg.eigh(matrix)
    return (vectors * np.maximum(values, 0)) @ vectors.T


@pytest.mark.parametrize("closest", [False, True])
def test_loss_is_eq_11_and_gradient_its_finite_differences(closest):
    pairs = examples(closest=closest, dtype=np.float64)
    metric = np.cov(np.random.default_rng(1).normal(size=(5, 9)))
    objective = Objective([pairs], 1.5, np.eye(5), 0.2)

    def expected(metric):
        return naive(pairs, metric, 1.5)[0] + 0.1 * ((metric - np.eye(5)) ** 2).sum()

    distances, nudges = objective.distances(metric), 1e-5 * np.eye(25).reshape(25, 5, 5)
    differences = [(expected(metric + h) - expected(metric - h)) / 2e-5 for h in nudges]
    assert objective.loss(metric, distances) == pytest.approx(expected(metric), rel=1e-5)
    np.testing.assert_allclose(
        objective.gradient(metric, distances).ravel(), differences, atol=1e-6
    )


@pytest.mark.parametrize("from_matches", [False, True])
@pytest.mark.parametrize(("closest", "width"), [(False, 5), (True, 5), (False, 60)])
def test_without_a_pull_it_is_mlapg_as_published(closest, width, from_matches):
    pairs = examples(width=width, closest=closest)
    lengths = (gaps_of(pairs) ** 2).sum(1)
    margin = lengths[pairs.same.ravel()].mean() if from_matches else lengths.mean()
    metric = before = np.eye(width)
    pace, inverse_step = 1, 2**-8
    for _ in range(4):
        pace, last_pace = (1 + np.sqrt(1 + 4 * pace**2)) / 2, pace
        ahead, before = metric + (last_pace - 1) / pace * (metric - before), metric
        loss, gradient = naive(pairs, ahead, margin)
        while True:
            metric = clipped(ahead - gradient / inverse_step)
            bound = (
                loss + ((metric - ahead) * (gradient + inverse_step / 2 * (metric - ahead))).sum()
            )
            if naive(pairs, metric, margin)[0] <= bound:
                break
            inverse_step *= 2
    found = learn([pairs], pull=0, steps=4, margin_from_matches=from_matches)
    np.testing.assert_allclose(found, metric, atol=2e-4 * np.abs(metric).max())


@pytest.mark.parametrize("warm", [False, True])
def test_with_a_pull_it_reaches_the_least_loss_that_scipy_finds(warm):
    pairs = examples()
    covariance = np.cov(np.vstack([pairs.left, pairs.right]).T)
    shrunk = np.eye(5) + covariance * covariance.trace() / (covariance**2).sum()
    lengths = (gaps_of(pairs) ** 2).sum(1)
    scale = mlapg.SPREAD / lengths.std()

    def loss(metric):
        offset = (metric - np.eye(5)) @ shrunk
        penalty = 0.1 / 12 / 2 * np.trace(offset @ offset)
        return naive(pairs, scale * metric, scale * lengths.mean())[0] + penalty

    best = minimize(lambda root: loss(root.reshape(5, 5) @ root.reshape(5, 5).T), np.eye(5).ravel())
    start = np.diag(np.arange(5, dtype=np.float32)) if warm else None
    found = learn([pairs], pull=0.1, steps=50, start=start)
    assert loss(found) == pytest.approx(best.fun, rel=1e-3)
    assert loss(found) < 0.98 * loss(np.eye(5))
    assert np.linalg.eigvalsh(found).min() > -1e-5


def test_a_pulled_metric_ignores_the_features_scale_and_empty_dimensions():
    pairs = examples()
    turn = np.linalg.qr(np.random.default_rng(0).normal(size=(600, 5)))[0].astype(np.float32)
    wide = replace(pairs, left=pairs.left @ turn.T / 10, right=pairs.right @ turn.T / 10)
    narrow, found = (learn([side], pull=0.1, steps=50) for side in (pairs, wide))
    np.testing.assert_allclose(turn.T @ found @ turn, narrow, atol=1e-3)


@pytest.mark.parametrize("shift", [-9, 0, 9])
def test_projection_clips_eigenvalues(shift):
    matrix = np.random.default_rng(0).normal(size=(7, 7))
    matrix = (matrix + matrix.T + shift * np.eye(7)).astype(np.float32)
    np.testing.assert_allclose(nearest_psd(matrix), clipped(matrix), atol=1e-4)
