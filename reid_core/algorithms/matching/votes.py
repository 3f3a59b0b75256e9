"""Triplet votes on a sparse matrix of probabilities."""

import numpy as np
from numba import njit
from scipy import sparse

from reid_core._support.types import Array

_VOTERS = 128


def votes(probability: sparse.csr_array, rows: slice) -> Array:
    """For each entry of some rows, how far the two sides agree about every third row.

    This is the cosine of the two rows of the matrix with ones on its diagonal. Where rows have
    very many entries, an even sample of the third rows votes.
    """
    stride = int(_paths(probability) / max(probability.nnz, 1) / _VOTERS) + 1
    voters = probability[:, ::stride] if stride > 1 else probability
    graphs = [
        (graph.indptr.astype(np.int64), graph.indices.astype(np.int32), graph.data.copy())
        for graph in (probability, voters)
    ]
    lengths = np.sqrt(1 + stride * voters.power(2).sum(axis=1), dtype=np.float32)
    agreement: Array = _agreement(*graphs[0], *graphs[1], lengths, stride, rows.start, rows.stop)
    return agreement


@njit(cache=True, nogil=True, fastmath={"reassoc"})
def _agreement(
    indptr: Array, others: Array, probability: Array, starts: Array, voters: Array, ballots: Array,
    lengths: Array, stride: int, first: int, stop: int,
) -> Array:  # fmt: skip
    result = np.empty(indptr[stop] - indptr[first], np.float32)
    own = np.zeros(len(lengths), np.float32)
    for row in range(first, stop):
        for entry in range(starts[row], starts[row + 1]):
            own[voters[entry]] = ballots[entry]
        for edge in range(indptr[row], indptr[row + 1]):
            other, shared = others[edge], np.float32(0)
            for entry in range(np.uint64(starts[other]), np.uint64(starts[other + 1])):
                shared += own[np.uint32(voters[entry])] * ballots[entry]
            total = 2 * probability[edge] + stride * shared
            result[edge - indptr[first]] = total / (lengths[row] * lengths[other])
        for entry in range(starts[row], starts[row + 1]):
            own[voters[entry]] = 0
    return result


def closure(probability: sparse.csr_array) -> float:
    """How often two likely matches of one row are likely matches of each other, on a sample."""
    likely = (probability > 0.5).astype(np.float32)
    some = likely[:: int(_paths(likely) / 500_000) + 1]
    paths = some @ likely
    return float(paths.multiply(some).sum() / max(paths.sum() - some.nnz, 1))


def _paths(graph: sparse.csr_array) -> float:
    """How many there are of two steps. As a dot product, it would leave BLAS's threads spinning."""
    return float(np.square(np.diff(graph.indptr), dtype=float).sum())
