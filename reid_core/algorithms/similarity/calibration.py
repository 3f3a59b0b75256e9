"""From scores to probabilities, with no labels.

Strangers' scores thin out along a log-concave tail, and matches are the excess over it. Where that
is too faint to see, times are a second witness: strangers' gaps are random whatever their score,
and matches' are not. Each gives a likelihood to every logistic curve on a grid.
"""

from typing import NamedTuple

import numpy as np

from reid_core._support.types import Array

_LOWEST, _FINE, _LEVELS = -2.0, 1 / 512, 2048
_EVIDENCE = np.arange(-6, 22) / 2
HISTOGRAM = 3, _LEVELS, len(_EVIDENCE)
_BINS = 60
_SLOPES = np.geomspace(1, 12, 24)  # per standard deviation of all scores
_MISFIT = 0.02  # a bin's count is trusted to 14% at best, as no tail is exactly quadratic
# Gains in deviance past those of sites where nobody is seen twice; by looks, at so many rows.
_BY_LOOKS, _BY_TIMES = ((33, 100, 300), (6, 16, 21)), 140
_RARE = 40  # the cost in deviance of calling every pair a match
_CAUTION = 0.3, 1.3  # log-odds taken off, as look-alikes pass for matches: by looks, by times


class Calibration(NamedTuple):
    """The log-odds of a match are ``slope * (score - midpoint)`` plus the transit evidence.

    Attributes
    ----------
    clarity : how far the curve beats having no matches; below 1, there is no sign of any.
    matches, pairs : how many matches the curve expects, among how many pairs.
    """

    slope: float = 1.0
    midpoint: float = 100.0
    clarity: float = 0.0
    matches: float = 0.0
    pairs: float = 0.0

    def log_odds(self, score: Array) -> Array:
        """That pairs with these scores are one person, by looks alone."""
        return self.slope * (score - self.midpoint)


class Curves(NamedTuple):
    """The calibrations for pairs across cameras and within one."""

    across: Calibration
    within: Calibration

    def completed(self) -> "Curves":
        """A kind of pair that has no clear curve borrows the other's.

        The more pairs the borrower has, the more surely its matches would have shown, so the lower
        its odds; but only a little across cameras, where weak features hide them. Sharing a camera
        makes strangers look more alike, so it never makes a match much easier.
        """
        across, within = self

        def borrowed(curve: Calibration, pairs: float) -> Calibration:
            shift = float(np.log1p(pairs / 2000)) / curve.slope
            return curve._replace(midpoint=curve.midpoint + shift)

        if across.clarity < 1 and within.clarity > across.clarity:
            return Curves(borrowed(within, min(across.pairs, 2000)), within)
        if within.clarity < 1 or within.midpoint < across.midpoint - 0.15:
            return Curves(across, borrowed(across, within.pairs))
        return self


def histogram(score: Array, transit: Array, route: Array, weight: Array) -> Array:
    """Weighted pairs by score and evidence, which add up across parts of a site.

    The three layers hold the weights and the squared weights by ``transit`` evidence, and the
    weights by the evidence of the ``route`` alone.
    """
    level = np.clip((score - _LOWEST) / _FINE, 0, _LEVELS - 1).astype(np.int32)
    steps = np.clip(np.rint(2 * np.array([transit, route])), 2 * _EVIDENCE[0], 2 * _EVIDENCE[-1])
    timed, untimed = level * len(_EVIDENCE) + steps.astype(np.int32) - int(2 * _EVIDENCE[0])
    layers = (timed, weight), (timed, weight**2), (untimed, weight)
    sums = [np.bincount(cell, weights, _LEVELS * len(_EVIDENCE)) for cell, weights in layers]
    return np.array(sums, np.float32).reshape(HISTOGRAM)


def calibrate(pairs: Array, rows: int, earlier: Calibration | None = None) -> Calibration:
    """The likeliest curve for a `histogram` of all pairs of a site with so many ``rows``.

    A metric learned from these pairs flatters them. So for its scores, pass the ``earlier``
    calibration, whose clarity and number of matches then stand.
    """
    counts = pairs[0].sum(axis=1, dtype=np.float64)
    if np.count_nonzero(counts) < 2:
        return Calibration(pairs=float(counts.sum()))
    plain = _in_two_heaps(counts)
    if plain.clarity >= 1 and plain.matches >= rows / 20:
        return plain if earlier is None else plain._replace(clarity=earlier.clarity)
    curve = _from_the_tail(pairs, counts, rows, earlier)
    return plain if curve.clarity < 1 <= plain.clarity and earlier is None else curve


def _in_two_heaps(counts: Array) -> Calibration:
    """The curve between two plain heaps of scores, as tiny sites and clean features give.

    Either an empty stretch is too wide for any tail to leave, or two large heaps hold far more of
    the variance between them than the halves of one bell would, which is 64%.
    """
    levels, total = np.flatnonzero(counts), counts.sum()
    score = _LOWEST + _FINE * levels
    count, first, second = ((counts[levels] * score**power).cumsum() for power in range(3))
    below, above = count[:-1], total - count[:-1]
    low, high = first[:-1] / below, (first[-1] - first[:-1]) / above
    spread = np.sqrt(np.maximum(second[:-1] / below - low**2, 0) + 0.03**2)
    by_gap = np.diff(score) / spread * np.minimum(above, 4) / 10 * (score[1:] > 0.2)
    variance = second[-1] / total - (first[-1] / total) ** 2
    between = below * above / total**2 * (high - low) ** 2
    by_size = (between / variance - 0.64) / (0.1 + 1 / np.sqrt(total)) * (above >= 0.2 * total)
    clarity = np.maximum(by_gap, by_size) * (below >= 0.4 * total)
    best = (by_gap * (below >= 0.4 * total) if by_gap[clarity.argmax()] >= 1 else clarity).argmax()
    slope = (high - low)[best] / max(variance - between[best], 0.05**2)
    figures = slope, score[best : best + 2].mean(), clarity[best], above[best], total
    return Calibration(*map(float, figures))


def _from_the_tail(
    pairs: Array, counts: Array, rows: int, earlier: Calibration | None
) -> Calibration:
    total = counts.sum()
    deviation = _FINE * np.sqrt(np.cov(np.arange(_LEVELS), aweights=counts, ddof=0))
    median, top = np.searchsorted(counts.cumsum(), total / 2), np.flatnonzero(counts)[-1]
    width = (top - median) // (_BINS - 6) + 1
    upper = np.pad(pairs[:, median:], ((0, 0), (0, _BINS * width), (0, 0)))[:, : _BINS * width]
    timed, squares, untimed = upper.reshape(3, _BINS, width, -1).sum(axis=2, dtype=np.float64)
    strangers = pairs[:, : median + 1].sum(axis=1, dtype=np.float64)
    found = timed.sum(axis=1)
    noise = np.maximum(squares.sum(axis=1) / np.maximum(found, 1e-9), 1)

    step = width * _FINE / deviation
    score = (np.arange(_BINS) + 0.5) * step
    midpoint, slope = (
        grid.ravel() for grid in np.meshgrid(np.arange(2 * _BINS) * step / 2, _SLOPES)
    )
    odds = np.exp(np.clip(slope[:, None] * (score - midpoint[:, None]), -30, 30))
    matched = odds / (1 + odds) * found
    matches = matched.sum(axis=1) + 1e-9

    def by_looks(trust: Array) -> Array:
        misfit, tail = _fit_tail(score, found, trust, np.log1p(np.vstack([0 * score, odds])))
        # Matches are spread wide, so the odds rise about as fast as the strangers thin out.
        thinning = np.maximum(-tail[1:, 1] - 2 * tail[1:, 2] * midpoint, 1e-3)
        prior = np.square(np.log(slope / thinning) / 0.12) + 1e3 * (tail[1:, 2] > 0)
        return np.asarray(misfit[0] - misfit[1:] - prior)

    def near_the_matches(count: float) -> Array:
        return by_looks(1 / (noise + _MISFIT * found * (1 + 3 * found / count)))

    caution, common = _CAUTION[0], _RARE * matches / total
    if earlier and earlier.matches:
        clarity, growth = earlier.clarity, np.log(matches / earlier.matches)
        gain = near_the_matches(earlier.matches) - np.square(growth / 0.01)
    else:
        trust = 1 / (noise + _MISFIT * found)
        gain = by_looks(trust)
        clarity = gain.max() / np.interp(rows, *_BY_LOOKS)
        if clarity >= 1:
            gain = near_the_matches(matches[(gain - common).argmax()]) - common
        else:
            gain += _explained(odds, timed * trust[:, None], strangers[0])
            gain -= _explained(odds, untimed * trust[:, None], strangers[2])
            clarity, caution = max(clarity, gain.max() / _BY_TIMES), _CAUTION[1]
    best = gain.argmax()
    # Far below the matches' own range, a pair is more likely two look-alikes.
    middle, high = np.interp([0.5, 0.84], matched[best].cumsum() / matches[best], score + step / 2)
    least = max(midpoint[best], middle - 3 * (high - middle))
    # Among strangers, a likelihood ratio must average one.
    surplus = np.log(strangers[0] @ np.exp(_EVIDENCE) / strangers[0].sum())
    level = _LOWEST + median * _FINE + (least + (surplus + caution) / slope[best]) * deviation
    expected = matches[best] * np.exp(_CAUTION[0] - caution)
    return Calibration(*map(float, (slope[best] / deviation, level, clarity, expected, total)))


def _fit_tail(score: Array, found: Array, trust: Array, excess: Array) -> tuple[Array, Array]:
    """Poisson regressions of counts on ``quadratic(score) + excess``, one per row of ``excess``.

    Returns each one's deviance, up to a common constant, and coefficients.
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


def _explained(odds: Array, counts: Array, strangers: Array) -> Array:
    """Twice each curve's log-likelihood of the pairs' evidence, but for a term that cancels."""
    ratios = np.exp(_EVIDENCE) * strangers.sum() / (strangers @ np.exp(_EVIDENCE))
    row, column = np.nonzero(counts)
    explained = np.log1p(odds[:, row].astype(np.float32) * ratios[column].astype(np.float32))
    return np.asarray(2 * explained @ counts[row, column])
