"""k-reciprocal re-ranking (Zhong et al., CVPR 2017), with every matrix sparse."""

from collections.abc import Callable
from threading import Lock
from typing import TypeAlias

import numpy as np
from numba import njit
from scipy import sparse

from reid_core._support import limits
from reid_core._support.types import Array
from reid_core.algorithms.blocks import Distances, map_blocks
from reid_core.settings.scoring import ScoringSettings
from reid_core.tracklets.observations import Observations

Measure: TypeAlias = Callable[[Observations, Observations], Distances]
_TILE = 1024


def rerank(
    measure: Measure, query: Observations, gallery: Observations, settings: ScoringSettings
) -> Distances:
    """Blend a distance with the Jaccard distance between k-reciprocal neighbourhoods.

    ``measure`` is symmetric and plays the part of a squared distance; each row's values are
    shifted and scaled to [0, 1]. Pass one object twice for rows that search among themselves.
    """
    nodes, place = in_order(query, gallery)
    count = len(nodes)
    neighbours, near, low, high = _nearest(measure, nodes, max(settings.k1 + 1, settings.k2))
    span = np.maximum(high - low, np.float32(1e-12))

    sets = _expanded_sets(neighbours, settings.k1)
    row = np.repeat(np.arange(count), np.diff(sets.indptr))
    weight = np.exp((low[row] - _distances_of(sets, measure, nodes, neighbours, near)) / span[row])
    weight /= np.bincount(row, weight)[row]
    codes = sparse.csr_array((weight, sets.indices, sets.indptr), shape=sets.shape)
    averaged = neighbours[:, : settings.k2]
    codes = (_graph(averaged) / np.float32(averaged.shape[1])) @ codes
    asked, among = codes[place[: len(query)]], codes[place[count - len(gallery) :]].tocsc()
    original = measure(query, gallery)
    share = settings.original_weight

    def distances(rows: slice) -> Array:
        block, own = original(rows), place[: len(query)][rows]
        scale = share / span[own]
        sides = [(side.indptr, side.indices, side.data) for side in (asked[rows], among)]
        _blend(block, scale, 1 - share - low[own] * scale, 1 - share, *sides)
        return block

    return distances


def in_order(query: Observations, gallery: Observations) -> tuple[Observations, Array]:
    """The rows to re-rank, and where each query and then each gallery row lies among them."""
    count = len(query) if query is gallery else len(query) + len(gallery)
    limits.check(count, limits.ROWS_RERANKED, "rows to re-rank", "Score without `rerank`.")
    nodes = query if query is gallery else query.followed_by(gallery)
    # By camera, so that a tile meets few pair models; then by content, so that input order is lost.
    order = np.lexsort((nodes.features[:, -1], nodes.features[:, 0], nodes.camera))
    return nodes[order], np.argsort(order)


def _nearest(measure: Measure, nodes: Observations, k: int) -> tuple[Array, Array, Array, Array]:
    """Each row's k nearest rows, itself first; their distances; its least and greatest distance.

    Only the tiles on and above the diagonal are computed, and each serves both its sides.
    """
    count, lock = len(nodes), Lock()
    neighbours = np.zeros((count, min(k, count)), np.int32)
    near = np.full(neighbours.shape, np.inf, np.float32)
    high = np.full(count, -np.inf, np.float32)
    neighbours[:, 0] = np.arange(count)

    def scan(rows: slice) -> None:
        for first in range(rows.start, count, 2 * _TILE):
            columns = slice(first, first + 2 * _TILE)
            tile = measure(nodes[rows], nodes[columns])(slice(0, rows.stop - rows.start))
            across, down = tile.max(axis=1), tile.max(axis=0)
            with lock:
                high[rows] = np.maximum(high[rows], across)
                high[columns] = np.maximum(high[columns], down)
                _offer_tile(tile, rows.start, first, neighbours, near)

    map_blocks(scan, count, 2 * _TILE, _TILE)
    return neighbours, near, near.min(axis=1), high


def _graph(neighbours: Array) -> sparse.csr_array:
    count, k = neighbours.shape
    edges = np.ones(count * k, np.float32), neighbours.flatten(), np.arange(count + 1) * k
    return sparse.csr_array(edges, shape=(count, count))


def _expanded_sets(neighbours: Array, k1: int) -> sparse.csr_array:
    """Each row's reciprocal neighbours, and their own smaller sets where two thirds agree."""
    whole, half = (_graph(neighbours[:, : k + 1]) for k in (k1, round(k1 / 2)))
    whole, half = whole * whole.T, half * half.T
    shared = (whole @ half) * whole
    shared.data = (3 * shared.data > 2 * half.sum(axis=1)[shared.indices]).astype(np.float32)
    return whole + shared @ half


def _distances_of(
    pairs: sparse.csr_array, measure: Measure, nodes: Observations, neighbours: Array, near: Array
) -> Array:
    """The distance at each entry: looked up among the neighbours, or else measured again."""

    def fill(rows: slice) -> Array:
        row = np.repeat(np.arange(rows.stop - rows.start), np.diff(pairs.indptr)[rows])
        column = pairs.indices[pairs.indptr[rows.start] : pairs.indptr[rows.stop]]
        listed = neighbours[rows][row] == column[:, None]
        found: Array = near[rows][row, listed.argmax(axis=1)]
        if (missing := ~listed.any(axis=1)).any():
            others, which = np.unique(column[missing], return_inverse=True)
            block = measure(nodes[rows], nodes[others])(slice(0, rows.stop - rows.start))
            found[missing] = block[row[missing], which]
        return found

    return np.concatenate(map_blocks(fill, len(nodes), _TILE))


@njit(cache=True, nogil=True)
def _offer_tile(tile: Array, top: int, left: int, neighbours: Array, near: Array) -> None:
    worst = near[left : left + tile.shape[1], -1].copy()
    for i in range(tile.shape[0]):
        row, values = top + i, tile[i]
        if row >= left:
            near[row, 0] = values[row - left]
        bound = near[row, -1]
        for j in range(max(row + 1 - left, 0), len(values)):
            if values[j] <= bound:
                bound = _offer(neighbours, near, row, left + j, values[j])
            if values[j] <= worst[j]:
                worst[j] = _offer(neighbours, near, left + j, row, values[j])


@njit(cache=True, nogil=True, inline="always")
def _offer(neighbours: Array, near: Array, row: int, other: int, value: float) -> float:
    """Insert by (distance, index), so that the order of the offers does not matter."""
    k = place = near.shape[1]
    while place > 1 and (
        value < near[row, place - 1]
        or (value == near[row, place - 1] and other < neighbours[row, place - 1])
    ):
        place -= 1
        if place + 1 < k:
            near[row, place + 1] = near[row, place]
            neighbours[row, place + 1] = neighbours[row, place]
    if place < k:
        near[row, place], neighbours[row, place] = value, other
    return near[row, k - 1]  # type: ignore[no-any-return]


@njit(cache=True, nogil=True, error_model="numpy")
def _blend(
    block: Array,
    scale: Array,
    shift: Array,
    share: float,
    asked: tuple[Array, Array, Array],
    among: tuple[Array, Array, Array],
) -> None:
    """Rescale each row in place, less ``share`` of its Jaccard similarity to each column."""
    (starts, terms, weights), (firsts, columns, others) = asked, among
    common = np.zeros(block.shape[1], np.float32)
    part, two = np.float32(share), np.float32(2)
    for i in range(len(block)):
        for a in range(starts[i], starts[i + 1]):
            for b in range(firsts[terms[a]], firsts[terms[a] + 1]):
                common[columns[b]] += min(weights[a], others[b])
        values, times, plus = block[i], scale[i], shift[i]
        for j in range(len(values)):
            values[j] = values[j] * times + plus - part * common[j] / (two - common[j])
            common[j] = 0
