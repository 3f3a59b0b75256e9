"""Crowding: a row that resembles many others, as in common clothing, must resemble its match more.

It is an offset to each row's similarities, taken off before they are calibrated. So it enters the
log-odds through `Looks`, as ``-slope * (offset[i] + offset[j])``.
"""

from typing import NamedTuple

import numpy as np

from reid_core._support.types import Array
from reid_core.algorithms.blocks import blocks
from reid_core.algorithms.similarity.histogram import by_row

# A row's offset is this share of its mean similarity with so many closest rows. At a share of one
# half this is cross-domain similarity local scaling. Chosen on Market-1501 and its subsets.
_SHARE = 0.45
_NEIGHBOURS = 40
# On a small site a row's closest rows are mostly its own person. At this size the share is halved.
_SMALL_SITE_ROWS = 300
# Outside a fit: offset per standard deviation of a row's cosines. Chosen on Market-1501's mAP.
_PER_DEVIATION = 1.5


class Crowding(NamedTuple):
    """(rows,) each row's ``offset``, in units of similarity."""

    offset: Array

    def discounted(self, similarity: Array, first: Array, second: Array) -> Array:
        """(pairs,) the *score* of pairs of rows: their similarity less both offsets."""
        return np.asarray(similarity - self.offset[first] - self.offset[second])


def from_neighbours(first: Array, similarity: Array, rows: int) -> Array:
    """The offset of each distinct row of ``first``, from its pairs in a fit of so many ``rows``.

    ``first`` is sorted, and ``similarity`` has the same shape, (pairs,).
    """
    best = by_row(first, similarity)
    fewest = np.isfinite(best).sum(axis=1).min(initial=_NEIGHBOURS)
    share = _SHARE * rows / (rows + _SMALL_SITE_ROWS)
    return np.asarray(share * best[:, : min(fewest, max(rows // 2, 1))].mean(axis=1))


def from_covariance(vectors: Array, covariance: Array) -> Array:
    """(rows,) offsets that need no neighbours: by how widely a row's cosines with the site spread.

    ``covariance`` is that of the fitted rows' vectors, which is all that the model keeps of them.
    """
    variances = [
        np.einsum("ij,ij->i", vectors[rows] @ covariance, vectors[rows])
        for rows in blocks(len(vectors), 1, 4096)
    ]
    return np.asarray(_PER_DEVIATION * np.sqrt(np.concatenate(variances).clip(0)), np.float32)
