"""Find people with YOLOX (Ge et al., 2021)."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from reid_core.settings.footage import DetectorSettings
from reid_core.vision import models
from reid_core.vision.boxes import Boxes, areas, intersections

_LOWEST_SCORE = 0.1  # ByteTrack follows known people through weak detections
_SAME_BOX = 0.45


class Detector:
    """A YOLOX model that returns raw grid predictions, as Megvii's export script makes them."""

    def __init__(self, settings: DetectorSettings) -> None:
        self._model = models.load(settings.model, "detector")
        self._bgr = settings.channel_order == "bgr"
        self.size = height, width = self._model.size(settings.size)
        self._cells = np.array(
            [
                (x, y, stride)
                for stride in (8, 16, 32)
                for y in range(height // stride)
                for x in range(width // stride)
            ],
            np.float32,
        )
        shape = self._predict(np.zeros((1, 1, 3), np.uint8)).shape
        if len(shape) != 2 or shape[0] != len(self._cells) or shape[1] < 6:
            raise models.ModelError(
                f"The detector {settings.model} returns {shape} for a frame, where YOLOX returns "
                f"({len(self._cells)}, 5 + classes). Pass a YOLOX model, or use --tracks."
            )

    def __call__(self, picture: NDArray[np.uint8]) -> tuple[Boxes, NDArray[np.float32]]:
        """Boxes and scores in an RGB picture no larger than `size`."""
        raw = self._predict(picture)
        scores = raw[:, 4] * raw[:, 5]
        found = np.flatnonzero(scores >= _LOWEST_SCORE)
        found = found[np.argsort(-scores[found], kind="stable")[:2000]]
        cells, raw = self._cells[found], raw[found]
        centres = (raw[:, :2] + cells[:, :2]) * cells[:, 2:]
        halves = np.exp(np.minimum(raw[:, 2:4], 10)) * cells[:, 2:] / 2
        boxes = np.hstack([centres - halves, centres + halves])
        kept = _suppress(boxes)
        return boxes[kept], scores[found][kept]

    def _predict(self, picture: NDArray[np.uint8]) -> NDArray[Any]:
        padded = np.full((1, *self.size, 3), 114, np.uint8)
        padded[0, : picture.shape[0], : picture.shape[1]] = picture
        return np.asarray(self._model(padded[..., ::-1] if self._bgr else padded)[0])


def _suppress(boxes: Boxes) -> NDArray[np.bool_]:
    """Non-maximum suppression of boxes in order of falling score."""
    shared, size = intersections(boxes, boxes), areas(boxes)
    same = shared > _SAME_BOX * (size[:, None] + size - shared)
    kept = np.ones(len(boxes), bool)
    for index in range(len(boxes)):
        if kept[index]:
            kept[index + 1 :] &= ~same[index, index + 1 :]
    return kept
