"""Rivals compete: where a person is in few of a camera's tracklets, a row has few matches there.

This is the first paper's assignment, made soft: belief propagation over matchings (Bayati, Shah and
Sharma, 2008), in which a second match in one camera is not forbidden, only rarer.
"""

import numpy as np
from scipy import sparse

from reid_core._support.types import Array

_SWEEPS = 24  # F1 on CUHK03 is steady from about 15
_SUREST = 1e-6  # how near to 1 a probability is taken to be, at most
# A pair with no rival gains by it, but no more than this factor.
_MOST_GAIN = 50.0


def compete(probability: sparse.csr_array, camera: Array, repeats: float) -> sparse.csr_array:
    """Move probability from pairs with strong rivals to those without. The total stays.

    Parameters
    ----------
    probability : symmetric, of each pair by itself. Pairs within one camera are left alone.
    camera : (rows,) each row's camera.
    repeats : the factor on a pair's odds once one of its rows has a match in the other's camera.
        At 0, cameras match one to one; at 1, nothing changes.
    """
    pairs = sparse.triu(probability, format="coo")
    across = np.flatnonzero(camera[pairs.row] != camera[pairs.col])
    if repeats >= 1 or not len(across):
        return probability
    ends, alone = np.array([pairs.row[across], pairs.col[across]], np.int64), pairs.data[across]
    # Each end of a pair is in one contest: that of its row for the other end's camera.
    contest = np.unique(ends * (camera.max() + 1) + camera[ends[::-1]], return_inverse=True)[1]
    odds, total = alone / np.maximum(1 - alone.astype(float), _SUREST), alone.sum()
    room, gain = np.ones(ends.shape), 1.0
    for _ in range(_SWEEPS):
        claim = gain * odds * room[::-1]
        rivals = np.maximum(np.bincount(contest.ravel(), claim.ravel())[contest] - claim, 0)
        room = np.sqrt(room * (1 + repeats * rivals) / (1 + rivals))
        belief = gain * odds * room[0] * room[1]
        belief /= 1 + belief
        gain = np.clip(gain * total / belief.sum(), 1, _MOST_GAIN)
    pairs.data[across] = belief
    return sparse.csr_array(pairs + pairs.T)
