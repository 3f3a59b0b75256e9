"""Finding the people in successive frames, with as little work for the detector as will do."""

import math
from collections.abc import Sequence

import numpy as np

from reid_core.vision.boxes import Boxes, areas, clipped, heights, intersections, widened
from reid_core.vision.detection import Detector, suppress
from reid_core.vision.detectors.head import Scores
from reid_core.vision.frames import Frame
from reid_core.vision.framing import Framing, View
from reid_core.vision.motion import PATCH_MARGIN, Motion

# The detector may have missed someone who then keeps still. An unchanged picture is examined again
# whenever its stillness has doubled, within these limits.
_LOOK_AGAIN_SECONDS = 1.0, 60.0
_WHOLE_VIEW_SECONDS = 1.0  # the longest that closer views alone are used
_SEARCH_SECONDS = 0.7  # between extra views for small changes, so one falls within a second's visit
_EDGE = 2  # pixels of the detector's input, within which a box touches the edge of a view


class Finder:
    """Runs a detector where the picture changes and where people are known to be."""

    def __init__(self, detector: Detector, motion: Motion) -> None:
        self._detector, self._motion = detector, motion
        self._found: tuple[Boxes, Scores] = np.empty((0, 4)), np.empty(0, np.float32)
        self._examined = self._saw_whole = self._searched = -math.inf

    def __call__(self, frame: Frame, known: Boxes) -> tuple[Boxes, Scores]:
        """The people in a frame, given where tracks expect them. If unchanged, those of before."""
        changes = self._motion.changes(frame)
        wait = np.clip(self._motion.still_seconds / 2, *_LOOK_AGAIN_SECONDS)
        if not len(changes) and frame.time - self._examined < wait:
            self._motion.passed(frame)
            return self._found
        framing = Framing(frame.geometry, self._detector.size)
        views, searched = self._plan(frame.time, framing, known, changes)
        boxes, scores = zip(*(self._detect(frame, framing, view) for view in views), strict=True)
        self._found = suppress(np.concatenate(boxes), np.concatenate(scores))
        self._examined = frame.time
        self._motion.examined(frame, changes, searched, people=self._found[0])
        return self._found

    def _plan(
        self, time: float, framing: Framing, known: Boxes, changes: Boxes
    ) -> tuple[Sequence[View], Boxes]:
        """The views to examine, and the changes that they show closely enough."""
        # A change beside a known person is most likely their limb or shadow, and of their size.
        beside = intersections(changes, widened(known, heights(known) / 4)) > 0
        tall = np.maximum(heights(changes), (beside * heights(known)).max(axis=1, initial=0))
        # Any other may be a newcomer, whom its margin must not make seem fit for the whole view.
        tall[~beside.any(axis=1) & framing.is_legible(tall)] -= PATCH_MARGIN
        if time - self._saw_whole >= _WHOLE_VIEW_SECONDS:
            known = np.vstack([known, framing.whole.area])  # As if someone filled the frame.

        def views_with(chosen: slice | np.ndarray) -> list[View]:
            subjects = np.vstack([known, changes[chosen]])
            return framing.views(subjects, np.r_[heights(known), tall[chosen]])

        is_plain = beside.any(axis=1) | framing.is_legible(tall)
        views = views_with(slice(None))
        if len(views) > 1 and len(views) > len(fewer := views_with(is_plain)):
            if time - self._searched < _SEARCH_SECONDS:
                views, changes = fewer, changes[is_plain]
            else:
                self._searched = time
        if any(map(framing.is_whole, views)):
            self._saw_whole = time
        return views, changes

    def _detect(self, frame: Frame, framing: Framing, view: View) -> tuple[Boxes, Scores]:
        """The people in a view, in the frame's pixels, less any who are cut by its inner edges."""
        area, size = view
        boxes, scores = self._detector(frame.picture(size, tuple(area)))
        at_edge = np.hstack([boxes[:, :2] <= _EDGE, boxes[:, 2:] >= np.subtract(size, _EDGE)])
        is_cut = (at_edge & (area != framing.whole.area)).any(axis=1)
        scale = (area[2:] - area[:2]) / size
        boxes = clipped(boxes * np.tile(scale, 2) + np.tile(area[:2], 2), *frame.size)
        kept = ~is_cut & (areas(boxes) >= 1)
        return boxes[kept], scores[kept]
