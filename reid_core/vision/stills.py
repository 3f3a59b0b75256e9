"""Finding the people in one still picture, in which no motion says where to look closer."""

from collections.abc import Iterator
from itertools import product

import numpy as np
from PIL import Image

from reid_core.vision.boxes import Boxes, areas, clipped, shares_inside
from reid_core.vision.detection import Detector, suppress
from reid_core.vision.detectors.head import Scores

_LEAST_ZOOM = 0.5  # Views are halved until the detector sees half of the pixels along each side.
_MOST_PARTS = 8  # along a side, which makes 225 overlapping views
_EDGE = 2  # pixels of the detector's input, within which a box touches the edge of a view
_INSIDE = 0.7  # A closer view's box with this share inside an earlier one is a part of that person.


def find_people(image: Image.Image, detector: Detector, confidence: float) -> Boxes:
    """The left, top, right and bottom of each person: in the whole picture, then ever closer."""
    height, width = detector.size
    zoom = min(width / image.width, height / image.height)
    found, parts = np.empty((0, 4)), 1
    while True:
        each = [_detect(image, view, zoom * parts, detector) for view in _views(image, parts)]
        boxes, scores = map(np.concatenate, zip(*each, strict=True))
        boxes, _ = suppress(boxes[scores >= confidence], scores[scores >= confidence])
        is_new = (shares_inside(boxes, found) < _INSIDE).all(axis=1)
        found = np.vstack([found, boxes[is_new]])
        if zoom * parts >= _LEAST_ZOOM or parts >= _MOST_PARTS:
            return found
        parts *= 2


def _views(image: Image.Image, parts: int) -> Iterator[Boxes]:
    """Views of one part of each side, which overlap by half."""
    size = np.divide(image.size, parts)
    for place in product(range(2 * parts - 1), repeat=2):
        corner = size * place / 2
        yield np.minimum(np.r_[corner, corner + size], np.tile(image.size, 2))


def _detect(
    image: Image.Image, view: Boxes, zoom: float, detector: Detector
) -> tuple[Boxes, Scores]:
    """The people in a view, in the picture's pixels, less any who are cut by its inner edges."""
    width, height = ((view[2:] - view[:2]) * zoom).round().clip(1).astype(int).tolist()
    picture = image.resize((width, height), Image.Resampling.BILINEAR, tuple(view))
    boxes, scores = detector(np.asarray(picture))
    at_edge = np.hstack([boxes[:, :2] <= _EDGE, boxes[:, 2:] >= [width - _EDGE, height - _EDGE]])
    is_inner = ~np.isclose(view, [0, 0, *image.size])
    boxes = clipped(boxes / zoom + np.tile(view[:2], 2), *image.size)
    kept = ~(at_edge & is_inner).any(axis=1) & (areas(boxes) >= 1)
    return boxes[kept], scores[kept]
