"""Finding people in a store of any size, as the report's script does among those that it holds."""

import re
from functools import cached_property

import numpy as np
import pandas as pd

from reid_core._support.errors import InputError
from reid_core._support.types import Array
from reid_core.results.report.records import summaries
from reid_core.results.selection import Selection
from reid_core.results.snapshot import Snapshot

ORDERS = {
    "earliest": ("arrival", True),
    "latest": ("arrival", False),
    "stay": ("stay", False),
    "tracklets": ("tracklets", False),
    "doubt": ("confidence", True),
}
"""Each order's column, and whether it ascends. ``sources.js`` has the same."""


class Directory:
    """The identities of one snapshot."""

    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot = snapshot

    def find(self, name: str, selection: Selection, kind: str, order: str) -> Array:
        """The ids that a ``name`` stands for or, without one, the selected ones of a ``kind``."""
        if order not in ORDERS:
            raise InputError(f"The order must be one of {', '.join(ORDERS)}.")
        table, rows = self._summaries, self.snapshot.rows
        if name.strip():
            table = table[table.index.isin(self._named(name.strip()))]
        else:
            if selection.cameras or selection.period.bounds:
                seen = selection.select(rows[["start", "end", "camera", "identity"]])
                table = table[table.index.isin(seen["identity"])]
            table = table if kind == "all" else table[table["kind"] == kind]
        column, ascending = ORDERS[order]
        return np.asarray(table[column].sort_values(ascending=ascending, kind="stable").index)

    def rows_of(self, identities: Array) -> pd.DataFrame:
        """All the tracklets of some identities."""
        rows = self.snapshot.rows
        return rows[rows["identity"].isin(identities) & (rows["identity"] >= 0)]

    def successor(self, identity: int) -> int | None:
        """Who now has most of the tracklets that last left an identity, if anyone does."""
        changes, rows = self.snapshot.changes(), self.snapshot.rows
        left = changes[changes["old"] == identity]
        keys = left["key"][left["time"] == left["time"].max()]
        heirs = rows["identity"][rows["key"].isin(keys) & (rows["identity"] >= 0)]
        return int(heirs.mode()[0]) if len(heirs) else None

    def _named(self, name: str) -> Array:
        """A bare number is an identity and nothing else, so that nobody is shown in its place."""
        if number := re.fullmatch(r"(?:identity\s*|#)?([0-9]{1,18})", name, re.IGNORECASE):
            return np.array([int(number[1])])
        rows, own_id = self.snapshot.rows, re.sub(r"(?i)^tracklet\s+", "", name)
        if key := re.fullmatch(r"t([0-9]{1,18})", name, re.IGNORECASE):
            return np.asarray(rows["identity"][rows["key"] == int(key[1])])
        is_named = rows["tracklet"] == own_id
        if re.fullmatch(r"0|[1-9][0-9]{0,17}", own_id):  # A row without an id goes by its number.
            is_named |= (rows["tracklet"] == "") & (rows["position"] == int(own_id))
        return np.asarray(rows["identity"][is_named])

    @cached_property
    def _summaries(self) -> pd.DataFrame:
        return summaries(self.snapshot, self.snapshot.rows).drop(-1, errors="ignore")
