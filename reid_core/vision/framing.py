"""Which parts of a frame to show the detector, so that everyone in them is large enough."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from reid_core.vision.boxes import Boxes, clipped, widened
from reid_core.vision.frames import Geometry

SMALLEST_PERSON = 56  # pixels tall; the crops of anyone smaller say too little about who it is
# Heights in the detector's input. On PETS 2009, YOLOX-Nano found 94% of people at about 43 pixels,
# and 19% at 13. A person gets a closer view below the first, and then one at about the second.
_LEGIBLE, _COMFORTABLE = 27, 48
_MARGIN = 0.3  # of a person's height, for a step that was not predicted


@dataclass(frozen=True)
class Framing:
    """Views of one video for a detector whose input has the height and width ``detector_size``."""

    geometry: Geometry
    detector_size: tuple[int, int]

    @property
    def whole(self) -> Boxes:
        """The view of the whole frame."""
        return np.array([0.0, 0.0, *self.geometry.size])

    def zoom(self, view: Boxes) -> float:
        """The detector's pixels per pixel of height, when a view fills its input."""
        width, height = np.maximum(view[2:] - view[:2], 1)
        width *= self.geometry.pixel_aspect
        return float(min(self.detector_size[0] / height, self.detector_size[1] / width))

    def picture_size(self, view: Boxes) -> tuple[int, int]:
        """The width and height at which to cut out a view, so that people have their true shape."""
        width, height = (view[2:] - view[:2]) * self.zoom(view)
        return max(round(width * self.geometry.pixel_aspect), 1), max(round(height), 1)

    def is_legible(self, heights: NDArray[Any]) -> NDArray[np.bool_]:
        """Whether people of these heights can be found in the view of the whole frame."""
        return np.asarray(np.maximum(heights, SMALLEST_PERSON) * self.zoom(self.whole) >= _LEGIBLE)

    def views(self, subjects: Boxes, heights: NDArray[Any]) -> list[Boxes]:
        """Few views that between them show each subject legibly, given the person's height there.

        The tallest are placed first. Each subject joins the first view that can grow to hold it.
        """
        if self.is_legible(heights).all():
            return [self.whole]
        heights = np.maximum(heights, SMALLEST_PERSON)
        subjects = clipped(widened(subjects, _MARGIN * heights), *self.geometry.size)
        groups: list[tuple[Boxes, float]] = []
        for index in np.argsort(-heights, kind="stable"):
            box, height = subjects[index], heights[index]
            for place, (bounds, _) in enumerate(groups):
                both = np.r_[np.minimum(bounds, box)[:2], np.maximum(bounds, box)[2:]]
                if height * self.zoom(both) >= _LEGIBLE:
                    groups[place] = both, height
                    break
            else:
                groups.append((box, height))
        return [self._around(bounds, shortest) for bounds, shortest in groups]

    def _around(self, bounds: Boxes, shortest: float) -> Boxes:
        """A view inside the frame that holds the bounds, and is no closer than it need be."""
        frame = self.whole[2:]
        roomy = frame * self.zoom(self.whole) * shortest / _COMFORTABLE
        size = np.minimum(np.maximum(bounds[2:] - bounds[:2], roomy), frame)
        corner = np.clip((bounds[:2] + bounds[2:] - size) / 2, 0, frame - size)
        # On even pixels, where the half-size colour planes are cut too.
        return np.asarray(
            np.minimum(np.rint(np.r_[corner, corner + size] / 2) * 2, self.whole[[2, 3, 2, 3]])
        )
