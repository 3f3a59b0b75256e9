"""A run's working copy of the tracklet table: only the days that it needs."""

import math
import time
from collections.abc import Iterable

import numpy as np
import pandas as pd

from reid_core._support import limits
from reid_core._support.types import Array
from reid_core.methods.runner import Runner
from reid_core.store import parts
from reid_core.store.arrays import ArrayStore, Ref
from reid_core.store.manifest import DAY, Changes, Day, Manifest
from reid_core.store.tables import CHANGES, SOURCES, TRACKLETS, to_arrays, to_frame

NAME = ["camera", "tracklet", "start", "split"]
"""What tells a tracklet apart in its file, whatever its features."""


class WorkingCopy:
    """Rows to change, and the manifest that `save` makes describe them.

    Attributes
    ----------
    rows : the columns of `tables.TRACKLETS`, and ``group``: the identity as it stands in this run,
        or -1 for a row that has to be matched anew.
    sources : the columns of `tables.SOURCES`.
    vacated : the moments of fitted rows that have moved or gone; their neighbours are refitted.
    """

    def __init__(self, manifest: Manifest, runner: Runner) -> None:
        self.manifest = manifest
        self.runner = runner
        self.rows = to_frame([], {**TRACKLETS, "group": "int64"})
        self.sources = stored_sources(runner.array_store, manifest)
        self.vacated: list[float] = []
        self.part_sizes: dict[str, int] = {}
        self._loaded: set[int] = set()
        self._before = self.rows[["key", "identity"]]

    def load(self, spans: Iterable[tuple[float, float]] = ((-math.inf, math.inf),)) -> None:
        """Add the stored days that touch any span of moments; by default, all."""
        first, last = np.array(list(spans), float).reshape(-1, 2).T
        days = {
            number: day
            for number, day in self.manifest.days.items()
            if number not in self._loaded
            and np.any((first < (number + 1) * DAY) & (last >= number * DAY))
        }
        if days:
            self._loaded.update(days)
            for day in days.values():
                self.part_sizes |= day.parts
            rows = to_frame(
                (Ref(self.runner.array_store, day.table) for day in days.values()), TRACKLETS
            )
            self._before = pd.concat([self._before, rows[["key", "identity"]]])
            self.add(rows.assign(group=rows["identity"]))

    def add(self, rows: pd.DataFrame) -> None:
        self.rows = pd.concat([self.rows, rows[self.rows.columns]], ignore_index=True)

    def drop(self, which: pd.Series | Array) -> None:
        self.rows = self.rows[~which].reset_index(drop=True)

    def banned(self) -> Array:
        """The digests of the features and names of erased rows, which must not come back."""
        key = self.manifest.erased
        return Ref(self.runner.array_store, key)["digest"] if key else np.empty(0, np.uint64)

    def ban(self, rows: pd.DataFrame) -> None:
        if len(rows):
            digests = np.concatenate([rows["digest"], name_digests(rows), self.banned()])
            self.manifest.erased = self.runner.put("erased", {"digest": np.unique(digests)}).key

    def any_train(self) -> bool:
        unloaded = (day for n, day in self.manifest.days.items() if n not in self._loaded)
        return any(day.train for day in unloaded) or bool((self.rows["split"] == "train").any())

    def pack(self) -> None:
        """Give each camera's day one part, which holds its rows and no others."""
        jobs, members = {}, []
        for (number, camera), rows in self.rows[["part", "offset"]].groupby(
            [self._days(), self.rows["camera"]]
        ):
            key = rows["part"].iloc[0]
            if len(rows) != self.part_sizes[key] or (rows["part"] != key).any():
                pieces = parts.locate(self.runner.array_store, rows)
                jobs[f"{camera}, day {number}"] = (pieces, self.manifest.dimensions)
                members.append(rows.index)
        if jobs:
            keys, offsets = (
                self.rows["part"].to_numpy(copy=True),
                self.rows["offset"].to_numpy(copy=True),
            )
            for index, part in zip(members, self.runner.map("pack", parts.part, jobs), strict=True):
                keys[index], offsets[index] = part.key, np.arange(len(index))
                self.part_sizes[part.key] = len(index)
            self.rows = self.rows.assign(part=pd.array(keys, "str"), offset=offsets)

    def save(self) -> None:
        """Write the days' tables, and what became of identities. The rows must be packed."""
        manifest = self.manifest
        days = {number: day for number, day in manifest.days.items() if number not in self._loaded}
        for number, rows in self.rows.groupby(self._days()):
            table = self.runner.put("table", to_arrays(rows.sort_values("key"), TRACKLETS))
            days[int(number)] = Day(
                table=table.key,
                parts=dict(sorted(rows["part"].value_counts().items())),
                cameras=dict(sorted(rows["camera"].value_counts().items())),
                train=(rows["split"] == "train").sum(),
                latest=rows["moment"].max(),
                oldest=rows["recorded"].min(),
            )
        manifest.days = dict(sorted(days.items()))
        if len(self.sources):
            manifest.sources = self.runner.put("sources", to_arrays(self.sources, SOURCES)).key
        limits.check(len(manifest.cameras), limits.CAMERAS, "cameras", "Use one store per site.")
        before, after = self._before[self._before["identity"] >= 0], self.rows[["key", "identity"]]
        manifest.identities += after["identity"][after["identity"] >= 0].nunique()
        manifest.identities -= before["identity"].nunique()
        if len(changes := _changes(before, after)):
            table = self.runner.put("changes", to_arrays(changes, CHANGES))
            entry = Changes(version=manifest.version + 1, time=time.time(), table=table.key)
            manifest.changes = [*manifest.changes, entry]

    def _days(self) -> pd.Series:
        return (self.rows["moment"] // DAY).astype(int)


def on_site_clock(rows: pd.DataFrame) -> pd.Series:
    return rows["start"].notna() & (rows["clock"] == "")


def moments(rows: pd.DataFrame, elsewhere: float = 0) -> pd.Series:
    """Where new rows lie in the site's history.

    A row without a time on the site's clock lies amid the timed rows of its ``arrival``, or else
    amid all. If there are none, it lies ``elsewhere``.
    """
    timed = rows["start"].where(on_site_clock(rows))
    placed = timed.fillna(timed.groupby(rows["arrival"]).transform("median"))
    return placed.fillna(timed.median() if timed.notna().any() else elsewhere)


def name_digests(rows: pd.DataFrame) -> Array:
    """A 64-bit hash of each row's `NAME`. A row without an id has only its features."""
    names = pd.util.hash_pandas_object(rows[NAME], index=False)
    return np.asarray(names.where(rows["tracklet"] != "", rows["digest"]), np.uint64)


def stored_sources(array_store: ArrayStore, manifest: Manifest) -> pd.DataFrame:
    return to_frame([Ref(array_store, manifest.sources)] if manifest.sources else [], SOURCES)


def _changes(before: pd.DataFrame, after: pd.DataFrame) -> pd.DataFrame:
    """The tracklets whose identity is no longer the same, and why."""
    old = before["identity"].to_numpy()
    new = after.set_index("key")["identity"].reindex(before["key"], fill_value=-1).to_numpy()
    change = np.select(
        [new < 0, ~np.isin(new, old), ~np.isin(old, after["identity"])],
        ["removed", "split", "merged"],
        "moved",
    )
    changes = pd.DataFrame({"key": before["key"].to_numpy(), "old": old, "new": new})
    return changes.assign(change=change)[old != new].sort_values("key")
