"""NanoDet (RangiLyu, 2021), as OpenCV Zoo exports it."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import softmax

from reid_core.vision.boxes import Boxes
from reid_core.vision.detectors.head import LOWEST_SCORE, STRIDES, Outputs, Scores, grid
from reid_core.vision.models import Model
from reid_core.vision.preprocessing import Preprocessing

_BINS = 8
# Its scores estimate a box's overlap with the truth, so they are lower than YOLOX's for people and
# higher for clutter. These of its own stand for the weakest and for a confident one. They were
# chosen on the footage in docs/footage.md.
_WEAKEST, _CONFIDENT = 0.25, 0.4


@dataclass(frozen=True)
class NanoDet:
    """For each stride, class scores as (cells, classes), and then distances as (cells, 4 x 8).

    Each side's distance from the cell's centre is a distribution over 0 to 7 strides.
    """

    preprocessing = Preprocessing("bgr", 1.0, (103.53, 116.28, 123.675), (57.375, 57.12, 58.395))
    padding = 0

    @classmethod
    def recognise(cls, model: Model, outputs: Outputs, size: tuple[int, int]) -> Self | None:
        """No other kind has two outputs for each stride."""
        cells = [(size[0] // stride) * (size[1] // stride) for stride in STRIDES]
        shapes = [output.shape for output in outputs]
        fits = [shape[:-1] for shape in shapes[: len(cells)]] == [(count,) for count in cells]
        return cls() if fits and shapes[len(cells) :] == [(n, 4 * _BINS) for n in cells] else None

    def decode(self, outputs: Outputs, size: tuple[int, int]) -> tuple[Boxes, Scores]:
        """See `Head.decode`."""
        scores = np.concatenate([classes[:, 0] for classes in outputs[: len(STRIDES)]])
        found = scores >= _WEAKEST
        logits = np.concatenate(outputs[len(STRIDES) :])[found].reshape(-1, 4, _BINS)
        cells, strides = np.hsplit(grid(size)[found], [2])
        centres = cells * strides + (strides - 1) / 2
        reach = softmax(logits, axis=2) @ np.arange(_BINS, dtype=np.float32) * strides
        common = np.interp(scores[found], [_WEAKEST, _CONFIDENT, 1], [LOWEST_SCORE, 0.5, 1])
        boxes = np.hstack([centres - reach[:, :2], centres + reach[:, 2:]])
        return boxes, common.astype(np.float32)
