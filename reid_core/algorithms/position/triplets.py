"""Checking the maps of camera pairs against each other, through third cameras."""

import numpy as np
from scipy import sparse

from reid_core._support.types import Array

_SURE = 3.0  # the evidence at which position says "one person"
_FEWEST_TRIPLETS = 10  # fewer can all come from one track that changed its person


def consistent(first: Array, second: Array, log_ratio: Array, camera: Array) -> Array:
    """(pairs,) whether the pair's two cameras have a map that the triplets do not contradict.

    If two rows each stand in one place with a third row, their own map must put them in one place
    too. A map that fails in most such triplets is dropped. A wrong map also spoils the triplets of
    its neighbours, so the worst goes first and the rest are tested again.
    """
    _, route = np.unique(camera[first] * len(camera) + camera[second], return_inverse=True)
    kept = np.ones(len(first), bool)
    while kept.any():
        sure = kept & (log_ratio > _SURE)
        links = sparse.csr_array((sure[sure], (first[sure], second[sure])), (len(camera),) * 2)
        links += links.T
        vouched = kept & (links @ links)[first, second]
        triplets = np.bincount(route, vouched)
        failed = np.bincount(route, vouched & (log_ratio < 0)) / np.maximum(triplets, 1)
        failed[triplets < _FEWEST_TRIPLETS] = 0
        if failed.max() <= 0.5:
            break
        kept &= route != failed.argmax()
    return kept
