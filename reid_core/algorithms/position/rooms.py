"""Which cameras can see one person at the same time, and which are in separate rooms."""

import numpy as np
from scipy import sparse

from reid_core._support.types import Array
from reid_core.algorithms.position.paths import meeting
from reid_core.algorithms.similarity.transit import Sightings
from reid_core.tracklets.observations import TOGETHER_SECONDS

# Wrong matches can put so many people in two rooms at once, and this share of those seen in both.
# In `nlpr_mct3` they put up to two of ten there.
_MISTAKES, _MISTAKEN_SHARE = 2, 0.15


def at_once(group: Array, seen: Sightings) -> tuple[Array, Array]:
    """The pairs of rows of one group that were in view together, each in both orders."""
    rows = np.flatnonzero(seen.end - seen.start > TOGETHER_SECONDS)
    # Ranks keep the order of the times, and let each group have a stretch of one axis to itself.
    times = np.concatenate([seen.start[rows], seen.end[rows] - TOGETHER_SECONDS])
    ranks = np.unique(times, return_inverse=True)[1].reshape(2, -1)
    start, end = ranks + group[rows].astype(np.int64) * len(times)
    one, other = meeting(start, end - 0.5, start, end - 0.5)
    return rows[one[one != other]], rows[other[one != other]]


def groups_at_once(group: Array, seen: Sightings) -> Array:
    """(cameras, cameras) how many groups two cameras saw together."""
    one, other = at_once(group, seen)
    _, here, there = np.unique([group[one], seen.camera[one], seen.camera[other]], axis=1)
    counts = np.zeros((seen.camera.max() + 1,) * 2, int)
    np.add.at(counts, (here, there), 1)
    return counts


def groups_in_both(group: Array, camera: Array) -> Array:
    """(cameras, cameras) how many groups two cameras both saw, at whatever times."""
    saw = sparse.csr_array((np.ones(len(group), bool), (group, camera))).astype(int)
    return np.asarray((saw.T @ saw).toarray())


def overlap_by_matches(identity: Array, seen: Sightings) -> Array:
    """(cameras, cameras) whether two saw more people together than wrong matches would explain.

    Where they share very few people, it is enough that they saw all of those together.
    """
    together, shared = groups_at_once(identity, seen), groups_in_both(identity, seen.camera)
    enough = np.minimum(shared, _MISTAKES + _MISTAKEN_SHARE * shared)
    return np.asarray((together > 0) & (together >= enough))
