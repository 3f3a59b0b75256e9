"""One affine map per camera, after which a dot product compares tracklets across cameras."""

import numpy as np
from scipy import linalg, sparse

from reid_core._support.types import Array
from reid_core.algorithms.similarity.projection import fit_projection

RANK = 256
"""The dimensions that are kept. A camera's map has this many squared."""
FEWEST = 6
"""Fewer rows than this are never summarised: their mean would say who they were."""
# The next three were chosen on Market-1501 and its subsets.
# Whitening damps the directions whose variance passes this share of the leading ones'.
_SHRINK = 0.3
# It also spares this share of the total variance, divided by the site's rows.
_SMALL_SITE_SHRINK = 5
# A camera's correction is held to the identity as firmly as so many matched rows pull it away.
_RIDGE = 2400
_STRAY_NEGATIVES = 0.01  # as a share of the sum of squares; centred features have a half
_PROBES = 256  # the rows on which each share of a camera's mean is tried


def unit(vectors: Array) -> Array:
    """Each row scaled to length 1, as float32."""
    lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))[:, None]
    return np.asarray(vectors / np.maximum(lengths, 1e-12), np.float32)


def is_rectified(sample: Array) -> bool:
    """Whether (rows, dimensions) features have next to nothing below zero, as after a ReLU."""
    return bool(np.square(sample.clip(max=0)).sum() < _STRAY_NEGATIVES * np.square(sample).sum())


def rooted(features: Array) -> Array:
    """The signed square roots of (rows, dimensions) features, of unit length.

    A few large values decide the cosine of rectified features, and their roots let the rest count.
    This is the power normalisation of Perronnin et al. (ECCV 2010).
    """
    return unit(np.copysign(np.sqrt(np.abs(features)), features))


def spread_over(count: int, most: int) -> Array:
    """Up to ``most`` evenly spaced indices below ``count``."""
    taken = min(count, most)
    return np.arange(taken) * count // max(taken, 1)


def mean(rows: Array) -> Array:
    """(dimensions,) the mean of the rows; zeros for under `FEWEST` rows."""
    return rows.mean(axis=0) if len(rows) >= FEWEST else np.zeros(rows.shape[1], np.float32)


def covariance(rows: Array) -> Array:
    """(dimensions, dimensions) the covariance about zero; zeros for under `FEWEST` rows."""
    return np.asarray(rows.T @ rows * (len(rows) >= FEWEST) / max(len(rows), 1), np.float32)


def leading_span(sample: Array) -> Array:
    """An orthonormal basis of at most `RANK` directions that hold most of the rows' variance."""
    if sample.shape[1] <= RANK:
        return np.eye(sample.shape[1], dtype=np.float32)
    return fit_projection(sample * (len(sample) >= FEWEST), RANK)["directions"]


def bias(rows: Array, others: Array) -> Array:
    """As much of a camera's mean as brings its rows closest to the other cameras' rows.

    The mean of a camera that saw few people is more theirs than the camera's, and stays.
    ``rows`` are centred on the site; ``others`` on their own cameras, and of unit length.
    """
    centre = mean(rows)
    if not len(others):
        return centre
    probes = rows[spread_over(len(rows), _PROBES)]
    products, shift = probes @ others.T, others @ centre

    def closeness(share: float) -> float:
        lengths = np.linalg.norm(probes - share * centre, axis=1) + 1e-12
        return float(np.mean((products - share * shift).max(axis=1) / lengths))

    return max((1.0, 0.75, 0.5, 0.25, 0.0), key=closeness) * centre


def whitening(spread: Array, rows: int) -> Array:
    """``(I + spread / s) ** -1/2``, which damps the directions that vary by more than ``s``.

    ``s`` follows the leading variances, and grows as the site's ``rows`` get few. So a small site,
    where the leading directions are the differences between its few people, is hardly whitened.
    """
    variances, directions = linalg.eigh(spread, driver="evd")
    variances = np.maximum(variances, 0) + 1e-9
    total = variances.sum()
    shrinkage = _SHRINK * (variances @ variances) / total + _SMALL_SITE_SHRINK * total / max(
        rows, 1
    )
    return np.asarray(directions / np.sqrt(1 + variances / shrinkage) @ directions.T, np.float32)


def correction(rows: Array, targets: Array) -> Array:
    """The linear map, held near the identity, from rows to targets, both of unit length.

    It is ridge regression, with a ridge on the scale of the rows' leading variances.
    """
    identity = np.eye(rows.shape[1], dtype=np.float32)
    agreement = np.einsum("ij,ij->", rows, targets) / max(len(rows), 1)
    if len(rows) < FEWEST or agreement <= 0:
        return identity
    spread = covariance(rows)
    ridge = _RIDGE / len(rows) * np.square(spread).sum()
    pull = rows.T @ (targets / agreement - rows) / len(rows)
    return identity + np.linalg.solve(spread + ridge * identity, pull).astype(np.float32)


def seen_elsewhere(
    vectors: Array, camera: Array, identity: Array, rows: Array
) -> tuple[Array, Array]:
    """Those of one camera's ``rows`` that other cameras matched, and the mean of those matches."""
    people, person = np.unique(identity[rows], return_inverse=True)
    others = np.flatnonzero(np.isin(identity, people) & (camera != camera[rows[0]]))
    owner = np.searchsorted(people, identity[others])
    counts = np.bincount(owner, minlength=len(people))
    shares = (1 / counts[owner]).astype(np.float32)
    means = sparse.csr_array((shares, (owner, others)), (len(people), len(vectors))) @ vectors
    matched = counts[person] > 0
    return rows[matched], means[person[matched]]
