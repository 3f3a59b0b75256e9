"""Ultralytics' YOLO exports: YOLOv5, YOLOv8 and later, and those with no need of suppression."""

import re
from dataclasses import dataclass
from typing import Literal, Self

from reid_core.vision.boxes import Boxes
from reid_core.vision.detectors.head import LOWEST_SCORE, Outputs, Scores, from_centres, grid
from reid_core.vision.models import Model, ModelError
from reid_core.vision.preprocessing import Preprocessing

_ANCHORS = 3  # of YOLOv5, in each cell
_PERSON = re.compile(r"(\d+): ['\"](?:person|people|pedestrian|human)s?['\"]", re.IGNORECASE)


@dataclass(frozen=True)
class Ultralytics:
    """One output, in pixels, in which people are the class numbered ``person``. Its layouts:

    - ``columns``: (4 + classes, cells), of centre, size and the classes' scores.
    - ``anchors``: (3 x cells, 5 + classes), with objectness before the classes.
    - ``final``: (detections, 6), of corners, score and class.
    """

    layout: Literal["columns", "anchors", "final"]
    person: int
    preprocessing = Preprocessing("rgb", 255.0)
    padding = 114

    @classmethod
    def recognise(cls, model: Model, outputs: Outputs, size: tuple[int, int]) -> Self | None:
        """By its shape. The exporter notes the names of the classes in the file."""
        if outputs[0].ndim != 2:
            return None
        (rows, columns), cells = outputs[0].shape, len(grid(size))
        if columns == cells and rows > 4:
            return cls("columns", _person_class(model))
        if rows == _ANCHORS * cells and columns > 5:
            return cls("anchors", _person_class(model))
        if columns == 6 and "names" in model.metadata:
            return cls("final", _person_class(model))
        return None

    def decode(self, outputs: Outputs, size: tuple[int, int]) -> tuple[Boxes, Scores]:
        """See `Head.decode`."""
        rows = outputs[0].T if self.layout == "columns" else outputs[0]
        if self.layout == "columns":
            scores = rows[:, 4 + self.person]
        elif self.layout == "anchors":
            scores = rows[:, 4] * rows[:, 5 + self.person]
        else:
            scores = rows[:, 4] * (rows[:, 5] == self.person)
        found = scores >= LOWEST_SCORE
        if self.layout == "final":
            return rows[found, :4], scores[found]
        return from_centres(rows[found, :2], rows[found, 2:4]), scores[found]


def _person_class(model: Model) -> int:
    """The number of the class for people. A model of one class is taken to be for them."""
    names = model.metadata.get("names", "")
    if named := _PERSON.search(names):
        return int(named[1])
    if names.count(":") > 1:
        raise ModelError("has no class named person. Pass a model that finds people.")
    return 0
