"""The days' tables, with how much of a person each tracklet showed."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from reid_core.algorithms.visibility import visibility
from reid_core.store import parts
from reid_core.store.arrays import ArrayStore, Ref
from reid_core.store.manifest import Day
from reid_core.store.tables import TRACKLETS, VISIBILITY, to_frame


def read_days(array_store: ArrayStore, days: Iterable[Day]) -> pd.DataFrame:
    """Some days' rows, with the columns of `TRACKLETS` and `VISIBILITY`."""
    frames = [to_frame([], {**TRACKLETS, **VISIBILITY})]
    for day in days:
        table = Ref(array_store, day.table)
        if "seen" in table:
            frames.append(to_frame([table], {**TRACKLETS, **VISIBILITY}))
        else:  # It is of format 1.
            frames.append(with_visibility(array_store, to_frame([table], TRACKLETS)))
    return pd.concat(frames, ignore_index=True)


def with_visibility(array_store: ArrayStore, rows: pd.DataFrame) -> pd.DataFrame:
    """Add the columns of `VISIBILITY` to all the rows of some parts, each a camera's day."""
    seconds = (rows["end"] - rows["start"]).to_numpy()
    seen, rigid = np.empty(len(rows), np.float32), np.empty(len(rows), bool)
    for part, offsets, places in parts.locate(array_store, rows):
        boxes = parts.gather_ragged([(part, offsets, np.arange(len(places)))], "boxes")
        seen[places], rigid[places] = visibility(seconds[places], boxes)
    return rows.assign(seen=seen, rigid=rigid)
