"""Reading sources into parts, a task per file or batch."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from io import BytesIO
from itertools import count
from typing import Any

import numpy as np
import pandas as pd

from reid_core._support import limits
from reid_core._support.cpus import step_cores
from reid_core._support.errors import FetchError, InputError, naming
from reid_core._support.files import exists, find_file
from reid_core._support.fingerprint import fingerprint
from reid_core._support.types import Array, Arrays
from reid_core.methods.runner import Runner
from reid_core.readers.reading import prepare, read
from reid_core.readers.source import Source
from reid_core.runs.contents import batches
from reid_core.runs.match import horizon_of
from reid_core.runs.plan import Arrival, Plan
from reid_core.runs.working_copy import moments
from reid_core.settings import Settings
from reid_core.store import parts
from reid_core.store.arrays import ArrayStore, Ref
from reid_core.store.manifest import DAY, Manifest, SetAside
from reid_core.store.tables import TRACKLETS, to_frame
from reid_core.tracklets.table import COLUMNS, Tracklets, digests

_READ = {name: TRACKLETS[name] for name in (*COLUMNS, "dated", "position", "digest", "part")}
_READ |= {"offset": "int64", "arrival": "int64"}
_CHANGED = "changed while it was being read"


@dataclass(frozen=True)
class Batch:
    """What was read. The column ``arrival`` of ``rows`` indexes ``arrivals``."""

    arrivals: list[Arrival]
    rows: pd.DataFrame
    part_sizes: dict[str, int]
    set_aside: list[SetAside]
    waiting: int


def ingest(plan: Plan, manifest: Manifest, runner: Runner) -> Batch:
    """Read the arrivals. The first to hold tracklets fixes the store's kind of features."""
    arrivals = sorted(plan.arrivals, key=lambda arrival: not arrival.source.embedded)
    embedder = _embedder(plan, manifest)
    accepted: list[Arrival] = []
    frames, set_aside, waiting = [to_frame([], _READ)], [], 0
    for group, found in _read_all(arrivals, plan.settings, embedder, runner):
        number = np.full(len(group), -1)
        for index, arrival in enumerate(group):
            source, fault, width = arrival.source, found["fault"][index], found["width"][index]
            if width and not fault:
                fault = _admit(manifest, source, int(width), embedder if source.embedded else None)
            if fault == _CHANGED:
                waiting += 1
            elif fault:
                entry = {"name": source.name, "url": source.url, "state": arrival.state}
                set_aside.append(SetAside(**entry, reason=fault))
            else:
                number[index] = len(accepted)
                accepted.append(arrival)
        rows = pd.read_feather(BytesIO(found["rows"].data))
        frames.append(rows.assign(arrival=number[rows["arrival"]]))
    rows = pd.concat(frames, ignore_index=True)
    sizes = (rows.groupby("part")["offset"].max() + 1).to_dict()
    return Batch(accepted, rows[rows["arrival"] >= 0], sizes, set_aside, waiting)


def _embedder(plan: Plan, manifest: Manifest) -> dict[str, Any] | None:
    sources = [arrival.source for arrival in plan.arrivals]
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
    """Why these features cannot join the store's, if they cannot."""
    if manifest.dimensions is None:
        manifest.dimensions, manifest.embedder = width, embedder
    if embedder != manifest.embedder:
        kinds = ["ready-made features", "embedded footage"][:: -1 if embedder else 1]
        return f"{source.name}: {kinds[0]} cannot join a store of {kinds[1]}. Use a new store."
    if width != manifest.dimensions:
        return (
            f"{source.name}: its features have {width} dimensions, and the store's have "
            f"{manifest.dimensions}. Use the same model, or a new store."
        )
    return ""


def _read_all(
    arrivals: list[Arrival], settings: Settings, embedder: object, runner: Runner
) -> list[tuple[list[Arrival], Ref]]:
    sized = ((arrival, sum(file.size for file in arrival.source.files)) for arrival in arrivals)
    groups = list(batches(sized, most=2**20))
    if not groups:
        return []
    keys = [
        runner.key(read, [(a.state, a.source.name, a.source.files) for a in group], embedder)
        for group in groups
    ]
    calls = {
        f"{group[0].source.name} ({number})": partial(
            _read_group, runner.array_store, key, [a.source for a in group], settings
        )
        for number, key, group in zip(count(1), keys, groups)
    }
    runner.execute("ingest", calls)
    return [(group, Ref(runner.array_store, key)) for group, key in zip(groups, keys, strict=True)]


def _read_group(
    array_store: ArrayStore, key: str, sources: Sequence[Source], settings: Settings
) -> None:
    """Write the sources' parts, and then under ``key`` their rows and each one's fault."""
    if array_store.has(key):
        return
    tables: dict[int, Tracklets] = {}
    faults = [""] * len(sources)
    for index, source in enumerate(sources):
        try:
            tables[index] = read(source, settings, threads=step_cores())
        except InputError as error:
            faults[index] = str(error)
        except FetchError:
            if all(exists(file.url) for file in source.files):
                raise
            faults[index] = _CHANGED
        if len(source.files) == 1 and find_file(source.files[0].url) != source.files[0]:
            faults[index] = _CHANGED
    tables = {index: table for index, table in tables.items() if len(table) and not faults[index]}
    for index, table in tables.items():
        with naming(sources[index].name):
            _check_crowding(table.rows, horizon_of(settings))
    widths = [tables[i].features.shape[1] if i in tables else 0 for i in range(len(sources))]
    rows = _write_parts(array_store, tables) if tables else to_frame([], _READ)
    # As Arrow's bytes, since text in Zarr arrays costs a Python object a cell.
    rows[[*_READ]].astype(_READ).to_feather(packed := BytesIO(), compression="uncompressed")
    outcome = {"fault": np.array(faults), "width": np.array(widths)}
    array_store.put(key, {"rows": np.frombuffer(packed.getbuffer(), np.uint8), **outcome})


def _check_crowding(rows: pd.DataFrame, horizon: float) -> None:
    """Refuse a table that no fit could take, before the time and memory that storing it costs."""
    if len(rows) > limits.ROWS_PER_FIT:
        placed = np.sort(moments(rows.assign(arrival=0))[rows["split"] == "train"])
        counts = np.searchsorted(placed, placed + horizon) - np.arange(len(placed))
        limits.check_fit(counts.max(initial=0))


def _write_parts(array_store: ArrayStore, tables: dict[int, Tracklets]) -> pd.DataFrame:
    rows = pd.concat(
        (
            table.rows.assign(
                arrival=index,
                position=np.arange(len(table)),
                digest=digests(table.features),
                width=table.features.shape[1],
            )
            for index, table in tables.items()
        ),
        ignore_index=True,
    )
    day = (rows["start"] // DAY).where(rows["clock"] == "")
    groups = rows.groupby(["width", "camera", day], dropna=False)
    keys = np.empty(len(rows), object)
    arrival, position = rows["arrival"].to_numpy(), rows["position"].to_numpy()
    for members in groups.indices.values():
        owners, firsts = np.unique(arrival[members], return_index=True)
        shares = np.split(position[members], firsts[1:])
        arrays = _part([(tables[a], share) for a, share in zip(owners, shares, strict=True)])
        keys[members] = key = f"part-{fingerprint(arrays)}"
        if not array_store.has(key):
            array_store.put(key, arrays)
    return rows.assign(part=keys, offset=groups.cumcount())


def _part(shares: list[tuple[Tracklets, Array]]) -> Arrays:
    """The given rows of some tables, as one part."""
    jpegs: list[Array] = []
    boxes: list[Array] = []
    for table, rows in shares:
        if table.thumbnails:
            jpegs += [np.frombuffer(table.thumbnails[row], np.uint8) for row in rows]
        else:
            jpegs += [parts.RAGGED["thumbnails"]] * len(rows)
        boxes += (
            [table.boxes[r] for r in rows] if table.boxes else [parts.RAGGED["boxes"]] * len(rows)
        )
    features = np.concatenate([table.features[rows] for table, rows in shares])
    return parts.pack(features, thumbnails=jpegs, boxes=boxes)
