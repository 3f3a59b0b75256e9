"""One affine map per camera, after which a dot product compares tracklets across cameras."""

import numpy as np
from scipy import linalg, sparse

from reid_core.observations import Array

RANK = 256
FEWEST = 6
"""Fewer rows than this are never summarised: their mean would say who they were."""
_SHRINK = 0.3
_BORROWED_ROWS = 30
_RIDGE = 0.6
_PROBES = 256


def unit(vectors: Array) -> Array:
    lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))[:, None]
    return np.asarray(vectors / np.maximum(lengths, 1e-12), np.float32)


def spread_over(count: int, most: int) -> Array:
    """Up to ``most`` evenly spaced indices below ``count``."""
    taken = min(count, most)
    return np.arange(taken) * count // max(taken, 1)


def leading_span(sample: Array) -> Array:
    """An orthonormal basis of at most `RANK` directions that hold most of the rows' length."""
    dimensions = sample.shape[1]
    if dimensions <= RANK:
        return np.eye(dimensions, dtype=np.float32)
    basis = np.random.default_rng(0).standard_normal((dimensions, RANK), np.float32)
    for _ in range(2):
        turned = sample.T @ (sample @ basis) + np.float32(1e-3) * basis
        basis = linalg.qr(turned, mode="economic")[0]
    return np.ascontiguousarray(basis)


def covariance(centred: Array) -> Array:
    return np.asarray(centred.T @ centred / max(len(centred), 1), np.float32)


def bias(rows: Array, others: Array) -> Array:
    """As much of a camera's mean as brings its rows closest to the other cameras' rows.

    The mean of a camera that saw few people is more theirs than the camera's, and stays.
    ``rows`` are centred on the site; ``others`` on their own cameras, and of unit length.
    """
    mean: Array = rows.mean(axis=0) * (len(rows) >= FEWEST)
    if not len(others):
        return mean
    probes = rows[spread_over(len(rows), _PROBES)]
    products, shift = probes @ others.T, others @ mean

    def closeness(share: float) -> float:
        lengths = np.linalg.norm(probes - share * mean, axis=1) + 1e-12
        return float(np.mean((products - share * shift).max(axis=1) / lengths))

    return max((1.0, 0.75, 0.5, 0.25, 0.0), key=closeness) * mean


def whitening(centred: Array, site: Array, site_rows: int) -> Array:
    """``(C + s I) ** -1/2``, for a camera's covariance ``C``, drawn towards the site's.

    The shrinkage ``s`` follows the leading variances and grows as rows get few, so it is large
    on a small site, where the leading directions are the differences between its few people.
    """
    own = len(centred) * (len(centred) >= FEWEST)
    spread = (own * covariance(centred) + _BORROWED_ROWS * site) / (own + _BORROWED_ROWS)
    variances, directions = linalg.eigh(spread, driver="evd")
    variances = np.maximum(variances, 0) + 1e-9
    shrinkage = _SHRINK * (variances @ variances) / variances.sum()
    shrinkage += variances.sum() * _SITE / max(site_rows, 1)
    return np.asarray(directions / np.sqrt(1 + variances / shrinkage) @ directions.T, np.float32)


_SITE = 5


def correction(rows: Array, elsewhere: Array) -> Array:
    """The linear map, held near the identity, from rows to their people as other cameras saw them.

    It is ridge regression, with a ridge on the scale of the rows' leading variances.
    """
    identity = np.eye(rows.shape[1], dtype=np.float32)
    agreement = np.einsum("ij,ij->", rows, elsewhere) / max(len(rows), 1)
    if len(rows) < FEWEST or agreement <= 0:
        return identity
    scatter = rows.T @ rows
    ridge = _RIDGE * 4000 * np.square(scatter / len(rows)).sum()
    pull = rows.T @ (elsewhere / agreement - rows)
    return identity + np.linalg.solve(scatter + ridge * identity, pull).astype(np.float32)


def seen_elsewhere(
    vectors: Array, camera: Array, identity: Array, rows: slice
) -> tuple[Array, Array]:
    """Which of one camera's rows other cameras matched, and the mean of those matches."""
    people, person = np.unique(identity[rows], return_inverse=True)
    others = np.flatnonzero(np.isin(identity, people) & (camera != camera[rows.start]))
    owner = np.searchsorted(people, identity[others])
    counts = np.bincount(owner, minlength=len(people))
    shares = (1 / counts[owner]).astype(np.float32)
    means = sparse.csr_array((shares, (owner, others)), (len(people), len(vectors))) @ vectors
    matched = counts[person] > 0
    return matched, means[person[matched]]
