"""Finding people in a picture, with whichever kind of detector the model turns out to be."""

import contextlib
import math
from dataclasses import replace
from functools import lru_cache

import cv2
import numpy as np
from numpy.typing import NDArray

from reid_core.settings.footage import DetectorSettings
from reid_core.vision import models
from reid_core.vision.boxes import Boxes
from reid_core.vision.detectors.head import Head, Outputs, Scores
from reid_core.vision.detectors.nanodet import NanoDet
from reid_core.vision.detectors.ultralytics import Ultralytics
from reid_core.vision.detectors.yolox import Yolox
from reid_core.vision.models import Model, ModelError

HEADS: tuple[type[Head], ...] = (Yolox, NanoDet, Ultralytics)

_SAME_PERSON = 0.45  # the intersection over union past which a box is suppressed: YOLOX's own
# Inputs are cut to a few sizes only, as each takes 30 ms to load and holds a copy of the network.
_SIZE_STEP, _SMALL_SQUARE = 64, 192


class Detector:
    """An ONNX model of any kind in `HEADS`. ``size`` is the largest height and width it takes."""

    def __init__(self, settings: DetectorSettings) -> None:
        self._model = models.load(settings.model, "detector")
        self.size = self._model.size(settings.size)
        try:
            self._head = _recognise(self._model, self.size)
        except ModelError as error:
            raise ModelError(f"The detector {settings.model} {error}") from None
        colour = settings.stated_colour or self._head.preprocessing.colour
        self._preprocessing = replace(self._head.preprocessing, colour=colour)

    def __call__(self, picture: NDArray[np.uint8]) -> tuple[Boxes, Scores]:
        """The people in an RGB picture no larger than `size`: a box and a score each."""
        height, width, _ = picture.shape
        snug = self._snug_size(height, width)
        model = _cut_to(snug, self._model, self._head)
        size = model.size(snug)
        padded = np.full((1, *size, 3), self._head.padding, np.uint8)
        padded[0, :height, :width] = picture
        outputs = model(padded if model.takes_bytes else self._preprocessing(padded))
        return suppress(*self._head.decode([output[0] for output in outputs], size))

    def _snug_size(self, height: int, width: int) -> tuple[int, int]:
        """A small square, or else the full size with its shorter side cut."""
        rows, columns = (math.ceil(side / _SIZE_STEP) * _SIZE_STEP for side in (height, width))
        if max(rows, columns) <= _SMALL_SQUARE:
            rows = columns = _SMALL_SQUARE
        elif rows <= columns:
            columns = self.size[1]
        else:
            rows = self.size[0]
        return min(rows, self.size[0]), min(columns, self.size[1])


def suppress(boxes: Boxes, scores: Scores) -> tuple[Boxes, Scores]:
    """Non-maximum suppression: the best box of each person, in order of falling score."""
    rectangles = np.hstack([boxes[:, :2], boxes[:, 2:] - boxes[:, :2]])
    kept = list(cv2.dnn.NMSBoxes(rectangles.tolist(), scores.tolist(), 0, _SAME_PERSON))
    return boxes[kept], scores[kept]


@lru_cache(maxsize=16)
def _cut_to(size: tuple[int, int], model: Model, head: Head) -> Model:
    """The network cut to a picture's shape, if its graph allows: padding is 40% of 16:9."""
    with contextlib.suppress(ModelError):
        if _recognise(resized := model.resized(size), size) == head:
            return resized
    return model


def _recognise(model: Model, size: tuple[int, int]) -> Head:
    outputs: Outputs = [output[0] for output in model(np.zeros((1, *size, 3), np.uint8))]
    for kind in HEADS:
        if head := kind.recognise(model, outputs, size):
            return head
    shapes = ", ".join(str(output.shape) for output in outputs)
    raise ModelError(
        f"returns {shapes} for a frame, which is not how NanoDet, YOLOX or Ultralytics' YOLO "
        "answer. Pass one of those, or use --tracks."
    )
