"""All that calibration needs to know of a site's pairs, as sums that add up across its parts."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit

from reid_core._support.types import Array

EDGES = np.linspace(-2, 2, 1025)
"""The edges of the bins of scores."""
# A pair is *timely* by half where its gap is e times likelier for one person than for two.
_TIMELY_LOG_RATIO = 1.0
# A row's lead is compared with the steps between its scores of these ranks, counted from 0.
_RUNNERS_UP = slice(2, 16)


class Histogram(NamedTuple):
    """Weighted sums over pairs. Each field but the last has one entry per bin of `EDGES`.

    Attributes
    ----------
    pairs, squares : the sum of the pairs' weights, and of their squares.
    transit_ratio : the sum of the likelihood ratios of their cameras and gaps.
    timely, timely_squares : the sum of how timely they are, from 0 to 1, and of its square.
    leads : (4,) the number of rows; and the sums of their leads, squared leads and usual steps.
    """

    pairs: Array
    squares: Array
    transit_ratio: Array
    timely: Array
    timely_squares: Array
    leads: Array


def histogram(first: Array, score: Array, weight: Array, transit: Array, gap: Array) -> Histogram:
    """Count pairs. Every argument has the shape (pairs,).

    Parameters
    ----------
    first : each pair's first row, in rising order. A row's best pairs must all be there.
    weight : how many of the site's pairs each stands for.
    transit, gap : the log-likelihood ratio of its cameras and gap, and the gap's part of that.
    """
    bins = len(EDGES) - 1
    place = np.clip((score - EDGES[0]) / (EDGES[1] - EDGES[0]), 0, bins - 1).astype(np.intp)
    timely = expit(gap - _TIMELY_LOG_RATIO)
    factors = 1, weight, np.exp(transit), timely, timely**2
    sums = [np.bincount(place, weight * factor, bins) for factor in factors]
    return Histogram._make([*sums, _leads(first, score)])


def by_row(first: Array, values: Array) -> Array:
    """(distinct rows, most pairs) each row's values, largest first and padded with ``-inf``."""
    counts = np.diff(np.flatnonzero(np.diff(first, prepend=-1)), append=len(first))
    table = np.full((len(counts), counts.max(initial=1)), -np.inf, np.float32)
    table[np.arange(table.shape[1]) < counts[:, None]] = values
    return np.sort(table, axis=1)[:, ::-1]


def _leads(first: Array, score: Array) -> Array:
    """A row's *lead* is its best score less its second.

    In an exponential tail, the step from the k-th score to the next is 1/k of the lead on average
    (Renyi, 1953). So k times those steps tell what lead a stranger would usually have.
    """
    best = by_row(first, score)[:, : _RUNNERS_UP.stop + 1]
    if best.shape[1] <= _RUNNERS_UP.stop:
        return np.zeros(4)
    steps = -np.diff(best[np.isfinite(best[:, -1])]) * np.arange(1, best.shape[1])
    lead, usual = steps[:, 0], steps[:, _RUNNERS_UP].mean(axis=1)
    return np.array([len(lead), lead.sum(), np.square(lead).sum(), usual.sum()])
