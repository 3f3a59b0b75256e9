"""Changing identities as little as will make them obey a person's answers."""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np
from scipy import sparse

from reid_core._support.types import Array
from reid_core.tracklets.observations import TOGETHER_SECONDS, Observations

Measure: TypeAlias = Callable[[Array, Array], Array]
"""Given (m,) and (n,) row numbers, their (m, n) distances on any scale; smaller is closer."""

# Linkage is quadratic: this many rows take a tenth of a second. The rest follow their nearest.
_MOST_LINKED = 1500


class Answers(NamedTuple):
    """Two (pairs, 2) arrays of row numbers: the ``same`` person, and ``different`` people."""

    same: Array
    different: Array


NO_ANSWERS = Answers(*np.empty((2, 0, 2), np.int64))


def bind(identity: Array, answers: Answers, seen: Observations, measure: Measure) -> Array:
    """(rows,) groups, numbered from 0, that obey answers which do not contradict each other.

    "Same" joins two rows' whole identities. "Different" cuts an identity in two, and each other row
    goes with the side that it is more like. If a join would bring together two rows that one
    camera saw at once, the one that fits worse is left out, unless the answers tie the two.
    ``seen`` needs no features, and ``measure`` is called only where there is such a choice to make.
    """
    rows = np.arange(len(identity))
    _, first_row, numbered = np.unique(identity, return_index=True, return_inverse=True)
    tied = components(len(rows), answers.same)
    group = components(len(rows), np.vstack([answers.same, np.c_[rows, first_row[numbered]]]))

    one, other = group[answers.different.T]
    for broken in np.unique(one[one == other]):
        members = np.flatnonzero(group == broken)
        barred = answers.different[(one == broken) & (other == broken)]
        group[members] = group.max() + 1 + _cut(members, tied, barred, measure)

    sources = np.bincount(np.unique(np.c_[group, numbered], axis=0)[:, 0])
    for joined in np.flatnonzero(sources > 1):
        members = np.flatnonzero(group == joined)
        leaving = _misfits(members, numbered, tied, seen, measure)
        # Rows that leave stay with those of their own identity that leave too.
        first_tied = np.unique(tied, return_index=True)[1][tied[leaving]]
        group[leaving] = group.max() + 1 + numbered[first_tied]
    return np.asarray(np.unique(group, return_inverse=True)[1])


def components(count: int, pairs: Array) -> Array:
    """(count,) a number for each set of rows that some (pairs, 2) connect."""
    graph = sparse.coo_array((np.ones(len(pairs), bool), tuple(pairs.T)), (count, count))
    return np.asarray(sparse.csgraph.connected_components(graph, directed=False)[1], np.int64)


def seen_together(seen: Observations) -> Array:
    """The (pairs, 2) rows that one camera saw at once for long enough to be two people."""
    view = seen.camera.astype(np.int64) * (seen.clock.max(initial=0) + 1) + seen.clock
    lasting = np.flatnonzero(seen.end - seen.start > TOGETHER_SECONDS)
    found = [np.empty((0, 2), np.int64)]
    for own in np.unique(view[lasting]):
        rows = lasting[view[lasting] == own]
        rows = rows[np.argsort(seen.start[rows], kind="stable")]
        # Each row meets the next ones, up to the first that starts too late.
        stop = np.searchsorted(seen.start[rows], seen.end[rows] - TOGETHER_SECONDS)
        met = np.maximum(stop - np.arange(len(rows)) - 1, 0)
        earlier = np.repeat(np.arange(len(rows)), met)
        later = earlier + 1 + np.arange(met.sum()) - np.repeat(met.cumsum() - met, met)
        found.append(np.c_[rows[earlier], rows[later]])
    return np.vstack(found)


def _cut(members: Array, tied: Array, barred: Array, measure: Measure) -> Array:
    """(members,) parts, by average linkage that goes on until only ``barred`` joins are left."""
    from scipy.cluster.hierarchy import fcluster, linkage  # Slow to import, and seldom wanted.
    from scipy.spatial.distance import squareform

    is_linked = np.isin(tied[members], tied[barred]) | (np.bincount(tied)[tied[members]] > 1)
    is_linked[:: -(-len(members) // _MOST_LINKED)] = True
    linked, others = members[is_linked], members[~is_linked]

    # Tied rows count as one point, at their mean distance from every other.
    names, point, sizes = np.unique(tied[linked], return_inverse=True, return_counts=True)
    mean = sparse.csr_array((1 / sizes[point], (point, np.arange(len(linked)))))
    distances = mean @ (mean @ measure(linked, linked)).T
    distances += distances.T
    distances = (distances - distances.min()) / max(np.ptp(distances), 1e-12)
    # Distances are now at most 1, and one barred pair lifts any two groups' mean above 2.
    one, other = np.searchsorted(names, tied[barred.T])
    distances[one, other] = distances[other, one] = len(names) ** 2
    tree = linkage(squareform(distances, checks=False), "average")

    part = np.empty(len(members), np.int64)
    part[is_linked] = fcluster(tree, 2, "distance")[point]
    if len(others):
        part[~is_linked] = part[is_linked][measure(others, linked).argmin(axis=1)]
    return part


def _misfits(
    members: Array, identity: Array, tied: Array, seen: Observations, measure: Measure
) -> Array:
    """The rows that must leave a joined group, so that no camera sees it in two places."""
    pairs = members[seen_together(seen[members])]
    one, other = pairs.T
    pairs = pairs[(identity[one] != identity[other]) & (tied[one] != tied[other])]
    if not len(pairs):
        return members[:0]
    rivals = np.unique(pairs)
    remoteness = measure(rivals, members[:: -(-len(members) // _MOST_LINKED)]).mean(axis=1)
    is_vouched_for = np.bincount(tied)[tied[rivals]] > 1
    leaving: set[int] = set()
    for row in rivals[np.lexsort((remoteness, ~is_vouched_for))]:
        if tied[row] not in leaving:
            met = pairs[(pairs == row).any(axis=1)].ravel()
            leaving.update(tied[met[met != row]].tolist())
    return np.asarray(members[np.isin(tied[members], list(leaving))])
