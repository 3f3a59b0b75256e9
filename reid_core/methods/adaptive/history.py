"""Which rows of earlier fits are looked at again."""

import numpy as np

from reid_core._support.types import Array

_AFFORDABLE = 30_000
_RECENT = 900.0


def openness(known: Array, moment: Array) -> tuple[Array, Array]:
    """The row that stands for each row, and which rows are open, that is, matched afresh.

    New rows are open. So is every identity seen within minutes of them, and as many of the next
    nearest in time as a small fit affords. Any other identity is settled: it stays whole, and its
    row nearest in time stands for it, so new rows can still join it.
    """
    rows, new = np.arange(len(known)), known < 0
    if new.all() or not new.any():
        return rows, np.ones(len(known), bool)
    away = np.maximum(moment[new].min() - moment, moment - moment[new].max())
    order = rows[~new][np.argsort(away[~new], kind="stable")]
    closest = order[np.unique(known[order], return_index=True)[1]]
    ranked = np.argsort(away[closest], kind="stable")
    affordable = np.empty(len(ranked), bool)
    affordable[ranked] = np.bincount(known[~new])[ranked].cumsum() + new.sum() <= _AFFORDABLE
    opened = new | (affordable | (away[closest] < _RECENT))[known]
    return np.where(opened, rows, closest[known]), opened
