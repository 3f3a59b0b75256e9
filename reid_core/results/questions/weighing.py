"""The odds that two groups of tracklets are one person, as a sum of named terms."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.optimize import minimize_scalar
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

# Round values between the logistic regressions on Market-1501, with and without times, and on the
# other sites of docs/sites.md. The odds differ from site to site, but the order is much the same.
_PER_LIKENESS = 1.3
_PER_LOG_SIZE = -1.0  # The mean of few pictures is noisy, so a lower likeness will do for it.
_SEEN_TOGETHER = -4.0  # Not a ruling: a doubled box is what a method cannot mend by itself.
_MOST_BY_PLACE = 5.0  # The method has seen such a pair too, and had its reasons.
_ROWS_A_SIDE = 16

# The best prior was from -6 to 0 on those sites, but their rates of error were far more alike. So
# the prior is whatever gives these rates, within bounds that leave a clean site with few doubts.
_SPLITS_AN_IDENTITY = 0.4
_MERGED = 0.15
_PRIORS = (-6.0, -0.5)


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

    def look_alikes(self) -> Weighed:
        """Each identity with its nearest others: a person may have been split between them."""
        sides = self._appearances.look_alikes()
        terms = self._terms(sides)
        prior = _prior(terms, _SPLITS_AN_IDENTITY * len(self._identities))
        return Weighed(sides, terms.assign(prior=prior))

    def halves(self) -> Weighed:
        """Each identity's two halves, which may be two people."""
        sides = self._appearances.halves()
        terms = self._terms(sides)
        return Weighed(sides, terms.assign(prior=_prior(terms, (1 - _MERGED) * len(terms))))

    def between(self, one: int, other: int) -> Weighed:
        """Two identities, by their ids."""
        sides = self._appearances.between(*self._identities.get_indexer([one, other])[:, None])
        prior = self.look_alikes().terms["prior"].to_numpy().min(initial=_PRIORS[1])
        return Weighed(sides, self._terms(sides).assign(prior=prior))

    def _terms(self, sides: Sides) -> pd.DataFrame:
        sizes = np.bincount(sides.group)
        smaller = np.minimum(sizes[sides.first], sizes[sides.second])
        terms = {
            "looks": _PER_LIKENESS * sides.likeness + _PER_LOG_SIZE * np.log(smaller),
            "time": self._time(sides, sizes),
            "position": self._position(sides),
        }
        return pd.DataFrame(terms, dtype=float)

    def _position(self, sides: Sides) -> Array:
        """Errors of place last, so n pairs of tracklets count as the root of n."""
        total = sum_across(sides, self._placed, self._by_place.clip(max=_MOST_BY_PLACE))
        count = sum_across(sides, self._placed, self._by_place != 0)
        together = sum_across(sides, self._together)
        return np.asarray(total / np.sqrt(np.maximum(count, 1)) + _SEEN_TOGETHER * together**0.5)

    def _time(self, sides: Sides, sizes: Array) -> Array:
        """The log of the mean likelihood ratio of the gaps between the groups' typical rows."""
        if not self._scorer or not len(sides.first):
            return np.zeros(len(sides.first))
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
        return np.asarray(np.log(np.bincount(pair, np.exp(timed - untimed)) / counts))


def _prior(terms: pd.DataFrame, expected: float) -> float:
    """The log-odds to add to every pair's terms, for so many of the pairs to be one person."""
    evidence = terms.to_numpy().sum(axis=1)

    def miss(prior: float) -> float:
        return float(abs(expit(evidence + prior).sum() - expected))

    return float(minimize_scalar(miss, bounds=_PRIORS).x)


def sum_across(sides: Sides, pairs: Array, values: Array | float = 1.0) -> Array:
    """For each pair of groups, the sum of the values of those (n, 2) pairs of rows that span it."""
    one, other = sides.group[pairs.T]
    weights, count = np.broadcast_to(values, len(pairs)).astype(float), len(sides.members)
    sums = sparse.csr_array((weights, (one, other)), (count, count))
    return (sums + sums.T)[sides.first, sides.second] if len(sides.first) else np.zeros(0)
