"""Reading a run's arrivals into parts, a task for each large source or batch of small ones."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from reid_core._support.errors import InputError
from reid_core._support.release import release
from reid_core._support.types import Array
from reid_core._support.wording import some_of
from reid_core.methods.runner import Runner
from reid_core.readers.reading import prepare
from reid_core.readers.source import Source
from reid_core.runs.contents import batches
from reid_core.runs.plan import Plan
from reid_core.runs.read_step import ROWS, Read, read_arrivals
from reid_core.runs.reconcile.sightings import SKETCH_WIDTH
from reid_core.runs.sections import read_sections
from reid_core.runs.site_clock import misfits
from reid_core.runs.sources import Arrival
from reid_core.settings import Settings
from reid_core.store.arrays import Ref
from reid_core.store.manifest import Manifest, SetAside
from reid_core.store.tables import to_frame
from reid_core.tracklets.spelling import respell
from reid_core.vision.places import marks_in

_TASK_BYTES = 2**20  # A megabyte of crops takes seconds to embed, against milliseconds for a task.


@dataclass(frozen=True)
class Batch:
    """What a run has read.

    Attributes
    ----------
    rows : the columns of `read_step.ROWS`, where ``arrival`` indexes ``arrivals``.
    looks : (rows, `SKETCH_WIDTH`) the sketch of each row's features.
    part_sizes : how many rows each new part holds, those of refused sources included.
    waiting : how many sources changed while they were being read.
    notes : what was left out of which source, for the user.
    """

    arrivals: list[Arrival]
    rows: pd.DataFrame
    looks: Array
    has_boxes: bool
    part_sizes: dict[str, int]
    set_aside: list[SetAside]
    waiting: int
    notes: list[str]


def ingest(plan: Plan, manifest: Manifest, runner: Runner) -> Batch:
    """Read the arrivals. The first to hold tracklets fixes the manifest's kind of features."""
    arrivals = sorted(plan.inventory.arrivals, key=lambda arrival: not arrival.source.embedded)
    embedder = _embedder(plan, manifest)
    accepted: list[Arrival] = []
    noted: dict[str, list[str]] = defaultdict(list)
    set_aside, waiting, has_boxes = [], 0, False
    frames, looks = [to_frame([], ROWS)], [np.empty((0, SKETCH_WIDTH), np.float32)]
    for task, read in _read_all(arrivals, plan.settings, embedder, runner):
        number = np.full(len(task), -1)
        for place, (arrival, receipt) in enumerate(zip(task, read.receipts, strict=True)):
            fault = receipt.fault or _admit(manifest, arrival.source, receipt.width, embedder)
            if receipt.changed:
                waiting += 1
            elif fault:
                set_aside.append(_set_aside(arrival, fault))
            else:
                number[place] = len(accepted)
                has_boxes |= receipt.has_boxes
                for note in receipt.notes:
                    noted[note].append(arrival.source.name)
                accepted.append(
                    replace(arrival, anchor=receipt.anchor, grown_from=receipt.grown_from)
                )
        frames.append(read.rows.assign(arrival=number[read.rows["arrival"]]))
        looks.append(read.looks)
    rows = pd.concat(frames, ignore_index=True)
    is_accepted = (rows["arrival"] >= 0).to_numpy()
    rows["camera"] = respell(rows["camera"], manifest.cameras)
    batch = Batch(
        arrivals=accepted,
        rows=rows[is_accepted].reset_index(drop=True),
        looks=np.vstack(looks)[is_accepted],
        has_boxes=has_boxes,
        part_sizes=(rows.groupby("part")["offset"].max() + 1).to_dict(),
        set_aside=set_aside,
        waiting=waiting,
        notes=[f"{some_of(names, 3)}: {note}" for note, names in noted.items()],
    )
    known = set(plan.known["content"])
    revisions = {n for n, each in enumerate(accepted) if each.earlier or each.content in known}
    return _without(batch, misfits(batch.rows, revisions, manifest, runner.array_store))


def _without(batch: Batch, faults: dict[int, str]) -> Batch:
    """The batch with some of its arrivals set aside, given the fault of each."""
    if not faults:
        return batch
    is_kept = ~np.isin(np.arange(len(batch.arrivals)), list(faults))
    kept_rows = is_kept[batch.rows["arrival"]]
    rows = batch.rows[kept_rows].reset_index(drop=True)
    refused = [(batch.arrivals[number], fault) for number, fault in faults.items()]
    return replace(
        batch,
        arrivals=list(compress(batch.arrivals, is_kept)),
        rows=rows.assign(arrival=(is_kept.cumsum() - 1)[rows["arrival"]]),
        looks=batch.looks[kept_rows],
        set_aside=batch.set_aside
        + [_set_aside(each, f"{each.source.name}: {fault}") for each, fault in refused],
    )


def _embedder(plan: Plan, manifest: Manifest) -> dict[str, Any] | None:
    """The description of the run's embedder, if it needs one, checked against the store's."""
    sources = [arrival.source for arrival in plan.inventory.arrivals]
    changed = bool(manifest.embedder) and plan.settings.embedder != plan.before.embedder
    embedder = prepare(plan.settings, sources, check_embedder=changed)
    if embedder and manifest.embedder and embedder != manifest.embedder:
        raise InputError(
            f"This store's features come from {plan.before.embedder.model}, and those of "
            f"{plan.settings.embedder.model}, or of other preprocessing, do not compare with "
            "them. Keep the store's embedder, or use a new store."
        )
    return embedder


def _admit(manifest: Manifest, source: Source, width: int, embedder: dict[str, Any] | None) -> str:
    """Why a source's features, ``width`` wide, cannot join the store's, if they cannot."""
    if not width:
        return ""
    embedder = embedder if source.embedded else None
    if manifest.dimensions is None:
        manifest.dimensions, manifest.embedder = width, embedder
    if embedder and not manifest.embedder:
        fault = "embedded footage cannot join a store of ready-made features. Use a new store."
    elif manifest.embedder and not embedder:
        fault = "ready-made features cannot join a store of embedded footage. Use a new store."
    elif width != manifest.dimensions:
        fault = (
            f"its features have {width} dimensions, and the store's have {manifest.dimensions}. "
            "Use the same model, or a new store."
        )
    else:
        return ""
    return f"{source.name}: {fault}"


def _set_aside(arrival: Arrival, reason: str) -> SetAside:
    name, url = arrival.source.name, arrival.source.url
    return SetAside(name=name, url=url, state=arrival.state, reason=reason, release=release())


def _read_all(
    arrivals: list[Arrival], settings: Settings, embedder: object, runner: Runner
) -> Iterator[tuple[list[Arrival], Read]]:
    sized = ((arrival, sum(file.size for file in arrival.source.files)) for arrival in arrivals)
    tasks = list(batches(sized, most=_TASK_BYTES))
    keys = [runner.record_key(read_arrivals, task, embedder) for task in tasks]
    sections = read_sections([arrival.source for arrival in arrivals], settings, embedder, runner)
    calls = {
        f"{task[0].source.name} ({number})": partial(
            read_arrivals,
            runner.array_store,
            key,
            task,
            settings,
            [[*sections.get(arrival.source.url, {}).values()] for arrival in task],
        )
        for number, (key, task) in enumerate(zip(keys, tasks, strict=True), 1)
    }
    if calls:
        runner.execute("ingest", calls)
    for key, task in zip(keys, tasks, strict=True):
        marked = [replace(each, marks=marks_in(sections.get(each.source.url, ()))) for each in task]
        yield marked, Read.from_arrays(Ref(runner.array_store, key))
