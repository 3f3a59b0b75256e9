"""Boxes in the forms that tools write, turned into left, top, width and height."""

import numpy as np

from reid_core._support.types import Array
from reid_core.readers.columns import BOX_FORMS

CORNERS, CENTRED, SIZED = BOX_FORMS

# A right edge moves with its left edge, and a width does not. These two are set by judgement: a
# walker must have crossed two of their own widths, over enough boxes to show that.
FEWEST_BOXES = 10
_WIDTHS_CROSSED = 2


def to_sized(boxes: Array, form: tuple[str, ...]) -> Array:
    """(boxes, 4) left, top, width and height, from (boxes, 4) in one of the `BOX_FORMS`.

    >>> to_sized(np.array([[10, 20, 40, 80]]), CORNERS).tolist()
    [[10.0, 20.0, 30.0, 60.0]]
    """
    first, second = np.hsplit(np.asarray(boxes, np.float64), 2)
    if form == CORNERS:
        return np.hstack([first, second - first])
    if form == CENTRED:
        return np.hstack([first - second / 2, second])
    return np.hstack([first, second])


def could_be_corners(boxes: Array) -> bool:
    """Whether, in all of (boxes, 4), the last two numbers exceed the first two."""
    return bool(len(boxes) and (boxes[:, 2:] > boxes[:, :2]).all())


def move_like_corners(boxes: Array) -> bool:
    """Whether the third number of (boxes, 4) follows the first, as only a right edge does."""
    if len(boxes) < FEWEST_BOXES or not could_be_corners(boxes):
        return False
    left, width = boxes[:, 0], boxes[:, 2] - boxes[:, 0]
    crossed = np.ptp(left) > _WIDTHS_CROSSED * np.median(width)
    return bool(crossed and width.std() < boxes[:, 2].std() / 2)
