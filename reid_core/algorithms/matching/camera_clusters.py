"""Grouping the tracklets of one camera by person (Eq. 1, and the alternatives of Table I)."""

import numpy as np
from scipy import sparse

from reid_core._support.types import Array
from reid_core.algorithms.blocks import blocks


def first_neighbours(features: Array) -> Array:
    """Each row's nearest other row; a lone row is its own."""
    nearest = np.empty(len(features), np.int64)
    for rows in blocks(len(features), len(features), 1024):
        similarity = features[rows] @ features.T
        np.fill_diagonal(similarity[:, rows], -np.inf)
        nearest[rows] = similarity.argmax(axis=1)
    return nearest


def first_neighbour_clusters(features: Array) -> Array:
    """Eq. 1's connected components. Rows that share a first neighbour are joined through it.

    >>> first_neighbour_clusters(np.array([[1, 0], [0, 1], [0.96, 0.28], [0.28, 0.96]])).tolist()
    [0, 1, 0, 1]
    """
    count = len(features)
    links = np.ones(count), first_neighbours(features), np.arange(count + 1)
    graph = sparse.csr_array(links, shape=(count, count))
    return np.asarray(sparse.csgraph.connected_components(graph, directed=False)[1])


def density_clusters(features: Array, *, hierarchical: bool, radius: float | None) -> Array:
    """DBSCAN or HDBSCAN down to clusters of two, with -1 for noise.

    DBSCAN's default radius reaches the first neighbour of three rows in four.
    """
    from sklearn.cluster import DBSCAN, HDBSCAN  # Slow to import, and seldom wanted.

    if len(features) < 2:
        return np.full(len(features), -1)
    if hierarchical:
        return np.asarray(HDBSCAN(min_cluster_size=2, copy=True).fit_predict(features))
    gaps = np.linalg.norm(features - features[first_neighbours(features)], axis=1)
    radius = radius or max(float(np.quantile(gaps, 0.75)), 1e-3)
    return np.asarray(DBSCAN(radius, min_samples=2).fit_predict(features))


def with_loners(groups: Array) -> Array:
    """Number groups from 0, giving each row marked -1 a group of its own."""
    alone = groups.max(initial=0) + 1 + np.arange(len(groups))
    return np.unique(np.where(groups < 0, alone, groups), return_inverse=True)[1]


def members_of(groups: Array) -> list[Array]:
    """The rows of group 0, 1, ..."""
    return np.split(np.argsort(groups, kind="stable"), np.bincount(groups).cumsum()[:-1])
