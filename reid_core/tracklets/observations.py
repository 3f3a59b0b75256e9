"""Tracklets as the mathematics sees them: arrays, with no ids and no labels."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from reid_core._support.types import Array

TOGETHER_SECONDS = 1.0
"""Two tracklets that one camera saw at once for longer than this are two people."""


@dataclass(frozen=True)
class Observations:
    """What the cameras saw, one row per tracklet.

    Attributes
    ----------
    features : (rows, dimensions) float32 of unit length.
    camera : each row's index into ``cameras``, the names.
    start, end : seconds, NaN where unknown.
    clock : an integer a row. Times compare only within one clock; 0 is the site's.
    """

    features: Array
    cameras: tuple[str, ...]
    camera: Array
    start: Array
    end: Array
    clock: Array

    def __len__(self) -> int:
        return len(self.camera)

    def __getitem__(self, rows: slice | Array) -> Self:
        return replace(self, **{name: getattr(self, name)[rows] for name in _PER_ROW})

    def followed_by(self, other: Self) -> Self:
        """These rows and then ``other``'s, which must share their camera and clock numbering."""
        joined: Any = {n: np.concatenate([getattr(self, n), getattr(other, n)]) for n in _PER_ROW}
        return replace(self, **joined)


_PER_ROW = ("features", "camera", "start", "end", "clock")
