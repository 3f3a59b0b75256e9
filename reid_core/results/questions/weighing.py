"""The odds that two groups of tracklets are one person, as a sum of named terms."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import expit

from reid_core._support.types import Array
from reid_core.algorithms.matching.binding import seen_together
from reid_core.algorithms.matching.doubts import Appearances, Sides
from reid_core.algorithms.retrieval.gallery import Calibrated
from reid_core.algorithms.similarity.cameras import unit
from reid_core.algorithms.similarity.transit import Sightings
from reid_core.results.questions.position import position_evidence
from reid_core.results.snapshot import Snapshot

TERMS = ["prior", "looks", "time", "position"]
"""They add up to the log-odds."""

# Round values near the logistic regressions on Market-1501, with and without times, and checked on
# the other sites of docs/sites.md. There the odds are rougher, but the order is much the same.
_PRIOR = -1.0
_PER_LIKENESS = 1.3
# The mean of few pictures is noisy, so a lower likeness will do for it.
_PER_LOG_SMALLER, _PER_LOG_LARGER, _USUAL_SIZE = -1.4, -0.5, 4
_IN_ONE_CAMERA = -2.0  # Strangers in one camera share its light and background.
# Likeness only compares look-alikes with each other. The model's own log-probability for the pairs
# of tracklets, against one that is usual for look-alikes, tells when none of them is close.
_PER_LOG_PROBABILITY, _USUAL_LOG_PROBABILITY = 0.2, -5.0
# Where the looks of one person's halves usually say more than this, any pair must make up the rest.
# Chosen on all those sites and on simulated ones.
_USUAL_HALVES = 2.5
_TIME_SHARE = 0.7  # The routes were learned from these same identities, and flatter them.
_SEEN_TOGETHER = -4.0  # Not a ruling: a doubled box is what a method cannot mend by itself.
_MOST_BY_PLACE = 5.0  # The method has seen such a pair too, and had its reasons.
_ROWS_A_SIDE = 16


class Weighed(NamedTuple):
    """Pairs of groups, and a row of the `TERMS` for each."""

    sides: Sides
    terms: pd.DataFrame


class Scales:
    """Weighs groups of some rows, which are whole identities of a snapshot."""

    def __init__(self, snapshot: Snapshot, rows: pd.DataFrame) -> None:
        identity, self._identities = pd.factorize(rows["identity"], sort=True)
        seen = snapshot.observations(rows)
        self._together = seen_together(seen)
        sightings = Sightings.of(seen.camera, seen.start, seen.end, seen.clock)
        self._placed, self._by_place = position_evidence(snapshot, rows, sightings)
        scorer = snapshot.scorer if snapshot.model else None
        self._scorer = scorer if isinstance(scorer, Calibrated) else None
        if self._scorer:
            self._timed = self._scorer.points(seen)
            unknown = np.full(len(seen), np.nan)
            self._untimed = self._scorer.points(replace(seen, start=unknown, end=unknown))
            vectors = self._timed.vectors
        else:
            features = pd.DataFrame(seen.features)
            vectors = unit((features - features.groupby(seen.camera).transform("mean")).to_numpy())
        horizon = 3600 * snapshot.settings.horizon_hours
        self._appearances = Appearances(
            vectors, identity, seen.camera, rows["moment"].to_numpy(), horizon
        )
        self._halves = self._weigh(self._appearances.halves())

    def look_alikes(self) -> Weighed:
        """Each identity with its nearest others: a person may have been split between them."""
        return self._against_the_site(self._weigh(self._appearances.look_alikes()))

    def halves(self) -> Weighed:
        """Each identity's two halves, which may be two people."""
        return self._against_the_site(self._halves)

    def between(self, one: int, other: int) -> Weighed:
        """Two identities, by their ids."""
        first, second = self._identities.get_indexer([one, other])[:, None]
        return self._against_the_site(self._weigh(self._appearances.between(first, second)))

    def _against_the_site(self, weighed: Weighed) -> Weighed:
        """Most identities are one person, so their halves show how alike one person looks here."""
        typical = self._halves.terms["looks"].median()
        surplus = np.fmax(typical - _USUAL_HALVES, 0)
        looks = weighed.terms["looks"] - surplus
        return Weighed(weighed.sides, weighed.terms.assign(looks=looks))

    def _weigh(self, sides: Sides) -> Weighed:
        sizes = np.bincount(sides.group)
        both = np.sort([sizes[sides.first], sizes[sides.second]], axis=0)
        smaller, larger = np.log(both / _USUAL_SIZE)
        by_means = _PER_LIKENESS * sides.likeness + _IN_ONE_CAMERA * (1 - sides.across)
        by_means += _PER_LOG_SMALLER * smaller + _PER_LOG_LARGER * larger
        by_pairs, time = self._by_model(sides, sizes)
        terms = _PRIOR, by_means + by_pairs, time, self._position(sides)
        return Weighed(sides, pd.DataFrame(dict(zip(TERMS, terms, strict=True)), dtype=float))

    def _position(self, sides: Sides) -> Array:
        """Errors of place last, so n pairs of tracklets count as the root of n."""
        total = sum_across(sides, self._placed, self._by_place.clip(max=_MOST_BY_PLACE))
        count = sum_across(sides, self._placed, self._by_place != 0)
        together = sum_across(sides, self._together)
        return np.asarray(total / np.sqrt(np.maximum(count, 1)) + _SEEN_TOGETHER * together**0.5)

    def _by_model(self, sides: Sides, sizes: Array) -> tuple[Array, Array]:
        """What the store's model says of the pairs of the groups' typical rows: looks, and time."""
        if not self._scorer or not len(sides.first):
            return np.zeros(len(sides.first)), np.zeros(len(sides.first))
        typical = np.concatenate([group[:_ROWS_A_SIDE] for group in sides.members])
        sizes = np.minimum(sizes, _ROWS_A_SIDE)
        begins = sizes.cumsum() - sizes
        counts = sizes[sides.first] * sizes[sides.second]
        pair = np.repeat(np.arange(len(counts)), counts)
        within = np.arange(counts.sum()) - (counts.cumsum() - counts)[pair]
        i, j = np.divmod(within, sizes[sides.second][pair])
        i, j = typical[begins[sides.first][pair] + i], typical[begins[sides.second][pair] + j]
        timed = self._scorer.log_odds(self._timed, i, self._timed, j)
        untimed = self._scorer.log_odds(self._untimed, i, self._untimed, j)
        untimed = untimed.astype(float)
        looks = np.log(np.bincount(pair, expit(untimed)) / counts) - _USUAL_LOG_PROBABILITY
        time = np.log(np.bincount(pair, np.exp(timed - untimed)) / counts)
        return _PER_LOG_PROBABILITY * looks, _TIME_SHARE * time


def sum_across(sides: Sides, pairs: Array, values: Array | float = 1.0) -> Array:
    """For each pair of groups, the sum of the values of those (n, 2) pairs of rows that span it."""
    one, other = sides.group[pairs.T]
    weights, count = np.broadcast_to(values, len(pairs)).astype(float), len(sides.members)
    sums = sparse.csr_array((weights, (one, other)), (count, count))
    return (sums + sums.T)[sides.first, sides.second] if len(sides.first) else np.zeros(0)
