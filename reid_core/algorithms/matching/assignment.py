"""Costs between two cameras' clusters, and the cheapest way to match them (Eq. 2 and 5)."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.optimize import linear_sum_assignment

from reid_core._support.types import Array
from reid_core.algorithms.blocks import Distances


@dataclass(frozen=True)
class Costs:
    """Eq. 2 for a left and a right camera.

    Attributes
    ----------
    matrix : for each two clusters, the distance of their closest rows.
    left_nearest, right_nearest : for each row, the other camera's nearest cluster.
    """

    matrix: Array
    left_nearest: Array
    right_nearest: Array


def closest_costs(distances: Distances, left: Array, right: Array) -> Costs:
    """``left`` and ``right`` give each row's cluster, in rising order with none skipped."""
    matrix = np.empty((left[-1] + 1, right[-1] + 1), np.float32)
    left_nearest, right_nearest = np.empty_like(left), np.zeros_like(right)
    best = np.full(len(right), np.inf, np.float32)
    for rows, clusters in _whole_clusters(left):
        block = distances(rows)
        left_nearest[rows] = right[block.argmin(axis=1)]
        by_right_row = np.ascontiguousarray(_least(block, left[rows]).T)
        matrix[clusters] = _least(by_right_row, right).T
        choice = by_right_row.argmin(axis=1)
        cost = by_right_row[np.arange(len(right)), choice]
        right_nearest = np.where(cost < best, clusters.start + choice, right_nearest)
        best = np.minimum(best, cost)
    return Costs(matrix, left_nearest, right_nearest)


def closest_rows(distances: Distances, left: Array, right: Array) -> tuple[Array, Array]:
    """For each two clusters, the left and the right row of their closest pair."""
    chosen = np.empty((2, left[-1] + 1, right[-1] + 1), np.int32)
    for rows, clusters in _whole_clusters(left):
        block = distances(rows)
        above = _where_least(block, left[rows])
        beside = _where_least(np.take_along_axis(block, above, 0).T, right).T
        chosen[:, clusters] = rows.start + np.take_along_axis(above, beside, 1), beside
    return chosen[0], chosen[1]


def assign(costs: Array) -> tuple[Array, Array]:
    """Eq. 5, with every cluster of the smaller camera matched: the matched rows and columns."""
    rows, columns = linear_sum_assignment(costs)
    return rows, columns


def _whole_clusters(cluster: Array, height: int = 1024) -> Iterator[tuple[slice, slice]]:
    """Blocks of about ``height`` rows that cut no cluster, and the clusters in each."""
    cuts = np.unique(np.searchsorted(cluster, cluster[::height])).tolist()
    for first, last in zip(cuts, [*cuts[1:], len(cluster)], strict=True):
        yield slice(first, last), slice(int(cluster[first]), int(cluster[last - 1]) + 1)


def _by_size(cluster: Array) -> Iterator[tuple[Array, Array]]:
    """The clusters of each size, counting from the first, and a table of their rows."""
    _, first, sizes = np.unique(cluster, return_index=True, return_counts=True)
    for size in np.unique(sizes):
        which = np.flatnonzero(sizes == size)
        yield which, first[which, None] + np.arange(size)


def _least(values: Array, cluster: Array) -> Array:
    """Each cluster's least value per column; ten times as fast as ``minimum.reduceat``."""
    least = np.empty((cluster[-1] - cluster[0] + 1, values.shape[1]), values.dtype)
    for which, rows in _by_size(cluster):
        least[which] = values[rows].min(axis=1)
    return least


def _where_least(values: Array, cluster: Array) -> Array:
    """The rows at which `_least` finds its values."""
    where = np.empty((cluster[-1] - cluster[0] + 1, values.shape[1]), np.int32)
    for which, rows in _by_size(cluster):
        where[which] = rows[:, :1] + values[rows].argmin(axis=1)
    return where
