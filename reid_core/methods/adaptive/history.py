"""What a fit takes from the fits before it."""

import numpy as np

from reid_core.observations import Array

_REOPENED = 30_000
_RECENT = 900.0


def openness(known: Array, moment: Array) -> tuple[Array, Array]:
    """The row that stands for each row, and which rows are open, that is, matched afresh.

    New rows are open. So are the identities nearest to them in time, as many as a small fit
    affords, and any seen while the new rows were. Every other identity is settled: it stays whole,
    and its last row stands for it.
    """
    rows, new = np.arange(len(known)), known < 0
    if new.all() or not new.any():
        return rows, np.ones(len(known), bool)
    away = np.maximum(moment[new].min() - moment, moment - moment[new].max())
    order = np.flatnonzero(~new)[np.argsort(away[~new], kind="stable")]
    closest = order[np.unique(known[order], return_index=True)[1]]
    ranked = np.argsort(away[closest], kind="stable")
    affordable = np.empty(len(ranked), bool)
    affordable[ranked] = np.bincount(known[~new])[ranked].cumsum() + new.sum() <= _REOPENED
    opened = new | (affordable | (np.abs(away[closest]) < _RECENT) & (away[closest] != 0))[known]
    return np.where(opened, rows, closest[known]), opened
