"""A part: the features, thumbnails and boxes of one camera's tracklets on one day."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import pandas as pd

from reid_core._support.types import Array, Arrays
from reid_core.algorithms.similarity.projection import REDUCED, project
from reid_core.store.arrays import ArrayStore, Ref

Pieces: TypeAlias = Sequence[tuple[Ref, Array, Array]]
"""Where some rows are: per part, their offsets in it and their places among the rows."""

RAGGED: Arrays = {"thumbnails": np.empty(0, np.uint8), "boxes": np.empty((0, 5), np.float32)}
"""What a row may have a varying amount of, and how that looks when it has none."""


def pack(features: Array, *, thumbnails: Sequence[Array], boxes: Sequence[Array]) -> Arrays:
    """The arrays of a part, from (rows, dimensions) features and each row's JPEG and boxes."""
    return {"features": features, **ragged("thumbnails", thumbnails), **ragged("boxes", boxes)}


def ragged(name: str, items: Sequence[Array]) -> Arrays:
    """Items of different lengths end to end, with their bounds; nothing if all are empty."""
    if not any(map(len, items)):
        return {}
    values = np.concatenate(items, dtype=RAGGED[name].dtype)
    return {name: values, f"{name}_bounds": np.cumsum([0, *map(len, items)])}


def locate(array_store: ArrayStore, rows: pd.DataFrame) -> Pieces:
    """Where some rows of the tracklet table are, by their ``part`` and ``offset``."""
    offsets = rows["offset"].to_numpy()
    return [
        (Ref(array_store, key), offsets[places], places)
        for key, places in sorted(rows.groupby("part").indices.items())
    ]


def gather_features(pieces: Pieces, dimensions: int, projection: Arrays | None = None) -> Array:
    """The rows' features, of the given stored width, and reduced if there is a projection."""
    width = dimensions if projection is None else REDUCED
    features = np.empty((_count(pieces), width), np.float32)
    projection = None if projection is None else dict(projection)  # Read it once.
    for part, offsets, places in pieces:
        block = part["features"][offsets]
        features[places] = block if projection is None else project(block, projection)
    return features


@dataclass(frozen=True, eq=False)
class View(Arrays):
    """Some rows' ``features``, gathered when a step asks, which is cheaper than storing a copy."""

    pieces: Pieces
    dimensions: int

    def __getitem__(self, name: str) -> Array:
        return {"features": gather_features(self.pieces, self.dimensions)}[name]

    def __iter__(self) -> Iterator[str]:
        return iter(["features"])

    def __len__(self) -> int:
        return 1


def gather_ragged(pieces: Pieces, name: str) -> list[Array]:
    """Each row's ``thumbnails`` or ``boxes``; empty where it has none."""
    items: list[Array] = [RAGGED[name]] * _count(pieces)
    for part, offsets, places in pieces:
        if name in part:
            values, bounds = part[name], part[f"{name}_bounds"]
            for offset, place in zip(offsets, places, strict=True):
                items[place] = values[bounds[offset] : bounds[offset + 1]]
    return items


@dataclass(frozen=True, eq=False)
class BoxView:
    """Some rows' boxes, gathered when a step asks. ``seconds`` is (rows,) how long each lasts."""

    pieces: Pieces
    seconds: Array

    def exist(self) -> bool:
        """Whether any of the rows' parts holds boxes. It reads none."""
        return any("boxes" in part for part, _, _ in self.pieces)

    def read(self) -> list[Array]:
        """Per row, (boxes, 5): seconds after its start, and left, top, width and height in pixels.

        A row without boxes has an empty array.
        """
        return list(map(timed_boxes, gather_ragged(self.pieces, "boxes"), self.seconds))


def timed_boxes(boxes: Array, seconds: float) -> Array:
    """A copy of a tracklet's stored boxes, with seconds after its start in place of frames."""
    timed = boxes.copy()
    if len(boxes):
        frames = boxes[:, 0] - boxes[0, 0]
        timed[:, 0] = frames * (seconds / max(frames[-1], 1))
    return timed


def part(pieces: Pieces, dimensions: int) -> Arrays:
    """The step that writes some rows as a part of their own."""
    thumbnails, boxes = gather_ragged(pieces, "thumbnails"), gather_ragged(pieces, "boxes")
    return pack(gather_features(pieces, dimensions), thumbnails=thumbnails, boxes=boxes)


def _count(pieces: Pieces) -> int:
    return sum(len(places) for _, _, places in pieces)
