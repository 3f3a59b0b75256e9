"""Geometry of boxes, given as rows of left, top, right and bottom."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Boxes: TypeAlias = NDArray[np.floating[Any]]
Rectangle: TypeAlias = tuple[float, float, float, float]


def areas(boxes: Boxes) -> NDArray[Any]:
    return np.asarray(np.maximum(boxes[:, 2:] - boxes[:, :2], 0).prod(axis=1))


def intersections(first: Boxes, second: Boxes) -> NDArray[Any]:
    """The area that each of ``first`` shares with each of ``second``."""
    low = np.maximum(first[:, None, :2], second[:, :2])
    high = np.minimum(first[:, None, 2:], second[:, 2:])
    return np.asarray(np.maximum(high - low, 0).prod(axis=2))


def clipped(boxes: Boxes, width: int, height: int) -> Boxes:
    return np.clip(boxes, 0, np.array([width, height, width, height], boxes.dtype))
