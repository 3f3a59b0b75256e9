"""Bringing a store up to date: ingest, reconcile, match, publish."""

from collections.abc import Callable
from dataclasses import replace

from reid_core._support.errors import FetchError, InputError
from reid_core._support.executors import Executor
from reid_core._support.files import absolute
from reid_core.methods.runner import Runner
from reid_core.readers.labels import read_labels
from reid_core.runs import checks, erasure, retention
from reid_core.runs.contents import within
from reid_core.runs.corrections.in_runs import bind_groups, take_up
from reid_core.runs.entry import Entered, enter
from reid_core.runs.ingest import Batch, ingest
from reid_core.runs.labelling import relabel
from reid_core.runs.match import Matcher
from reid_core.runs.numbering import number_groups
from reid_core.runs.plan import Plan
from reid_core.runs.request import Outcome, Request
from reid_core.runs.working_copy import WorkingCopy
from reid_core.store.manifest import SetAside
from reid_core.store.store import Store
from reid_core.store.writer import Writer, writing


def update(
    request: Request, execute: Executor, announce: Callable[[Plan], None] = lambda plan: None
) -> Outcome:
    """Add what the store lacks, and publish one new version if anything has changed.

    ``announce`` is shown the plan before any heavy work.
    """
    store = Store(request.store)
    with writing(store) as writer:
        runner = Runner(writer.array_store, execute)
        try:
            plan = Plan(request, store, writer.base)
            announce(plan)
            plan.contents.compute(execute)
            outcome = plan.idle() or _next_version(plan, writer, runner)
        except (InputError, FetchError):
            # Whatever is wrong with the inputs, personal data must not stay past its time.
            erasure.expire_alone(writer, runner, request.settings)
            raise
        plan.contents.save(plan.inputs)
        writer.sweep()
    return outcome


def _next_version(plan: Plan, writer: Writer, runner: Runner) -> Outcome:
    """Ingest, reconcile, expire, match and number, and commit if any of it changed the store."""
    request, settings, base = plan.request, plan.settings, plan.base
    labels = read_labels(absolute(request.labels)) if request.labels else None
    plan.check_tracks()
    manifest = plan.migrated.write()
    manifest.settings = plan.settings_to_store()
    manifest.erases = False
    batch = ingest(plan, manifest, runner)
    manifest.set_aside = _still_set_aside(plan, batch)
    if plan.given.urls and (batch.arrivals or batch.set_aside):
        earlier = [inputs for inputs in manifest.inputs if inputs != plan.given]
        manifest.inputs = [*earlier, plan.given]

    working = WorkingCopy(manifest, runner)
    take_up(working, writer)
    entered = enter(batch, working, plan) if batch.arrivals else Entered()
    expired = retention.expire(working, plan.cutoff, settings)
    corrected, notes = entered.corrected, batch.notes
    if labels is not None:
        labelled = relabel(working, labels, base.next_key, settings.timezone)
        corrected, notes = corrected + labelled.corrected, notes + labelled.notes

    matcher = Matcher(working, settings, writer.discard)
    # The first train rows, or the loss of the last, change which rows are fitted at all.
    fits_other_rows = matcher.train_only != any(day.train for day in base.days.values())
    has_other_labels = corrected and matcher.method.reads_labels(settings)
    starts_afresh = request.refit or fits_other_rows or has_other_labels
    if starts_afresh:
        matcher.start_afresh()
    working.pack()
    if expired.relearn and not starts_afresh:
        matcher.relearn()
    matcher.match()
    bind_groups(working, take_up(working, writer))
    number_groups(working)
    working.save()
    checks.record_footage(manifest, base, batch.arrivals, runner)

    outcome = Outcome(
        request.store,
        base,
        added=entered.added,
        corrected=corrected,
        erased=expired.tracklets,
        waiting=plan.waiting + batch.waiting,
        too_old=entered.too_old,
        misdated=entered.misdated,
        rounds=matcher.rounds,
        set_aside=batch.set_aside,
        sources_read=len(batch.arrivals),
        tracklets_read=len(batch.rows),
        notes=notes,
    )
    if manifest.model_copy(update={"erases": base.erases}) == base:
        return outcome
    manifest.checks = checks.check_cameras(manifest, runner.array_store)
    return replace(outcome, manifest=writer.commit(manifest), published=True)


def _still_set_aside(plan: Plan, batch: Batch) -> list[SetAside]:
    """The broken sources, less those that have been mended or removed."""
    offered = {arrival.state for arrival in plan.inventory.offered}
    looked_at = {arrival.source.url for arrival in plan.inventory.offered}
    inputs = set(plan.inputs)

    def stands(entry: SetAside) -> bool:
        if entry.url in looked_at or within(entry.url, inputs):
            return entry.state in offered and entry.state in plan.inventory.broken
        return True

    entries = [*filter(stands, plan.base.set_aside), *batch.set_aside]
    if plan.given.urls and not plan.anything_usable({entry.state for entry in entries}):
        reasons = [entry.reason for entry in entries if entry.state in offered]
        more = f" ({len(reasons) - 1} more files cannot be read.)" if len(reasons) > 1 else ""
        raise InputError(reasons[0] + more)
    return entries
