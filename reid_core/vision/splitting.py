"""Mend what trackers get wrong: tracks that jump between people, and those that never move."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from reid_core.vision.boxes import Boxes

_SIDE = 4
_CUT = 1.5
_STILL = 0.1
LOG = None


def is_still(boxes: Boxes) -> bool:
    """Whether nearly all boxes stay within a tenth of their height of one place."""
    centres = (boxes[:, :2] + boxes[:, 2:]) / 2
    strays = np.linalg.norm(centres - np.median(centres, axis=0), axis=1)
    return bool(np.quantile(strays, 0.9) < _STILL * np.median(boxes[:, 3] - boxes[:, 1]))


def find_cuts(times, boxes, covered, sampled, vectors) -> list[int]:
    return []
