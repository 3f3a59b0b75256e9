"""From matches between pairs to identities that contradict nothing."""

import numpy as np

from reid_core._support.types import Array


def one_per_camera(left: Array, right: Array, camera: Array) -> Array:
    """Join clusters match by match, best first, but never two clusters of one camera.

    The contradiction of the paper's Fig. 1 loses its last match:

    >>> one_per_camera(np.array([0, 0, 2]), np.array([1, 3, 3]), np.array([0, 1, 1, 2])).tolist()
    [0, 0, 2, 0]
    """
    identity = list(range(len(camera)))
    groups = [{seen_by: cluster} for cluster, seen_by in enumerate(camera.tolist())]
    for one, other in zip(left.tolist(), right.tolist(), strict=True):
        kept, joined = identity[one], identity[other]
        if groups[kept].keys().isdisjoint(groups[joined]):
            groups[kept] |= groups[joined]
            for cluster in groups[joined].values():
                identity[cluster] = kept
    return np.array(identity)


def agreement(identity: Array, camera: Array, nearest: Array) -> Array:
    """How many of its identity's other cameras each row would pick that identity in, as a share.

    ``nearest[row, c]`` is the identity nearest to the row in camera ``c``, and -1 in its own.
    Laplace's rule of succession gives one half where there is no other camera to ask.
    """
    present = np.zeros((identity.max() + 1, nearest.shape[1]), bool)
    present[identity, camera] = True
    asked = present.sum(axis=1)[identity] - 1
    return np.asarray(((nearest == identity[:, None]).sum(axis=1) + 1) / (asked + 2), np.float32)
