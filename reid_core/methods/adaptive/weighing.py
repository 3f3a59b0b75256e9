"""Adding up the terms: from candidates to a sparse matrix of probabilities."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import expit

from reid_core._support.types import Array
from reid_core.methods.adaptive.camera_maps import Space
from reid_core.methods.adaptive.candidates import UNLIKELY, Shortlist, compared
from reid_core.methods.adaptive.context import Candidates, Pairs
from reid_core.methods.adaptive.terms.base import Evidence
from reid_core.methods.steps import Stored, as_record


class Weighed(NamedTuple):
    """The pairs that are not `UNLIKELY`, and those ruled out. Each field is (pairs,)."""

    first: Array
    second: Array
    log_odds: Array


class Matches(NamedTuple):
    """A round's verdicts on pairs, as symmetric (rows, rows) matrices.

    Attributes
    ----------
    probability : that a pair is one person; a pair without an entry is taken for strangers.
    rulings : ``+inf`` for a pair that a term is sure of, and ``-inf`` for one that it rules out.
    """

    probability: sparse.csr_array
    rulings: sparse.csr_array


def weigh(
    lists: Sequence[Stored[Shortlist] | Stored[Candidates]], terms: Sequence[Evidence]
) -> Weighed:
    """Weigh lists that have no pair in common."""
    parts = [as_record(Candidates, part.ref) for part in lists]
    return _summed(Candidates(*map(np.concatenate, zip(*parts, strict=True))), terms)


def weigh_proposed(space: Space, proposed: Stored[Pairs], terms: Sequence[Evidence]) -> Weighed:
    """Weigh the pairs that a term has proposed."""
    return _summed(compared(space, proposed.read()), terms)


def gather(found: Sequence[Weighed], proposed: Sequence[Weighed], stand_in: Array) -> Matches:
    """Make matrices of the jobs' results. ``stand_in`` is the `Context`'s."""
    count = len(stand_in)
    first, second, log_odds = map(np.concatenate, zip(*found, strict=True))
    matrices = [_as_matrices(Weighed(first, second, log_odds), count)]
    if proposed:
        first, second, log_odds = map(np.concatenate, zip(*proposed, strict=True))
        low, high = np.sort([stand_in[first], stand_in[second]], axis=0)
        # Of a pair's repeats, a ruling against counts, and otherwise the likeliest.
        order = np.lexsort((-log_odds, ~np.isneginf(log_odds)))
        kept = order[np.unique((low * np.int64(count) + high)[order], return_index=True)[1]]
        kept = kept[low[kept] != high[kept]]
        matrices.append(_as_matrices(Weighed(low[kept], high[kept], log_odds[kept]), count))
    probability, rulings = matrices[0]
    for further in matrices[1:]:
        probability = probability.maximum(further.probability)
        rulings = rulings + further.rulings
    rulings = rulings + rulings.T
    rulings.data[np.isnan(rulings.data)] = -np.inf
    return Matches(probability.maximum(probability.T), rulings)


def _summed(pairs: Candidates, terms: Sequence[Evidence]) -> Weighed:
    log_odds = np.zeros(len(pairs.first), np.float32)
    with np.errstate(invalid="ignore"):
        for term in terms:
            log_odds += term.log_odds(pairs)
    log_odds[np.isnan(log_odds)] = -np.inf  # Of two opposite rulings, the one against holds.
    kept = np.flatnonzero((log_odds > UNLIKELY) | np.isneginf(log_odds))
    return Weighed(pairs.first[kept], pairs.second[kept], log_odds[kept])


def _as_matrices(pairs: Weighed, count: int) -> Matches:
    """Matrices of distinct pairs, not yet symmetric."""
    first, second, log_odds = pairs
    ruled, shape = np.isinf(log_odds), (count, count)
    return Matches(
        sparse.csr_array((expit(log_odds), (first, second)), shape),
        sparse.csr_array((log_odds[ruled], (first[ruled], second[ruled])), shape),
    )
