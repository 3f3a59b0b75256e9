"""Erasing the tracklets that are older than ``retention_days``."""

import time
from dataclasses import dataclass

from reid_core.runs.match import horizon_of
from reid_core.runs.working_copy import WorkingCopy
from reid_core.settings import Settings
from reid_core.store.manifest import DAY, Manifest

_BUSY_SHARE = 0.25
"""A day with fewer than this share of the busiest day's tracklets leaves little mark on the model,
which keeps what it has learned from four times as many rows."""


@dataclass(frozen=True)
class Expired:
    """How many tracklets expired, and whether the model rests on them and must be learned again."""

    tracklets: int = 0
    relearn: bool = False


def expire(working: WorkingCopy, cutoff: float, settings: Settings) -> Expired:
    """Drop the rows that were recorded before the cutoff, in seconds since 1970."""
    manifest, reach = working.manifest, 2 * horizon_of(settings)
    manifest.changes = [entry for entry in manifest.changes if entry.time >= cutoff]
    days = [number for number, day in manifest.days.items() if day.oldest < cutoff]
    working.load((number * DAY - reach, (number + 1) * DAY + reach) for number in days)
    expired = working.rows[working.rows["recorded"] < cutoff]
    if expired.empty:
        return Expired()

    # A row with a true date stays too old. One without would look new if it came again.
    is_dated = expired["recorded"] == expired["start"]
    working.withhold(expired[is_dated])
    working.bury(working.sightings(expired[~is_dated]), with_boxes=False)
    working.erase(expired.index)

    stored = manifest.cameras
    lost = expired["camera"].value_counts()
    empties_a_camera = any(stored.get(camera) == count for camera, count in lost.items())
    taught_the_model = expired["moment"].max() > _latest_busy_moment(manifest) - reach
    # The PCA of wide features is kept from run to run, and may span the few rows it was fitted on.
    relearn = bool(empties_a_camera or taught_the_model or "projection" in manifest.model)
    if relearn:
        working.load()
    return Expired(len(expired), relearn)


def cutoff_for(retention_days: float | None) -> float:
    """Tracklets recorded before this are past their retention."""
    return time.time() - retention_days * DAY if retention_days else float("-inf")


def is_due(manifest: Manifest, cutoff: float) -> bool:
    """Whether a version holds any tracklet that was recorded before the cutoff."""
    return any(day.oldest < cutoff for day in manifest.days.values())


def _latest_busy_moment(manifest: Manifest) -> float:
    sizes = {day.latest: sum(day.cameras.values()) for day in manifest.days.values()}
    least = _BUSY_SHARE * max(sizes.values(), default=0)
    return max((moment for moment, size in sizes.items() if size >= least), default=-float("inf"))
