"""From a table's rows, which may be frames, to one row per tracklet."""

import numpy as np
import pandas as pd
from scipy import sparse

from reid_core._support.errors import InputError
from reid_core._support.types import Array

LONGEST_PAUSE = 60.0
"""Seconds for which an id may go unseen and still mean the same tracklet.

Trackers give a lost id up within seconds, and count from 1 again when they restart. A minute lies
well above the first and, for an id that comes round again, well below the second. Too short a
pause would only cut a tracklet in two, whereas too long a one averages strangers.
"""

_BLOCK_ROWS = 4096  # Rows summed at once, which bounds their copy in float64.


def tracklet_numbers(rows: pd.DataFrame) -> Array:
    """(rows,) the tracklet that each row is a frame of, from 0 in order of appearance.

    Rows are frames of one tracklet if they share a camera, id, clock, split, ``key`` and ``video``,
    and follow each other within `LONGEST_PAUSE`. A row with no id is a tracklet of its own.
    """
    own_number = pd.Series(np.where(rows["tracklet"] == "", rows.index, -1))
    shared = ["camera", "tracklet", "clock", "split", "key", "video"]
    by_id = rows.groupby([*shared, own_number], sort=False)
    if by_id.ngroups == len(rows):
        return np.arange(len(rows))

    frames = rows[["start", "end"]].assign(id=by_id.ngroup()).sort_values(["id", "start"])
    last_seen = frames.groupby("id")["end"].cummax().shift()
    is_other_id = frames["id"].diff() != 0
    begins_tracklet = is_other_id | (frames["start"] - last_seen > LONGEST_PAUSE)
    return np.asarray(pd.factorize(begins_tracklet.cumsum().sort_index())[0])


def pool_rows(rows: pd.DataFrame, tracklet: Array) -> pd.DataFrame:
    """One row per tracklet, from its first frame's start to its last frame's end."""
    labels = rows["label"].replace("", None).groupby(tracklet)
    if (mixed := labels.nunique() > 1).any():
        row = rows[tracklet == mixed.argmax()].iloc[0]
        raise InputError(
            f"The rows of tracklet {row['tracklet']} in camera {row['camera']} have different "
            "labels. Rows that share an id are frames of one person: give each tracklet its own."
        )
    summaries = dict.fromkeys(rows, "first") | {"start": "min", "end": "max", "distractor": "any"}
    pooled = rows.groupby(tracklet).agg(summaries)
    pooled["label"] = labels.first().fillna("").astype("str")
    return pooled.reset_index(drop=True)


def pool_features(features: Array, tracklet: Array) -> Array:
    """(tracklets, dimensions) the sum of each tracklet's frames."""
    sums = np.zeros((tracklet.max() + 1, features.shape[1]))
    for first in range(0, len(features), _BLOCK_ROWS):
        block = slice(first, first + _BLOCK_ROWS)
        owners, owner = np.unique(tracklet[block], return_inverse=True)
        membership = sparse.csr_array((np.ones(len(owner)), (owner, np.arange(len(owner)))))
        sums[owners] += membership @ features[block].astype(np.float64)
    return sums


def pool_boxes(boxes: Array, start: Array, tracklet: Array) -> list[Array]:
    """Each tracklet's boxes in order of time, in the form of `Tracklets.boxes`.

    ``boxes`` is (rows, 4) and ``start`` (rows,) seconds. A table has no frame numbers, so each
    millisecond counts as a frame. Rows with no time, or with a box of no area, give none.
    """
    elapsed = start - pd.Series(start).groupby(tracklet).transform("min").to_numpy()
    lines = np.column_stack([1 + np.round(1000 * elapsed), boxes]).astype(np.float32)
    usable = np.flatnonzero(np.isfinite(lines).all(axis=1) & (boxes[:, 2:] > 0).all(axis=1))
    usable = usable[np.lexsort((start[usable], tracklet[usable]))]
    counts = np.bincount(tracklet[usable], minlength=tracklet.max(initial=-1) + 1)
    return np.split(lines[usable], counts.cumsum())[:-1]
