"""What is kept of erased tracklets, so that they do not come back from the inputs.

A tombstone is a `Sightings` row: digests of the names, the times, a sketch of the look, and from
footage about one box a second. ``docs/privacy.md`` says what that does and does not reveal.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from reid_core._support.types import Array, Arrays
from reid_core.runs.reconcile import Sightings
from reid_core.runs.reconcile.sightings import NAMES, SKETCH_WIDTH
from reid_core.store import parts
from reid_core.store.tables import TRACKLETS, to_arrays, to_frame

_COLUMNS = dict.fromkeys(NAMES, "uint64") | {
    name: TRACKLETS[name] for name in ("start", "end", "digest", "origin")
}


def read(group: Arrays | None) -> Sightings:
    """The tombstones in a stored group, or none."""
    if group is None:
        rows = to_frame([], _COLUMNS).assign(erased=True)
        return Sightings(rows, np.empty((0, SKETCH_WIDTH), np.float32), [])
    rows = to_frame([group], _COLUMNS).assign(erased=True)
    boxes = [parts.RAGGED["boxes"]] * len(rows)
    if "boxes" in group:
        boxes = np.split(group["boxes"], group["boxes_bounds"][1:-1])
    return Sightings(rows, group["looks"], boxes)


def to_group(tombstones: Sightings) -> Arrays:
    """Tombstones as arrays to store, each of them once."""
    distinct = tombstones.take(np.flatnonzero(~tombstones.rows.duplicated()))
    boxes = parts.ragged("boxes", distinct.boxes)
    return {**to_arrays(distinct.rows, _COLUMNS), "looks": distinct.looks, **boxes}


def of(erased: Sightings, *, with_boxes: bool) -> Sightings:
    """The tombstones of some sightings. Only boxes can bar a recording that is cut up anew."""
    seconds = (erased.rows["end"] - erased.rows["start"]).fillna(0)
    boxes = [
        _one_a_second(own, lasts) if with_boxes else own[:0]
        for own, lasts in zip(erased.boxes, seconds, strict=True)
    ]
    return replace(erased, rows=erased.rows.assign(erased=True), boxes=boxes)


def barred_by_hash(
    hashes: Array, marked: Array, old: Sightings, new: pd.DataFrame, links: pd.DataFrame, *,
    footage: bool,
) -> Array:  # fmt: skip
    """(new rows,) whether each shows a tracklet that was erased while the store had format 1.

    Those left no tombstone, but ``hashes`` of their features and of their camera, id and start.

    Parameters
    ----------
    marked : the origins of the sources that had such tracklets.
    new : the arriving rows that match no ``old`` one, with the columns of the tracklet table.
    links : the origins ``old`` and ``new`` of the sources that are versions of one another.
    """
    heirs = links[links["old"].isin(marked)]
    names = pd.util.hash_pandas_object(new[["camera", "tracklet", "start", "split"]], index=False)
    is_named = (new["tracklet"] != "") & new["start"].notna() & np.isin(names, hashes)
    barred = new["digest"].isin(hashes) | (is_named & new["origin"].isin(heirs["new"]))
    if footage:
        # Ids shift as a video grows. Whoever is new in the part that was read may be the erased.
        read_until = heirs["old"].map(old.rows.groupby("origin")["end"].max())
        barred |= new["start"] <= new["origin"].map(read_until.groupby(heirs["new"]).max())
    return np.asarray(barred)


def _one_a_second(boxes: Array, seconds: float) -> Array:
    """Evenly spaced boxes, with the first and the last, in whole pixels."""
    count = min(int(seconds) + 2, len(boxes))
    return np.asarray(boxes[np.linspace(0, len(boxes) - 1, count).round().astype(int)].round())
