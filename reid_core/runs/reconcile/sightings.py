"""A tracklet as reconciling sees it: a camera, a time, a place in the frame and a look."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Self

import numpy as np
import pandas as pd

from reid_core._support.types import Array

SKETCH_WIDTH = 16
"""Numbers in the sketch of a look. They give a distance to within about a fifth, which tells the
same features from others. More would say more about a person who has been erased."""

NAMES = ["camera", "clock", "split", "tracklet"]
"""The text columns, which a sighting holds as digests."""


@dataclass(frozen=True)
class Sightings:
    """Some tracklets, each known by its index in ``rows``.

    Attributes
    ----------
    rows : indexed from 0, with the `NAMES` as digests (0 where empty); ``start`` and ``end`` in
        seconds; ``digest``, of the features; ``origin``, the number of the source; and ``erased``,
        true for a tombstone.
    looks : (rows, `SKETCH_WIDTH`), the `sketch` of each row's features.
    boxes : per row, its stored boxes (frame, left, top, width, height), perhaps none.
    """

    rows: pd.DataFrame
    looks: Array
    boxes: Sequence[Array]

    @classmethod
    def of(cls, rows: pd.DataFrame, looks: Array, boxes: Sequence[Array]) -> Self:
        """From rows of the tracklet table."""
        names = {name: _digests(rows[name]) for name in NAMES}
        rows = rows[["start", "end", "digest", "origin"]].assign(**names, erased=False)
        return cls(rows.reset_index(drop=True), looks, boxes)

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, chosen: Array) -> Self:
        """The rows with these indices, indexed anew."""
        rows = self.rows.take(chosen).reset_index(drop=True)
        return type(self)(rows, self.looks[chosen], [self.boxes[row] for row in chosen])

    def followed_by(self, others: Self) -> Self:
        """These sightings, with their indices unchanged, and then the others."""
        rows = pd.concat([self.rows, others.rows], ignore_index=True)
        return type(self)(rows, np.vstack([self.looks, others.looks]), [*self.boxes, *others.boxes])

    def with_boxes(self) -> Array:
        """(rows,) whether each has any boxes."""
        return np.fromiter(map(len, self.boxes), int, len(self)) > 0


def sketch(features: Array) -> Array:
    """(rows, `SKETCH_WIDTH`) a random projection, whose distances estimate the features' own."""
    return np.asarray(features @ _directions(features.shape[1]), np.float32)


@cache
def _directions(dimensions: int) -> Array:
    # Stores keep sketches, so these must never change. NumPy promises that of the bit generator's
    # raw output, and not of the distributions that it draws from it.
    bits = np.random.PCG64(0).random_raw((dimensions, SKETCH_WIDTH))
    signs = np.where(bits & 1, 1, -1)
    return np.asarray(signs / np.sqrt(SKETCH_WIDTH), np.float32)


def _digests(names: pd.Series) -> pd.Series:
    return pd.util.hash_pandas_object(names, index=False).where(names != "", 0)
