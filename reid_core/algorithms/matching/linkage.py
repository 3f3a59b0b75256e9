"""From the probabilities of pairs to identities that contradict nothing."""

import heapq
from typing import NamedTuple

import numpy as np
from numba import njit
from scipy import sparse

from reid_core._support.types import Array
from reid_core.algorithms.similarity.transit import Sightings
from reid_core.tracklets.observations import TOGETHER_SECONDS


class Rules(NamedTuple):
    """Which groups may never join.

    Attributes
    ----------
    seen, apart : not if two cameras that are ``apart`` saw them together.
    mark, span : not if their rows' marks, such as times, would span more. NaN is no mark.
    """

    seen: Sightings
    apart: Array
    mark: Array
    span: float


def link(
    probability: sparse.csr_array,
    start: Array,
    rules: Rules,
    *,
    threshold: float,
    in_bulk: float = 1.0,
    reach: float = np.inf,
) -> Array:
    """Average linkage on a symmetric sparse matrix of probabilities; a row's identity is a row.

    Parameters
    ----------
    start : each row begins in the group of this row, usually itself. Rows without entries do not
        count towards their group's means.
    threshold : the probability at which two lone rows join.
    in_bulk : the share of it that a mean over very many pairs needs, being surer.
    reach : the most entries that a row is expected to have for one group.
    """
    thresholds, count = np.array([in_bulk * threshold, (1 - in_bulk) * threshold]), len(start)
    # Only rows that some chain of likely pairs connects can join. Each such part is linked with its
    # rows side by side, in a small queue, which is far faster.
    begun = sparse.csr_array((np.ones(count, bool), start, np.arange(count + 1)), probability.shape)
    part = sparse.csgraph.connected_components(
        (probability > thresholds[0]) + begun, directed=False
    )[1]
    order = np.argsort(part, kind="stable")
    place = np.empty(count, np.int32)
    place[order] = np.arange(count)
    rows = probability[order]
    graph = rows.indptr.astype(np.int64), place[rows.indices], rows.data
    group = place[start[order]].astype(np.int64)
    size = np.bincount(group, np.diff(rows.indptr) > 0, count)
    mark = np.asarray(rules.mark, float)[order]
    rules = Rules(rules.seen.take(order), rules.apart, mark, float(rules.span))
    identity: Array = order[
        _link(*graph, part[order], thresholds, float(reach), rules, group, size)
    ]
    return identity[place]


@njit(cache=True, nogil=True)
def _link(
    indptr: Array, others: Array, weights: Array, part: Array, thresholds: Array,
    reach: float, rules: Rules, group: Array, size: Array,
) -> Array:  # fmt: skip
    """Join groups, the pair with the highest mean probability first, and return each row's group.

    A queue holds each group under the best mean that it had when last looked at. A join never
    raises another group's best mean, so the group on top joins its partner if that ``promised``
    mean still holds, and otherwise goes back under its new one. Each ``part`` has the queue to
    itself. The graph (``indptr``, ``others``, ``weights``), ``group`` and ``size`` are overwritten.
    """
    count, (seen, apart, mark, span) = len(group), rules
    members = np.ones(count, np.int64)
    first, last = np.fmin(mark, np.inf), np.fmax(mark, -np.inf)
    ring = np.arange(count)  # each group's rows, as a cycle
    for row in range(count):
        root = group[row]
        if root != row:
            members[root] += 1
            ring[row], ring[root] = ring[root], ring[row]
            first[root], last[root] = min(first[root], first[row]), max(last[root], last[row])
    used = indptr[1:].copy()
    total, touched = np.zeros(count, np.float32), np.empty(count + 1, np.int32)
    queue, unseen = [(0.0, 0) for _ in range(0)], 0  # Numba learns the type from the item.
    while queue or unseen < count:
        if not queue or (unseen < count and part[unseen] == part[unseen - 1]):
            promised, one = np.inf, unseen
            unseen += 1
        else:
            negated, one = heapq.heappop(queue)
            promised = -negated
        if group[one] != one:
            continue
        # Sum the group's edges by neighbouring group, and write the sums back in their place.
        found, row = 0, one
        for _ in range(members[one]):
            for edge in range(indptr[row], used[row]):
                other = group[others[edge]]
                if other != one:
                    touched[found] = other
                    found += total[other] == 0
                    total[other] += weights[edge]
            row = ring[row]
        best, partner, place, written = 0.0, -1, 0, 0
        for _ in range(members[one]):
            used[row] = min(indptr[row] + found - written, indptr[row + 1])
            for edge in range(indptr[row], used[row]):
                other = touched[written]
                others[edge], weights[edge], total[other] = other, total[other], 0
                written += 1
                pairs = min(size[one], size[other]) * min(max(size[one], size[other]), reach)
                mean = weights[edge] / pairs
                if (
                    mean > best
                    and mean > thresholds[0] + thresholds[1] / np.sqrt(pairs)
                    and max(last[one], last[other]) - min(first[one], first[other]) <= span
                ):
                    best, partner, place = mean, other, edge
            row = ring[row]
        if partner < 0:
            continue
        if best >= promised and _seen_together(seen, apart, ring, one, partner):
            weights[place] = -np.inf
        elif best >= promised:
            row = partner
            for _ in range(members[partner]):
                group[row] = one
                row = ring[row]
            ring[one], ring[partner] = ring[partner], ring[one]
            size[one] += size[partner]
            members[one] += members[partner]
            first[one], last[one] = min(first[one], first[partner]), max(last[one], last[partner])
        heapq.heappush(queue, (-best, one))
    return group


@njit(inline="always")
def _seen_together(seen: Sightings, apart: Array, ring: Array, one: int, other: int) -> bool:
    i = one
    while True:
        j = other
        while seen.end[i] - seen.start[i] > TOGETHER_SECONDS:
            if (
                apart[seen.camera[i], seen.camera[j]]
                and seen.end[j] - seen.start[j] > TOGETHER_SECONDS
                and min(seen.end[i] - seen.start[j], seen.end[j] - seen.start[i]) > TOGETHER_SECONDS
            ):
                return True
            j = ring[j]
            if j == other:
                break
        i = ring[i]
        if i == one:
            return False


def confidence(probability: sparse.csr_array, identity: Array, counted: Array) -> Array:
    """How far each row's probabilities bear out its identity.

    It is the geometric mean of the row's mean probability with the rest of its identity, the share
    of all its probability that lies there, and the same share for the whole identity. A lone row
    has its chance of matching nobody. Only the ``counted`` rows make up an identity here.
    """
    count = len(identity)
    row = np.repeat(np.arange(count), np.diff(probability.indptr))
    total = np.bincount(row, probability.data, count)
    inside = np.bincount(
        row, probability.data * (identity[row] == identity[probability.indices]), count
    )
    others = np.bincount(identity, counted)[identity] - 1
    whole = np.bincount(identity, inside) / np.maximum(np.bincount(identity, total), 1e-9)
    joined = np.cbrt(inside**2 / np.maximum(others * total, 1e-9) * whole[identity])
    return np.where(others > 0, np.minimum(joined, 1), 1 / (1 + total)).astype(np.float32)


def belonging(probability: sparse.csr_array, identity: Array, reach: int) -> Array:
    """Each row's mean probability with the rest of its identity; alone, that it matches nobody.

    Where each row lists only its nearest ``reach``, this tells errors better than `confidence`.
    """
    edges, others = probability.tocoo(), np.bincount(identity)[identity] - 1
    inside = edges.data * (identity[edges.row] == identity[edges.col])
    links = np.maximum(np.bincount(edges.row, inside > 0, len(identity)), np.minimum(others, reach))
    mean = np.bincount(edges.row, inside, len(identity)) / np.maximum(links, 1)
    return np.where(others, mean, 1 - probability.max(axis=1).toarray()).astype(np.float32)
