"""From scores to probabilities, with no labels.

A site's scores are a `Mixture` of two bells. One least-squares fit finds both, from two witnesses
and a prior. The first witness is the shape of the histogram. The second is time: strangers' gaps
are random whatever their score, and matches' are not, so the gaps tell what share of each bin are
matches.

The constants were chosen on subsets of Market-1501, CUHK03, iLIDS-VID, WILDTRACK, NLPR_MCT 2 and 3
and the simulator.
"""

from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq, least_squares
from scipy.special import expit, kl_div

from reid_core._support.types import Array
from reid_core.algorithms.similarity.histogram import EDGES, Histogram
from reid_core.algorithms.similarity.mixture import Mixture

_BINS = 48  # between the lowest scores and the highest: several to a deviation
# The very highest scores share one bin, so many for each row, since a picture that is there twice
# would pass for a wide bell of matches.
_LUMPED_A_ROW = 0.1
# No bell is exact. A count is trusted to this share, and this much less per squared deviation.
_COUNT_MISFIT, _TAIL_MISFIT = 0.03, 0.01
# Likewise for how timely strangers are, and matches.
_STRANGERS_MISFIT, _MATCHES_MISFIT = 0.15, 0.15
# Among strangers, a row's lead is this share of what its runners-up suggest, give or take.
_USUAL_LEAD, _LEAD_MISFIT = 0.88, 0.03
# Where nobody is seen twice, a bell of matches seldom gains more deviance than the first of these,
# plus the second times the log of the number of pairs. Chosen on up to 750 of Market's strangers.
_BY_CHANCE, _BY_CHANCE_A_LOG = 3.0, 1.25
_LEADS_BY_CHANCE = 4.5  # and the leads' surprise seldom passes this
_PRIOR_FREEDOM = 4  # the bell's prior is Student's t, so that a site can be far from the usual
_MOST_MATCHES = 0.3  # the largest share of pairs that the prior expects to match
# The strangers of any embedder: their usual spread and skew, and the doubt about each.
_LOG_SCALE, _LOG_SCALE_DOUBT = np.log(0.1), 1.0
_SKEW, _SKEW_DOUBT = 0.3, 0.15

_GROWTH = 1.02  # the room to find more matches, without which the least of them would be cut off
# By the labels of Market-1501, flattered scores deserve 0.8 to 1 times the fitted slope.
_FLATTER = 0.8
_FAR = 1000.0  # past any score, at any slope
_SOLVER = {"method": "lm", "ftol": 1e-6, "max_nfev": 400}
_BELL = slice(3, 5)  # the matches' separation and width in a `Mixture`
_WILDEST = 25  # keeps the solver's trials from overflowing
_NARROWEST = 0.02  # the least spread that the search starts from


class Calibration(NamedTuple):
    """The log-odds of a match are ``slope * (score - midpoint)`` plus the other terms.

    A store keeps the fields in this order.

    Attributes
    ----------
    clarity : how far the bell of matches beats having none; below 1, there is no sign of any.
    matches, pairs : how many matches there are, among how many pairs.
    separation, width : the bell of matches, as in `Mixture`. The defaults are the usual ones.
    """

    slope: float = 1.0
    midpoint: float = 100.0
    clarity: float = 0.0
    matches: float = 0.0
    pairs: float = 0.0
    separation: float = 0.4
    width: float = 0.16

    def log_odds(self, score: Array) -> Array:
        """That pairs with these scores are one person, by looks alone."""
        return self.slope * (score - self.midpoint)


class Prior(NamedTuple):
    """What is expected of the ``matches``: their number, and their bell as in `Calibration`.

    Each ``doubt`` is a standard deviation of logarithms.
    """

    matches: float
    matches_doubt: float = 1.2
    separation: float = Calibration().separation
    width: float = Calibration().width
    bell_doubt: float = 0.25


def calibrate(counted: Histogram, prior: Prior) -> Calibration:
    """Fit the mixture to a histogram of pairs, and give its log-odds as a line."""
    pairs = float(counted.pairs.sum())
    if not pairs:
        return Calibration()
    witnesses = _Witnesses(counted)
    lower, median, top = _quantiles(counted, [0.1, 0.5, 1])
    share = np.clip(prior.matches / pairs, 1e-12, _MOST_MATCHES)
    bell = np.log([prior.separation, prior.width])
    usual = Mixture(median, _LOG_SCALE, _SKEW, bell[0], bell[1], np.log(share))
    bell_doubts = prior.bell_doubt, prior.bell_doubt
    doubts = np.array([1, _LOG_SCALE_DOUBT, _SKEW_DOUBT, *bell_doubts, prior.matches_doubt])

    def fitted(start: Mixture, free: int) -> tuple[float, Mixture]:
        """The deviance and the mixture, once its first ``free`` parameters are at their best."""

        def residuals(values: Array) -> Array:
            surprises = (values - usual[:free]) / doubts[:free]
            surprises[_BELL] = _with_long_tails(surprises[_BELL])
            mixture = Mixture(*values.clip(-_WILDEST, _WILDEST), *start[free:])
            return np.concatenate([witnesses.residuals(mixture), surprises])

        found = least_squares(residuals, start[:free], x_scale=doubts[:free], **_SOLVER)
        return 2 * found.cost, Mixture(*found.x.clip(-_WILDEST, _WILDEST), *start[free:])

    # The search starts from the usual site, and from one whose matches lie plainly apart.
    near = usual._replace(log_scale=np.log(max(median - lower, _NARROWEST)))
    apart = _two_heaps(counted, (lower + top) / 2) or near
    deviance, mixture = min(fitted(start, len(usual)) for start in {near, apart})
    without_matches = fitted(near._replace(log_odds=-np.inf), 3)[0]
    clarity = (without_matches - deviance) / (_BY_CHANCE + _BY_CHANCE_A_LOG * np.log(pairs))
    separation, width = np.exp([mixture.log_separation, mixture.log_width])
    # A bell that lies nearer the strangers than matches usually do may only mend their shape.
    clarity *= min(separation / Calibration().separation, 1) ** 2
    clarity += _surprise_of_leads(counted) / _LEADS_BY_CHANCE

    slope, midpoint = mixture.line()
    midpoint += _surplus(counted) / slope
    matches = pairs * expit(mixture.log_odds)
    figures = slope, midpoint, clarity, matches, pairs, separation, width
    return Calibration(*map(float, figures))


def carried_over(curve: Calibration, before: Histogram, after: Histogram) -> Calibration:
    """A curve for the scores ``before``, moved to suit the same pairs' scores ``after``.

    Maps that were learned from the matches flatter those matches, so their scores cannot be
    calibrated by themselves. The curve gets a little flatter, keeps its distance from the
    strangers, and moves up further if it would otherwise expect more matches than before.
    """
    if not curve.pairs:
        return curve

    def expected(counted: Histogram, slope: float, midpoint: float) -> float:
        log_odds = slope * (EDGES[:-1] - midpoint) + _surplus(counted)
        return float(counted.pairs @ expit(log_odds))

    most = _GROWTH * expected(before, curve.slope, curve.midpoint)
    slope = _FLATTER * curve.slope

    def excess(midpoint: float) -> float:
        return expected(after, slope, midpoint) - most

    midpoint = curve.midpoint + _quantiles(after, [0.5])[0] - _quantiles(before, [0.5])[0]
    if excess(midpoint) > 0:
        midpoint = brentq(excess, midpoint, midpoint + _FAR)
    return curve._replace(slope=slope, midpoint=float(midpoint))


def _surplus(counted: Histogram) -> float:
    """The log of the strangers' mean transit ratio, which for a true likelihood ratio is 0."""
    strangers = EDGES[:-1] <= _quantiles(counted, [0.5])[0]
    return float(np.log(counted.transit_ratio[strangers].sum() / counted.pairs[strangers].sum()))


class _Witnesses:
    """A histogram in wider bins, and how badly a mixture explains it.

    Attributes
    ----------
    edges, pairs, total : the bins, with an open one at each end; their counts; and their sum.
    trust : what a bin's deviance counts for, given its sampling and the misfit that is allowed.
    excess, excess_trust : how much more timely its pairs are than strangers, and one over the
        variance of that.
    """

    def __init__(self, counted: Histogram) -> None:
        lumped = min(_LUMPED_A_ROW * np.sqrt(2 / counted.pairs.sum()), 0.5)
        lowest, lower, median, top = _quantiles(counted, [0.02, 0.16, 0.5, 1 - lumped])
        first, last = np.searchsorted(EDGES, [lowest, top])
        step = max((last - first) // _BINS + 1, 2)
        cuts = np.arange(max(first - step, 1), min(last + step, len(EDGES) - 1), step)
        self.edges = EDGES[cuts]
        self.pairs, squares, _, timely, timely_squares = (
            np.add.reduceat(sums, np.append(0, cuts)) for sums in counted[:-1]
        )
        self.total, pairs = self.pairs.sum(), np.maximum(self.pairs, 1e-9)
        weight = np.maximum(squares / pairs, 1)  # over 1 where pairs were sampled
        starts = np.append(self.edges[0], self.edges)
        deviations = np.clip((starts - median) / max(median - lower, _NARROWEST), 0, 6)
        misfit = _COUNT_MISFIT + _TAIL_MISFIT * deviations**2
        self.trust = 1 / (weight + self.pairs * misfit**2)

        low = starts <= median
        usual = timely[low].sum() / pairs[low].sum()
        variance = max(timely_squares[low].sum() / pairs[low].sum() - usual**2, 0)
        self.excess = timely / pairs - usual
        noise = (variance + np.abs(self.excess) / 4) * weight / pairs
        misfit = np.hypot(_STRANGERS_MISFIT * usual, _MATCHES_MISFIT * self.excess)
        self.excess_trust = (self.pairs > 0) / (noise + misfit**2 + 1e-9)

    def residuals(self, mixture: Mixture) -> Array:
        """Two numbers a bin, for its count and its gaps, whose squares add up to a deviance."""
        strangers, matches = mixture.shares(self.edges)
        expected = self.total * (strangers + matches) + 1e-6
        deviance = 2 * self.trust * kl_div(self.pairs, expected).clip(0)
        by_count = np.sign(expected - self.pairs) * np.sqrt(deviance)
        matched = matches / (strangers + matches + 1e-300)
        # A bin's gaps are more timely than strangers' in proportion to its share of matches.
        trusted = matched * self.excess_trust
        of_a_match = np.clip(trusted @ self.excess / (trusted @ matched + 1e-9), 0, 1)
        by_gaps = (of_a_match * matched - self.excess) * np.sqrt(self.excess_trust)
        return np.concatenate([by_count, by_gaps])


def _quantiles(counted: Histogram, shares: list[float]) -> list[float]:
    """The lower edges of the bins in which the pairs reach each share."""
    reached = counted.pairs.cumsum()
    return list(EDGES[np.searchsorted(reached, np.multiply(shares, reached[-1]))])


def _two_heaps(counted: Histogram, cut: float) -> Mixture | None:
    """The mixture that takes every score above the ``cut`` for a match, if both sides have any."""
    score, bells = EDGES[:-1], []
    for side in (score < cut, score >= cut):
        if not (pairs := counted.pairs[side].sum()):
            return None
        mean = score[side] @ counted.pairs[side] / pairs
        spread = np.sqrt((score[side] - mean) ** 2 @ counted.pairs[side] / pairs)
        bells.append((mean, np.log(max(spread, _NARROWEST)), np.log(pairs)))
    (centre, log_scale, strangers), (mean, log_width, matches) = bells
    return Mixture(centre, log_scale, _SKEW, np.log(mean - centre), log_width, matches - strangers)


def _with_long_tails(surprises: Array) -> Array:
    """Residuals whose squares are the deviance under Student's t, in place of a normal prior."""
    deviance = (_PRIOR_FREEDOM + 1) * np.log1p(surprises**2 / _PRIOR_FREEDOM)
    return np.asarray(np.sign(surprises) * np.sqrt(deviance))


def _surprise_of_leads(counted: Histogram) -> float:
    """The squared deviations by which rows' best scores stand out further than strangers' would.

    A person's only match hardly shows in the histogram, but it does show in their own row.
    """
    rows, lead, squares, usual = counted.leads
    if not rows or not usual:
        return 0.0
    # Two rows often lead with the same pair, which doubles the variance.
    variance = 2 * (squares - lead**2 / rows) + (_LEAD_MISFIT * usual) ** 2
    return float(max(lead - _USUAL_LEAD * usual, 0) ** 2 / variance)
