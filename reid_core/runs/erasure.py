"""Erasing tracklets from every version: on request, and when their retention ends."""

from pathlib import Path

import pandas as pd

from reid_core._support.errors import InputError
from reid_core._support.executors import Executor, Threads
from reid_core.methods.runner import Runner
from reid_core.runs.match import Matcher, horizon_of
from reid_core.runs.working_copy import WorkingCopy
from reid_core.settings import Settings
from reid_core.settings.loading import resolve
from reid_core.store.arrays import ArrayStore
from reid_core.store.manifest import DAY
from reid_core.store.store import Store
from reid_core.store.writer import writing
from reid_core.tracklets.times import FIRST_DATE


def forget(
    location: str | Path,
    *,
    identity: int | None = None,
    camera: str | None = None,
    before: float | None = None,
    dry_run: bool = False,
    execute: Executor | None = None,
) -> pd.DataFrame:
    """Erase a person's, a camera's or a period's tracklets, and return their rows.

    Everyone else keeps their identity. The model is learned again without the erased rows.
    """
    if sum(choice is not None for choice in (identity, camera, before)) != 1:
        raise InputError("Choose what to forget: one of --identity, --camera and --before.")
    store = Store(location)
    published = store.published()
    if dry_run:
        working = WorkingCopy(published, Runner(ArrayStore(store.url)))
        working.load()
        return working.rows[_chosen(working.rows, identity, camera, before)]
    with writing(store) as writer:
        # An erasure that was cut short has left arrays behind, whatever this one finds.
        writer.sweep()
        manifest = writer.base.model_copy(update={"erases": True}, deep=True)
        working = WorkingCopy(manifest, Runner(writer.array_store, execute or Threads()))
        working.load()
        chosen = _chosen(working.rows, identity, camera, before)
        erased = working.rows[chosen]
        if len(erased):
            _erase(working, chosen, banned=chosen)
            working.pack()
            Matcher(working, resolve(manifest.settings, {}), writer.discard).relearn()
            working.save()
            writer.commit(manifest)
            writer.sweep()
    return erased


def expire(working: WorkingCopy, cutoff: float, settings: Settings) -> tuple[int, bool]:
    """Drop the rows recorded before the cutoff.

    Returns their number, and whether the model still rests on them and must be learned again.
    """
    manifest, reach = working.manifest, 2 * horizon_of(settings)
    manifest.changes = [entry for entry in manifest.changes if entry.time >= cutoff]
    days = [number for number, day in manifest.days.items() if day.oldest < cutoff]
    working.load((number * DAY - reach, (number + 1) * DAY + reach) for number in days)
    expired = working.rows["recorded"] < cutoff
    if not expired.any():
        return 0, False
    gone = working.rows[expired]
    # A dated row stays too old; one without a date would look new if it came again.
    _erase(working, expired, banned=expired & (working.rows["recorded"] != working.rows["start"]))
    stored = manifest.cameras
    emptied = any(stored.get(name) == n for name, n in gone["camera"].value_counts().items())
    recent = gone["moment"].max() > max(day.latest for day in manifest.days.values()) - reach
    # The PCA of wide features is kept from run to run, and may span the few rows it was fitted on.
    if relearn := bool(emptied or recent or "projection" in manifest.model):
        working.load()
    return len(gone), relearn


def _chosen(
    rows: pd.DataFrame, identity: int | None, camera: str | None, before: float | None
) -> pd.Series:
    if before is not None:
        if before >= FIRST_DATE:
            return rows["recorded"] < before
        if not (rows["start"] < FIRST_DATE).any():
            raise InputError(
                f"--before {before:.0f} counts seconds into a recording, and the store has no "
                "such times. Give a date, such as 2026-03-01."
            )
        return (rows["start"] < before) & (rows["clock"] == "")
    if camera is not None:
        chosen, remedy = rows["camera"] == camera, "`reidnet status` lists the cameras."
    else:
        chosen = (rows["identity"] == identity) & (rows["identity"] >= 0)
        remedy = "If it was merged into another, `reidnet export --what changes` says which."
    if not chosen.any():
        what = f"identity {identity}" if camera is None else f"camera '{camera}'"
        raise InputError(f"The store has no {what}. {remedy}")
    return chosen


def _erase(working: WorkingCopy, chosen: pd.Series, banned: pd.Series) -> None:
    """Drop rows, mark their sources, and keep the 64-bit digests of those to be banned."""
    rows, sources = working.rows, working.sources
    sources["erased"] |= sources["place"].isin(sources["place"][rows["origin"][chosen].unique()])
    working.ban(rows[banned])
    working.drop(chosen)
