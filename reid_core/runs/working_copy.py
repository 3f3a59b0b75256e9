"""A run's working copy of the tracklet table: only the days that it needs."""

import math
import time
from collections.abc import Iterable

import numpy as np
import pandas as pd

from reid_core._support import limits
from reid_core.methods.runner import Runner
from reid_core.runs import tombstones
from reid_core.runs.contents import holding
from reid_core.runs.corrections.ties import Ties
from reid_core.runs.reconcile.sightings import SKETCH_WIDTH, Sightings, sketch
from reid_core.store import parts
from reid_core.store.arrays import Ref
from reid_core.store.changes import after_changes, identity_changes
from reid_core.store.days import read_days, with_visibility
from reid_core.store.manifest import DAY, Changes, Day, Inputs, Manifest
from reid_core.store.tables import (
    CHANGES,
    SOURCES,
    TRACKLETS,
    VISIBILITY,
    read_sources,
    to_arrays,
    to_frame,
)
from reid_core.tracklets import people

_COLUMNS = {**TRACKLETS, "group": "int64"}
_DECIDES_VISIBILITY = ["key", "part", "start", "end"]
_COUNTED = [*dict.fromkeys(["origin", *_DECIDES_VISIBILITY, *people.JUDGED_BY])]


class WorkingCopy:
    """The next version of a store while it is being made. Rows change through its methods alone.

    Attributes
    ----------
    manifest : the next version's, which `save` completes.
    sources : the columns of `tables.SOURCES`. A row's ``origin`` is an index into it.
    vacated : the moments of fitted rows that have moved or gone; their neighbours are refitted.
    ties : the standing answers of the corrections that have been taken up.
    part_sizes : how many rows each part in use holds, wanted or not.
    """

    def __init__(
        self, manifest: Manifest, runner: Runner, rows: pd.DataFrame | None = None
    ) -> None:
        self.manifest = manifest
        self.runner = runner
        self.sources = read_sources(self.group(manifest.sources) if manifest.sources else None)
        self.vacated: list[float] = []
        self.ties = Ties([])
        self.part_sizes: dict[str, int] = {}
        self._rows = to_frame([], _COLUMNS) if rows is None else rows
        self._loaded_days: set[int] = set()
        # The loaded rows as the manifest's counts have them. Saving adds the difference.
        self._as_counted = read_days(runner.array_store, [])[_COUNTED]
        if manifest.days and not manifest.head_count:
            self.load()  # A store of format 1 has its people counted once, in full.

    @property
    def rows(self) -> pd.DataFrame:
        """The loaded rows, to read: the columns of `tables.TRACKLETS`, and ``group``.

        ``group`` is the identity as it stands in this run, or -1 for a row to be matched anew.
        Adding or dropping rows renumbers the index.
        """
        return self._rows.copy(deep=False)

    def group(self, key: str) -> Ref:
        """A group of arrays in the store."""
        return Ref(self.runner.array_store, key)

    def load(self, spans: Iterable[tuple[float, float]] = ((-math.inf, math.inf),)) -> None:
        """Add the stored days that touch any span of moments; by default, all."""
        first, last = np.array(list(spans), float).reshape(-1, 2).T
        days = {
            number: day
            for number, day in self.manifest.days.items()
            if number not in self._loaded_days
            and np.any((first < (number + 1) * DAY) & (last >= number * DAY))
        }
        if days:
            self._loaded_days.update(days)
            for day in days.values():
                self.part_sizes |= day.parts
            rows = read_days(self.runner.array_store, days.values())
            self._as_counted = pd.concat([self._as_counted, rows[_COUNTED]])
            self._append(rows.assign(group=rows["identity"]))

    def add(self, rows: pd.DataFrame) -> None:
        """Add further tracklets, under new keys."""
        first = self.manifest.next_key
        self.manifest.next_key += len(rows)
        self._append(rows.assign(key=np.arange(first, self.manifest.next_key)))

    def replace(self, index: pd.Index, rows: pd.DataFrame) -> None:
        """Drop some rows, and add others, which bring their keys."""
        self._drop(index)
        self._append(rows)

    def assign(self, index: pd.Index, **columns: object) -> None:
        """Set some columns of some rows."""
        for name, values in columns.items():
            self._rows.loc[index, name] = values

    def erase(self, index: pd.Index) -> None:
        """Remove rows from this and every earlier version. Everyone else's identity stays."""
        self._drop(index)
        self.manifest.erases = True

    def withhold(self, too_old: pd.DataFrame) -> None:
        """Note that their sources hold these rows, which a longer retention would take in."""
        latest = too_old.groupby("origin")["recorded"].max().reindex(self.sources.index)
        self.sources["withheld"] = np.fmax(self.sources["withheld"], latest)

    def vacate(self, index: pd.Index) -> None:
        """Have the neighbours of these rows matched again, as the rows are about to move or go."""
        rows = self._rows.loc[index]
        self.vacated += rows["moment"][rows["identity"] >= 0].tolist()

    def note_changes(self, changes: pd.DataFrame, when: float) -> None:
        """List changes that readers have already seen. The run's own are counted from there."""
        self._count(after_changes(self._as_counted, changes))
        self._list_changes(changes, when)

    def sightings(self, rows: pd.DataFrame) -> Sightings:
        """Some rows as reconciling sees them. Their features are read a part at a time."""
        pieces = parts.locate(self.runner.array_store, rows)
        looks = np.empty((len(rows), SKETCH_WIDTH), np.float32)
        for part, offsets, places in pieces:
            looks[places] = sketch(part["features"][offsets])
        return Sightings.of(rows, looks, parts.gather_ragged(pieces, "boxes"))

    def tombstones(self) -> Sightings:
        """The tombstones of all the tracklets that were erased."""
        key = self.manifest.tombstones
        return tombstones.read(self.group(key) if key else None)

    def bury(self, erased: Sightings, *, with_boxes: bool = True) -> None:
        """Keep the tombstones of some sightings."""
        if len(erased):
            every = self.tombstones().followed_by(tombstones.of(erased, with_boxes=with_boxes))
            self.manifest.tombstones = self.runner.put("tombstones", tombstones.to_group(every)).key

    def any_train(self) -> bool:
        """Whether any row of the store, loaded or not, is of the split ``train``."""
        others = (day for n, day in self.manifest.days.items() if n not in self._loaded_days)
        return any(day.train for day in others) or bool((self._rows["split"] == "train").any())

    def pack(self) -> None:
        """Give each camera's day one part, which holds its rows and no others."""
        jobs, members = {}, []
        by_part = self._rows[["part", "offset"]].groupby([self._days(), self._rows["camera"]])
        for (number, camera), rows in by_part:
            key = rows["part"].iloc[0]
            if len(rows) != self.part_sizes[key] or (rows["part"] != key).any():
                pieces = parts.locate(self.runner.array_store, rows)
                jobs[f"{camera}, day {number}"] = (pieces, self.manifest.dimensions)
                members.append(rows.index)
        if not jobs:
            return
        keys = self._rows["part"].to_numpy(copy=True)
        offsets = self._rows["offset"].to_numpy(copy=True)
        for index, part in zip(members, self.runner.map("pack", parts.part, jobs), strict=True):
            keys[index], offsets[index] = part.key, np.arange(len(index))
            self.part_sizes[part.key] = len(index)
        self._rows = self._rows.assign(part=pd.array(keys, "str"), offset=offsets)

    def save(self) -> None:
        """Write the tables and describe them in the manifest. The rows must be packed."""
        rows = self._with_visibility()
        self._save_days(rows)
        cameras = len(self.manifest.cameras)
        limits.check(cameras, limits.CAMERAS, "cameras", "Use one store per site.")
        self._save_sources()
        before = self._as_counted[self._as_counted["identity"] >= 0]
        self._list_changes(identity_changes(before, rows), time.time())
        self._count(rows)

    def _drop(self, index: pd.Index) -> None:
        self._rows = self._rows.drop(index).reset_index(drop=True)

    def _append(self, rows: pd.DataFrame) -> None:
        self._rows = pd.concat([self._rows, rows[self._rows.columns]], ignore_index=True)

    def _days(self) -> pd.Series:
        return (self._rows["moment"] // DAY).astype(int)

    def _with_visibility(self) -> pd.DataFrame:
        """The rows with the columns of `tables.VISIBILITY`, which unchanged parts keep."""
        rows = self._rows.merge(self._as_counted[[*_DECIDES_VISIBILITY, *VISIBILITY]], "left")
        is_stale = rows["part"].isin(rows["part"][rows["seen"].isna()].unique())
        fresh = with_visibility(self.runner.array_store, rows[is_stale])
        return pd.concat([rows[~is_stale], fresh]).astype(VISIBILITY).sort_index()

    def _count(self, rows: pd.DataFrame) -> None:
        """Add what has changed among the loaded rows to the counts of the whole store."""
        manifest, judged = self.manifest, [people.judge(self._as_counted), people.judge(rows)]
        manifest.identities += len(judged[1]) - len(judged[0])
        before, after = map(people.head_count, judged)
        stored = manifest.head_count or before  # Without one, all rows are loaded.
        manifest.head_count = {name: stored[name] + after[name] - before[name] for name in after}
        self._as_counted = rows[_COUNTED]

    def _save_days(self, every_row: pd.DataFrame) -> None:
        days = {n: day for n, day in self.manifest.days.items() if n not in self._loaded_days}
        for number, rows in every_row.groupby(self._days()):
            arrays = to_arrays(rows.sort_values("key"), {**TRACKLETS, **VISIBILITY})
            table = self.runner.put("table", arrays)
            days[int(number)] = Day(
                table=table.key,
                parts=dict(sorted(rows["part"].value_counts().items())),
                cameras=dict(sorted(rows["camera"].value_counts().items())),
                train=(rows["split"] == "train").sum(),
                latest=rows["moment"].max(),
                oldest=rows["recorded"].min(),
            )
        self.manifest.days = dict(sorted(days.items()))

    def _save_sources(self) -> None:
        """Count each source's rows. One that has lost them all is known by its digests alone."""
        sources = self.sources
        if sources.empty:
            return
        gained = np.bincount(self._rows["origin"], minlength=len(sources))
        lost = np.bincount(self._as_counted["origin"], minlength=len(sources))
        sources["tracklets"] += gained - lost
        had_rows = sources["first"].notna()
        sources.loc[had_rows & (sources["tracklets"] == 0), "url"] = ""
        if self.manifest.erases:
            self._forget_inputs(sources["url"][sources["url"] != ""])
        self.manifest.sources = self.runner.put("sources", to_arrays(sources, SOURCES)).key

    def _forget_inputs(self, in_use: pd.Series) -> None:
        """Drop the names of the inputs that hold no source in use, and no broken one."""
        broken = (entry.url for entry in self.manifest.set_aside)
        needed = holding([*in_use, *in_use.str.replace(r"#[^#]*$", "", regex=True), *broken])
        self.manifest.inputs = [
            Inputs(urls=urls, tracks=inputs.tracks)
            for inputs in self.manifest.inputs
            if (urls := [url for url in inputs.urls if url in needed])
        ]

    def _list_changes(self, changes: pd.DataFrame, when: float) -> None:
        manifest = self.manifest
        if len(changes):
            table = self.runner.put("changes", to_arrays(changes, CHANGES))
            entry = Changes(version=manifest.version + 1, time=when, table=table.key)
            manifest.changes = [*manifest.changes, entry]
