"""Gathering each track's boxes and its best crops, in memory that does not grow with its crops."""

from array import array
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from reid_core.vision.boxes import Boxes, centres, clipped, heights, shares_inside
from reid_core.vision.frames import Frame, Pixels
from reid_core.vision.tracking import Step

# A track keeps its best crop of each window of time. With more crops than this, its windows double.
_MOST_CROPS = 32
_FIRST_WINDOW_SECONDS = 0.4
_WHOLE_ASPECT = 2.2, 3.5  # a whole person's height over their width; the frame's edge cuts others
SHARP_HEIGHT = 256  # pixels; embedders shrink anyone taller


class Crop(NamedTuple):
    """A picture of a track, from the sighting of that index, and how well it shows the person."""

    sighting: int
    quality: float
    pixels: Pixels


@dataclass(frozen=True)
class Track:
    """A finished track. Each array has a row for each of its sightings.

    Attributes
    ----------
    numbers, times : of the frames.
    scores : the detector's, or 1 for a supplied track.
    covered : the largest share of the box that another track's covers.
    follows_gap : whether it was not found in the examined frame before.
    crops : in order of time.
    """

    name: int
    numbers: NDArray[np.float64]
    times: NDArray[np.float64]
    boxes: Boxes
    scores: NDArray[np.float64]
    covered: NDArray[np.float64]
    follows_gap: NDArray[np.bool_]
    crops: list[Crop]

    def is_believed(self, confidence: float, sightings: slice = slice(None)) -> bool:
        """Whether it was seen twice, and scored this on average or else walked its own height.

        One lucky score on a shadow starts a track, which weak ones could keep alive for ever.
        """
        boxes = self.boxes[sightings]
        walked = np.ptp(centres(boxes), axis=0).max() > np.median(heights(boxes))
        return bool(len(self.boxes) > 1 and (walked or self.scores[sightings].mean() >= confidence))


def gather(steps: Iterable[Step], crop_size: tuple[int, int]) -> Iterator[Track]:
    """Tracks as they end, with crops of that width and height, less any never inside the frame."""
    open_tracks: dict[int, _OpenTrack] = {}
    for index, step in enumerate(steps):
        visible = clipped(step.boxes, *step.frame.size)
        covered, quality = _judge(step, visible)
        for row, name in enumerate(step.ids.tolist()):
            if name >= 0:
                if name not in open_tracks:
                    open_tracks[name] = _OpenTrack(name, crop_size, began=step.frame.time)
                track = open_tracks[name]
                track.offer(step.frame, visible[row], quality[row])
                track.add(step.frame, step.boxes[row], step.scores[row], covered[row], index)
        ended = [open_tracks.pop(name).finish() for name in step.ended if name in open_tracks]
        yield from (track for track in ended if track.crops)
    ended = [each.finish() for each in open_tracks.values()]
    yield from (track for track in ended if track.crops)


class _Candidate(NamedTuple):
    """The best view so far in the current window. It is cut out only if it stays the best."""

    sighting: int
    quality: float
    frame: Frame
    box: Boxes


@dataclass
class _OpenTrack:
    name: int
    crop_size: tuple[int, int]
    began: float
    window_seconds: float = _FIRST_WINDOW_SECONDS
    rows: "array[float]" = field(default_factory=lambda: array("d"))
    sightings: int = 0
    crops: dict[int, Crop] = field(default_factory=dict)  # by window
    best: _Candidate | None = None

    def add(self, frame: Frame, box: Boxes, score: float, covered: float, step: int) -> None:
        self.rows.extend([frame.number, frame.time, score, covered, step, *box])
        self.sightings += 1

    def offer(self, frame: Frame, box: Boxes, quality: float) -> None:
        """Consider the crop of the sighting that is about to be added."""
        if self.best and self._window(frame) != self._window(self.best.frame):
            self._keep_best()
        if quality > (self.best.quality if self.best else 0):
            self.best = _Candidate(self.sightings, quality, frame, box)

    def finish(self) -> Track:
        self._keep_best()
        rows = np.array(self.rows).reshape(self.sightings, -1)
        numbers, times, scores, covered, steps = rows[:, :5].T
        follows_gap = np.diff(steps, prepend=steps[0]) > 1
        crops = list(self.crops.values())
        return Track(self.name, numbers, times, rows[:, 5:], scores, covered, follows_gap, crops)

    def _window(self, frame: Frame) -> int:
        return int((frame.time - self.began) / self.window_seconds)

    def _keep_best(self) -> None:
        if self.best:
            sighting, quality, frame, box = self.best
            crop = Crop(sighting, quality, frame.picture(self.crop_size, tuple(box)))
            _keep_better(self.crops, self._window(frame), crop)
            self.best = None
        while len(self.crops) > _MOST_CROPS:
            self.window_seconds *= 2
            crops, self.crops = self.crops, {}
            for window, crop in crops.items():
                _keep_better(self.crops, window // 2, crop)


def _keep_better(crops: dict[int, Crop], window: int, crop: Crop) -> None:
    if window not in crops or crop.quality > crops[window].quality:
        crops[window] = crop


def _judge(step: Step, visible: Boxes) -> tuple[NDArray[Any], NDArray[Any]]:
    """The share of each box that another covers, and how well its crop would show the person."""
    shared = shares_inside(visible, visible)
    np.fill_diagonal(shared, 0)
    covered = (shared * (step.ids >= 0)).max(axis=1, initial=0)
    width, height = (visible[:, 2:] - visible[:, :2]).T
    aspect = np.maximum(height, 1) / np.maximum(width, 1) / step.frame.geometry.pixel_aspect
    whole = np.minimum(np.minimum(aspect / _WHOLE_ASPECT[0], _WHOLE_ASPECT[1] / aspect), 1)
    detail = np.sqrt(np.clip(height / SHARP_HEIGHT, 0, 1))
    clear = 1.05 - covered  # A covered crop is still better than none.
    return covered, step.scores * clear * whole**2 * detail * (width >= 1) * (height >= 1)
