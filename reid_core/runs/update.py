"""Bringing a store up to date: ingest, match, publish."""

from dataclasses import replace

import pandas as pd

from reid_core._support.errors import InputError
from reid_core._support.executors import Executor
from reid_core._support.files import absolute
from reid_core.methods.runner import Runner
from reid_core.readers.labels import attach, read_labels
from reid_core.runs.contents import within
from reid_core.runs.erasure import expire
from reid_core.runs.ingest import Batch, ingest
from reid_core.runs.match import Matcher
from reid_core.runs.numbering import number_groups
from reid_core.runs.plan import Plan
from reid_core.runs.reconcile import enter
from reid_core.runs.request import Outcome, Request
from reid_core.runs.working_copy import WorkingCopy
from reid_core.store.manifest import SetAside
from reid_core.store.store import Store
from reid_core.store.writer import Writer, writing


def update(request: Request, execute: Executor) -> Outcome:
    """Add what the store lacks, and publish one new version if anything has changed."""
    store = Store(request.store)
    with writing(store) as writer:
        plan = Plan(request, store, writer.base)
        plan.contents.compute(execute)
        outcome = plan.idle() or _next_version(plan, writer, Runner(writer.array_store, execute))
        plan.contents.save(plan.inputs)
        writer.sweep()
    return outcome


def _next_version(plan: Plan, writer: Writer, runner: Runner) -> Outcome:
    request, settings, base = plan.request, plan.settings, writer.base
    labels = read_labels(absolute(request.labels)) if request.labels else None
    manifest = base.model_copy(update={"settings": plan.settings_to_store()}, deep=True)
    plan.check_tracks()
    batch = ingest(plan, manifest, runner)
    manifest.set_aside = _still_set_aside(plan, batch)

    working = WorkingCopy(manifest, runner)
    added = corrected = 0
    if batch.arrivals:
        horizon = settings.horizon_hours * 3600
        added, corrected = enter(batch, working, horizon=horizon, cutoff=plan.cutoff)
        if plan.given.urls:
            earlier = [inputs for inputs in manifest.inputs if inputs != plan.given]
            manifest.inputs = [*earlier, plan.given]
    erased, relearn = expire(working, plan.cutoff, settings)
    if labels is not None:
        corrected += _relabel(working, labels, base.next_key)

    matcher = Matcher(working, settings, writer.discard)
    # The first train rows, or the loss of the last, change which rows are fitted at all.
    turned = matcher.train_only != any(day.train for day in base.days.values())
    if request.refit or turned or (corrected and matcher.method.reads_labels(settings)):
        working.load()
        working.rows["group"] = -1
        manifest.model, relearn = {}, False
    working.pack()
    if relearn:
        matcher.relearn()
    matcher.match()
    number_groups(working)
    working.save()

    outcome = Outcome(
        base,
        added=added,
        corrected=corrected,
        erased=erased,
        waiting=plan.waiting + batch.waiting,
        rounds=matcher.rounds,
        set_aside=batch.set_aside,
    )
    if manifest == base:
        return outcome
    manifest.erases = erased > 0
    return replace(outcome, manifest=writer.commit(manifest), published=True)


def _still_set_aside(plan: Plan, batch: Batch) -> list[SetAside]:
    """The broken sources, less those that have been mended or removed."""
    offered, inputs = {arrival.state for arrival in plan.offered}, set(plan.inputs)
    entries = [
        entry
        for entry in (*plan.base.set_aside, *batch.set_aside)
        if entry.state in offered or not within(entry.url, inputs)
    ]
    if not plan.anything_usable({entry.state for entry in entries}):
        reasons = [entry.reason for entry in entries if entry.state in offered]
        more = f" ({len(reasons) - 1} more files cannot be read.)" if len(reasons) > 1 else ""
        raise InputError(reasons[0] + more)
    return entries


def _relabel(working: WorkingCopy, labels: pd.DataFrame, first_new_key: int) -> int:
    """Returns the number of earlier tracklets whose label has changed."""
    working.load()
    before = working.rows["label"]
    working.rows["label"] = after = attach(working.rows, labels)
    return int(((before != after) & (working.rows["key"] < first_new_key)).sum())
