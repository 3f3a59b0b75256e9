"""Bringing a store up to date: ingest, match, publish."""

from dataclasses import replace

import pandas as pd

from reid_core.errors import InputError
from reid_core.files import absolute
from reid_core.readers.labels import attach, read_labels
from reid_core.runner import Executor, Runner
from reid_core.runs.contents import within
from reid_core.runs.erasure import expire
from reid_core.runs.ingest import Batch, ingest
from reid_core.runs.ledger import Ledger
from reid_core.runs.numbering import number_groups
from reid_core.runs.reconcile import enter
from reid_core.runs.request import Outcome, Request
from reid_core.runs.survey import Survey
from reid_core.runs.windows import Matcher
from reid_core.store.manifest import SetAside
from reid_core.store.store import Store
from reid_core.store.writer import Writer, writing


def update(request: Request, execute: Executor) -> Outcome:
    """Add what the store lacks, and publish one new version if anything has changed."""
    store = Store(request.store)
    with writing(store) as writer:
        survey = Survey(request, store, writer.base)
        survey.contents.compute(execute)
        outcome = survey.idle() or _next_version(survey, writer, Runner(writer.shelf, execute))
        survey.contents.save(survey.inputs)
        writer.sweep()
    return outcome


def _next_version(survey: Survey, writer: Writer, runner: Runner) -> Outcome:
    request, settings, base = survey.request, survey.settings, writer.base
    labels = read_labels(absolute(request.labels)) if request.labels else None
    manifest = base.model_copy(update={"settings": survey.settings_to_store()}, deep=True)
    survey.check_tracks()
    batch = ingest(survey, manifest, runner)
    manifest.set_aside = _still_set_aside(survey, batch)

    ledger = Ledger(manifest, runner)
    added = corrected = 0
    if batch.arrivals:
        horizon = settings.horizon_hours * 3600
        added, corrected = enter(batch, ledger, horizon=horizon, cutoff=survey.cutoff)
        if survey.given.urls:
            earlier = [inputs for inputs in manifest.inputs if inputs != survey.given]
            manifest.inputs = [*earlier, survey.given]
    erased, relearn = expire(ledger, survey.cutoff, settings)
    if labels is not None:
        corrected += _relabel(ledger, labels, base.next_key)

    matcher = Matcher(ledger, settings, writer.discard)
    # The first train rows, or the loss of the last, change which rows are fitted at all.
    turned = matcher.train_only != any(day.train for day in base.days.values())
    if request.refit or turned or (corrected and matcher.method.reads_labels(settings)):
        ledger.load()
        ledger.rows["group"] = -1
        manifest.model, relearn = {}, False
    ledger.pack()
    if relearn:
        matcher.relearn()
    matcher.match()
    number_groups(ledger)
    ledger.save()

    outcome = Outcome(
        base,
        added=added,
        corrected=corrected,
        erased=erased,
        waiting=survey.waiting + batch.waiting,
        rounds=matcher.rounds,
        set_aside=batch.set_aside,
    )
    if manifest == base:
        return outcome
    manifest.erases = erased > 0
    return replace(outcome, manifest=writer.commit(manifest), published=True)


def _still_set_aside(survey: Survey, batch: Batch) -> list[SetAside]:
    """The broken sources, less those that have been mended or removed."""
    offered, inputs = {arrival.state for arrival in survey.offered}, set(survey.inputs)
    entries = [
        entry
        for entry in (*survey.base.set_aside, *batch.set_aside)
        if entry.state in offered or not within(entry.url, inputs)
    ]
    if not survey.anything_usable({entry.state for entry in entries}):
        reasons = [entry.reason for entry in entries if entry.state in offered]
        more = f" ({len(reasons) - 1} more files cannot be read.)" if len(reasons) > 1 else ""
        raise InputError(reasons[0] + more)
    return entries


def _relabel(ledger: Ledger, labels: pd.DataFrame, first_new_key: int) -> int:
    """Returns the number of earlier tracklets whose label has changed."""
    ledger.load()
    before = ledger.rows["label"]
    ledger.rows["label"] = after = attach(ledger.rows, labels)
    return int(((before != after) & (ledger.rows["key"] < first_new_key)).sum())
