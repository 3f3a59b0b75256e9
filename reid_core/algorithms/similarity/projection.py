"""Principal components, for every method and for features too wide to learn from."""

import numpy as np
from scipy import linalg

from reid_core._support.types import Array, Arrays

WIDEST = 4096
"""Features with more dimensions, such as LOMO's 26,960, are reduced before any method sees them."""
REDUCED = 600
"""The dimensions that they keep, as in the first paper."""
SAMPLE = 2000
"""The rows that this reduction is learned from; they take 0.2 GB for LOMO."""
# Further directions to search among. With these, the usual 256 of 512 dimensions are exact.
_SPARE = 256
_NO_VARIANCE = 1e-6  # Less is float32's rounding.


def fit_projection(features: Array, count: int = REDUCED) -> Arrays:
    """PCA of (rows, dimensions) features, by subspace iteration (Halko et al., 2011).

    Returns the ``mean``, the number of ``rows``, and (dimensions, count) orthonormal
    ``directions``, the leading one last. Where the rows span fewer, the rest are arbitrary,
    or zero if the features are wider than `WIDEST`.
    """
    rows, dimensions = features.shape
    mean = features.mean(axis=0, dtype=np.float32)
    centred = features.astype(np.float32, copy=False) - mean
    if dimensions > WIDEST:
        directions = _within_rows(centred, count)
        return {"mean": mean, "directions": directions, "rows": np.array(rows)}
    if dimensions <= count + _SPARE:
        span = np.eye(dimensions, dtype=np.float32)
    else:
        span = np.random.default_rng(0).standard_normal((dimensions, count + _SPARE), np.float32)
        for _ in range(2):
            # The small share of the old span keeps its rank where the rows are few.
            turned = centred.T @ (centred @ span) + np.float32(1e-3) * span
            span = linalg.qr(turned, mode="economic")[0]
        centred = centred @ span
    axes = linalg.eigh(centred.T @ centred, driver="evd")[1][:, -count:]
    return {"mean": mean, "directions": span @ axes, "rows": np.array(rows)}


def _within_rows(centred: Array, count: int) -> Array:
    """The leading directions of rows that are far fewer than their dimensions, exactly."""
    variances, mixes = np.linalg.eigh((centred @ centred.T).astype(np.float64))
    spanned = np.flatnonzero(variances > _NO_VARIANCE)[-count:]
    mixes = (mixes[:, spanned] / np.sqrt(variances[spanned])).astype(np.float32)
    return np.pad(centred.T @ mixes, [(0, 0), (count - len(spanned), 0)])


def project(features: Array, projection: Arrays) -> Array:
    """Rows of unit length, with a value for each of the projection's directions."""
    reduced = (features - projection["mean"]) @ projection["directions"] + np.float32(1e-9)
    return np.asarray(reduced / np.linalg.norm(reduced, axis=1, keepdims=True))
