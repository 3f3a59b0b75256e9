"""The camera network's vote on each match (Eq. 6 to 9)."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from reid_core._support.types import Array
from reid_core.algorithms.blocks import blocks


@dataclass(frozen=True)
class Matches:
    """Pairs of clusters, numbered across the site with ``left < right``, and Eq. 8 for each."""

    left: Array
    right: Array
    reliability: Array


def consistent_matches(
    left: Array, right: Array, camera: Array, theta: int, direct: Array
) -> Matches:
    """Keep the pairs whose reliability, X + X @ X off the diagonal blocks, is above ``theta``.

    Parameters
    ----------
    left, right : the assigned pairs of clusters, from every pair of cameras.
    camera : each cluster's camera.
    direct : (cameras, cameras), true where a pair keeps its assignment without a vote.

    Examples
    --------
    Clusters 0, 1 and 2 close a loop, and nothing confirms that 3 is 4.

    >>> left, right, camera = np.array([0, 0, 1, 3]), np.array([1, 2, 2, 4]), np.arange(5) % 3
    >>> kept = consistent_matches(left, right, camera, 1, np.zeros((3, 3), bool))
    >>> kept.left.tolist(), kept.right.tolist(), kept.reliability.tolist()
    ([0, 0, 1], [1, 2, 2], [2, 2, 2])
    """
    count = len(camera)
    assigned = sparse.csr_array((np.ones(len(left), np.int32), (left, right)), (count, count))
    assigned = assigned + assigned.T
    kept = []
    for rows in blocks(count, len(direct) ** 2, 2048):
        # Twice the reliability, plus one for a direct match, so that one product tells both.
        votes = (3 * assigned[rows] + 2 * assigned[rows] @ assigned).sorted_indices().tocoo()
        own, other = rows.start + votes.row, votes.col
        reliability, is_direct = divmod(votes.data, 2)
        keep = np.where(direct[camera[own], camera[other]], is_direct, reliability > theta)
        keep = keep.astype(bool) & (own < other) & (camera[own] != camera[other])
        kept.append(np.stack([own[keep], other[keep], reliability[keep]]))
    return Matches(*np.hstack(kept))


def unconfirmable(sizes: Array, theta: int) -> Array:
    """The camera pairs whose third cameras could confirm under a quarter of their matches.

    ``sizes`` counts each camera's clusters. Of two cameras alone, this is the only pair.

    >>> unconfirmable(np.array([40, 50, 1]), 1).astype(int).tolist()
    [[0, 1, 0], [1, 0, 0], [0, 0, 0]]
    """
    matches = np.minimum.outer(sizes, sizes)
    votes = np.minimum(matches[..., None], sizes).sum(axis=2) - 2 * matches
    return np.asarray((4 * votes < theta * matches) & ~np.eye(len(sizes), dtype=bool))
