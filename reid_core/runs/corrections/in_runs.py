"""A writer's part: it publishes what corrections have changed, and makes its fits obey them."""

import numpy as np
import pandas as pd

from reid_core._support.types import Array
from reid_core.runs.corrections.corrector import pending_changes
from reid_core.runs.corrections.regrouping import regroup
from reid_core.runs.corrections.ties import Ties
from reid_core.runs.match import horizon_of
from reid_core.runs.working_copy import WorkingCopy
from reid_core.settings.loading import resolve
from reid_core.store.changes import after_changes
from reid_core.store.corrections import Log
from reid_core.store.manifest import DAY
from reid_core.store.writer import Writer


def take_up(working: WorkingCopy, writer: Writer) -> Log:
    """Give the working copy the identities that readers already see. Returns the log.

    A run calls it before its fits, so that they start from those identities, and again after them,
    so that it gives nobody else an id that a correction has given out in the meantime.
    """
    log, manifest = Log().caught_up(writer.nodes), working.manifest
    changes = pending_changes(writer.base, writer.array_store, log)
    changes = changes[changes["number"] > manifest.corrections]
    manifest.corrections, working.ties = len(log), Ties(log.standing)
    if changes.empty:
        return log
    _load_whole(working, log, changes["key"].to_numpy())

    rows = working.rows
    given_out = max(int(changes["new"].max()) + 1 - manifest.next_identity, 0)
    is_refitted = rows["group"] >= manifest.next_identity
    manifest.next_identity += given_out
    identity = after_changes(rows, changes)["identity"]
    group = np.select([is_refitted, rows["group"] < 0], [rows["group"] + given_out, -1], identity)
    working.assign(rows.index, identity=identity, group=group)
    working.note_changes(changes, float(changes["time"].max()))
    return log


def bind_groups(working: WorkingCopy, log: Log) -> None:
    """Make the groups that any method has found obey the standing answers."""
    rows, manifest = working.rows, working.manifest
    refitted = rows["key"][rows["group"] >= manifest.next_identity]
    named = np.intersect1d(refitted, [*log.named("same"), *log.named("different")])
    if not len(named):
        return
    rows = _load_whole(working, log, named)
    rows = rows[rows["group"] >= 0]
    array_store, group = working.runner.array_store, rows["group"].to_numpy()
    bound = regroup(rows, group, working.ties, manifest, array_store)
    # All these now count as refitted, so each takes over the id that most of it had.
    working.assign(rows.index, group=working.rows["group"].max() + 1 + bound)


def _load_whole(working: WorkingCopy, log: Log, keys: Array) -> pd.DataFrame:
    """Load and return the groups of some tracklets, and those that "same" ties to them.

    Such a tie can stretch an identity beyond the horizon, to days that a run would not load. An
    undone tie counts too, since its other end may be the rest of an identity that is being parted.
    """
    said = [entry.keys for entry in log.entries if entry.answer == "same"]
    same = np.array(said, np.int64).reshape(-1, 2)
    while True:
        _load_around(working, keys)
        rows = working.rows
        groups = rows["group"][rows["key"].isin(keys)]
        members = rows[rows["group"].isin(groups[groups >= 0])]
        tied = same[np.isin(same, members["key"]).any(axis=1)]
        if np.isin(tied, keys).all():
            return members
        keys = np.union1d(keys, tied)


def _load_around(working: WorkingCopy, keys: Array) -> None:
    """Load some tracklets, and all within a horizon of them."""
    if len(missing := np.setdiff1d(keys, working.rows["key"])):
        working.load(
            (number * DAY, number * DAY)
            for number, day in working.manifest.days.items()
            if np.isin(missing, working.group(day.table)["key"]).any()
        )
    horizon = horizon_of(resolve(working.manifest.settings, {}))
    moments = working.rows["moment"][working.rows["key"].isin(keys)]
    working.load((moment - horizon, moment + horizon) for moment in moments)
