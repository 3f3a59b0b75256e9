"""Neighbour averaging: each row moves towards the rows that choose it as it chooses them."""

import numpy as np
from scipy import sparse

from reid_core._support.types import Array
from reid_core.algorithms.blocks import map_blocks
from reid_core.algorithms.retrieval.neighbours import Points, nearest
from reid_core.algorithms.similarity.cameras import unit
from reid_core.algorithms.similarity.transit import Routes

# Of its nearest, a row chooses so many in its own camera and in others. Chosen on Market-1501's
# mAP, as was the drop in score over which a neighbour's weight falls by a factor of e.
_LISTED, _OWN_CAMERA, _OTHER_CAMERAS = 64, 4, 12
_FALL = 0.2


def smoothed(points: Points, routes: Routes) -> Array:
    """Weighted means of each row and its mutual neighbours, of unit length.

    A row's own camera has a quota, since its near-copies would crowd out the other views. Weights
    fall with the score, from that of the row's best three. ``routes`` is in units of score.
    """
    count = len(points.offset)
    listed = min(_LISTED, count)

    def choose(rows: slice) -> sparse.csr_array:
        index, score = nearest(points.take(rows), points, routes, listed)
        order = np.argsort(-score, axis=1, kind="stable")
        index, score = (np.take_along_axis(values, order, 1) for values in (index, score))
        other = index != np.arange(count)[rows, None]
        own = points.seen.camera[index] == points.seen.camera[rows, None]
        chosen = other & np.where(
            own, (own & other).cumsum(1) <= _OWN_CAMERA, (~own).cumsum(1) <= _OTHER_CAMERAS
        )
        best = score[:, min(2, listed - 1), None]
        weight = np.exp(np.minimum(score - best, 0) / (2 * _FALL))
        entries = weight[chosen], (chosen.nonzero()[0], index[chosen])
        return sparse.csr_array(entries, (len(index), count))

    choices = sparse.vstack(map_blocks(choose, count, listed, 1024), format="csr")
    return unit(points.vectors + (choices * choices.T) @ points.vectors)
