"""From scores to probabilities, with no labels.

Two witnesses say how many of the pairs at a score are matches. Strangers' scores thin out along a
log-concave tail, and matches are the excess over it. And strangers' transit times are random
whatever their score, while matches' are not. Both are likelihoods of one logistic curve.
"""

from typing import NamedTuple

import numpy as np

from reid_core.observations import Array

_SCORES = np.linspace(-2, 2, 2049)
_EVIDENCE = np.arange(-6, 22) / 2
_BINS = 60
_SLOPES = np.geomspace(1, 12, 24)
_MISFIT = 0.02
_STEEPNESS = 0.12
_GATE = 1.3
_DEPTH = 3
_SHIFT = 0.3


class Calibration(NamedTuple):
    """The log-odds of a match are ``slope * (score - even)``, before transit times."""

    slope: float
    even: float


def histogram(score: Array, transit: Array, route: Array, weight: Array) -> Array:
    """Pairs by score and evidence: weights and their squares by ``transit``, weights by ``route``."""
    row = np.clip((score - _SCORES[0]) / (_SCORES[1] - _SCORES[0]), 0, len(_SCORES) - 2)
    columns = np.clip(np.rint(2 * np.array([transit, route]) - 2 * _EVIDENCE[0]), 0, len(_EVIDENCE) - 1)
    timed, untimed = row.astype(np.int32) * len(_EVIDENCE) + columns.astype(np.int32)
    size = (len(_SCORES) - 1) * len(_EVIDENCE)
    sums = [np.bincount(*of, size) for of in ((timed, weight), (timed, weight**2), (untimed, weight))]
    return np.array(sums, np.float32).reshape(3, -1, len(_EVIDENCE))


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
    joint, squares, untimed = upper.reshape(3, _BINS, width, -1).sum(axis=2, dtype=np.float64)
    step = width * (_SCORES[1] - _SCORES[0]) / deviation
    score = (np.arange(_BINS) + 0.5) * step
    found = joint.sum(axis=1)
    noise = np.maximum(squares.sum(axis=1) / np.maximum(found, 1e-9), 1)
    trust = 1 / (noise + _MISFIT * found)
    even, slope = (grid.ravel() for grid in np.meshgrid(np.arange(2 * _BINS) * step / 2, _SLOPES))
    odds = np.exp(np.clip(slope[:, None] * (score - even[:, None]), -30, 30))
    strangers = pairs[:, : median + 1].sum(axis=1, dtype=np.float64)

    def by_looks(trust: Array) -> Array:
        misfit, tail = _fit_tail(score, found, trust, np.log1p(np.vstack([0 * score, odds])))
        # Matches are spread wide, so the odds rise about as fast as the strangers thin out.
        thinning = np.maximum(-tail[1:, 1] - 2 * tail[1:, 2] * even, 1e-3)
        prior = np.square(np.log(slope / thinning) / _STEEPNESS) + 1e9 * (tail[1:, 2] > 0)
        return np.asarray(misfit[0] - misfit[1:] - prior)

    gain = by_looks(trust)
    clarity = gain.max() / min(_GATE * np.log(max(total, 3)), 14)
    if clarity >= 1:
        matches = found @ (1 - 1 / (1 + odds[gain.argmax()]))
        gain = by_looks(1 / (noise + _MISFIT * found * (1 + _DEPTH * found / matches)))
    else:
        gain += _explained(odds, joint * trust[:, None], strangers[0])
        gain -= _explained(odds, untimed * trust[:, None], strangers[2])
        clarity = max(clarity, gain.max() / 70)
    best = gain.argmax()
    usual = np.log(strangers[0] @ np.exp(_EVIDENCE) / strangers[0].sum())
    level = _SCORES[median] + (even[best] + (usual + _SHIFT) / slope[best]) * deviation
    return Calibration(float(slope[best] / deviation), float(level)), float(clarity)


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


def _explained(odds: Array, joint: Array, strangers: Array) -> Array:
    """Twice the log-likelihood that each curve adds to the pairs' transit evidence."""
    ratios = np.exp(_EVIDENCE)
    ratios *= strangers.sum() / (strangers @ ratios)
    row, column = np.nonzero(joint)
    explained = np.log1p(odds[:, row].astype(np.float32) * ratios[column].astype(np.float32))
    return np.asarray(2 * (explained @ joint[row, column]))
