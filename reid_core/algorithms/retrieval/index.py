"""The rows with the largest inner products, by one pass over all of them."""

from collections.abc import Callable
from itertools import pairwise
from typing import TypeVar

import numpy as np
from numba import njit

from reid_core._support.types import Array
from reid_core.algorithms.blocks import blocks, map_blocks
from reid_core.algorithms.retrieval import bytewise

T = TypeVar("T")
# A tile of so many queries and rows stays near the processor, and repays the cost of a call.
_QUERIES, _ROWS = 128, 4096
_STRIP = 64  # scores are first checked so many at a time, which is vectorised
_ZERO = 64  # a query's values are rounded to seven bits, and this stands for zero


class Index:
    """Shortlists rows of ``vectors``. No row is skipped, so recall does not depend on the data.

    The pass reads a copy rounded to bytes, which may exchange rows whose products nearly tie.
    """

    def __init__(self, vectors: Array) -> None:
        self._size = len(vectors)
        low, high = vectors.min(axis=0), vectors.max(axis=0)
        self._step = np.maximum(high - low, 1e-12) / 254
        self._tiles = [
            np.rint((vectors[rows] - (low + high) / 2) / self._step).astype(np.int8).T.copy()
            for rows in blocks(len(vectors), 1, _ROWS)
        ]
        self._zeros = [_ZERO * tile.sum(axis=0, dtype=np.int32) for tile in self._tiles]

    def nearest(self, queries: Array, count: int, spans: Array | None = None) -> Array:
        """(queries, count) rows in no order, with -1 where there are too few.

        ``spans`` confines each query to the rows from ``spans[q, 0]`` up to ``spans[q, 1]``.
        """
        within = np.tile([0, self._size], (len(queries), 1)) if spans is None else spans
        order = np.argsort(within[:, 0], kind="stable")
        found = np.full((len(queries), count), -1)

        def batch(some: slice) -> None:
            found[order[some]] = self._scan(queries[order[some]], within[order[some]], count)

        map_batches(batch, len(queries), _QUERIES)
        return found

    def _scan(self, queries: Array, spans: Array, count: int) -> Array:
        weights = queries * self._step
        weights *= (_ZERO - 1) / np.maximum(np.abs(weights).max(axis=1, keepdims=True), 1e-30)
        rounded = np.rint(weights + _ZERO).astype(np.uint8)
        found = np.full((len(queries), count), -1)
        heaps = np.full(found.shape, np.iinfo(np.int32).min, np.int32)
        first_tile, stop_tile = spans[:, 0] // _ROWS, -(-spans[:, 1] // _ROWS)
        # Between two of these edges, the same queries ask for every tile.
        edges = np.union1d(first_tile, stop_tile).tolist()
        for first, stop in pairwise(edges):
            asking = np.flatnonzero((first_tile <= first) & (first < stop_tile))
            asked = rounded[asking]
            for tile in range(first, stop) if len(asking) else ():
                scores = bytewise.product(asked, self._tiles[tile])
                _offer(scores, self._zeros[tile], tile * _ROWS, asking, spans, heaps, found)
        return found


def map_batches(work: Callable[[slice], T], count: int, height: int) -> list[T]:
    """`map_blocks`, but a lone batch spares the milliseconds that setting up threads takes."""
    return [work(slice(0, count))] if count <= height else map_blocks(work, count, 1, height)


@njit(cache=True, nogil=True)
def _offer(
    scores: Array, zeros: Array, first: int, asking: Array, spans: Array, heaps: Array, found: Array
) -> None:
    """Enter a tile's ``scores - zeros``, for the rows from ``first``, in the queries' heaps."""
    for place, query in enumerate(asking):
        heap, rows, own = heaps[query], found[query], scores[place]
        stop = min(spans[query, 1] - first, len(own))
        for left in range(max(spans[query, 0] - first, 0), stop, _STRIP):
            right = min(left + _STRIP, stop)
            strip, zero, floor, above = own[left:right], zeros[left:right], heap[0], False
            for column in range(len(strip)):
                above |= np.int32(strip[column] - zero[column]) > floor
            if above:
                for column in range(len(strip)):
                    if strip[column] - zero[column] > heap[0]:
                        score = strip[column] - zero[column]
                        replace_least(heap, rows, score, first + left + column)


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
