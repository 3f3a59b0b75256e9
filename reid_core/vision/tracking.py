"""Who is where in each frame: from the detector and ByteTrack, or from the user's tracks."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from reid_core._support.errors import InputError
from reid_core.settings.footage import DetectorSettings
from reid_core.vision.boxes import Boxes
from reid_core.vision.detection import Detector
from reid_core.vision.finding import Finder
from reid_core.vision.frames import Frame
from reid_core.vision.motion import Motion
from reid_core.vision.skimming import spaced
from reid_core.vision.tracker import Tracker

Region = Sequence[float]
"""Left, top, right and bottom, as shares of the frame."""

_SPARE_FRAMES = 5  # Decoders disagree by a frame or two about where a video ends.


@dataclass(frozen=True)
class Step:
    """The boxes in one frame, with their tracks (-1 for none), and the tracks that end here."""

    frame: Frame
    ids: NDArray[np.int64]
    boxes: Boxes
    scores: NDArray[Any]
    ended: Sequence[int]


def follow(
    frames: Iterable[Frame], motion: Motion, settings: DetectorSettings, ignore: Sequence[Region]
) -> Iterator[Step]:
    """Detect and track at the set rate, and in the last frame, so that tracks reach a cut."""
    find, tracker = Finder(Detector(settings), motion), Tracker(settings.confidence)
    for frame in spaced(frames, 1 / settings.rate):
        boxes, scores = find(frame, tracker.predict(frame.time))
        kept = ~ignored(boxes, frame.size, ignore)
        boxes, scores = boxes[kept], scores[kept]
        ids, ended = tracker.update(boxes, scores)
        yield Step(frame, ids, boxes, scores, ended)


def replay(
    frames: Iterable[Frame], tracks: NDArray[np.float64], ignore: Sequence[Region]
) -> Iterator[Step]:
    """Follow rows of frame, id, left, top, width and height, which are in order of frame."""
    numbers, ids = tracks[:, 0].astype(np.int64), tracks[:, 1].astype(np.int64)
    last = dict(zip(ids.tolist(), numbers.tolist(), strict=True))
    first = number = 0
    for frame in frames:
        number = frame.number
        rows = slice(first, first := int(np.searchsorted(numbers, number, "right")))
        if rows.start < rows.stop:
            corners = tracks[rows, 2:4]
            boxes = np.hstack([corners, corners + tracks[rows, 4:]])
            kept = ~ignored(boxes, frame.size, ignore)
            ended = [track for track in ids[rows].tolist() if last[track] == number]
            yield Step(frame, ids[rows][kept], boxes[kept], np.ones(kept.sum()), ended)
    if len(tracks) and numbers[-1] > number + _SPARE_FRAMES:
        raise InputError(
            f"It has {number} frames, but its tracks reach frame {numbers[-1]}. "
            "Check that the track file was made from this video."
        )


def ignored(boxes: Boxes, size: tuple[int, int], regions: Sequence[Region]) -> NDArray[np.bool_]:
    """Whether each box has its centre in one of the regions, given as shares of the frame."""
    centres = (boxes[:, None, :2] + boxes[:, None, 2:]) / 2 / size
    edges = np.reshape(regions, (-1, 4))
    inside = (edges[:, :2] <= centres) & (centres <= edges[:, 2:])
    return np.asarray(np.any(inside.all(axis=2), axis=1))
