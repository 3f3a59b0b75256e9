"""The table of sources: what a store has read, and which file took the place of which."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from reid_core._support.fingerprint import fingerprint
from reid_core._support.types import Array
from reid_core.readers.source import Source
from reid_core.store.tables import SOURCES
from reid_core.vision.places import Mark, write_marks


@dataclass(frozen=True)
class Arrival:
    """A source that has to be read.

    Attributes
    ----------
    content, context : as in `tables.SOURCES`.
    earlier : the origins of what was last in its place, each with its anchor.
    vanished : likewise, the latest sources that have left their places. It may be one of them.
    anchor, grown_from : known once it is read: its own anchor, and the origin among those two
        that it has only added to, if any.
    marks : likewise: the places from which a long video can be read on.
    """

    source: Source
    content: str
    context: str
    earlier: tuple[tuple[int, str], ...] = ()
    vanished: tuple[tuple[int, str], ...] = ()
    anchor: str = ""
    grown_from: int | None = None
    marks: tuple[Mark, ...] = ()

    @property
    def url(self) -> str:
        """Where it is, and after a ``#`` which share of that."""
        return url_of(self.source)

    @property
    def place(self) -> str:
        """The digest of `url`."""
        return fingerprint(self.url)

    @property
    def state(self) -> str:
        """It changes whenever reading the source could give another result."""
        return fingerprint(self.content, self.context)


@dataclass(frozen=True)
class Registered:
    """The table of sources once a run's arrivals are in it.

    Attributes
    ----------
    origins : (arrivals,) each one's row in ``sources``.
    versions : the origins ``old`` and ``new`` of each arrival that takes the place of a source.
        They are equal where that source was read again or has grown.
    """

    sources: pd.DataFrame
    origins: Array
    versions: pd.DataFrame


def register(
    known: pd.DataFrame,
    arrivals: Sequence[Arrival],
    rows: pd.DataFrame,
    is_gone: Callable[[int], bool],
) -> Registered:
    """Give each arrival a row in a copy of the table of sources.

    ``rows`` has the ``arrival`` and ``digest`` of every arriving tracklet. ``is_gone`` says
    whether the file of a known source is no longer where it was.
    """
    by_content = {content: origin for origin, content in enumerate(known["content"])}
    unchanged = {by_content[each.content] for each in arrivals if each.content in by_content}
    origins: list[int] = []
    taken, next_origin = set(unchanged), len(known)
    for arrival in arrivals:
        if arrival.content in by_content:
            origins.append(by_content[arrival.content])
        elif arrival.grown_from is not None and arrival.grown_from not in taken:
            origins.append(arrival.grown_from)
            taken.add(arrival.grown_from)
        else:
            origins.append(next_origin)
            next_origin += 1

    pairs = {(origin, origin) for origin in taken}
    for arrival, origin in zip(arrivals, origins, strict=True):
        pairs |= {(earlier, origin) for earlier, _ in arrival.earlier}
    # A file that was renamed and changed between two runs is known by its first tracklet.
    firsts = known[["first_digest"]].reset_index(names="earlier")
    heirs = firsts.merge(rows[["arrival", "digest"]], left_on="first_digest", right_on="digest")
    for earlier, number in heirs[["earlier", "arrival"]].drop_duplicates().itertuples(index=False):
        if earlier not in taken and is_gone(earlier):
            pairs.add((earlier, origins[number]))
    versions = pd.DataFrame(sorted(pairs), columns=["old", "new"], dtype=int)

    entries = pd.DataFrame(map(_entry, arrivals), index=origins)
    kept = known.reindex(range(next_origin)).fillna({"tracklets": 0, "erased_by_hash": False})
    kept["first_digest"] = known["first_digest"].reindex(kept.index, fill_value=0)
    kept.loc[versions["old"], "revised"] = True
    kept.loc[origins, entries.columns] = entries
    kept.loc[sorted(set(origins) - unchanged), "added"] = time.time()
    return Registered(kept.astype(dict(SOURCES)), np.array(origins, int), versions)


def url_of(source: Source) -> str:
    """Where a source is, and after a ``#`` which share of that."""
    return f"{source.url}#{source.part}" if source.part else source.url


def _entry(arrival: Arrival) -> dict[str, object]:
    return {
        "content": arrival.content,
        "context": arrival.context,
        "place": arrival.place,
        "url": arrival.url,
        "anchor": arrival.anchor,
        "tracks": arrival.source.tracks_digest,
        "marks": write_marks(arrival.marks),
        "withheld": np.nan,
        "revised": False,
    }
