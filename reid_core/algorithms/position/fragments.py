"""Giving fragments to their people, by who was about and who looks the least unlike.

Half a body, or a figure far away, looks like nobody, so matching leaves it an identity of its own.
But it is either a piece of someone whom that camera saw just before or after, or a newcomer. The
site tells how common each is, and place and looks then decide among those few.

The numbers were chosen on `nlpr_mct3` and `epfl_terrace`, so as to do no harm on `nlpr_mct2` and
`wildtrack`, where those who are seen briefly are newcomers.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import optimize, sparse

from reid_core._support.types import Array
from reid_core.algorithms.position.paths import meeting
from reid_core.algorithms.retrieval.neighbours import cosines
from reid_core.algorithms.similarity.transit import Sightings
from reid_core.tracklets.observations import TOGETHER_SECONDS

SLIGHT = 8.0
"""An identity may be a fragment if it was seen less than this, where 1 is enough for a person."""
_PAUSES = np.array([-TOGETHER_SECONDS, 0, 1, 2, 4, 8, 16, 32]) + 1e-3  # seconds, as bins
_IMAGINED_RETURNS = 0.5  # in each bin, so that no pause is impossible
# A fragment is this many standard deviations more like its own person than like others. Whole
# tracklets reach 4 to 6.
_ALIKE = 2.5
_MOST_BY_LOOKS = 3.0  # log-odds; matching has turned these looks down, so they must not decide
_OTHER_VIEWS = 0.5  # what a mismatch in another view counts for, as a fragment's feet are unsure
# What keeps `_trust` near 1 while there are few fragments (a standard deviation of 1), and its end.
_PULL, _LEAST_LOG_TRUST = 0.5, -8.0
# The most and the least that a row's looks weigh in its identity. Whoever two cameras each saw well
# was matched by looks, and so is no fragment.
_WELL_SEEN, _HARDLY_SEEN = 2.0, 0.05


class Nearby(NamedTuple):
    """(pairs,) of rows, each in both orders, and what position says of them.

    ``pause`` is the seconds between them, negative if they overlap, or NaN for two cameras.
    """

    first: Array
    second: Array
    pause: Array
    log_ratio: Array


class Hosts(NamedTuple):
    """(fragments,) identities: each ``fragment``, its likeliest ``host``, and the probability."""

    fragment: Array
    host: Array
    probability: Array

    def take(self, chosen: Array) -> "Hosts":
        """Some of the fragments."""
        return Hosts(*(field[chosen] for field in self))


def in_turn(seen: Sightings, rows: Array) -> tuple[Array, Array, Array]:
    """Of one camera's ``rows``, the pairs within half a minute of each other, and their pauses."""
    start, end = seen.start[rows], seen.end[rows]
    one, other = meeting(start, end + _PAUSES[-1], start, end + _PAUSES[-1])
    one, other = one[one != other], other[one != other]
    pause = np.maximum(start[one], start[other]) - np.minimum(end[one], end[other])
    return rows[one], rows[other], pause


def hosts(identity: Array, seen: Sightings, shown: Array, vectors: Array, near: Nearby) -> Hosts:
    """The fragments that more likely than not belong to one better seen identity.

    ``identity`` is named by a row, ``shown`` is (rows,) how well each was seen, and ``vectors``
    holds their looks.
    """
    total = np.bincount(identity, shown, len(identity))
    pairs = pd.DataFrame({"fragment": identity[near.first], "host": identity[near.second]})
    one_view = ~np.isnan(near.pause)
    pairs["prior"] = _odds_of_a_return(identity, seen, near) * np.exp(near.log_ratio * one_view)
    pairs["prior"] *= one_view | (near.log_ratio > 0)
    pairs["other_views"] = near.log_ratio * ~one_view
    pairs["together"] = near.pause < -TOGETHER_SECONDS
    totals = {"prior": "max", "other_views": "sum", "together": "any"}
    pairs = pairs[pairs["fragment"] != pairs["host"]].groupby(["fragment", "host"]).agg(totals)
    fragment, host = (pairs.index.get_level_values(level).to_numpy() for level in (0, 1))
    if not len(pairs):
        return Hosts(fragment, host, np.empty(0))

    log_ratio = _by_looks(identity, shown, vectors, fragment, host)
    log_ratio += _OTHER_VIEWS * np.minimum(pairs["other_views"].to_numpy(), 0)
    possible = (total[fragment] < np.minimum(total[host], SLIGHT)) & ~pairs["together"].to_numpy()
    good_views = (sparse.csr_array((shown, (identity, seen.camera))) >= _WELL_SEEN).sum(axis=1)
    possible &= good_views[fragment] < 2
    prior = possible * pairs["prior"].to_numpy()
    odds = prior * np.exp(log_ratio)
    odds *= _trust(np.bincount(fragment, prior), np.bincount(fragment, odds))
    probability = odds / (1 + np.bincount(fragment, odds)[fragment])
    likely = probability > 0.5
    return Hosts(fragment[likely], host[likely], probability[likely])


def _odds_of_a_return(identity: Array, seen: Sightings, near: Nearby) -> Array:
    """(pairs,) how often a tracklet is followed by its own person after such a pause, over how
    often a newcomer appears in that view. Both are per second."""
    first, second, pause, _ = near
    follows = (identity[first] == identity[second]) & (seen.start[second] > seen.start[first])
    next_pause = np.full(len(identity), np.inf)
    np.fmin.at(next_pause, first[follows], pause[follows])
    rows = np.unique(first)
    returns = np.histogram(next_pause[rows], _PAUSES)[0] + _IMAGINED_RETURNS
    returns = returns / np.diff(_PAUSES) / max(len(rows), 1)

    # Time in which a camera sees nobody does not count, or a long night would make all returns.
    busy = np.zeros(seen.camera.max() + 1)
    ordered = rows[np.lexsort((seen.start[rows], seen.camera[rows]))]
    waits = np.minimum(np.abs(np.diff(seen.start[ordered], prepend=-np.inf)), _PAUSES[-1])
    np.add.at(busy, seen.camera[ordered], waits)
    visitors = np.unique([identity[rows], seen.camera[rows]], axis=1)[1]
    newcomers = np.bincount(visitors, minlength=len(busy)) / np.maximum(busy, 1)
    bins = np.searchsorted(_PAUSES[1:-1], np.nan_to_num(pause))
    return np.asarray(returns[bins] / newcomers[seen.camera[first]])


def _trust(before: Array, after: Array) -> float:
    """The factor on all odds, 1 at most, under which the fragments' looks are likeliest.

    The odds that each fragment has any host are given ``before`` and ``after`` its looks count.
    Where looks seldom bear the odds out, the little-seen are mostly newcomers.
    """

    def loss(log_factor: float) -> float:
        factor = np.exp(log_factor)
        likelihood = np.log1p(factor * after) - np.log1p(factor * before)
        return float(_PULL * log_factor**2 - likelihood.sum())

    return float(np.exp(optimize.minimize_scalar(loss, bounds=(_LEAST_LOG_TRUST, 0)).x))


def _by_looks(identity: Array, shown: Array, vectors: Array, one: Array, other: Array) -> Array:
    """(pairs,) the log-likelihood ratio for pairs of identities, most of which are strangers."""
    weight = np.minimum(shown, _WELL_SEEN) + _HARDLY_SEEN
    members = (weight.astype(np.float32), (identity, np.arange(len(identity))))
    looks = sparse.csr_array(members) @ vectors
    looks /= np.maximum(np.linalg.norm(looks, axis=1, keepdims=True), 1e-9)
    cosine = cosines(looks, one, looks, other)
    centred = cosine - np.median(cosine)
    # The median absolute deviation, scaled to a normal's. scipy.stats is slow to import.
    deviations = centred / max(1.4826 * np.median(np.abs(centred)), 1e-3)
    return np.asarray(np.minimum(_ALIKE * deviations - _ALIKE**2 / 2, _MOST_BY_LOOKS))
