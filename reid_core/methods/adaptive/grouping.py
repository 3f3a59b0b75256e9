"""From the probabilities of pairs to identities: rivals, triplet votes, and linkage."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from reid_core._support.types import Array
from reid_core.algorithms.matching.linkage import Rules, link
from reid_core.algorithms.matching.rivals import compete
from reid_core.algorithms.matching.votes import votes
from reid_core.methods.adaptive.context import Context, job_spans
from reid_core.methods.adaptive.weighing import Matches
from reid_core.methods.steps import Stored, job, joined

# These were chosen on the same sites as the calibration's constants.
_VOTES_SHARE = np.float32(0.7)  # how much of a pair's probability its triplet votes replace
_IN_BULK = 0.55  # the share of the threshold that two large groups need
# The threshold that gives the best F1 is half of that F1 (Lipton et al., 2014), for which a typical
# match's probability stands in. Near 1 that is too hopeful, since look-alikes get it too. So the
# threshold is also at least this share of its square, and at least the floor.
_THRESHOLD_SHARE, _LOWEST_THRESHOLD = 0.7, 0.1
# Rows with many likely matches form whole identities without such help, and their doubtful pairs
# are mostly lookalikes. At so many matches a row, large groups need this many times a typical
# match's doubt. Chosen on Market's `in_domain` gallery.
_MANY_MATCHES, _TIMES_THE_DOUBT = 20, 1.15
_CAUTION = 2  # a cautious round asks for this many times the odds, and for even odds at least


class Support(NamedTuple):
    """Symmetric (rows, rows) matrices: the ``probability`` of each pair once rivals have competed,
    and the same ``with_votes`` of third rows blended in."""

    probability: sparse.csr_array
    with_votes: sparse.csr_array


class Graph(NamedTuple):
    """A square sparse matrix in compressed rows, as SciPy holds it."""

    data: Array
    indices: Array
    indptr: Array


class Votes(NamedTuple):
    """The ``votes`` for each entry of some rows of a `Graph`."""

    votes: Array


def supported(context: Context, matches: Matches, repeats: float) -> Support:
    """Let the other pairs bear on each pair. ``repeats`` is as in `compete`."""
    probability = matches.probability
    if context.uses("rivals"):
        probability = compete(probability, context.rows.camera, repeats)
    with_votes = _with_votes(context, probability) if context.uses("triplets") else probability
    return Support(probability, with_votes)


def group(
    context: Context, support: Support, rulings: sparse.csr_array, apart: Array, *, cautious: bool
) -> Array:
    """(rows,) each row's identity, named by one of its rows.

    ``rulings`` are as in `Matches`, and ``cautious`` as in `RoundPlan`. ``apart`` is (cameras,
    cameras): which never see one person at once.
    """
    threshold, in_bulk = _threshold(context, support.probability, cautious)
    horizon = 3600 * context.settings.horizon_hours
    return link(
        support.with_votes + rulings if rulings.nnz else support.with_votes,
        context.stand_in,
        Rules(context.rows.sightings(), apart, context.window.moment, horizon),
        threshold=threshold,
        in_bulk=in_bulk,
    )


def vote(stored: Stored[Graph], rows: slice) -> Votes:
    """Count the triplet votes for the entries of some ``rows``."""
    graph = stored.read()
    count = len(graph.indptr) - 1
    return Votes(votes(sparse.csr_array(tuple(graph), (count, count)), rows))


def _with_votes(context: Context, probability: sparse.csr_array) -> sparse.csr_array:
    graph = context.steps.put(Graph(probability.data, probability.indices, probability.indptr))
    jobs = (job(vote, graph, span) for span in job_spans(np.ones(context.count, bool)))
    counted = joined(context.steps.map("barrier", jobs), "votes")
    blend = probability.data + _VOTES_SHARE * (counted - probability.data)
    return sparse.csr_array((blend, probability.indices, probability.indptr), probability.shape)


def _threshold(
    context: Context, probability: sparse.csr_array, cautious: bool
) -> tuple[float, float]:
    """The probability at which two rows join, and the share of it that large groups need.

    They come from the new rows' pairs, if there are any.
    """
    originals = ~context.rows.is_copy
    new = originals & (context.rows.known < 0)
    counted = new if new.any() else originals
    values = probability.data[np.repeat(counted, np.diff(probability.indptr))].astype(float)
    typical = np.square(values).sum() / max(values.sum(), 1e-9)
    matches_a_row = int(np.sum(values > 0.5)) / max(int(np.sum(counted)), 1)
    wholeness = min(matches_a_row / _MANY_MATCHES, 1) ** 2
    least_in_bulk = wholeness * _TIMES_THE_DOUBT * (1 - typical)
    threshold = max(typical / 2, _THRESHOLD_SHARE * typical**2, least_in_bulk, _LOWEST_THRESHOLD)
    if cautious:
        threshold = max(_with_odds_times(threshold, _CAUTION), 0.5)
    in_bulk = max(_IN_BULK, least_in_bulk / threshold)
    strictness = context.settings.adaptive.strictness
    return _with_odds_times(threshold, strictness / (1 - strictness)), float(in_bulk)


def _with_odds_times(probability: float, factor: float) -> float:
    return float(factor * probability / (factor * probability + 1 - probability))
