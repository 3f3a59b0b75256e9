"""Which rows of earlier fits are looked at again."""

from typing import NamedTuple

import numpy as np

from reid_core._support.types import Array

# A fit of this many rows takes a few seconds, so up to here every row is matched afresh.
_AFFORDABLE_ROWS = 30_000
# Anyone seen this shortly before the new footage is probably still on the site.
_RECENT_SECONDS = 900.0


class Openness(NamedTuple):
    """Which rows are *open*, that is, matched afresh. The others are *settled*.

    Attributes
    ----------
    stand_in : (rows,) the row that stands for each row in a search; an open row's is itself.
    is_open : (rows,) booleans.
    """

    stand_in: Array
    is_open: Array


def openness(known: Array, moment: Array) -> Openness:
    """Open the new rows, and the identities nearest to them in time.

    Every identity seen within minutes of the new rows is open, and as many of the next nearest as
    a small fit affords. Any other identity is settled: it stays whole, and its row nearest in time
    stands for it, so new rows can still join it. ``known`` and ``moment`` are the `Window`'s.
    """
    rows, new = np.arange(len(known)), known < 0
    if new.all() or not new.any():
        return Openness(rows, np.ones(len(known), bool))
    seconds_away = np.maximum(moment[new].min() - moment, moment - moment[new].max())
    nearest_first = rows[~new][np.argsort(seconds_away[~new], kind="stable")]
    closest_row = nearest_first[np.unique(known[nearest_first], return_index=True)[1]]
    ranked = np.argsort(seconds_away[closest_row], kind="stable")
    affordable = np.empty(len(ranked), bool)
    affordable[ranked] = np.bincount(known[~new])[ranked].cumsum() + new.sum() <= _AFFORDABLE_ROWS
    is_open = new | (affordable | (seconds_away[closest_row] < _RECENT_SECONDS))[known]
    return Openness(np.where(is_open, rows, closest_row[known]), is_open)
