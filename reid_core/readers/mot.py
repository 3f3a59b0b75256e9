"""Track files in the MOTChallenge format."""

import io
import re

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from reid_core._support.errors import InputError, parsing

_FORMAT = "Each line is: frame, id, left, top, width, height, with decimal points."


def read_tracks(data: bytes) -> NDArray[np.float64]:
    """Rows of frame (from 1), id, left, top, width and height, in order of frame and id.

    >>> read_tracks(b"2,7,10,20,30,60,1,-1,-1,-1").tolist()
    [[2.0, 7.0, 10.0, 20.0, 30.0, 60.0]]
    """
    with parsing("UTF-8 text"):
        text = data.decode("utf-8-sig")
    if not (first := re.search(r'^[ \t"]*\d.*', text, re.MULTILINE)):
        if len(text.strip().splitlines()) > 1:
            raise InputError(f"It holds no boxes. {_FORMAT}")
        return np.empty((0, 6))
    separator = next((mark for mark in ";\t," if mark in first[0]), r"\s+")
    with parsing("MOTChallenge tracks"):
        body = io.StringIO(text[first.start() :])
        cells = pd.read_csv(body, sep=separator, header=None, skip_blank_lines=False)
    cells.index += text.count("\n", 0, first.start()) + 1
    cells = cells.dropna(how="all").reindex(columns=range(7))
    rows = cells.apply(pd.to_numeric, errors="coerce").astype(np.float64)
    faults = {
        "is not six numbers": ~np.isfinite(rows.loc[:, :5]).all(axis=1),
        "has a frame or id that is no whole number": (rows[[0, 1]] % 1 != 0).any(axis=1),
        "has a negative frame or id, as detections do": (rows[[0, 1]] < 0).any(axis=1),
        "has a negative width or height": (rows[[4, 5]] < 0).any(axis=1),
        "gives an id a second box in one frame": rows.duplicated([0, 1]) & ~rows.duplicated(),
    }
    for fault, found in faults.items():
        if found.any():
            raise InputError(f"Line {found.idxmax()} {fault}. {_FORMAT}")
    # In ground truth, the seventh column is 0 for boxes to ignore; trackers put a score there.
    if set(rows[6]) == {0, 1}:
        rows = rows[rows[6] == 1]
    if rows[0].min() == 0:
        rows[0] += 1
    return np.array(rows.drop_duplicates().sort_values([0, 1]).loc[:, :5], np.float64)
