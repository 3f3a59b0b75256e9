"""Each piece of the default method against a naive or independent answer."""

import math
from itertools import combinations, pairwise, product

import numpy as np
import pytest
from scipy import sparse
from scipy.special import gammaln
from sklearn.linear_model import Ridge

from reid_core.algorithms.matching import rivals
from reid_core.algorithms.matching.linkage import Rules, confidence, link
from reid_core.algorithms.matching.votes import closure, votes
from reid_core.algorithms.retrieval.neighbours import (
    Points,
    most_alike,
    nearest,
    stretch,
    to_distances,
)
from reid_core.algorithms.similarity import cameras, copies, topology
from reid_core.algorithms.similarity.calibration import Prior, calibrate
from reid_core.algorithms.similarity.histogram import histogram
from reid_core.algorithms.similarity.transit import CELLS, KNOTS, Routes, Sightings, evidence
from reid_core.methods.adaptive import history


def sightings(rng, count, cameras=3):
    start = np.where(rng.random(count) < 0.9, rng.uniform(0, 300, count), np.nan)
    camera, clock = np.sort(rng.integers(cameras, size=count)), rng.integers(2, size=count)
    return Sightings.of(camera, start, start + rng.uniform(0, 20, count), clock)


def naive_gap(seen, i, j):
    if seen.camera[i] > seen.camera[j]:
        i, j = j, i
    if not abs(seen.start[i] - seen.start[j]) < 1e9:
        return math.nan
    if seen.start[j] > seen.end[i]:
        return seen.start[j] - seen.end[i]
    back = max(seen.start[i] - seen.end[j], 0)
    return back if seen.camera[i] == seen.camera[j] else -back


def random_routes(rng):
    knots = np.sort(rng.uniform(-300, 300, (6, KNOTS))).astype(np.float32)
    table = np.array([[0, 1, 2], [1, 3, 4], [2, 4, 5]], np.int32)
    return Routes(table, knots, rng.normal(0, 0.1, (6, CELLS)).astype(np.float32))


def random_graph(rng, count, density):
    upper = np.triu(rng.random((count, count)) * (rng.random((count, count)) < density), 1)
    return (upper + upper.T).astype(np.float32)


def test_evidence_is_that_of_the_gap_s_cell():
    rng = np.random.default_rng(0)
    seen, routes = sightings(rng, 40), random_routes(rng)
    i, j = np.indices((40, 40)).reshape(2, -1)
    for one, other, found in zip(i, j, evidence(routes, seen, i, seen, j), strict=True):
        route, gap = routes.table[seen.camera[one], seen.camera[other]], naive_gap(seen, one, other)
        cell = -1 if math.isnan(gap) else (routes.knots[route] < gap).sum()
        assert found == routes.evidence[route, cell]


@pytest.mark.parametrize("floor", [-np.inf, 0.7])
def test_nearest_agrees_with_the_whole_matrix(floor):
    rng, count = np.random.default_rng(1), 1300
    seen, routes = sightings(rng, count), random_routes(rng)
    offset = rng.uniform(0, 0.1, count).astype(np.float32)
    points = Points(cameras.unit(rng.normal(size=(count, 12))), offset, seen)
    block = points.vectors @ points.vectors.T
    i, j = np.indices(block.shape).reshape(2, -1)
    whole = stretch(block) - offset - offset[:, None]
    whole += evidence(routes, seen, i, seen, j).reshape(block.shape)

    index, score = nearest(points, points, routes, 9, floor)
    best = np.maximum(np.sort(whole)[:, -9:], floor)
    np.testing.assert_allclose(np.sort(score), best, atol=1e-5)
    listed = np.take_along_axis(whole, index, 1)
    np.testing.assert_allclose(listed[index >= 0], score[index >= 0], atol=1e-5)
    to_distances(block, points, points, routes, 1.0)
    np.testing.assert_allclose(block, -whole, atol=1e-5)


@pytest.mark.parametrize(("rows", "dimensions"), [(3000, 16), (3000, 256), (65, 3)])
def test_most_alike_finds_the_exact_best_despite_the_index_s_rounding(rows, dimensions):
    vectors = cameras.unit(np.random.default_rng(7).normal(size=(rows, dimensions)))
    exact = vectors[:300] @ vectors.T
    found = np.take_along_axis(exact, most_alike(vectors[:300], vectors, 65), 1)
    np.testing.assert_allclose(np.sort(found), np.sort(exact)[:, -65:], atol=1e-6)


@pytest.mark.parametrize("other", [0, 1])
def test_cells_count_every_pair_once(other):
    seen = sightings(np.random.default_rng(2), 80, cameras=2)
    here, there = (np.flatnonzero(seen.camera == camera) for camera in (0, other))
    pairs = product(here, there) if other else combinations(here, 2)
    gaps = np.array([naive_gap(seen, i, j) for i, j in pairs])
    knots = topology._knots(gaps[:20])
    counts = topology._count(knots, seen.take(here), seen.take(there) if other else None)
    assert np.abs(counts - topology._tally(knots, gaps, None)).sum() <= 0.05 * len(gaps)
    assert counts.sum() == len(gaps)


def test_blocks_average_over_every_partition():
    found, expected = np.array([0.0, 1, 9, 12, 2, 0]), np.array([3.0, 2, 1, 2, 2, 5])
    shape, total, mean = topology._SHAPE, 0, 0
    for cuts in product([False, True], repeat=5):
        edges, weight, rates = [0, *np.flatnonzero(cuts) + 1, 6], 1, []
        for a, b in pairwise(edges):
            seen, exposure = found[a:b].sum() + shape, expected[a:b].sum() + shape
            weight *= topology._STEP * shape**shape / exposure**seen
            weight *= np.exp(gammaln(seen) - gammaln(shape))
            rates += [seen / exposure] * (b - a)
        total, mean = total + weight, mean + weight * np.array(rates)
    np.testing.assert_allclose(topology._blocks(found, expected), mean / total)


def naive_linkage(probability, threshold, allowed):
    groups = [[row] for row in range(len(probability))]
    while True:
        options = [
            (mean, one, other)
            for one, other in combinations(groups, 2)
            if (mean := probability[np.ix_(one, other)].mean())
            > threshold * (0.55 + 0.45 / math.sqrt(len(one) * len(other)))
            and allowed[np.ix_(one, other)].all()
        ]
        if not options:
            return sorted(map(sorted, groups))
        _, one, other = max(options)
        groups.remove(other)
        one += other


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(("density", "threshold"), [(0.8, 0.05), (0.05, 0.5)])
def test_link_is_average_linkage_under_the_constraints(seed, density, threshold):
    rng, count = np.random.default_rng(seed), 40
    probability, seen = random_graph(rng, count, density), sightings(rng, count)
    moment, apart = rng.uniform(0, 10, count), np.eye(3, dtype=bool)
    apart[0, 1] = apart[1, 0] = True
    shared = np.minimum.outer(seen.end, seen.end) - np.maximum.outer(seen.start, seen.start)
    allowed = ~((shared > 1) & apart[np.ix_(seen.camera, seen.camera)])
    moment[:5] = np.nan
    allowed &= ~(np.abs(moment - moment[:, None]) > 8)
    rules = Rules(seen, apart, moment, 8)
    found = link(
        sparse.csr_array(probability), np.arange(count), rules, threshold=threshold, in_bulk=0.55
    )
    groups = sorted(np.flatnonzero(found == name).tolist() for name in np.unique(found))
    assert groups == naive_linkage(probability, threshold, allowed)


def test_a_settled_identity_s_other_rows_still_rule_out_a_match():
    probability = sparse.csr_array(np.array([[0, 0, 0.9], [0, 0, 0], [0.9, 0, 0]], np.float32))
    for start, joined in (105.0, False), (200.0, True):
        starts = np.array([0, 100, start])
        seen = Sightings.of(np.zeros(3), starts, starts + 10, np.zeros(3))
        rules = Rules(seen, np.eye(1, dtype=bool), starts, 1e4)
        found = link(probability, np.array([0, 0, 2]), rules, threshold=0.5)
        assert found[0] == found[1]
        assert (found[2] == found[0]) == joined


def test_votes_closure_and_confidence_on_a_dense_matrix():
    probability = random_graph(np.random.default_rng(3), 30, 0.3)
    graph, profiles = sparse.csr_array(probability), cameras.unit(probability + np.eye(30))
    parts = [votes(graph, rows) for rows in (slice(0, 11), slice(11, 30))]
    np.testing.assert_allclose(
        np.hstack(parts), (profiles @ profiles.T)[probability > 0], rtol=1e-5
    )

    likely = probability > 0.5
    paths = [likely[a, b] for row in likely for a, b in combinations(np.flatnonzero(row), 2)]
    assert closure(graph) == pytest.approx(np.mean(paths))

    sure = confidence(graph, np.append(np.zeros(29, int), 1), np.ones(30, bool))
    inside = probability[0, :29].sum()
    whole = probability[:29, :29].sum() / probability[:29].sum()
    assert sure[0] ** 3 == pytest.approx(
        inside / 28 * inside / probability[0].sum() * whole, rel=1e-4
    )
    assert sure[29] == pytest.approx(1 / (1 + probability[29].sum()))


def curve_of(scores):
    return calibrate(
        histogram(np.arange(len(scores)) // 1000, scores, 1 + 0 * scores, 0 * scores, 0 * scores),
        Prior(2000),
    )


@pytest.mark.parametrize(("matches", "mean"), [(4000, 0.4), (20_000, 0.35), (200_000, 0.35)])
def test_calibration_finds_the_posterior_of_two_bells(matches, mean):
    rng, strangers = np.random.default_rng(4), 2_000_000
    curve = curve_of(np.append(rng.normal(0, 0.1, strangers), rng.normal(mean, 0.1, matches)))
    slope = mean / 0.1**2
    midpoint = mean / 2 + math.log(strangers / matches) / slope
    assert curve.clarity > 1
    assert curve.slope == pytest.approx(slope, rel=0.25)
    assert slope * abs(curve.midpoint - midpoint) < 1.2


def test_calibration_sees_no_matches_in_a_skewed_tail():
    assert curve_of(np.random.default_rng(5).gamma(30, 0.02, 2_000_000) - 0.6).clarity < 1


def test_correction_is_ridge_regression_towards_the_identity():
    rng = np.random.default_rng(6)
    rows = cameras.unit(rng.normal(size=(500, 8)))
    targets = cameras.unit(rows @ (np.eye(8) + 0.3 * rng.normal(size=(8, 8))))
    ridge = Ridge(cameras._RIDGE * np.square(rows.T @ rows / 500).sum(), fit_intercept=False)
    ridge.fit(rows, targets / (rows * targets).sum(axis=1).mean() - rows)
    np.testing.assert_allclose(cameras.correction(rows, targets), np.eye(8) + ridge.coef_.T, 1e-3)


def test_only_distant_identities_of_a_large_fit_are_settled(monkeypatch):
    known, moment = np.array([0, 0, 1, 1, 2, -1]), np.array([0.0, 10, 20, 5000, 9900, 10_000])
    assert history.openness(known, moment)[1].all()
    monkeypatch.setattr(history, "_AFFORDABLE_ROWS", 4)
    settled, opened = history.openness(known, moment)
    assert settled.tolist() == [1, 1, 2, 3, 4, 5]
    assert opened.tolist() == [False, False, True, True, True, True]


def test_rivals_share_their_probability_as_the_possible_matchings_do():
    """Rows 0 to 2 are in one camera. On a graph without loops, belief propagation is exact."""
    pairs, odds = [(0, 3), (0, 4), (1, 4), (2, 5)], np.array([9.0, 4.0, 2.0, 0.25])
    upper = sparse.csr_array((odds / (1 + odds), np.transpose(pairs)), (6, 6))
    found = rivals.compete(upper + upper.T, np.arange(6) // 3, repeats=0)[*np.transpose(pairs)]
    gain = found[3] / (1 - found[3]) / odds[3]
    matchings = np.array([m for m in product([0, 1], repeat=4) if m[1] + max(m[0], m[2]) < 2])
    weights = np.prod((gain * odds) ** matchings, axis=1)
    np.testing.assert_allclose(found, weights @ matchings / weights.sum(), atol=0.01)
    assert found.sum() == pytest.approx(upper.sum(), rel=0.05)


def test_only_the_later_repeats_of_one_thing_are_copies():
    rng = np.random.default_rng(8)
    rows = rng.normal(size=(300, 32))
    rows[::3] = rows[0] + rng.normal(0, 0.1, (100, 32))
    found = copies.copies(rows, copies.radius(rows))
    assert np.flatnonzero(found).tolist() == list(range(3 * copies._ORIGINALS, 300, 3))
