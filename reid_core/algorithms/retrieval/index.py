"""The rows with the largest inner products, by one pass over all of them."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np
from numba import njit

from reid_core._support.types import Array
from reid_core.algorithms.blocks import blocks, map_blocks
from reid_core.algorithms.retrieval import bytewise
from reid_core.algorithms.retrieval.bytewise import QUERIES, ROWS, tile

T = TypeVar("T")
_CHUNK = 1024
_BATCH = 42 * QUERIES
_LOWEST = np.iinfo(np.int32).min


class Index:
    """Shortlists rows of ``vectors``. No row is skipped, so recall does not depend on the data.

    Where the processor multiplies bytes, the pass reads a copy rounded to eight bits, which may
    exchange rows whose products nearly tie. Elsewhere it uses BLAS.
    """

    def __init__(self, vectors: Array, *, rounded: bool = bytewise.AVAILABLE) -> None:
        self._size, self._rounded, self._rows = len(vectors), rounded, vectors
        if rounded:
            low = vectors.min(axis=0)
            self._step = np.maximum(vectors.max(axis=0) - low, 1e-12) / 255
            depth = -(-vectors.shape[1] // 4)
            self._rows = np.empty((-(-len(vectors) // ROWS), depth, ROWS, 4), np.uint8)
            for rows in blocks(len(vectors), 1, 64 * ROWS):
                tiles = _tiled(np.rint((vectors[rows] - low) / self._step).astype(np.uint8), ROWS)
                self._rows[rows.start // ROWS :][: len(tiles)] = tiles

    def nearest(self, queries: Array, count: int, spans: Array | None = None) -> Array:
        """(queries, count) rows in no order, with -1 where there are too few.

        ``spans`` confines each query to the rows from ``spans[q, 0]`` up to ``spans[q, 1]``.
        """
        within = np.tile([0, self._size], (len(queries), 1)) if spans is None else spans
        order = np.argsort(within[:, 0], kind="stable")
        found = np.full((len(queries), count), -1)
        scan = self._scan_bytes if self._rounded else self._scan_floats

        def batch(some: slice) -> None:
            found[order[some]] = scan(queries[order[some]], within[order[some]], count)

        map_batches(batch, len(queries), _BATCH)
        return found

    def _scan_floats(self, queries: Array, spans: Array, count: int) -> Array:
        found = np.full((len(queries), count), -1)
        heaps = np.full(found.shape, -np.inf, np.float32)
        for first in range(spans[:, 0].min(), spans[:, 1].max(), _CHUNK):
            asking = np.flatnonzero((spans[:, 0] < first + _CHUNK) & (spans[:, 1] > first))
            scores = queries[asking] @ self._rows[first : first + _CHUNK].T
            _offer_all(scores, first, asking, spans, heaps, found)
        return found

    def _scan_bytes(self, queries: Array, spans: Array, count: int) -> Array:
        weights = queries * self._step
        weights *= 127 / np.maximum(np.abs(weights).max(axis=1, keepdims=True), 1e-30)
        tiles = _tiled(np.rint(weights).astype(np.int8), QUERIES)
        found = np.full((len(queries), count), -1)
        heaps = np.full(found.shape, _LOWEST, np.int32)
        floors = np.full((len(tiles), QUERIES), np.iinfo(np.int32).max, np.int32)
        floors.flat[: len(queries)] = _LOWEST
        starts = np.arange(0, len(queries), QUERIES)
        reach = np.column_stack([spans[starts, 0], np.maximum.reduceat(spans[:, 1], starts)])
        scores = np.empty((QUERIES, ROWS), np.int32)
        _scan_tiles(tiles, self._rows, reach, spans, floors, scores, heaps, found)
        return found


def map_batches(work: Callable[[slice], T], count: int, height: int) -> list[T]:
    """`map_blocks`, but a lone batch spares the milliseconds that setting up threads takes."""
    return [work(slice(0, count))] if count <= height else map_blocks(work, count, 1, height)


def _tiled(values: Array, height: int) -> Array:
    """(tiles, depth, height, 4): four values of each of ``height`` rows lie side by side."""
    padded = np.pad(values, ((0, -len(values) % height), (0, -values.shape[1] % 4)))
    tiles = padded.reshape(len(padded) // height, height, -1, 4)
    return np.ascontiguousarray(tiles.swapaxes(1, 2))


@njit(cache=True, nogil=True)
def _scan_tiles(
    queries: Array,
    rows: Array,
    reach: Array,
    spans: Array,
    floors: Array,
    scores: Array,
    heaps: Array,
    found: Array,
) -> None:
    for block in range(len(rows)):
        first = block * ROWS
        for group in range(len(queries)):
            if reach[group, 0] >= first + ROWS or reach[group, 1] <= first:
                continue
            above = tile(queries[group], rows[block], floors[group], scores)
            for member in range(QUERIES):
                if above >> member & 1:
                    q = group * QUERIES + member
                    _offer(scores[member], first, spans[q], heaps[q], found[q])
                    floors[group, member] = heaps[q, 0]


@njit(cache=True, nogil=True)
def _offer_all(
    scores: Array, first: int, asking: Array, spans: Array, heaps: Array, found: Array
) -> None:
    for place, q in enumerate(asking):
        for left in range(0, scores.shape[1], ROWS):
            some, floor, above = scores[place, left : left + ROWS], heaps[q, 0], False
            for column in range(len(some)):
                above |= some[column] > floor
            if above:
                _offer(some, first + left, spans[q], heaps[q], found[q])


@njit(inline="always")
def _offer(scores: Array, first: int, span: Array, heap: Array, rows: Array) -> None:
    """Enter the scores of the rows from ``first``."""
    for row in range(max(first, span[0]), min(first + len(scores), span[1])):
        if scores[row - first] > heap[0]:
            replace_least(heap, rows, scores[row - first], row)


@njit(inline="always")
def replace_least(heap: Array, rows: Array, score: float, row: int) -> None:
    """Put a row's score in a heap, in place of its top, which is the least."""
    place, child = 0, 1
    while child < len(heap):
        child += int(child + 1 < len(heap) and heap[child + 1] < heap[child])
        if heap[child] >= score:
            break
        heap[place], rows[place] = heap[child], rows[child]
        place, child = child, 2 * child + 1
    heap[place], rows[place] = score, row
