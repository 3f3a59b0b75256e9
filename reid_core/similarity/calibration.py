"""From scores to probabilities, with no labels.

Two witnesses say how many of the pairs at a score are matches. Strangers' scores thin out along a
log-concave tail, and matches are the excess over it. And strangers' transit times are random
whatever their score, while matches' are not. Both are likelihoods of one logistic curve.
"""

from typing import NamedTuple

import numpy as np

from reid_core.observations import Array

_SCORES = np.linspace(-2, 2, 4097)
_EVIDENCE = np.arange(-6, 22) / 2
_BINS = 60
_SLOPES = np.geomspace(1, 12, 24)
_MISFIT = 4e-3
_STEEPNESS = 0.12
_GATE = 1.3


class Calibration(NamedTuple):
    """The log-odds of a match are ``slope * (score - even)``, before transit times."""

    slope: float
    even: float


def histogram(score: Array, evidence: Array, weight: Array) -> Array:
    """Sums of the pairs' weights and squared weights, by score and by transit evidence."""
    row = np.clip((score - _SCORES[0]) / (_SCORES[1] - _SCORES[0]), 0, len(_SCORES) - 2)
    column = np.clip(np.rint(2 * (evidence - _EVIDENCE[0])), 0, len(_EVIDENCE) - 1)
    cell = row.astype(np.int32) * len(_EVIDENCE) + column.astype(np.int32)
    size = (len(_SCORES) - 1) * len(_EVIDENCE)
    sums = [np.bincount(cell, weights, size) for weights in (weight, weight * weight)]
    return np.array(sums, np.float32).reshape(2, -1, len(_EVIDENCE))


def calibrate(pairs: Array) -> tuple[Calibration, float]:
    """The likeliest curve for a `histogram` of all pairs, and how clearly it beats no matches.

    Below a clarity of 1 the site shows no sign that anybody was seen twice.
    """
    counts, centres = pairs[0].sum(axis=1, dtype=np.float64), (_SCORES[1:] + _SCORES[:-1]) / 2
    total = counts.sum()
    if np.count_nonzero(counts) < 3:
        return Calibration(1.0, 100.0), 0.0
    deviation = np.sqrt(np.cov(centres, aweights=counts, ddof=0))
    median, top = np.searchsorted(counts.cumsum(), total / 2), np.flatnonzero(counts)[-1]
    width = (top - median) // (_BINS - 6) + 1
    upper = np.pad(pairs[:, median:], ((0, 0), (0, _BINS * width), (0, 0)))[:, : _BINS * width]
    joint, squares = upper.reshape(2, _BINS, width, -1).sum(axis=2, dtype=np.float64)
    step = width * (_SCORES[1] - _SCORES[0]) / deviation
    score = (np.arange(_BINS) + 0.5) * step
    found = joint.sum(axis=1)
    trust = 1 / (np.maximum(squares.sum(axis=1) / np.maximum(found, 1e-9), 1) + _MISFIT * found)

    even, slope = (grid.ravel() for grid in np.meshgrid(score, _SLOPES))
    odds = np.exp(np.clip(slope[:, None] * (score - even[:, None]), -30, 30))
    misfit, tail = _fit_tail(score, found, trust, np.log1p(np.vstack([0 * score, odds])))
    gain, tail = misfit[0] - misfit[1:], tail[1:]
    # Matches are spread wide, so the odds rise about as fast as the strangers thin out.
    thinning = np.maximum(-tail[:, 1] - 2 * tail[:, 2] * even, 1e-3)
    gain -= np.square(np.log(slope / thinning) / _STEEPNESS) + 1e9 * (tail[:, 2] > 0)
    gain += _transit_gain(odds, joint * trust[:, None], pairs[0, : median + 1].sum(axis=0))
    best = gain.argmax()
    curve = Calibration(float(slope[best] / deviation), _SCORES[median] + even[best] * deviation)
    return curve, float(gain[best] / (_GATE * np.log(max(total, 3))))


def _fit_tail(score: Array, found: Array, trust: Array, excess: Array) -> tuple[Array, Array]:
    """Poisson regressions of counts on ``quadratic(score) + excess``, one per row of ``excess``.

    Returns each one's deviance and coefficients.
    """
    powers = np.vander(score, 3, increasing=True)
    products = (powers[:, :, None] * powers[:, None]).reshape(-1, 9)
    logs = np.broadcast_to(np.log(found + 0.5), excess.shape)
    for _ in range(8):
        expected = np.exp(logs)
        normal = ((expected * trust) @ products).reshape(-1, 3, 3) + 1e-9 * np.eye(3)
        target = (trust * (expected * (logs - excess - 1) + found)) @ powers
        coefficients = np.linalg.solve(normal, target[..., None])[..., 0]
        logs = np.clip(coefficients @ powers.T + excess, -30, 30)
    return 2 * (np.exp(logs) - found * logs) @ trust, coefficients


def _transit_gain(odds: Array, joint: Array, strangers: Array) -> Array:
    """Twice the log-likelihood that each curve adds to the pairs' transit evidence."""
    ratios = np.exp(_EVIDENCE)
    ratios *= strangers.sum() / (strangers @ ratios)
    row, column = np.nonzero(joint)
    explained = np.log1p(odds[:, row].astype(np.float32) * ratios[column].astype(np.float32))
    return np.asarray(2 * (explained @ joint[row, column] - np.log1p(odds) @ joint.sum(axis=1)))
