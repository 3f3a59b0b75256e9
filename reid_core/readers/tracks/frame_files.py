"""Ultralytics' text files: one for each frame, named ``VIDEO_FRAME.txt``."""

import posixpath
import re
from collections.abc import Mapping

import numpy as np
import pandas as pd

from reid_core._support.errors import InputError, naming, parsing
from reid_core.readers import boxes
from reid_core.readers.tracks.layouts import BOX, MOT
from reid_core.readers.tracks.lines import Lines

NAME = re.compile(r"(?P<video>.+)_(?P<frame>\d{1,9})\.txt")
REMARK = "Tracks are read as Ultralytics writes them: a file a frame, of class, centre, size, id."

_WITHOUT_ID = 5  # A class and a box. A confidence, and a pose's key points, may come before the id.
_FORMAT = (
    "Each line of a frame's file is: class, centre x, centre y, width, height, id. Write them with "
    "model.track(..., save_txt=True) and a model that gives boxes, not masks."
)


def parse(files: Mapping[str, bytes]) -> Lines:
    """Read one video's files, given by their paths. Lines are numbered through all of them."""
    rows = []
    for path, data in files.items():
        if name := NAME.fullmatch(path):
            with naming(posixpath.basename(path)):
                rows += [[int(name["frame"]), *line] for line in _lines(data)]
    table = pd.DataFrame(rows, range(1, len(rows) + 1), [*MOT, "class"], np.float64)
    if len(table) and (table["tracklet"] < 0).all():
        raise InputError(f"Its frames' files have no track ids. {_FORMAT}")
    return Lines(table, boxes.CENTRED, REMARK)


def _lines(data: bytes) -> list[list[float]]:
    """The id, box and class of each line. The id is -1 before the tracker has confirmed it."""
    with parsing("lines of numbers"):
        cells = [line.split() for line in data.decode("utf-8-sig").splitlines() if line.strip()]
        numbers = [[*map(float, line)] for line in cells]
    found = []
    for text, (kind, *rest) in zip(cells, numbers, strict=True):
        box = rest[: len(BOX)]
        # A mask's outline has an even count of numbers, and a pose has 17 key points.
        is_outline = len(text) > _WITHOUT_ID + 2 and len(text) - _WITHOUT_ID not in range(51, 54)
        if len(box) < len(BOX) or is_outline:
            raise InputError(f"A line has {len(text)} numbers. {_FORMAT}")
        has_id = len(text) > _WITHOUT_ID and text[-1].isdecimal()
        found.append([rest[-1] if has_id else -1, *box, kind])
    return found
