"""Eq. 1's first-neighbour links, kept only where the camera's own scores bear them out.

Someone who was seen once has a first neighbour too, but it scores as strangers do. The scores are
whitened, lowered for crowding and calibrated as in the default method.
"""

import numpy as np
from scipy import sparse

from reid_core._support.types import Array
from reid_core.algorithms.blocks import blocks
from reid_core.algorithms.similarity import cameras
from reid_core.algorithms.similarity.calibration import Calibration, Prior, calibrate
from reid_core.algorithms.similarity.histogram import histogram

_SAMPLE_ROWS = 256  # their pairs with all the others make the histogram
_BASIS_ROWS = 2048
# A row's cosines are lowered by this share of their mean over so many nearest rows.
_CROWDING_SHARE, _CROWD = 0.45, 40
# Being the nearest is evidence too, so a link needs less than even odds. Each pass after the first
# links the clusters of the one before. Both were chosen on Market-1501 and its subsets.
_LEAST_LOG_ODDS, _PASSES = -1.0, 3


def likely_neighbour_clusters(features: Array) -> Array:
    """(rows,) each of one camera's rows' cluster, numbered from 0."""
    cluster = np.arange(len(features))
    if len(features) < 2:
        return cluster
    vectors = _whitened(features)
    offset = _crowding(vectors)
    curve = _calibration(vectors, offset)
    for _ in range(_PASSES if curve.clarity >= 1 else 0):
        shares = (1 / np.bincount(cluster)[cluster]).astype(np.float32)
        average = sparse.csr_array((shares, (cluster, np.arange(len(cluster)))))
        cluster = _linked(average @ vectors, average @ offset, curve)[cluster]
    return cluster


def _whitened(features: Array) -> Array:
    centred = features - cameras.mean(features)
    centred = centred @ cameras.leading_span(
        centred[cameras.spread_over(len(centred), _BASIS_ROWS)]
    )
    return cameras.unit(centred @ cameras.whitening(cameras.covariance(centred), len(centred)))


def _crowding(vectors: Array) -> Array:
    crowd, offset = min(_CROWD, len(vectors) // 2), np.empty(len(vectors), np.float32)
    for rows in blocks(len(vectors), len(vectors), 1024):
        nearest = np.sort(vectors[rows] @ vectors.T, axis=1)[:, -crowd - 1 : -1]
        offset[rows] = _CROWDING_SHARE * nearest.mean(axis=1)
    return offset


def _calibration(vectors: Array, offset: Array) -> Calibration:
    count = len(vectors)
    sample = cameras.spread_over(count, _SAMPLE_ROWS)
    scores = vectors[sample] @ vectors.T - offset[sample, None] - offset
    first, second = np.nonzero(sample[:, None] != np.arange(count))
    weight, untimed = np.full(len(first), count / len(sample) / 2), np.zeros(len(first))
    return calibrate(
        histogram(first, scores[first, second], weight, untimed, untimed), Prior(count)
    )


def _linked(means: Array, offset: Array, curve: Calibration) -> Array:
    """Join each cluster to the one whose rows score best with its own, if that is likely."""
    count = len(means)
    partner = np.arange(count)
    for rows in blocks(count, count, 1024):
        scores = means[rows] @ means.T - offset[rows, None] - offset
        np.fill_diagonal(scores[:, rows], -np.inf)
        is_likely = curve.log_odds(scores.max(axis=1)) > _LEAST_LOG_ODDS
        partner[rows] = np.where(is_likely, scores.argmax(axis=1), partner[rows])
    links = sparse.csr_array((np.ones(count), partner, np.arange(count + 1)), (count, count))
    return np.asarray(sparse.csgraph.connected_components(links, directed=False)[1])
