"""Comparing a request with a store, without changing it: what is there to do?"""

import os
import time
from collections.abc import Callable

from reid_core._support.errors import InputError
from reid_core._support.files import absolute, exists, find_file
from reid_core._support.fingerprint import fingerprint
from reid_core._support.release import release
from reid_core.readers.discovery import Discovery, discover
from reid_core.readers.source import Faulty, Source
from reid_core.readers.videos import Video
from reid_core.runs import retention
from reid_core.runs.contents import Contents, within
from reid_core.runs.inventory import Inventory
from reid_core.runs.request import Outcome, Request
from reid_core.runs.sources import url_of
from reid_core.settings.effects import fit_settings, reading_settings
from reid_core.settings.loading import resolve
from reid_core.store.arrays import ArrayStore
from reid_core.store.corrections import logged_after
from reid_core.store.manifest import DAY, Inputs, Manifest
from reid_core.store.migrations import migrate
from reid_core.store.store import Store

_REASONS_SHOWN = 3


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
    inventory : which of them have to be read.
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
        # Other code, or a refit, may be able to read what was set aside.
        tried = {entry.state for entry in base.set_aside if entry.release == release()}
        broken = set() if request.refit else tried
        self.inventory = Inventory(self.sources, self.contents, self.known, broken, self.cutoff)
        self._has_new_corrections = logged_after(store.nodes, base.corrections)

    def idle(self) -> Outcome | None:
        """The outcome, if it is plain without reading any file that there is nothing to do."""
        busy = (
            self.request.refit
            or self.request.labels
            or self._has_new_corrections
            or (self.base.settings and self.settings_to_store() != self.base.settings)
            or retention.is_due(self.base, self.cutoff)
            or not self.contents.complete
            or self.inventory.arrivals
            or self._broken_file_is_gone()
            or not self.anything_usable(self.inventory.broken)
        )
        return None if busy else Outcome(self.request.store, self.base, waiting=self.waiting)

    def check_tracks(self) -> None:
        """Refuse to give a new video another's tracks only because the store remembers them."""
        if "tracks" in self.request.settings.get("footage", {}):
            return
        used = self.known[(self.known["tracklets"] > 0) & (self.known["tracks"] != "")]
        owners = dict(zip(used["tracks"], used["url"], strict=True))
        for arrival in self.inventory.arrivals:
            owner = owners.get(arrival.source.tracks_digest, arrival.url)
            if owner != arrival.url and arrival.content not in used["content"].array:
                raise InputError(
                    f"{arrival.source.name} would get the tracks of {owner}, which the store "
                    "remembers. Give its own with `footage.tracks`, or make that empty to detect."
                )

    def anything_usable(self, broken: set[str]) -> bool:
        """Whether the run can go on, if the sources in these states cannot be read."""
        usable = any(arrival.state not in broken for arrival in self.inventory.offered)
        return usable or not self.inventory.offered or self._needs_no_input

    def settings_to_store(self) -> dict[str, object]:
        """The run's settings, as a manifest holds them."""
        return self.settings.model_dump(mode="json", exclude={"workers"})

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
