"""Which of a run's sources the store has already read, and which it has yet to."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import pandas as pd

from reid_core._support.files import exists, find_file
from reid_core.readers.source import Source
from reid_core.runs import contexts
from reid_core.runs.contents import Contents
from reid_core.runs.sources import Arrival

_VANISHED = 16
"""How many files may each have grown and been renamed since the last run. Trying one against an
arrival reads a megabyte. Any others are still known by their first tracklet, if it had ended."""


@dataclass(eq=False)
class Inventory:
    """A run's sources, held against those that a store knows.

    Attributes
    ----------
    contents : the digests of the sources' files.
    known : the store's table of sources.
    broken : the states of the sources that are set aside, and not to be tried again in this run.
    cutoff : tracklets recorded before this time are past their retention.
    """

    sources: list[Source]
    contents: Contents
    known: pd.DataFrame
    broken: set[str]
    cutoff: float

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

    def is_gone(self, origin: int) -> bool:
        """Whether a known source is no longer at its place, as after a rotation."""
        record = self.known.loc[origin]
        if record["revised"] or not record["url"]:
            return True
        if file := find_file(record["url"]):
            return bool(self.contents.of_file(file) != record["content"])
        return not any(map(exists, {record["url"], record["url"].rsplit("#", 1)[0]}))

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
