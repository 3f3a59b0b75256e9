"""Bringing a store that an earlier release wrote up to today's format.

A migration takes a version of one format to the next. It changes nothing in the store: it returns
the new manifest and the groups of arrays that this needs, and the next run that has something to
publish commits them along with its own.

Commands that only read do not migrate, so a day's table and a part must stay readable as they are.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from reid_core._support.fingerprint import fingerprint
from reid_core._support.types import Arrays
from reid_core.store.arrays import ArrayStore, Ref
from reid_core.store.manifest import DAY, FORMAT, Manifest
from reid_core.store.tables import (
    SOURCES,
    TRACKLETS,
    first_digests,
    read_sources,
    to_arrays,
    to_frame,
)


@dataclass
class Migrated:
    """A version in today's format, with the groups that are not in the store yet, by key."""

    manifest: Manifest
    array_store: ArrayStore
    groups: dict[str, Arrays] = field(default_factory=dict)

    def read(self, key: str) -> Arrays:
        """A group, whether a migration made it or the store has it."""
        return self.groups[key] if key in self.groups else Ref(self.array_store, key)

    def add(self, name: str, arrays: Arrays) -> str:
        """Take a group that a migration made, and return its key."""
        key = f"{name}-{fingerprint(arrays)}"
        self.groups[key] = arrays
        return key

    def sources(self) -> pd.DataFrame:
        """The table of sources, with the columns of `tables.SOURCES`."""
        return read_sources(self.read(self.manifest.sources) if self.manifest.sources else None)

    def write(self) -> Manifest:
        """Store the new groups, and return a copy of the manifest for a writer to change."""
        for key, arrays in self.groups.items():
            self.array_store.put(key, arrays)
        return self.manifest.model_copy(deep=True)


def migrate(manifest: Manifest, array_store: ArrayStore) -> Migrated:
    """Apply each migration from the manifest's format on."""
    migrated = Migrated(manifest.model_copy(deep=True), array_store)
    for number in range(manifest.format, FORMAT):
        MIGRATIONS[number](migrated)
        migrated.manifest.format = number + 1
    return migrated


def _from_format_1(version: Migrated) -> None:
    """Format 2 knows emptied sources by digest only, and no row's age counts from the future."""
    manifest = version.manifest
    if manifest.sources:
        manifest.sources = version.add("sources", to_arrays(_format_2_sources(version), SOURCES))
    for day in manifest.days.values():
        if day.latest > manifest.time:
            table = to_frame([version.read(day.table)], TRACKLETS)
            table["recorded"] = table["recorded"].clip(upper=manifest.time)
            day.table = version.add("table", to_arrays(table, TRACKLETS))
            day.oldest = min(day.oldest, manifest.time)


_FORMAT_1_SOURCES = {
    **dict.fromkeys(("content", "context", "place", "anchor", "tracks"), "str"),
    "first": "float64",
    "last": "float64",
    "revised": "bool",
    "erased": "bool",
}
_FORMAT_1_CONTEXT = (
    "timezone crops thumbnails camera tracklet queries start dated split drop_still ignore "
    "tracks.name tracks.digest "
    "detector.model detector.colour detector.size detector.confidence detector.rate"
)
"""Every field that the digest of a source's context covered, whatever its kind."""


def _format_2_sources(version: Migrated) -> pd.DataFrame:
    manifest = version.manifest
    old = to_frame([version.read(manifest.sources or "")], _FORMAT_1_SOURCES)
    columns = {name: TRACKLETS[name] for name in ("origin", "end", "digest")}
    rows = to_frame((version.read(day.table) for day in manifest.days.values()), columns)
    tracklets = np.bincount(rows["origin"], minlength=len(old))
    had_rows = old["erased"] | old["first"].notna()
    # Format 1 did not note which sources had rows that were too old, so all may have.
    retention = manifest.settings["retention_days"]
    return old.assign(
        context=old["context"] + " " + _FORMAT_1_CONTEXT,
        place=old["place"].map(fingerprint),
        url=old["place"].mask((tracklets == 0) & had_rows, ""),
        anchor=old["anchor"].map(_format_2_anchor),
        marks="",
        tracklets=tracklets,
        first_digest=first_digests(rows).reindex(old.index, fill_value=0),
        added=manifest.time,
        withheld=manifest.time - retention * DAY if retention else np.nan,
        erased_by_hash=old["erased"],
    )


def _format_2_anchor(anchor: str) -> str:
    """A crop folder's anchor was a crop's digest and name. No other's can show growth."""
    digest, _, name = anchor.partition("/")
    return f"{fingerprint(name)} -1 {digest}" if name else ""


MIGRATIONS: dict[int, Callable[[Migrated], None]] = {1: _from_format_1}
"""By the format that each starts from. None is ever removed."""
