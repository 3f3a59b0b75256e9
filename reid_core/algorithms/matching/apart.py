"""Keeping apart the tracklets that one camera saw together."""

import numpy as np

from reid_core._support.types import Array
from reid_core.algorithms.blocks import blocks
from reid_core.algorithms.matching.camera_clusters import members_of
from reid_core.tracklets.observations import TOGETHER_SECONDS, Observations

SAME_BOX = 0.9995
"""The cosine above which two rows are one box reported twice."""


def _seen_with(seen: Observations, rows: Array, others: Array) -> Array:
    """For each of ``rows``, whether its camera saw it together with any of ``others``."""
    met = np.zeros(len(rows), bool)
    for part in blocks(len(rows), len(others)):
        own = rows[part, None]
        shared = np.minimum(seen.end[own], seen.end[others])
        shared -= np.maximum(seen.start[own], seen.start[others])
        together = (shared > TOGETHER_SECONDS) & (own != others)
        together &= seen.camera[own] == seen.camera[others]
        met[part] = (together & (seen.clock[own] == seen.clock[others])).any(axis=1)
    return met


def separate(cluster: Array, seen: Observations) -> Array:
    """Split each cluster until none holds two rows that were seen together."""
    part = np.zeros(len(cluster), np.int64)
    for members in members_of(cluster):
        contested = _seen_with(seen, members, members)
        if contested.any():
            seeds, rest = members[contested], members[~contested]
            part[seeds] = _parts(seen[seeds])
            for rows in blocks(len(rest), len(seeds)):
                nearest = (seen.features[rest[rows]] @ seen.features[seeds].T).argmax(axis=1)
                part[rest[rows]] = part[seeds[nearest]]
    return np.unique(cluster.astype(np.int64) * len(part) + part, return_inverse=True)[1]


def _parts(seen: Observations) -> Array:
    """Put each row in turn with the nearest earlier row whose part is open to it."""
    part = np.zeros(len(seen), np.int64)
    for row in range(1, len(seen)):
        earlier, similarity = part[:row], seen.features[:row] @ seen.features[row]
        rivals = _seen_with(seen, np.arange(row), np.array([row])) & (similarity < SAME_BOX)
        free = np.flatnonzero(~np.isin(earlier, earlier[rivals]))
        part[row] = earlier[free[similarity[free].argmax()]] if len(free) else earlier.max() + 1
    return part
