"""Finding people in a picture, with whichever kind of detector the model turns out to be."""

from dataclasses import replace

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
_SIZE_STEP = 64  # Inputs are cut to a multiple of this, as each size takes 25 ms and 8 MB to load.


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
        self._by_size = {self.size: self._model}

    def __call__(self, picture: NDArray[np.uint8]) -> tuple[Boxes, Scores]:
        """The people in an RGB picture no larger than `size`: a box and a score each."""
        height, width, _ = picture.shape
        model = self._model_for(height, width)
        size = model.size(self._snug_size(height, width))
        padded = np.full((1, *size, 3), self._head.padding, np.uint8)
        padded[0, :height, :width] = picture
        outputs = model(padded if model.takes_bytes else self._preprocessing(padded))
        return suppress(*self._head.decode([output[0] for output in outputs], size))

    def _snug_size(self, height: int, width: int) -> tuple[int, int]:
        steps = -(-height // _SIZE_STEP), -(-width // _SIZE_STEP)
        return min(steps[0] * _SIZE_STEP, self.size[0]), min(steps[1] * _SIZE_STEP, self.size[1])

    def _model_for(self, height: int, width: int) -> Model:
        """The network cut to a picture's shape, if its graph allows: padding is 40% of 16:9."""
        size = self._snug_size(height, width)
        if size not in self._by_size:
            try:
                model = self._model.resized(size)
                fits = _recognise(model, size) == self._head
            except ModelError:
                fits = False
            self._by_size[size] = model if fits else self._model
        return self._by_size[size]


def suppress(boxes: Boxes, scores: Scores) -> tuple[Boxes, Scores]:
    """Non-maximum suppression: the best box of each person, in order of falling score."""
    rectangles = np.hstack([boxes[:, :2], boxes[:, 2:] - boxes[:, :2]])
    kept = list(cv2.dnn.NMSBoxes(rectangles.tolist(), scores.tolist(), 0, _SAME_PERSON))
    return boxes[kept], scores[kept]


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
