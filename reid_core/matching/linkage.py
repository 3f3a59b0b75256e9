"""From the probabilities of pairs to identities that contradict nothing."""

import heapq

import numpy as np
from numba import njit
from scipy import sparse

from reid_core.observations import TOGETHER_SECONDS, Array
from reid_core.similarity.transit import Sightings

_IN_BULK = 0.55


def link(
    chances: sparse.csr_array,
    bar: float,
    seen: Sightings,
    apart: Array,
    moment: Array,
    horizon: float,
    settled: Array,
) -> Array:
    """Average linkage on a symmetric sparse matrix of probabilities; a row's identity is a row.

    Two lone rows join if their probability passes ``bar``. A mean over more pairs is surer and
    needs less, down to 0.55 of it. Groups never join if one camera saw them together, or if their
    moments would span more than ``horizon``. Each row starts in the group of the row that
    ``settled`` names, usually itself, and only such rows count towards the means.
    """
    graph = chances.indptr.astype(np.int64), chances.indices.astype(np.int32), chances.data.copy()
    bars = np.array([_IN_BULK * bar, (1 - _IN_BULK) * bar])
    # Only rows that some chain of likely pairs connects can join, and a small queue is fast.
    part = sparse.csgraph.connected_components(chances > bars[0], directed=False)[1]
    parts = np.argsort(part, kind="stable"), np.append(0, np.bincount(part).cumsum())
    identity: Array = _link(
        *graph, *parts, bars, seen, apart, np.array(moment), float(horizon), settled.copy()
    )
    return identity


@njit(cache=True, nogil=True)
def _link(
    indptr: Array, others: Array, weights: Array, order: Array, bounds: Array, bars: Array,
    seen: Sightings, apart: Array, moment: Array, horizon: float, group: Array,
) -> Array:  # fmt: skip
    count = len(group)
    size, members = np.ones(count), np.ones(count, np.int64)
    first, last = moment.copy(), moment.copy()
    ring = np.arange(count)  # each group's rows, as a cycle
    for row in range(count):
        root = group[row]
        if root != row:
            members[root] += 1
            ring[row], ring[root] = ring[root], ring[row]
            first[root], last[root] = min(first[root], first[row]), max(last[root], last[row])
    used = indptr[1:].copy()
    total, touched = np.zeros(count, np.float32), np.empty(count + 1, np.int32)
    queue, part = [(-2.0, 0) for _ in range(0)], 0
    while queue or part < len(bounds) - 1:
        if not queue:
            for row in order[bounds[part] : bounds[part + 1]]:
                queue.append((-2.0, row))
            part += 1
        hoped, one = heapq.heappop(queue)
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
                pairs = size[one] * size[other]
                mean = weights[edge] / pairs
                if (
                    mean > best
                    and mean > bars[0] + bars[1] / np.sqrt(pairs)
                    and max(last[one], last[other]) - min(first[one], first[other]) <= horizon
                ):
                    best, partner, place = mean, other, edge
            row = ring[row]
        if partner < 0:
            continue
        if best >= -hoped and _seen_together(seen, apart, ring, one, partner):
            weights[place] = -np.inf
        elif best >= -hoped:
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


def confidence(chances: sparse.csr_array, identity: Array, settled: Array) -> Array:
    """How far each row's probabilities bear out its identity.

    It is the geometric mean of the row's mean probability with the rest of its identity, the share
    of all its probability that lies there, and the same share for the whole identity. A lone row
    has its chance of matching nobody.
    """
    count = len(identity)
    row = np.repeat(np.arange(count), np.diff(chances.indptr))
    total = np.bincount(row, chances.data, count)
    inside = np.bincount(row, chances.data * (identity[row] == identity[chances.indices]), count)
    others = np.bincount(identity, settled == np.arange(count))[identity] - 1
    whole = np.bincount(identity, inside) / np.maximum(np.bincount(identity, total), 1e-9)
    joined = np.cbrt(inside**2 / np.maximum(others * total, 1e-9) * whole[identity])
    return np.where(others > 0, np.minimum(joined, 1), 1 / (1 + total)).astype(np.float32)
