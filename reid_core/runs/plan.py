"""Comparing a request with a store, without changing it: what is there to do?"""

import os
import time
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any

from reid_core._support.errors import InputError
from reid_core._support.files import absolute, exists, find_file
from reid_core._support.fingerprint import fingerprint
from reid_core._support.release import release
from reid_core.readers.discovery import Discovery, discover
from reid_core.readers.source import Faulty, Source
from reid_core.readers.videos import Video
from reid_core.runs import contexts, retention
from reid_core.runs.contents import Contents, within
from reid_core.runs.request import Outcome, Request
from reid_core.runs.sources import Arrival, url_of
from reid_core.settings.effects import fit_settings, reading_settings
from reid_core.settings.loading import resolve
from reid_core.store.arrays import ArrayStore
from reid_core.store.corrections import logged_after
from reid_core.store.manifest import DAY, Inputs, Manifest
from reid_core.store.migrations import migrate
from reid_core.store.store import Store

_REASONS_SHOWN = 3
_VANISHED = 16
"""How many files may each have grown and been renamed since the last run. Trying one against an
arrival reads a megabyte. Any others are still known by their first tracklet, if it had ended."""


class Plan:
    """The settings and sources of a run on top of one version of a store.

    Attributes
    ----------
    base : that version, in today's format.
    before, settings : the settings that it has, and those of this run.
    known : its table of sources.
    inputs : the URLs of the files and folders that were listed in full.
    discovery : what they hold, and what is passed over.
    sources : those sources, less the ``waiting`` ones that are still being written.
    cutoff : tracklets recorded before this time are past their retention.
    """

    def __init__(self, request: Request, store: Store, stored: Manifest) -> None:
        self.request = request
        self.migrated = migrate(stored, ArrayStore(store.url))
        self.base = base = self.migrated.manifest
        self.settings = resolve(base.settings, request.settings)
        self.before = resolve(base.settings, {}) if base.days else self.settings
        self.cutoff = retention.cutoff_for(self.settings.retention_days)
        self.known = self.migrated.sources()
        self.inputs = [*map(_full_name, request.inputs)]
        self.given = Inputs(urls=self.inputs, tracks=self.settings.footage.tracks)
        self._refuse(fit_settings(self.before), fit_settings(self.settings), "changes every match")

        self.discovery = self._discover(self.inputs)
        self._check_tracks_are_used()
        found = self._find_sources()
        self.sources = [each for each in found if not request.scheduled or self._settled(each)]
        self.waiting = len(found) - len(self.sources)
        self.contents = Contents(store.nodes, self.sources)
        self._has_new_corrections = logged_after(store.nodes, base.corrections)

    @cached_property
    def offered(self) -> list[Arrival]:
        """Every source, whether or not it needs reading. The contents must be complete."""
        return [*map(self._as_arrival, self.sources)]

    def pending(self) -> list[Source]:
        """The sources that may have to be read, as far as that is plain without reading any."""
        if self.contents.complete:
            return [arrival.source for arrival in self.arrivals]
        return [
            source
            for source in self.sources
            if not self.contents.knows(source) or self._needs_reading(self._as_arrival(source))
        ]

    @cached_property
    def broken(self) -> set[str]:
        """The states of the sources that are set aside, and not to be tried again in this run."""
        if self.request.refit:
            return set()
        return {entry.state for entry in self.base.set_aside if entry.release == release()}

    @cached_property
    def arrivals(self) -> list[Arrival]:
        """The sources that have to be read: new, revised or differently described."""
        records = self._records
        # Of several copies, the one that the store has read speaks for all.
        distinct: dict[str, Arrival] = {}
        for arrival in self.offered:
            record = records.get(arrival.content)
            if arrival.content not in distinct or (record and record.place == arrival.place):
                distinct[arrival.content] = arrival

        by_place = {record.place: record for record in records.values() if not record.revised}

        def with_earlier(arrival: Arrival) -> Arrival:
            # The second finds a file that was renamed, which by itself needed no reading.
            earlier = (
                by_place.get(arrival.place),
                records.get(self.contents.previous(arrival.source)),
            )
            anchors = {record.Index: record.anchor for record in earlier if record}
            return replace(arrival, earlier=tuple(anchors.items()), vanished=self._vanished)

        return [
            with_earlier(arrival) for arrival in distinct.values() if self._needs_reading(arrival)
        ]

    def idle(self) -> Outcome | None:
        """The outcome, if it is plain without reading any file that there is nothing to do."""
        busy = (
            self.request.refit
            or self.request.labels
            or self._has_new_corrections
            or (self.base.settings and self.settings_to_store() != self.base.settings)
            or retention.is_due(self.base, self.cutoff)
            or not self.contents.complete
            or self.arrivals
            or self._broken_file_is_gone()
            or not self.anything_usable(self.broken)
        )
        return None if busy else Outcome(self.request.store, self.base, waiting=self.waiting)

    def is_gone(self, origin: int) -> bool:
        """Whether a known source is no longer at its place, as after a rotation."""
        record = self.known.loc[origin]
        if record["revised"] or not record["url"]:
            return True
        if file := find_file(record["url"]):
            return bool(self.contents.of_file(file) != record["content"])
        return not any(map(exists, {record["url"], record["url"].rsplit("#", 1)[0]}))

    def check_tracks(self) -> None:
        """Refuse to give a new video another's tracks only because the store remembers them."""
        if "tracks" in self.request.settings.get("footage", {}):
            return
        used = self.known[(self.known["tracklets"] > 0) & (self.known["tracks"] != "")]
        owners = dict(zip(used["tracks"], used["url"], strict=True))
        for arrival in self.arrivals:
            owner = owners.get(arrival.source.tracks_digest, arrival.url)
            if owner != arrival.url and arrival.content not in used["content"].array:
                raise InputError(
                    f"{arrival.source.name} would get the tracks of {owner}, which the store "
                    "remembers. Give its own with `footage.tracks`, or make that empty to detect."
                )

    def anything_usable(self, broken: set[str]) -> bool:
        """Whether the run can go on, if the sources in these states cannot be read."""
        usable = any(arrival.state not in broken for arrival in self.offered)
        return usable or not self.offered or self._needs_no_input

    def settings_to_store(self) -> dict[str, object]:
        """The run's settings, as a manifest holds them."""
        return self.settings.model_dump(mode="json", exclude={"workers"})

    @cached_property
    def _records(self) -> dict[str, Any]:
        """The row of each known source, by its content."""
        return {record.content: record for record in self.known.itertuples()}

    @cached_property
    def _vanished(self) -> tuple[tuple[int, str], ...]:
        """The origins and anchors of the latest sources that the inputs no longer hold."""
        known = self.known
        offered = [arrival.content for arrival in self.offered]
        gone = known[~known["revised"] & (known["anchor"] != "") & ~known["content"].isin(offered)]
        latest = gone.sort_values(["added", "last"], ascending=False, na_position="last")
        return tuple(latest["anchor"][:_VANISHED].items())

    def _as_arrival(self, source: Source) -> Arrival:
        return Arrival(source, self.contents.of(source), contexts.describe(source.context))

    def _needs_reading(self, arrival: Arrival) -> bool:
        record = self._records.get(arrival.content)
        is_stale = (
            record is None
            or not contexts.is_described_by(arrival.source.context, record.context)
            or (record.revised and record.place == arrival.place)  # A change was undone.
            or record.withheld >= self.cutoff  # Retention was raised.
        )
        return bool(is_stale and arrival.state not in self.broken)

    @property
    def _needs_no_input(self) -> bool:
        """A schedule goes on whatever its inbox holds, and so does a store's retention."""
        return self.request.scheduled or bool(self.base.settings and self.settings.retention_days)

    def _broken_file_is_gone(self) -> bool:
        """Whether a file that was set aside has left the inputs, which changes the verdict."""
        offered, inputs = {source.url for source in self.sources}, set(self.inputs)
        return any(e.url not in offered and within(e.url, inputs) for e in self.base.set_aside)

    def _discover(self, inputs: list[str]) -> Discovery:
        return discover(inputs, self.settings, self.base.cameras)

    def _check_tracks_are_used(self) -> None:
        sources, given = self.discovery.sources, self.request.settings.get("footage", {})
        has_video = any(isinstance(source, Video | Faulty) for source in sources)
        if given.get("tracks") and sources and not has_video and not self.request.scheduled:
            raise InputError(
                f"`footage.tracks` would go unused: tracks are for videos, and {sources[0].name} "
                "is none. Give the videos too, or leave it out."
            )

    def _find_sources(self) -> list[Source]:
        """Those of the inputs, and those of earlier inputs that this run has to read again."""
        found = list(self.discovery.sources)
        earlier, wanted = reading_settings(self.before), reading_settings(self.settings)
        if earlier != wanted:
            found = self._with_earlier_inputs(found, lambda source: True)
            held = self.known[self.known["tracklets"] > 0]
            if held["revised"].any() or not held["url"].isin([*map(url_of, found)]).all():
                effect = "cannot reach the tracklets whose source has changed or gone"
                self._refuse(earlier, wanted, effect)
        elif again := self._places_to_try_again():
            found = self._with_earlier_inputs(
                found,
                lambda source: not again.isdisjoint(map(fingerprint, (source.url, url_of(source)))),
            )

        is_needed = self.request.inputs or not self.base.settings
        if is_needed and not found and not self._needs_no_input:
            fault = f"Found nothing to read in {', '.join(self.request.inputs)}"
            left = list(self.discovery.passed_over.items())[:_REASONS_SHOWN]
            raise InputError(
                f"{fault if self.request.inputs else 'A new store needs an input'}. Give videos, "
                "crop folders or feature tables (.npz, Parquet, CSV, pytorch_result.mat)."
                + "".join(f" Passed over {name}: {reason}" for name, reason in left)
            )
        return found

    def _places_to_try_again(self) -> set[str]:
        """Sources that were too old for the earlier retention, and for a refit the broken ones."""
        places = set()
        if self.settings.retention_days != self.before.retention_days:
            places = set(self.known["place"][self.known["withheld"] >= self.cutoff])
        if self.request.refit:
            places |= {fingerprint(entry.url) for entry in self.base.set_aside}
        return places

    def _with_earlier_inputs(
        self, found: list[Source], is_wanted: Callable[[Source], bool]
    ) -> list[Source]:
        """Add what earlier runs found, each as it did. Another run's tracks would not fit."""
        sources = {url_of(source): source for source in found}
        for inputs in reversed(self.base.inputs):
            urls = [*filter(exists, inputs.urls)]
            if urls and inputs != self.given and inputs.tracks == self.given.tracks:
                for source in filter(is_wanted, self._discover(urls).sources):
                    sources.setdefault(url_of(source), source)
        return list(sources.values())

    def _settled(self, source: Source) -> bool:
        """Whether nothing is writing to it. A time far ahead is only a recorder's wrong clock."""
        now = time.time()
        recent = now - self.settings.settle_seconds
        return not any(recent < file.modified < now + DAY for file in source.files)

    def _refuse(self, before: dict[str, object], after: dict[str, object], effect: str) -> None:
        changed = [name for name, value in after.items() if before.get(name) != value]
        if changed and not self.request.refit:
            raise InputError(
                f"The store has {changed[0]} = {before.get(changed[0])!r}, and "
                f"{after[changed[0]]!r} {effect}. Add `refit` to apply it, or leave it out."
            )


def _full_name(location: str) -> str:
    """A link to a file keeps its own name, which may tell its camera and start."""
    folder, name = os.path.split(location)
    url = absolute(location)
    return f"{absolute(folder or '.')}/{name}" if find_file(url) else url
