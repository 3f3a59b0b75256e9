"""Finding the rows that only repeat others, as a poster or a chair does all day."""

import numpy as np

from reid_core._support.types import Array
from reid_core.algorithms.blocks import blocks
from reid_core.algorithms.similarity.cameras import spread_over

# Two rows are near within this share of the squared distance between unlike rows. On Market-1501,
# one person's rows are typically twice as far apart as that.
_NEAR = 0.25
_UNLIKE = 0.9  # the quantile of all distances that still means strangers if one thing abounds
_ORIGINALS = 16  # as many as a camera has of a person who is seen often
_PROBES = 512


def radius(sample: Array) -> float:
    """The squared distance within which rows are near, from a sample of a whole site's."""
    probes = sample[spread_over(len(sample), _PROBES)]
    return _NEAR * float(np.quantile(_squared_distances(probes, probes), _UNLIKE))


def copies(rows: Array, radius: float) -> Array:
    """(rows,) which of one camera's rows are near to many earlier ones, among a sample of them."""
    probes, is_copy = spread_over(len(rows), _PROBES), np.zeros(len(rows), bool)
    for some in blocks(len(rows), len(probes), 2048):
        near = _squared_distances(rows[some], rows[probes]) < radius
        earlier = probes < np.arange(some.start, some.stop)[:, None]
        is_copy[some] = np.count_nonzero(near & earlier, axis=1) >= _ORIGINALS
    return is_copy


def _squared_distances(one: Array, other: Array) -> Array:
    return np.asarray(np.vecdot(one, one)[:, None] + np.vecdot(other, other) - 2 * one @ other.T)
