"""Which of a table's rows show a tracked person, where it holds all that a tracker wrote."""

import numpy as np
import pandas as pd

from reid_core._support.errors import InputError
from reid_core._support.types import Array
from reid_core._support.wording import counted, some_of
from reid_core.readers.columns import is_person
from reid_core.readers.tables.assembly import as_text
from reid_core.readers.tables.format import Columns
from reid_core.tracklets.spelling import known, without_point
from reid_core.tracklets.table import check_column


def rows_to_keep(columns: Columns) -> tuple[Array | None, list[str]]:
    """(rows,) whether each row is kept, or None if all are, and notes on the others."""
    names = [name for name in ("camera", "tracklet", "id", "class") if name in columns]
    count = len(np.atleast_1d(columns["features"]))
    for name in names:
        check_column(name, np.shape(columns[name]), count)
    rows = pd.DataFrame({name: without_point(known(as_text(columns[name]))) for name in names})
    if "id" in rows:
        _refuse_shared_ids(rows)
    left_out, notes = pd.Series(False, rows.index), []
    if "class" in rows and (others := _other_classes(set(rows["class"]) - {"", "-1"})):
        left_out = rows["class"].isin(others)
        notes.append(f"Left out {counted(int(left_out.sum()), 'row')} of class {some_of(others)}.")
    if "tracklet" in rows and (unconfirmed := (rows["tracklet"] == "-1") & ~left_out).any():
        tracked = rows[~rows["tracklet"].isin(["", "-1"]) & ~left_out]
        # Where each row is a whole tracklet, -1 only says that it has no id.
        if tracked.duplicated(["camera", "tracklet"]).sum() >= len(tracked) / 2 > 0:
            left_out |= unconfirmed
            notes.append(f"Left out {counted(int(unconfirmed.sum()), 'frame')} whose id is -1.")
    return (~left_out.to_numpy() if notes else None), notes


def _refuse_shared_ids(rows: pd.DataFrame) -> None:
    """Frames must be pooled by a track's id, and must not be by a person's, which is a label."""
    given = rows[~rows["id"].isin(["", "-1"])]
    if 2 * given.duplicated(["camera", "id"], keep=False).sum() > len(rows):
        raise InputError(
            "Most rows share their 'id' with others of their camera, so it could be a track's or "
            "a person's. Head it 'track_id' if those rows are frames of a track, or else 'label'."
        )


def _other_classes(classes: set[str]) -> list[str]:
    """The classes that are not people, if any is called a person."""
    if any(map(is_person, classes)):
        return sorted(name for name in classes if not is_person(name))
    if len(classes) > 1 and all(map(str.isdecimal, classes)):
        raise InputError(
            f"Its classes are the numbers {some_of(sorted(classes))}, which could be kinds of "
            "object or identities. Call the people's class 'person', or head the column 'label'."
        )
    return []
