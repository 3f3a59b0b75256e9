"""Geometry of boxes, given in pixels as rows of left, top, right and bottom."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Boxes: TypeAlias = NDArray[np.floating[Any]]
Rectangle: TypeAlias = tuple[float, float, float, float]


def corners_of(rows: NDArray[Any]) -> Boxes:
    """The boxes of (boxes, 5) rows of frame number, left, top, width and height."""
    return np.hstack([rows[:, 1:3], rows[:, 1:3] + rows[:, 3:]])


def centres(boxes: Boxes) -> NDArray[Any]:
    """The x and y of each box's centre, as (boxes, 2)."""
    return (boxes[:, :2] + boxes[:, 2:]) / 2


def heights(boxes: Boxes) -> NDArray[Any]:
    """The height of each box."""
    return boxes[:, 3] - boxes[:, 1]


def areas(boxes: Boxes) -> NDArray[Any]:
    """The area of each box, which is 0 for one that is inside out."""
    return np.asarray(np.maximum(boxes[..., 2:] - boxes[..., :2], 0).prod(axis=-1))


def intersections(first: Boxes, second: Boxes) -> NDArray[Any]:
    """The area that each of ``first`` shares with each of ``second``, as (first, second)."""
    low = np.maximum(first[:, None, :2], second[..., :2])
    high = np.minimum(first[:, None, 2:], second[..., 2:])
    return np.asarray(np.maximum(high - low, 0).prod(axis=2))


def overlaps(first: Boxes, second: Boxes) -> NDArray[Any]:
    """The intersection over union of each of ``first`` with each of ``second``.

    ``second`` may also be (first, boxes, 4), with boxes of its own for each of ``first``.
    """
    shared = intersections(first, second)
    return np.asarray(shared / np.maximum(areas(first)[:, None] + areas(second) - shared, 1e-9))


def shares_inside(first: Boxes, second: Boxes) -> NDArray[Any]:
    """The share of each of ``first`` that lies inside each of ``second``."""
    return np.asarray(intersections(first, second) / np.maximum(areas(first), 1e-9)[:, None])


def widened(boxes: Boxes, margins: float | NDArray[Any]) -> Boxes:
    """Boxes with a margin on every side: one for all, or one each."""
    return np.asarray(boxes + np.reshape(margins, (-1, 1)) * [-1, -1, 1, 1])


def clipped(boxes: Boxes, width: int, height: int) -> Boxes:
    """The part of each box that is inside the frame."""
    return np.clip(boxes, 0, np.array([width, height, width, height], boxes.dtype))
