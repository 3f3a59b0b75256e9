"""Comparing a request with a store, without changing it: what is there to do?"""

import os
import time
from dataclasses import dataclass, replace
from functools import cached_property

from reid_core._support.errors import InputError
from reid_core._support.files import absolute, exists, find_file
from reid_core._support.fingerprint import fingerprint
from reid_core.readers.discovery import find_sources
from reid_core.readers.source import Source
from reid_core.runs.contents import Contents
from reid_core.runs.request import Outcome, Request
from reid_core.runs.working_copy import stored_sources
from reid_core.settings import Settings
from reid_core.settings.loading import resolve
from reid_core.store.arrays import ArrayStore
from reid_core.store.manifest import DAY, Inputs, Manifest
from reid_core.store.store import Store


@dataclass(frozen=True)
class Arrival:
    """A source that has to be read, with the digests that `tables.SOURCES` keeps of it.

    ``previous`` is the content that the last run saw in its place, if that is known.
    """

    source: Source
    content: str
    context: str
    anchor: str = ""
    previous: str = ""

    @property
    def place(self) -> str:
        return _place(self.source)

    @property
    def tracks(self) -> str:
        """The digest of its track file, if it has one."""
        return self.source.tracks_digest

    @property
    def state(self) -> str:
        return self.content + self.context


class Plan:
    """The settings and sources of a run on top of the version ``base``."""

    def __init__(self, request: Request, store: Store, base: Manifest) -> None:
        self.request = request
        self.base = base
        self.settings = resolve(base.settings, request.settings)
        self.before = resolve(base.settings, {}) if base.days else self.settings
        self.known = stored_sources(ArrayStore(store.url), base)
        self.inputs = [*map(_full_name, request.inputs)]
        self.given = Inputs(urls=self.inputs, tracks=self.settings.footage.tracks)
        self._refuse(fit_settings(self.before), fit_settings(self.settings), "changes every match")

        found = find_sources(self.inputs, self.settings) if self.inputs else []
        earlier, wanted = _reading_settings(self.before), _reading_settings(self.settings)
        if earlier != wanted:
            found = self._with_earlier_inputs(found)
            held = self.known[self.known["first"].notna()]
            if held["revised"].any() or not held["place"].isin([*map(_place, found)]).all():
                effect = "cannot reach the tracklets whose source has changed or gone"
                self._refuse(earlier, wanted, effect)
        if not found and not request.scheduled and (request.inputs or not base.settings):
            fault = f"Found nothing to read in {', '.join(request.inputs)}"
            raise InputError(
                f"{fault if request.inputs else 'A new store needs an input'}. Give videos, "
                "crop folders or feature tables (.npz, Parquet, CSV, pytorch_result.mat)."
            )
        self.sources = [s for s in found if not request.scheduled or self._settled(s)]
        self.waiting = len(found) - len(self.sources)
        self.contents = Contents(store.nodes, self.sources)

    @cached_property
    def offered(self) -> list[Arrival]:
        """Every source. The contents must be complete."""
        return [
            Arrival(s, self.contents.of(s), fingerprint(s.context.values())) for s in self.sources
        ]

    @cached_property
    def arrivals(self) -> list[Arrival]:
        """The sources that are new, revised or differently described, less repeats."""
        records = {record.content: record for record in self.known.itertuples()}
        # Of several copies, the one that the store has read speaks for all.
        speakers: dict[str, Arrival] = {}
        for arrival in self.offered:
            record = records.get(arrival.content)
            if arrival.content not in speakers or (record and record.place == arrival.place):
                speakers[arrival.content] = arrival
        broken = {entry.state for entry in self.base.set_aside}
        current = self.known[~self.known["revised"]]
        anchors = dict(zip(current["place"], current["anchor"], strict=True))
        return [
            replace(
                arrival,
                anchor=self.contents.anchor(arrival.source, anchors.get(arrival.place)),
                previous=self.contents.previous(arrival.source),
            )
            for arrival in speakers.values()
            if arrival.state not in broken
            and (
                (record := records.get(arrival.content)) is None
                or record.context != arrival.context
                or (record.revised and record.place == arrival.place)
            )
        ]

    @property
    def cutoff(self) -> float:
        """Tracklets recorded before this are past their retention."""
        days = self.settings.retention_days
        return time.time() - days * DAY if days else float("-inf")

    def idle(self) -> Outcome | None:
        """The outcome, if it is plain without reading any file that there is nothing to do."""
        busy = (
            self.request.refit
            or self.request.labels
            or (self.base.settings and self.settings_to_store() != self.base.settings)
            or any(day.oldest < self.cutoff for day in self.base.days.values())
            or not self.contents.complete
            or self.arrivals
            or not self.anything_usable({entry.state for entry in self.base.set_aside})
        )
        return None if busy else Outcome(self.base, waiting=self.waiting)

    def check_tracks(self) -> None:
        """Refuse to give a new video another's tracks only because the store remembers them."""
        if "tracks" in self.request.settings.get("footage", {}):
            return
        used = self.known[self.known["first"].notna() & (self.known["tracks"] != "")]
        owners = dict(zip(used["tracks"], used["place"], strict=True))
        for arrival in self.arrivals:
            owner = owners.get(arrival.tracks, arrival.place)
            if owner != arrival.place and arrival.content not in used["content"].array:
                raise InputError(
                    f"{arrival.source.name} would get the tracks of {owner}, from the --tracks "
                    "that the store remembers. Give its own, or --set footage.tracks= to detect."
                )

    def anything_usable(self, broken: set[str]) -> bool:
        """A schedule goes on with nothing but broken files, as retention depends on it."""
        usable = any(arrival.state not in broken for arrival in self.offered)
        return usable or not self.offered or self.request.scheduled

    def settings_to_store(self) -> dict[str, object]:
        return self.settings.model_dump(mode="json", exclude={"workers"})

    def _settled(self, source: Source) -> bool:
        """Whether nothing is writing to it. A time far ahead is only a recorder's wrong clock."""
        now = time.time()
        recent = now - self.settings.settle_seconds
        return not any(recent < file.modified < now + DAY for file in source.files)

    def _with_earlier_inputs(self, found: list[Source]) -> list[Source]:
        """Add what earlier runs found, each as it did. Another run's tracks would not fit."""
        sources = {_place(source): source for source in found}
        for inputs in reversed(self.base.inputs):
            urls = [*filter(exists, inputs.urls)]
            if urls and inputs != self.given and inputs.tracks == self.given.tracks:
                self.inputs += urls
                for source in find_sources(urls, self.settings):
                    sources.setdefault(_place(source), source)
        return list(sources.values())

    def _refuse(self, before: dict[str, object], after: dict[str, object], effect: str) -> None:
        changed = [name for name, value in after.items() if before.get(name) != value]
        if changed and not self.request.refit:
            raise InputError(
                f"The store has {changed[0]} = {before.get(changed[0])!r}, and "
                f"{after[changed[0]]!r} {effect}. Add --refit to apply it, or leave it out."
            )


def fit_settings(settings: Settings) -> dict[str, object]:
    """The settings that decide the identities, under their dotted names."""
    own = _section(settings, settings.method.replace("-", "_"))
    return {"method": settings.method, "horizon_hours": settings.horizon_hours, **own}


def _reading_settings(settings: Settings) -> dict[str, object]:
    reading = _section(settings, "detector") | _section(settings, "footage")
    del reading["footage.tracks"]  # Each batch may bring its own.
    return {"timezone": settings.timezone, **reading}


def _section(settings: Settings, name: str) -> dict[str, object]:
    values = getattr(settings, name).model_dump(mode="json")
    return {f"{name}.{key}": value for key, value in values.items()}


def _full_name(location: str) -> str:
    """A link to a file keeps its own name, which may tell its camera and start."""
    folder, name = os.path.split(location)
    url = absolute(location)
    return f"{absolute(folder or '.')}/{name}" if find_file(url) else url


def _place(source: Source) -> str:
    return f"{source.url}#{source.part}" if source.part else source.url
