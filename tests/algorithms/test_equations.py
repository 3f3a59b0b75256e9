"""The first paper's Eq. 1 to 9 against naive transcriptions, and its consistency."""

from itertools import combinations, permutations, product

import numpy as np
import pytest
from scipy.sparse.csgraph import connected_components

from reid_core.algorithms.matching.apart import separate
from reid_core.algorithms.matching.assignment import assign, closest_costs, closest_rows
from reid_core.algorithms.matching.camera_clusters import first_neighbour_clusters
from reid_core.algorithms.matching.identities import one_per_camera
from reid_core.algorithms.matching.triplets import consistent_matches
from reid_core.algorithms.similarity.quadratic import Form
from reid_core.tracklets.observations import Observations
from reid_core.tracklets.table import unit_length


def together(groups):
    return np.equal.outer(groups, groups)


def random_network(seed):
    """Each cluster's camera, and a random assignment for each pair of cameras."""
    random = np.random.default_rng(seed)
    sizes = random.integers(1, 5, random.integers(3, 7))
    camera = np.repeat(np.arange(len(sizes)), sizes)
    clusters = [np.flatnonzero(camera == c) for c in range(len(sizes))]
    links = [
        link
        for p, q in combinations(clusters, 2)
        for link in zip(random.permutation(p), random.permutation(q), strict=False)
    ]
    return camera, *np.array(links).T


@pytest.mark.parametrize("count", [1, 2, 50, 1100])
def test_eq_1_first_neighbour_clusters(count):
    features = unit_length(np.random.default_rng(count).normal(size=(count, 5)))
    distances = np.linalg.norm(features[:, None] - features, axis=2) + 9 * np.eye(count)
    first, (i, j) = distances.argmin(1), np.indices((count, count))
    adjacency = (i == first[j]) | (j == first[i]) | (first[i] == first[j])
    expected = connected_components(adjacency)[1]
    assert (together(first_neighbour_clusters(features)) == together(expected)).all()


@pytest.mark.parametrize("rows", [1, 30, 2500])
def test_eq_2_closest_pair_costs(rows):
    random = np.random.default_rng(rows)
    x, y, root = (random.normal(size=(size, 4)).astype(np.float32) for size in (rows, 25, 4))
    left, right = (
        np.unique(np.sort(random.integers(7, size=size)), return_inverse=True)[1]
        for size in (rows, 25)
    )
    metric, gaps = root @ root.T, x[:, None] - y
    every = np.einsum("abi,ij,abj->ab", gaps, metric, gaps)
    expected = [[every[left == i][:, right == j].min() for j in set(right)] for i in set(left)]

    distances = Form(metric).distances(x, y)
    costs = closest_costs(distances, left, right)
    np.testing.assert_allclose(costs.matrix, expected, atol=1e-4)
    np.testing.assert_allclose(every[closest_rows(distances, left, right)], expected, atol=1e-4)
    assert (costs.left_nearest == right[every.argmin(1)]).all()
    assert (costs.right_nearest == left[every.argmin(0)]).all()


@pytest.mark.parametrize("shape", [(1, 4), (4, 4), (3, 6), (6, 3)])
def test_eq_5_matches_the_smaller_camera_at_least_cost(shape):
    costs = np.random.default_rng(0).random(shape)
    wide = costs if shape[0] <= shape[1] else costs.T
    choices = permutations(range(max(shape)), min(shape))
    rows, columns = assign(costs)
    assert len(set(rows)) == len(set(columns)) == min(shape)
    cheapest = min(wide[range(min(shape)), choice].sum() for choice in choices)
    assert costs[rows, columns].sum() == pytest.approx(cheapest)


@pytest.mark.parametrize(("seed", "theta"), list(product(range(8), range(3))))
def test_eq_6_to_9_reliability(seed, theta):
    camera, left, right = random_network(seed)
    x = np.zeros((len(camera),) * 2, int)
    x[left, right] = x[right, left] = 1
    expected = {}
    for i, j in combinations(range(len(camera)), 2):
        thirds = [k for k in range(len(camera)) if camera[k] not in (camera[i], camera[j])]
        reliability = x[i, j] + sum(x[i, k] * x[k, j] for k in thirds)
        if camera[i] != camera[j] and reliability > theta:
            expected[i, j] = reliability

    voting = np.zeros((camera[-1] + 1,) * 2, bool)
    kept, direct = (consistent_matches(left, right, camera, theta, d) for d in (voting, ~voting))
    assert (
        dict(zip(zip(kept.left, kept.right, strict=True), kept.reliability, strict=True))
        == expected
    )
    assert np.array_equal([direct.left, direct.right], np.triu(x).nonzero())


@pytest.mark.parametrize("seed", range(30))
def test_fig_1_cannot_occur_and_no_match_is_dropped_without_cause(seed):
    camera, left, right = random_network(seed)
    identity = one_per_camera(left, right, camera)
    assert len(set(zip(identity, camera, strict=True))) == len(camera)
    for one, other in zip(identity[left], identity[right], strict=True):
        assert one == other or set(camera[identity == one]) & set(camera[identity == other])


@pytest.mark.parametrize("seed", range(30))
def test_rows_seen_together_are_separated_and_other_clusters_kept(seed):
    random = np.random.default_rng(seed)
    start, clock, cluster = (
        random.uniform(0, 60, 40),
        random.integers(2, size=40),
        np.arange(40) % 6,
    )
    end = start + random.uniform(0, 9, 40)
    start[:4] = end[:4] = np.nan
    features = unit_length(random.normal(size=(40, 8)))
    parted = separate(cluster, Observations(features, ("a",), np.zeros(40), start, end, clock))
    shared = np.minimum.outer(end, end) - np.maximum.outer(start, start)
    rivals = (shared > 1) & together(clock) & ~np.eye(40, dtype=bool)
    assert not (rivals & together(parted)).any()
    assert together(cluster)[together(parted)].all()
    for own in (cluster == number for number in range(6)):
        assert rivals[own][:, own].any() or len(set(parted[own])) == 1
