"""Reading one whole version of a store."""

from collections.abc import Callable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import pandas as pd

from reid_core._support.errors import InputError
from reid_core._support.types import Array
from reid_core.methods import method_named
from reid_core.methods.base import Scorer
from reid_core.methods.window import observe
from reid_core.results import things
from reid_core.runs.corrections.corrector import pending_changes
from reid_core.settings.loading import resolve
from reid_core.store import parts
from reid_core.store.arrays import ArrayStore, Ref
from reid_core.store.changes import after_changes
from reid_core.store.corrections import Log, logged_after
from reid_core.store.days import read_days
from reid_core.store.store import Store
from reid_core.store.tables import CHANGES, to_frame
from reid_core.store.thumbnails import read_thumbnails
from reid_core.tracklets import people
from reid_core.tracklets.observations import Observations

T = TypeVar("T")


class Snapshot:
    """The latest version of a store, as its ``log`` of corrections leaves it.

    Methods that take ``rows`` take any selection of `rows`. What an ``earlier`` snapshot has read
    of the same version is not read again.
    """

    def __init__(
        self,
        location: str | Path,
        overrides: Mapping[str, Any] | None = None,
        earlier: "Snapshot | None" = None,
    ) -> None:
        self.store = Store(location)
        self.manifest = self.store.published()
        self._overrides = overrides
        self.settings = resolve(self.manifest.settings, overrides or {})
        self.array_store = ArrayStore(self.store.url)
        self.log = Log()
        if earlier and earlier.manifest == self.manifest:
            self.log, self.array_store = earlier.log, earlier.array_store
            self._published_rows = earlier._published_rows
        self.log = self.log.caught_up(self.store.nodes)
        self.model = {name: Ref(self.array_store, key) for name, key in self.manifest.model.items()}
        self.projection = self.model.pop("projection", None)

    def refreshed(self) -> "Snapshot":
        """The store as it is now: this very snapshot, if nothing has changed."""
        same_version = self.store.nodes.numbers("versions")[-1:] == [self.manifest.version]
        if same_version and not logged_after(self.store.nodes, len(self.log)):
            return self
        return Snapshot(self.store.url, self._overrides, self if same_version else None)

    @cached_property
    def rows(self) -> pd.DataFrame:
        """Every tracklet in input order, with the columns of `tables.TRACKLETS`."""
        rows = after_changes(self._published_rows, self._pending_changes)
        if vouched_for := self.log.named("same"):
            return rows.assign(confidence=rows["confidence"].mask(rows["key"].isin(vouched_for), 1))
        return rows

    @property
    def identities(self) -> int:
        """How many identities there are."""
        if self._pending_changes.empty:
            return self.manifest.identities
        return int(self.rows["identity"][self.rows["identity"] >= 0].nunique())

    @cached_property
    def next_identity(self) -> int:
        """The first id that has not been given out."""
        given_out = self._pending_changes["new"].to_numpy().max(initial=0)
        return max(self.manifest.next_identity, int(given_out) + 1)

    @cached_property
    def ignored(self) -> set[int]:
        """The identities that a person has said to ignore."""
        return set(self.rows["identity"][self.rows["key"].isin(self.log.named("ignore"))].tolist())

    @cached_property
    def recognised(self) -> dict[int, int]:
        """The further identities that show an ignored thing, each with the key that was ignored."""
        return things.recognise(self.rows, self.log, self.boxes, self.stored_features)

    @cached_property
    def _pending_changes(self) -> pd.DataFrame:
        return pending_changes(self.manifest, self.array_store, self.log)

    @cached_property
    def _published_rows(self) -> pd.DataFrame:
        rows = read_days(self.array_store, self.manifest.days.values())
        return rows.sort_values(["origin", "position"], ignore_index=True)

    @cached_property
    def judged(self) -> pd.DataFrame:
        """By identity, its ``kind`` and the ``evidence`` that it is a person."""
        return people.judge(self.rows, {*self.ignored, *self.recognised})

    @cached_property
    def head_count(self) -> dict[str, int]:
        """How many people there are, as `people.head_count` gives it."""
        if self.manifest.head_count and not len(self.log):
            return self.manifest.head_count
        return people.head_count(self.judged)

    @cached_property
    def scorer(self) -> Scorer:
        """The fitted model, which gives the distance between any two tracklets."""
        if not self.manifest.tracklets:
            raise InputError("This store has no tracklets. Add some with `reidnet run`.")
        if not self.model:
            remedy = "`reidnet run --store STORE --refit` learns a model again."
            raise InputError(" ".join([*self.manifest.notes, remedy]))
        return method_named(self.settings.method).scorer(self.model, self.settings)

    @property
    def model_dimensions(self) -> int:
        """The length of a row of `features`."""
        return int(self.features(self.rows[:0]).shape[1])

    def changes(self) -> pd.DataFrame:
        """The columns of `tables.CHANGES`, with the ``version`` and ``time`` of each change."""
        frames = [
            to_frame([Ref(self.array_store, c.table)], CHANGES).assign(
                version=c.version, time=c.time
            )
            for c in self.manifest.changes
        ]
        pending = self._pending_changes.drop(columns="number")
        return pd.concat(
            [*frames, pending.assign(version=self.manifest.version + 1)], ignore_index=True
        )

    def features(self, rows: pd.DataFrame) -> Array:
        """The (rows, `model_dimensions`) features: of unit length, and reduced if very wide."""
        pieces = parts.locate(self.array_store, rows)
        return parts.gather_features(pieces, self.manifest.dimensions or 0, self.projection)

    def stored_features(self, rows: pd.DataFrame) -> Array:
        """The (rows, dimensions) features of unit length, never reduced."""
        pieces = parts.locate(self.array_store, rows)
        return parts.gather_features(pieces, self.manifest.dimensions or 0)

    def observations(self, rows: pd.DataFrame) -> Observations:
        """The rows as a `Scorer` takes them."""
        return observe(self.features(rows), rows)

    def thumbnails(self, rows: pd.DataFrame) -> list[bytes]:
        """A JPEG a row, empty where there is none."""
        return read_thumbnails(self.store.nodes, self.array_store, rows)

    def boxes(self, rows: pd.DataFrame) -> list[Array]:
        """Each row's (boxes, 5) frame number, left, top, width and height, in pixels."""
        return parts.gather_ragged(parts.locate(self.array_store, rows), "boxes")


def reading(
    location: str | Path, work: Callable[[Snapshot], T], overrides: Mapping[str, Any] | None = None
) -> T:
    """Do some work on one version; if writers clear that version away, start again on the next."""
    while True:
        snapshot = Snapshot(location, overrides)
        try:
            return work(snapshot)
        except FileNotFoundError:
            if snapshot.store.latest().version == snapshot.manifest.version:
                raise
