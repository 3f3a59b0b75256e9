"""From the lines of a track file to the boxes of one video's people."""

import posixpath
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from reid_core._support.errors import InputError
from reid_core._support.wording import counted, some_of
from reid_core.readers.tracks import classes, pixels
from reid_core.readers.tracks.layouts import BOX, MOT
from reid_core.readers.tracks.lines import FORMAT, Lines, parse
from reid_core.tracklets.spelling import loosely, without_point

_LAST_NUMBER = re.compile(r"(\d+)\D*$")


@dataclass(frozen=True)
class Tracks:
    """A video's tracks, and notes for the user on what was left out.

    ``rows`` is (boxes, 6): frame (from 1), id, left, top, width and height in pixels, in order of
    frame and id.
    """

    rows: NDArray[np.float64]
    notes: Sequence[str]


def read_tracks(data: bytes) -> NDArray[np.float64]:
    """The `Tracks.rows` of a file of ground truth, or of any whose video is not at hand.

    >>> read_tracks(b"2,7,10,20,30,60,1,-1,-1,-1").tolist()
    [[2.0, 7.0, 10.0, 20.0, 30.0, 60.0]]
    """
    lines = parse(data)
    if "camera" in lines.table and lines.table["camera"].nunique() > 1:
        raise InputError("It holds the lines of several cameras. Give a file for each video.")
    return interpret(lines, None, is_truth=True).rows


def of_video(lines: Lines, camera: str, name: str, *, is_shared: bool) -> Lines:
    """The lines of one video, where a file says which camera or video each belongs to.

    A camera goes by its name, or else by the last number in that, so 1 is ``c001``.
    """
    table = lines.table
    from_zero = lines.counts_from_zero or table["frame"].min() == 0
    columns = [column for column in ("path", "camera") if column in table]
    if not columns or table.empty:
        return lines
    owners = {at: without_point(table[at].astype("str").fillna("").str.strip()) for at in columns}
    stem = posixpath.splitext(name)[0]
    for column, key, wanted in (
        ("path", _without_suffix, stem),
        ("path", _file_stem, posixpath.basename(stem)),
        ("camera", loosely, camera),
        ("camera", _last_number, camera),
    ):
        distinct = owners[column].unique() if column in owners else ()
        own = [
            owner
            for owner in distinct
            if key(owner) == key(f"{wanted}.x" if column == "path" else wanted) != ""
        ]
        if len(own) == 1:
            return replace(lines, table=table[owners[column] == own[0]], counts_from_zero=from_zero)
    found = sorted(owners[columns[-1]].unique())
    # A column that names each frame's own image tells no videos apart.
    is_per_frame = columns == ["path"] and len(found) == table["frame"].nunique() > 1
    if not is_shared and (len(found) == 1 or is_per_frame):
        return lines
    raise InputError(
        f"It is one file for the cameras or videos {some_of(found)}, as AI City's are, and none "
        f"of them is this video or its camera '{camera}'. Give the video that camera in a "
        "footage.csv, or a track file of its own."
    )


def interpret(
    lines: Lines, size: pixels.Size | None, class_names: Sequence[str] = (), *, is_truth: bool
) -> Tracks:
    """Check one video's lines, keep the people, and put their boxes in pixels.

    ``size`` is the frame's width and height. In ground truth, a score of 0 marks a box to ignore.
    """
    table, notes = _confirmed(lines.table)
    _check_numbers(table)
    if lines.counts_from_zero or lines.table["frame"].min() == 0:
        table = table.assign(frame=table["frame"] + 1)
    table, ignored = _without_ignored(table, is_truth)

    sized, on_form = pixels.to_pixels(table[list(BOX)].to_numpy(np.float64), lines.form, size)
    table = table.assign(**dict(zip(BOX, sized.T, strict=True)))
    if (inverted := (sized[:, 2:] < 0).any(axis=1)).any():
        raise InputError(
            f"Line {table.index[inverted][0]} has a negative width or height. {FORMAT}"
        )
    are_flags = table["tracklet"].nunique() > 1 and np.isin(sized[:, :2], (0, 1)).all()
    if are_flags and not is_truth:  # A data set's ground truth is known to be in MOT's order.
        raise InputError(f"Every box has 0 or 1 for its left and top, as flags would. {FORMAT}")
    table, on_classes = classes.keep_people(table, class_names)
    table = table[list(MOT)].drop_duplicates()
    if (repeated := table.duplicated(["frame", "tracklet"])).any():
        raise InputError(
            f"Line {repeated.idxmax()} gives an id a second box in one frame. {FORMAT}"
        )
    notes += [*ignored, *on_form, *on_classes]
    if size and len(table):
        notes += pixels.check_inside(table[list(BOX)].to_numpy(), table["tracklet"], size)
    return Tracks(np.array(table.sort_values(["frame", "tracklet"]), np.float64), notes)


def _confirmed(table: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """Trackers give a box the id -1, or none, until they are sure of it."""
    is_box = table[["frame", *BOX]].notna().all(axis=1)
    unconfirmed = is_box & (table["tracklet"].isna() | (table["tracklet"] == -1))
    if not unconfirmed.any():
        return table, []
    if unconfirmed.all():
        raise InputError(
            "No line has a track id that is a number from 0 up, so these may be detections. "
            "Track them first, or give no tracks, so that the detector runs."
        )
    note = f"Left out {counted(int(unconfirmed.sum()), 'line')} whose id is -1 or no number."
    return table[~unconfirmed], [note]


def _check_numbers(table: pd.DataFrame) -> None:
    counters = table[["frame", "tracklet"]]
    faults = {
        "is not six numbers": ~np.isfinite(table[list(MOT)]).all(axis=1),
        "has a frame or id that is no whole number": (counters % 1 != 0).any(axis=1),
        "has a negative frame or id": (counters < 0).any(axis=1),
        "has a number too large to be true": (table[list(MOT)].abs() > 2**53).any(axis=1),
    }
    for fault, found in faults.items():
        if found.any():
            raise InputError(f"Line {found.idxmax()} {fault}. {FORMAT}")


def _without_ignored(table: pd.DataFrame, is_truth: bool) -> tuple[pd.DataFrame, list[str]]:
    """In place of a score, MOTChallenge's ground truth has 0 for a box to ignore, and else 1."""
    if "flag_or_class" in table and not is_truth:
        raise InputError(
            "Its seventh column holds 0 and 1, which may be classes (0 is a person) or ground "
            "truth's flags (0 is ignored). Head it 'class' or 'conf': frame,id,x,y,w,h,class."
        )
    flags = table.get("flag_or_class", table.get("score"))
    if flags is None or set(flags) != {0, 1}:
        return table, []
    return table[flags == 1], [f"Left out {counted(int((flags == 0).sum()), 'line')} flagged 0."]


def _without_suffix(path: str) -> str:
    return posixpath.splitext(path.replace("\\", "/"))[0].lower()


def _file_stem(path: str) -> str:
    return posixpath.basename(_without_suffix(path))


def _last_number(name: str) -> str:
    return str(int(found[1])) if (found := _LAST_NUMBER.search(name)) else ""
