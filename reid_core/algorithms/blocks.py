"""Distances a block of rows at a time, so that no whole matrix is ever held."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeAlias, TypeVar

from reid_core._support.blas import one_blas_thread
from reid_core._support.cpus import cores
from reid_core._support.types import Array

T = TypeVar("T")
Distances: TypeAlias = Callable[[slice], Array]
"""Given a slice of the queries, a new float32 array of their distances to the whole gallery.
Several threads may call it at once."""

_BLOCK_CELLS = 2**25
_CELLS_AT_ONCE = 2**27


def blocks(rows: int, columns: int, height: int = 256) -> list[slice]:
    """Slices of ``height`` rows, or of fewer where those would pass 128 MB."""
    height = max(min(height, _BLOCK_CELLS // max(columns, 1)), 1)
    return [slice(first, min(first + height, rows)) for first in range(0, rows, height)]


def map_blocks(work: Callable[[slice], T], rows: int, columns: int, height: int = 256) -> list[T]:
    """Call ``work`` on each of `blocks`, giving each of BLAS's threads blocks of its own."""
    affordable = _CELLS_AT_ONCE // min(height * max(columns, 1), _BLOCK_CELLS)
    with one_blas_thread() as threads:
        # BLAS counts the machine's cores, and knows nothing of a container's quota.
        pool = ThreadPoolExecutor(min(threads, cores(), affordable))
        try:
            return list(pool.map(work, blocks(rows, columns, height)))
        finally:
            pool.shutdown(cancel_futures=True)


def euclidean(query: Array, gallery: Array) -> Distances:
    """Squared distances between rows of unit length."""

    def distances(rows: slice) -> Array:
        block: Array = (-2 * query[rows]) @ gallery.T
        block += 2
        return block

    return distances
