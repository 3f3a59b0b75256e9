"""Publishing a version that only erases, and removing every earlier one."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from reid_core._support.errors import InputError
from reid_core._support.executors import Executor, Threads
from reid_core.methods.runner import Runner
from reid_core.runs import checks, retention, timeline
from reid_core.runs.contents import Contents
from reid_core.runs.corrections.corrector import pending_changes
from reid_core.runs.corrections.in_runs import take_up
from reid_core.runs.match import Matcher
from reid_core.runs.working_copy import WorkingCopy
from reid_core.settings.loading import resolve
from reid_core.store.arrays import ArrayStore
from reid_core.store.changes import after_changes
from reid_core.store.corrections import Log
from reid_core.store.migrations import migrate
from reid_core.store.store import Store
from reid_core.store.tables import TRACKLETS, to_frame
from reid_core.store.writer import Writer, writing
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

    Give one of the three; ``before`` is in seconds. Everyone else keeps their identity. The model
    is learned again without the erased rows.
    """
    store = Store(location)
    published = store.published()
    if dry_run:
        version = migrate(published, ArrayStore(store.url))
        tables = (version.read(day.table) for day in version.manifest.days.values())
        changes = pending_changes(published, version.array_store, Log().caught_up(store.nodes))
        return _chosen(
            after_changes(to_frame(tables, TRACKLETS), changes), identity, camera, before
        )
    with writing(store) as writer:
        # An erasure that was cut short has left arrays behind, whatever this one finds.
        writer.sweep()
        working = _working_copy(writer, Runner(writer.array_store, execute or Threads()))
        working.load()
        erased = _chosen(working.rows, identity, camera, before)
        if len(erased):
            working.bury(working.sightings(erased))
            working.erase(erased.index)
            _publish(working, writer, relearn=True)
    return erased


def expire_alone(writer: Writer, runner: Runner, requested: Mapping[str, Any]) -> None:
    """Apply a store's retention, and nothing else, for a run that has failed.

    If the run's ``requested`` settings would have raised the retention, the higher one holds.
    """
    stored = writer.base.settings.get("retention_days")
    wanted = resolve(writer.base.settings, requested).retention_days
    if not (stored and wanted):
        return
    cutoff = retention.cutoff_for(max(stored, wanted))
    if retention.is_due(writer.base, cutoff):
        working = _working_copy(writer, runner)
        expired = retention.expire(working, cutoff, resolve(writer.base.settings, {}))
        _publish(working, writer, relearn=expired.relearn)


def _working_copy(writer: Writer, runner: Runner) -> WorkingCopy:
    working = WorkingCopy(migrate(writer.base, writer.array_store).write(), runner)
    take_up(working, writer)
    return working


def _publish(working: WorkingCopy, writer: Writer, *, relearn: bool) -> None:
    working.pack()
    if relearn:
        Matcher(working, resolve(working.manifest.settings, {}), writer.discard).relearn()
    take_up(working, writer)
    working.save()
    checks.record_footage(working.manifest, writer.base, [], working.runner)
    working.manifest.checks = checks.check_cameras(working.manifest, writer.array_store)
    Contents(writer.nodes).save()  # A cache of format 1 holds the files' names.
    writer.commit(working.manifest)
    writer.sweep()


def _chosen(
    rows: pd.DataFrame, identity: int | None, camera: str | None, before: float | None
) -> pd.DataFrame:
    if before is not None:
        return _started_before(rows, before)
    if camera is not None:
        chosen = rows[rows["camera"] == camera]
        fault = f"no camera '{camera}'. `reidnet status` lists the cameras."
    else:
        chosen = rows[(rows["identity"] == identity) & (rows["identity"] >= 0)]
        fault = (
            f"no identity {identity}. "
            "If it was merged into another, `reidnet export --what changes` says which."
        )
    if chosen.empty:
        raise InputError(f"The store has {fault}")
    return chosen


def _started_before(rows: pd.DataFrame, before: float) -> pd.DataFrame:
    if before >= FIRST_DATE:
        dated_before = timeline.is_dated(rows) & (rows["start"] < before)
        return rows[dated_before | (rows["recorded"] < before)]
    if not (rows["start"] < FIRST_DATE).any():
        raise InputError(
            f"`before` {before:.0f} counts seconds into a recording, and the store has no "
            "such times. Give a date, such as 2026-03-01."
        )
    return rows[(rows["start"] < before) & (rows["clock"] == "")]
