"""Who is where in each frame: from the detector and ByteTrack, or from the user's tracks."""

import math
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Executor, Future
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from reid_core._support.errors import InputError
from reid_core.settings.footage import DetectorSettings
from reid_core.vision.boxes import Boxes, areas, clipped
from reid_core.vision.detection import Detector
from reid_core.vision.frames import Frame
from reid_core.vision.tracker import Tracker

Region = Sequence[float]

_CHANGE = 12  # grey levels, in the mean of 4 x 4 pixels; compression noise stays below it
_LOOK_AGAIN_SECONDS = 2.0


@dataclass(frozen=True)
class Step:
    """The boxes in one frame, with their tracks (-1 for none), and the tracks that end here."""

    frame: Frame
    ids: NDArray[np.int64]
    boxes: Boxes
    scores: NDArray[Any]
    ended: Sequence[int]


def follow(
    frames: Iterable[Frame],
    settings: DetectorSettings,
    ignore: Sequence[Region],
    pool: Executor,
    ahead: int,
) -> Iterator[Step]:
    """Detect and track, with up to ``ahead`` frames in the pool at once."""
    tracker = Tracker(settings.confidence)
    for frame, (boxes, scores) in _detect(frames, settings, pool, ahead):
        kept = (areas(boxes) >= 1) & ~ignored(boxes, frame.size, ignore)
        boxes, scores = boxes[kept], scores[kept]
        ids, ended = tracker.update(frame.time, boxes, scores)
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
    # Decoders disagree by a frame or two about where a video ends.
    if len(tracks) and numbers[-1] > number + 5:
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


def _detect(
    frames: Iterable[Frame], settings: DetectorSettings, pool: Executor, ahead: int
) -> Iterator[tuple[Frame, tuple[Boxes, NDArray[np.float32]]]]:
    """Detections at the set rate. A frame that looks like the last one examined repeats its."""
    detector = Detector(settings)

    def examine(picture: NDArray[np.uint8], size: tuple[int, int]) -> Any:
        boxes, scores = detector(picture)
        zoom = np.tile(np.divide(picture.shape[1::-1], size, dtype=np.float32), 2)
        return clipped(boxes / zoom, *size), scores

    queue: deque[tuple[Frame, Future[Any]]] = deque()
    taken = examined = -math.inf
    reference: NDArray[np.int16] = np.empty(0, np.int16)
    for frame in frames:
        # Evenly spaced frames suit the tracker's filter better than an exact rate.
        if frame.time - taken < 0.83 / settings.rate:
            continue
        taken = frame.time
        width, height = frame.size[0] * frame.geometry.pixel_aspect, frame.size[1]
        zoom = min(detector.size[0] / height, detector.size[1] / width)
        picture = frame.picture((max(round(width * zoom), 1), max(round(height * zoom), 1)))
        coarse = np.asarray(Image.fromarray(picture).reduce(4), np.int16)
        if taken - examined > _LOOK_AGAIN_SECONDS or np.abs(coarse - reference).max() > _CHANGE:
            examined, reference = taken, coarse
            future = pool.submit(examine, picture, frame.size)
        queue.append((frame, future))
        if len(queue) >= ahead:
            oldest, result = queue.popleft()
            yield oldest, result.result()
    for oldest, result in queue:
        yield oldest, result.result()
