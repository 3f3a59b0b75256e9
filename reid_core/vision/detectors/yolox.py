"""YOLOX (Ge et al., 2021), exported with or without ``decode_in_inference``."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from reid_core.vision.boxes import Boxes
from reid_core.vision.detectors.head import LOWEST_SCORE, Outputs, Scores, from_centres, grid
from reid_core.vision.models import Model
from reid_core.vision.preprocessing import Preprocessing

_LARGEST_LOG_SIZE = 10  # far past any frame, and short of overflow


@dataclass(frozen=True)
class Yolox:
    """One output of (cells, 5 + classes): centre, size, objectness, and the classes, person first.

    A raw centre is an offset from its cell and a raw size is a logarithm, both in strides.
    ``decoded`` ones are in pixels.
    """

    decoded: bool
    preprocessing = Preprocessing("bgr")
    padding = 114

    @classmethod
    def recognise(cls, model: Model, outputs: Outputs, size: tuple[int, int]) -> Self | None:
        """Decoded centres spread over the whole input, whereas offsets stay near zero."""
        rows = outputs[0]
        if rows.ndim != 2 or len(rows) != len(grid(size)) or rows.shape[1] < 6:
            return None
        return cls(decoded=bool(np.median(rows[:, 0]) > size[1] / 4))

    def decode(self, outputs: Outputs, size: tuple[int, int]) -> tuple[Boxes, Scores]:
        """See `Head.decode`."""
        scores = outputs[0][:, 4] * outputs[0][:, 5]
        found = scores >= LOWEST_SCORE
        centres, sizes = outputs[0][found, :2], outputs[0][found, 2:4]
        if not self.decoded:
            cells, strides = np.hsplit(grid(size)[found], [2])
            centres = (centres + cells) * strides
            sizes = np.exp(np.minimum(sizes, _LARGEST_LOG_SIZE)) * strides
        return from_centres(centres, sizes), scores[found]
