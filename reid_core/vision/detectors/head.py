"""What a kind of detector must say about itself, and the grid that most of them predict on."""

from collections.abc import Hashable, Sequence
from functools import cache
from typing import Protocol, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from reid_core.vision.boxes import Boxes
from reid_core.vision.models import Model
from reid_core.vision.preprocessing import Preprocessing

Outputs: TypeAlias = Sequence[NDArray[np.float32]]
"""A network's outputs for one picture, without the axis of the batch."""
Scores: TypeAlias = NDArray[np.float32]

LOWEST_SCORE = 0.1  # ByteTrack's: it follows known people through detections this weak
STRIDES = (8, 16, 32)


class Head(Hashable, Protocol):
    """How one kind of network is fed, and how its outputs become people."""

    @property
    def preprocessing(self) -> Preprocessing:
        """What it was trained with."""

    @property
    def padding(self) -> int:
        """The grey level that fills the input beside a picture."""

    @classmethod
    def recognise(cls, model: Model, outputs: Outputs, size: tuple[int, int]) -> Self | None:
        """The head for a model that gave these outputs for a blank input, if it is of this kind."""

    def decode(self, outputs: Outputs, size: tuple[int, int]) -> tuple[Boxes, Scores]:
        """The people who score `LOWEST_SCORE` or more, in an input of this height and width.

        Boxes are in the input's pixels, and may overlap. A score of 0.5 is a confident one.
        """


@cache
def grid(size: tuple[int, int]) -> NDArray[np.float32]:
    """The column, row and stride of each cell, (cells, 3), finest stride first and row by row."""
    height, width = size
    cells = [(x, y, s) for s in STRIDES for y in range(height // s) for x in range(width // s)]
    return np.array(cells, np.float32)


def from_centres(centres: NDArray[np.float32], sizes: NDArray[np.float32]) -> Boxes:
    """Boxes from their centres, and their widths and heights: (boxes, 2) each."""
    return np.hstack([centres - sizes / 2, centres + sizes / 2])
