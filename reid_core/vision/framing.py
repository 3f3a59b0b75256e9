"""Which parts of a frame to show the detector, so that everyone in them is large enough."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from reid_core.vision.boxes import Boxes, clipped, widened
from reid_core.vision.frames import Geometry

SMALLEST_PERSON = 56  # pixels tall; the crops of anyone smaller say too little about who it is
# Heights in the detector's input. On PETS 2009, YOLOX-Nano found 94% of people at about 43 pixels,
# and 19% at 13. It and NanoDet found only half of some simulated brief visitors at 32. A person
# gets a closer view below the first of these, and then one at about the second.
_LEGIBLE, _COMFORTABLE = 34, 48
_MARGIN = 0.3  # of a person's height, for a step that was not predicted
_SMALLEST_VIEW = 192  # pixels of the detector's input each way, so that it sees some surroundings


class View(NamedTuple):
    """An area of the frame, and the width and height at which the detector is shown it."""

    area: Boxes
    size: tuple[int, int]


@dataclass(frozen=True)
class Framing:
    """Views of one video for a detector whose input has the height and width ``detector_size``."""

    geometry: Geometry
    detector_size: tuple[int, int]

    @cached_property
    def whole(self) -> View:
        """The view of the whole frame."""
        area = np.array([0.0, 0.0, *self.geometry.size])
        return self._view(area, self._zoom(area))

    def is_whole(self, view: View) -> bool:
        """Whether it shows all of the frame."""
        return bool((view.area == self.whole.area).all())

    def is_legible(self, heights: NDArray[Any]) -> NDArray[np.bool_]:
        """Whether people of these heights can be found in the view of the whole frame."""
        return np.asarray(
            np.maximum(heights, SMALLEST_PERSON) * self._zoom(self.whole.area) >= _LEGIBLE
        )

    def views(self, subjects: Boxes, heights: NDArray[Any]) -> list[View]:
        """Few views that between them show each subject legibly, given the person's height there.

        The tallest are placed first. Each subject joins the first view that can grow to hold it.
        """
        if self.is_legible(heights).all():  # A tighter view would cost less, but scores fall.
            return [self.whole]
        heights = np.maximum(heights, SMALLEST_PERSON)
        subjects = clipped(widened(subjects, _MARGIN * heights), *self.geometry.size)
        groups: list[tuple[Boxes, float]] = []
        for index in np.argsort(-heights, kind="stable"):
            box, height = subjects[index], heights[index]
            for place, (bounds, _) in enumerate(groups):
                both = np.concatenate([np.minimum(bounds, box)[:2], np.maximum(bounds, box)[2:]])
                if height * self._zoom(both) >= _LEGIBLE:
                    groups[place] = both, height
                    break
            else:
                groups.append((box, height))
        return [self._around(bounds, shortest) for bounds, shortest in groups]

    def _around(self, bounds: Boxes, shortest: float) -> View:
        """A view inside the frame that holds the bounds, and is no closer than it need be."""
        frame, aspect = np.array(self.geometry.size), np.array([self.geometry.pixel_aspect, 1])
        is_legible = self.is_legible(np.array(shortest))
        wanted = self._zoom(self.whole.area) if is_legible else _COMFORTABLE / shortest
        size = np.maximum(bounds[2:] - bounds[:2], _SMALLEST_VIEW / wanted / aspect).clip(max=frame)
        corner = np.clip((bounds[:2] + bounds[2:] - size) / 2, 0, frame - size)
        area = np.rint(np.r_[corner, corner + size])
        return self._view(area, min(wanted, self._zoom(area)))

    def _zoom(self, area: Boxes) -> float:
        """The detector's pixels per pixel of height, when an area fills its input."""
        width, height = np.maximum(area[2:] - area[:2], 1)
        width *= self.geometry.pixel_aspect
        return float(min(self.detector_size[0] / height, self.detector_size[1] / width))

    def _view(self, area: Boxes, zoom: float) -> View:
        """The width is scaled by the pixels' aspect too, so that people have their true shape."""
        width, height = (area[2:] - area[:2]) * zoom * (self.geometry.pixel_aspect, 1)
        return View(area, (max(round(width), 1), max(round(height), 1)))
