"""Learning each route's transit times from identities.

A cell of a route has so many matched pairs, where its unmatched pairs would suggest so many. The
ratio is smoothed by Bayesian blocks, around a curve pooled over all routes.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numba import njit
from scipy.special import kl_div

from reid_core._support.types import Array
from reid_core.algorithms.similarity.cameras import spread_over
from reid_core.algorithms.similarity.transit import CELLS, CLOCK, KNOTS, Routes, Sightings, gaps

_SPANS = np.append(0.01, 2.0 ** np.arange(17))
_GRID = np.concatenate([-_SPANS[::-1], _SPANS])
_PLAIN = np.pad(_GRID, (0, KNOTS - len(_GRID)), "edge").astype(np.float32)
_UNUSUAL = 0.1  # the share of matches that keep to no route or time, as after a long absence
# A route also seems busy if its cameras are easy to match, and quiet if they are hard. Believing
# that would part the hard ones further in every round, so up to this factor of a route's busyness
# is put down to ease. From 1.6 to 2.7 did about equally well on Market-1501.
_EASE = 2.0
_PARTNERS, _COUNTED, _POOLED = 64, 256, 8192  # sample sizes
_FEWEST = 8
_BY_CHANCE = 40  # the deviance that random gaps pass once in several hundred sites
_SHAPE, _STEP = 0.3, 0.1  # a block's gamma prior, and the prior odds of a step


class _Matches(NamedTuple):
    """Pairs within identities: the second's camera, the gap, and how many pairs each stands for.

    ``repeats`` is how many pairs tell the same story, as one person's tracklets in one camera do.
    """

    camera: Array
    gap: Array
    weight: Array
    repeats: Array


class Traffic:
    """The routes of a site, given its identities. Rows are sorted by camera."""

    def __init__(self, seen: Sightings, identity: Array) -> None:
        self.seen, self.identity = seen, identity
        self.members = np.argsort(identity, kind="stable")
        self.place = np.argsort(self.members)
        self.size = np.bincount(identity)
        self.first = self.size.cumsum() - self.size
        self.offsets = np.searchsorted(seen.camera, np.arange(seen.camera[-1] + 2))
        visit = identity * len(self.offsets) + seen.camera
        _, visit, counts = np.unique(visit, return_inverse=True, return_counts=True)
        self.repeats = counts[visit]
        matched = self.size @ (self.size - 1) / 2
        self.odds = matched / (len(identity) * (len(identity) - 1) / 2 - matched + 1)

    def pooled(self) -> Array | None:
        """The likelihood ratio of each cell of a plain grid of gaps, whatever the route.

        None if the matches' gaps are like anyone's, so that the times are best ignored.
        """
        rows = spread_over(len(self.identity), _POOLED)
        matches = self._matches(rows)
        weight = matches.weight * len(self.identity) / len(rows) / 2
        found = _tally(_PLAIN, np.abs(matches.gap), weight)
        expected = self.odds * np.maximum(_count(_PLAIN, self.seen, None) - found, 0)
        spans = slice(len(_SPANS), -1)
        usual = expected[spans] * found[spans].sum() / max(expected[spans].sum(), 1e-9)
        if 2 * kl_div(found[spans], usual + 1e-3).sum() < _BY_CHANCE:
            return None
        repeats = max(self.size[self.identity].mean() / 2, 1)
        ratios = _ratios(_PLAIN, found / repeats, expected / repeats)
        ratios[: len(_SPANS)] = ratios[2 * len(_SPANS) : len(_SPANS) : -1]
        ratios[0] = ratios[-2]
        return np.asarray(_UNUSUAL + (1 - _UNUSUAL) * ratios)

    def routes_from(self, camera: int, pooled: Array) -> Iterator[tuple[int, Array, Array]]:
        """The other camera, knots and evidence of each used route to this camera or a later one.

        A route that hardly anybody took is left out, and one with too few matches to tell its own
        story has the pooled evidence.
        """
        here = slice(*self.offsets[camera : camera + 2])
        matches = self._matches(np.arange(here.start, here.stop))
        rows = np.diff(self.offsets).astype(float)
        totals = np.bincount(matches.camera, matches.weight, len(rows))
        used = np.flatnonzero(totals + 1 >= self.odds * rows[camera] * rows / 4)
        for other in used[used >= camera].tolist():
            if totals[other] < _FEWEST:
                yield other, _PLAIN, np.log(pooled)
                continue
            _, gap, weight, repeats = (column[matches.camera == other] for column in matches)
            there = self.seen.take(slice(*self.offsets[other : other + 2]))
            knots = _knots(gap)
            found = _tally(knots, gap, weight / (1 + (other == camera)))
            pairs = _count(knots, self.seen.take(here), None if other == camera else there)
            middles = np.concatenate([knots[:1] * 2, (knots[1:] + knots[:-1]) / 2, knots[-1:] * 2])
            prior = pooled[np.append(np.searchsorted(_PLAIN, middles), -1)]
            expected = prior * self.odds * np.maximum(pairs - found, 0)
            scale = np.average(repeats, weights=weight)
            ratios = prior * _ratios(knots, found / scale, expected / scale)
            busyness = found.sum() / (self.odds * np.maximum(pairs - found, 0).sum() + 1)
            ratios /= np.clip(busyness, 1 / _EASE, _EASE)
            yield other, knots, np.log(_UNUSUAL + (1 - _UNUSUAL) * ratios)

    def _matches(self, rows: Array) -> _Matches:
        """Pair each row with the rest of its identity, or with an even sample of a large one."""
        others = self.size[self.identity[rows]] - 1
        taken = np.minimum(others, _PARTNERS)
        one, others, share = (np.repeat(column, taken) for column in (rows, others, taken))
        turn = np.arange(len(one)) - np.repeat(taken.cumsum() - taken, taken)
        first = self.first[self.identity[one]]
        step = 1 + (turn * others // share + one) % others
        other = self.members[first + (self.place[one] - first + step) % (others + 1)]
        repeats = np.sqrt(self.repeats[one] * self.repeats[other])
        gap = gaps(self.seen, one, other)
        return _Matches(self.seen.camera[other], gap, others / share, repeats)


def gather(cameras: int, pooled: Array, pairs: Array, knots: Array, evidence: Array) -> Routes:
    """Routes with one camera more, which stands for any unknown camera."""
    table = np.zeros((cameras + 1, cameras + 1), np.int32)
    table[cameras] = table[:, cameras] = 1
    table[pairs[:, 0], pairs[:, 1]] = table[pairs[:, 1], pairs[:, 0]] = 2 + np.arange(len(pairs))
    defaults = np.log([np.full(CELLS, _UNUSUAL), pooled])
    return Routes(
        table,
        np.vstack([_PLAIN, _PLAIN, knots], dtype=np.float32),
        np.vstack([defaults, evidence], dtype=np.float32),
    )


def _knots(matched: Array) -> Array:
    """A logarithmic grid, and more knots where the matched gaps crowd."""
    timed, free = np.sort(matched[~np.isnan(matched)]), KNOTS - len(_GRID)
    if not len(timed):
        return _PLAIN
    own = np.interp((np.arange(free) + 0.5) / free * (len(timed) - 1), np.arange(len(timed)), timed)
    own[np.abs(own) < _SPANS[0]] = _SPANS[0]
    return np.sort(np.append(_GRID, own)).astype(np.float32)


def _tally(knots: Array, gap: Array, weight: Array) -> Array:
    cell = np.where(np.isnan(gap), CELLS - 1, np.searchsorted(knots, gap))
    return np.bincount(cell, weight, CELLS)


def _count(knots: Array, one: Sightings, other: Sightings | None) -> Array:
    """How many pairs lie in each cell: of two cameras' rows, or of ``one``'s with each other."""
    alone, other = other is None, other or one
    pairs = len(one.start) * (len(other.start) - alone) / (1 + alone)
    timed = np.flatnonzero(~np.isnan(one.start))
    asked = one.take(timed[spread_over(len(timed), _COUNTED)])
    bounds = np.concatenate([[-CLOCK / 2], knots, [CLOCK / 2]])[:, None]
    starts, ends = (np.sort(times[~np.isnan(times)]) for times in (other.start, other.end))
    up_to = np.concatenate(
        [
            np.searchsorted(ends, asked.start + bounds[bounds[:, 0] < 0], "right"),
            np.searchsorted(starts, asked.end + bounds[bounds[:, 0] >= 0], "right"),
        ]
    )
    counts = np.diff(up_to.sum(axis=1)) * (len(timed) / max(len(asked.start), 1))
    if alone:
        at_once = np.searchsorted(knots, 0)
        counts[:at_once], counts[at_once] = 0, max(counts[at_once] - len(timed), 0) / 2
    return np.append(counts, max(pairs - counts.sum(), 0))


def _ratios(knots: Array, found: Array, expected: Array) -> Array:
    """Each cell's ratio of found to expected matches, both counted in independent sightings."""
    overall = (found.sum() + 1) / (expected.sum() + 1)
    if not expected[:-1].any():
        return np.full(CELLS, overall)
    unknown = (found[-1] + overall) / (expected[-1] + 1)
    ratios = np.append(_blocks(found[:-1], expected[:-1]), unknown)
    # Being seen at once is not like a short gap: most routes rule it out.
    at_once = np.searchsorted(knots, 0)
    ratios[at_once] = (found[at_once] + _SHAPE) / (expected[at_once] + _SHAPE / ratios[at_once])
    return ratios


@njit(cache=True, nogil=True)
def _blocks(found: Array, expected: Array) -> Array:
    """Bayesian blocks: the mean of a Poisson rate over all ways to join neighbouring cells."""
    count = len(found)
    fit, rate = np.zeros((count, count + 1)), np.zeros((count, count + 1))
    before, after = np.full(count + 1, -np.inf), np.full(count + 1, -np.inf)
    before[0] = after[count] = 0.0
    prior = math.log(_STEP) + _SHAPE * math.log(_SHAPE) - math.lgamma(_SHAPE)
    for first in range(count):
        seen = exposure = _SHAPE
        for last in range(first + 1, count + 1):
            seen, exposure = seen + found[last - 1], exposure + expected[last - 1]
            fit[first, last] = prior + math.lgamma(seen) - seen * math.log(exposure)
            rate[first, last] = seen / exposure
            before[last] = np.logaddexp(before[last], before[first] + fit[first, last])
    mean = np.zeros(count)
    for first in range(count - 1, -1, -1):
        share = 0.0
        for last in range(count, first, -1):
            onward = fit[first, last] + after[last]
            after[first] = np.logaddexp(after[first], onward)
            share += rate[first, last] * math.exp(before[first] + onward - before[count])
            mean[last - 1] += share
    return mean
