"""Where a picture has changed since it was last examined, judged on a coarse luma plane."""

import math
from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from reid_core.vision.boxes import Boxes, heights, intersections, shares_inside
from reid_core.vision.frames import Frame

# A cell is 8 pixels square, so that the smallest person covers a dozen. In small frames it is less.
_LARGEST_CELL, _FEWEST_ROWS = 8, 60
PATCH_MARGIN = 2 * _LARGEST_CELL  # pixels by which a patch's box may be taller than its cells
_CHANGE = 9  # grey levels in a cell's mean; the sensor and compression noise seen stays under 7
_GREY = 128  # what FFmpeg fills a missing frame with
_FEWEST_CELLS = 2
_IGNORED_SHARE = 0.9  # A patch is a cell wider than its change.
_STILL_SECONDS = 1.0  # without change, after which decoding may stop

# A burnt-in clock or a bush keeps changing with nobody there. After this many false alarms, a small
# change in the same cells is none, until their count has faded.
_FALSE_ALARMS = 2.5
_HALF_LIFE_SECONDS = 120.0
_SMALL_SHARE = 0.1  # of the frame's height


class Motion:
    """Compares frames with the last one that was examined.

    A change inside one of the regions to ``ignore``, given as shares of the frame, is none.
    """

    def __init__(self, ignore: Sequence[Sequence[float]] = ()) -> None:
        self._ignored = np.reshape(ignore, (-1, 4))
        self._reference: NDArray[np.uint8] | None = None
        self._false_alarms: NDArray[np.float32] = np.zeros((0, 0), np.float32)
        self._people: Boxes = np.empty((0, 4))
        self._examined = self._changed = self._latest = -math.inf

    @property
    def still_seconds(self) -> float:
        """For how long nothing has changed, as of the latest frame that was passed or examined."""
        return self._latest - self._changed

    @property
    def is_still(self) -> bool:
        """Whether it has been long enough to stop decoding."""
        return self.still_seconds >= _STILL_SECONDS

    def changes(self, frame: Frame) -> Boxes:
        """A box round each patch that differs. In the first frame, that is all of it."""
        if self._reference is None:
            return np.array([[0.0, 0.0, *frame.size]])
        return self._patches(frame, cv2.absdiff(_cells(frame), self._reference) > _CHANGE)

    def marks(self, frame: Frame) -> Boxes:
        """The same for a frame that would be plain grey if nothing had changed."""
        cells = _cells(frame)
        return self._patches(frame, cv2.absdiff(cells, np.full_like(cells, _GREY)) > _CHANGE)

    def passed(self, frame: Frame) -> None:
        """Note a frame that had no changes, and was not examined."""
        self._latest = frame.time

    def examined(self, frame: Frame, changes: Boxes, searched: Boxes, people: Boxes) -> None:
        """Make a frame the reference. Of its ``changes``, the detector ``searched`` some."""
        cells = _cells(frame)
        if self._reference is None:
            self._false_alarms = np.zeros(cells.shape, np.float32)
        self._false_alarms *= 0.5 ** ((frame.time - self._examined) / _HALF_LIFE_SECONDS)
        self._reference, self._people = cells, people
        empty = searched[~_touch(searched, people)]
        empty = empty[heights(empty) <= _SMALL_SHARE * frame.size[1]]
        for left, top, right, bottom in np.rint(empty / self._cell_size(frame)).astype(int):
            self._false_alarms[top:bottom, left:right] += 1
        self._examined = self._latest = frame.time
        if len(changes):
            self._changed = frame.time

    def _patches(self, frame: Frame, changed: NDArray[np.bool_]) -> Boxes:
        if not changed.any():
            return np.empty((0, 4))
        grown = cv2.dilate(changed.view(np.uint8), np.ones((3, 3), np.uint8))
        count, patches, measures, _ = cv2.connectedComponentsWithStats(grown)
        corners = measures[:, :2]
        boxes = np.hstack([corners, corners + measures[:, 2:4]]) * self._cell_size(frame)
        patch = patches[changed]
        cells = np.bincount(patch, minlength=count)
        trusted = np.bincount(patch, self._false_alarms[changed] < _FALSE_ALARMS, count)
        is_large = heights(boxes) > _SMALL_SHARE * frame.size[1]
        counted = np.where(is_large | _touch(boxes, self._people), cells, trusted)
        inside = shares_inside(boxes, self._ignored * np.tile(frame.size, 2)) > _IGNORED_SHARE
        return np.asarray(boxes[(counted >= _FEWEST_CELLS) & ~inside.any(axis=1)], np.float64)

    def _cell_size(self, frame: Frame) -> NDArray[np.float64]:
        """Pixels per cell for each of a box's four edges."""
        return np.tile(np.divide(frame.size, self._false_alarms.shape[::-1]), 2)


def _cells(frame: Frame) -> NDArray[np.uint8]:
    width, height = frame.size
    side = min(max(min(width, height) // _FEWEST_ROWS, 1), _LARGEST_CELL)
    return frame.grey((width // side, height // side))


def _touch(boxes: Boxes, others: Boxes) -> NDArray[np.bool_]:
    return np.asarray(intersections(boxes, others).any(axis=1))
