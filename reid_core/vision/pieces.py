"""A stretch of one person in one video: what is kept of a track once its crops are gone."""

import json
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from operator import attrgetter

import numpy as np
from numpy.typing import NDArray

from reid_core._support.types import Arrays
from reid_core.vision.boxes import Boxes, centres, corners_of, overlaps
from reid_core.vision.distance_scale import DistanceScale
from reid_core.vision.images import thumbnail
from reid_core.vision.sampling import Track
from reid_core.vision.splitting import Appearance, Span, Vanishing

_STILL = 0.1  # of a box's height
_BESIDE = 0.1  # the intersection over union from which a tracker may mistake one box for another


@dataclass(frozen=True)
class Piece:
    """A stretch of one person.

    Attributes
    ----------
    start, end : seconds into the video.
    features : the mean of its crops' unit vectors, whose weights add up to ``weight``.
    thumbnail : a JPEG, or nothing.
    boxes : (boxes, 5) of frame number, left, top, width and height.
    """

    name: str
    start: float
    end: float
    features: NDArray[np.float32]
    weight: float
    thumbnail: bytes
    boxes: NDArray[np.float32]

    @classmethod
    def of(cls, appearance: Appearance, span: Span, name: str, with_thumbnail: bool) -> "Piece":
        """A span of a track. Its crops count by the square of their quality."""
        track, rows = appearance.track, span.sightings
        sample = appearance.sample(span)
        crops = [track.crops[index] for index in sample]
        weights = np.array([crop.quality for crop in crops]) ** 2
        best = max((track.crops[index] for index in span.crops), key=lambda crop: crop.quality)
        times, corners = track.times[rows], track.boxes[rows, :2]
        boxes = np.c_[track.numbers[rows], corners, track.boxes[rows, 2:] - corners]
        return cls(
            name=name,
            start=float(times[0]),
            end=float(times[-1]),
            features=np.average(appearance.vectors(sample), 0, weights).astype(np.float32),
            weight=float(weights.mean() * len(times)),
            thumbnail=thumbnail(best.pixels) if with_thumbnail else b"",
            boxes=boxes.astype(np.float32),
        )

    @property
    def corners(self) -> Boxes:
        """Its boxes as left, top, right and bottom."""
        return corners_of(self.boxes)

    @property
    def is_still(self) -> bool:
        """Whether nine boxes in ten stay within a tenth of their height of one place."""
        places = centres(self.corners)
        strays = np.linalg.norm(places - np.median(places, axis=0), axis=1)
        return bool(np.quantile(strays, 0.9) < _STILL * np.median(self.boxes[:, 4]))


def vanished_beside(track: Track, pieces: Sequence[Piece]) -> list[Vanishing]:
    """Those of some pieces, in order of their end, whose last box touched a track that went on."""
    first = bisect_left(pieces, track.times[0], key=attrgetter("end"))
    stop = bisect_left(pieces, track.times[-1], key=attrgetter("end"))
    found = []
    for piece in pieces[first:stop]:
        sighting = int(np.searchsorted(track.times, piece.end, "right"))
        if overlaps(piece.corners[-1:], track.boxes[[sighting]])[0, 0] > _BESIDE:
            found.append(Vanishing(sighting, piece.features))
    return found


@dataclass(frozen=True)
class Findings:
    """What was found in the section that begins ``start`` seconds into a video."""

    start: float
    pieces: list[Piece]
    scale: DistanceScale

    def to_arrays(self) -> Arrays:
        """For a store: the pieces' arrays end to end, and all else as JSON."""
        pieces = self.pieces
        scale = vars(self.scale) | {"vector_sum": np.asarray(self.scale.vector_sum).tolist()}
        rows = [
            [each.name, each.start, each.end, each.weight, len(each.thumbnail), len(each.boxes)]
            for each in pieces
        ]
        return {
            "text": np.array([json.dumps([self.start, scale, rows])]),
            "features": np.array([each.features for each in pieces], np.float32),
            "thumbnails": np.frombuffer(b"".join(each.thumbnail for each in pieces), np.uint8),
            "boxes": np.vstack([np.empty((0, 5), np.float32), *(each.boxes for each in pieces)]),
        }

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> "Findings":
        """The reverse of `to_arrays`."""
        section_start, scale, rows = json.loads(arrays["text"][0])
        features, thumbnails, boxes = arrays["features"], arrays["thumbnails"], arrays["boxes"]
        pieces = []
        for vector, (name, start, end, weight, size, count) in zip(features, rows, strict=True):
            jpeg, thumbnails = thumbnails[:size].tobytes(), thumbnails[size:]
            own, boxes = boxes[:count], boxes[count:]
            pieces.append(Piece(name, start, end, vector, weight, jpeg, own))
        scale["vector_sum"] = np.array(scale["vector_sum"])
        return cls(section_start, pieces, DistanceScale(**scale))
