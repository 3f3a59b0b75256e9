"""The step that reads some sources on a worker, and what it leaves in the store for the run."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from io import BytesIO
from typing import Self

import numpy as np
import pandas as pd

from reid_core._support import limits
from reid_core._support.cpus import step_cores
from reid_core._support.errors import FetchError, InputError, naming
from reid_core._support.files import exists, find_file
from reid_core._support.fingerprint import fingerprint
from reid_core._support.types import Array, Arrays
from reid_core.readers.reading import read
from reid_core.runs import anchors, timeline
from reid_core.runs.match import horizon_of
from reid_core.runs.reconcile.sightings import SKETCH_WIDTH, sketch
from reid_core.runs.sources import Arrival
from reid_core.settings import Settings
from reid_core.store import parts
from reid_core.store.arrays import ArrayStore, Ref
from reid_core.store.manifest import DAY
from reid_core.store.tables import TRACKLETS, to_frame
from reid_core.tracklets.table import COLUMNS, Tracklets, digests

ROWS = {
    name: TRACKLETS[name] for name in (*COLUMNS, "dated", "position", "digest", "part", "offset")
} | {"arrival": "int64"}
"""The columns of a row that was just read. ``arrival`` is its source's place in a list."""


@dataclass(frozen=True)
class Receipt:
    """How the reading of one source went.

    Attributes
    ----------
    fault : why it cannot be read, if it cannot.
    changed : whether it changed while it was being read, and so has to wait for the next run.
    width : the dimensions of its features, or 0 if it has no tracklets.
    anchor, grown_from : as in `Arrival`.
    notes : as in `Tracklets`.
    """

    fault: str = ""
    changed: bool = False
    width: int = 0
    has_boxes: bool = False
    anchor: str = ""
    grown_from: int | None = None
    notes: Sequence[str] = ()


@dataclass(frozen=True)
class Read:
    """The step's result: a receipt a source, their `ROWS`, and those rows' sketches."""

    receipts: list[Receipt]
    rows: pd.DataFrame
    looks: Array

    def to_arrays(self) -> Arrays:
        """The rows go as Arrow's bytes, since text in Zarr arrays costs a Python object a cell."""
        self.rows.to_feather(packed := BytesIO(), compression="uncompressed")
        return {
            "receipts": np.array([json.dumps([*map(asdict, self.receipts)])]),
            "rows": np.frombuffer(packed.getbuffer(), np.uint8),
            "looks": self.looks,
        }

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        """The reverse of `to_arrays`."""
        receipts = [Receipt(**fields) for fields in json.loads(arrays["receipts"][0])]
        return cls(receipts, pd.read_feather(BytesIO(arrays["rows"].data)), arrays["looks"])


def read_arrivals(
    array_store: ArrayStore,
    key: str,
    arrivals: Sequence[Arrival],
    settings: Settings,
    sections: Sequence[Sequence[Ref]],
) -> None:
    """Write the sources' parts, and then their `Read` under ``key``, unless that is there.

    ``sections`` has, for each source, those of its sections that `runs.sections` was to read.
    """
    if array_store.has(key):
        return
    receipts, tables = [], {}
    for number, arrival in enumerate(arrivals):
        receipt, table = _read_one(arrival, settings, sections[number])
        receipts.append(receipt)
        if table:
            with naming(arrival.source.name):
                _check_crowding(table.rows, horizon_of(settings))
            tables[number] = table
    rows = _write_parts(array_store, tables) if tables else to_frame([], ROWS)
    sketches = [sketch(table.features) for table in tables.values()]
    looks = np.vstack([np.empty((0, SKETCH_WIDTH), np.float32), *sketches])
    array_store.put(key, Read(receipts, rows[[*ROWS]].astype(ROWS), looks).to_arrays())


def _read_one(
    arrival: Arrival, settings: Settings, sections: Sequence[Ref]
) -> tuple[Receipt, Tracklets | None]:
    source, table = arrival.source, None
    try:
        is_read = all(ref.array_store.has(ref.key) for ref in sections)
        table = read(source, settings, step_cores(), sections if is_read else ())
        known = (*arrival.earlier, *arrival.vanished)
        grown = (n for n, anchor in known if anchors.has_grown_from(source, anchor))
        receipt = Receipt(
            width=table.features.shape[1] if len(table) else 0,
            has_boxes=bool(table.boxes),
            anchor=anchors.anchor_of(source),
            grown_from=next(grown, None),
            notes=table.notes if len(table) else [*table.notes, "It shows nobody."],
        )
    except InputError as error:
        receipt = Receipt(fault=str(error))
    except FetchError:
        if all(exists(file.url) for file in source.files):
            raise
        return Receipt(changed=True), None
    if len(source.files) == 1 and find_file(source.files[0].url) != source.files[0]:
        return Receipt(changed=True), None
    return receipt, None if receipt.fault else table


def _check_crowding(rows: pd.DataFrame, horizon: float) -> None:
    """Refuse a table that no fit could take, before the time and memory that storing it costs."""
    if len(rows) > limits.ROWS_PER_FIT:
        moments = np.sort(timeline.moments(rows.assign(arrival=0))[rows["split"] == "train"])
        within_horizon = np.searchsorted(moments, moments + horizon) - np.arange(len(moments))
        limits.check_fit(within_horizon.max(initial=0))


def _write_parts(array_store: ArrayStore, tables: dict[int, Tracklets]) -> pd.DataFrame:
    """Write a part for each camera and day, and return all the rows with their places in them."""
    rows = pd.concat(
        (
            table.rows.assign(
                arrival=number,
                position=np.arange(len(table)),
                digest=digests(table.features),
                width=table.features.shape[1],
            )
            for number, table in tables.items()
        ),
        ignore_index=True,
    )
    day = (rows["start"] // DAY).where(rows["clock"] == "")
    by_part = rows.groupby(["width", "camera", day], dropna=False)
    keys = np.empty(len(rows), object)
    arrival, position = rows["arrival"].to_numpy(), rows["position"].to_numpy()
    for members in by_part.indices.values():
        numbers, firsts = np.unique(arrival[members], return_index=True)
        positions = np.split(position[members], firsts[1:])
        arrays = _part([(tables[n], own) for n, own in zip(numbers, positions, strict=True)])
        keys[members] = key = f"part-{fingerprint(arrays)}"
        if not array_store.has(key):
            array_store.put(key, arrays)
    return rows.assign(part=keys, offset=by_part.cumcount())


def _part(selections: list[tuple[Tracklets, Array]]) -> Arrays:
    """The given rows of some tables, as one part."""
    thumbnails: list[Array] = []
    boxes: list[Array] = []
    for table, rows in selections:
        if table.thumbnails:
            thumbnails += [np.frombuffer(table.thumbnails[row], np.uint8) for row in rows]
        else:
            thumbnails += [parts.RAGGED["thumbnails"]] * len(rows)
        if table.boxes:
            boxes += [table.boxes[row] for row in rows]
        else:
            boxes += [parts.RAGGED["boxes"]] * len(rows)
    features = np.concatenate([table.features[rows] for table, rows in selections])
    return parts.pack(features, thumbnails=thumbnails, boxes=boxes)
