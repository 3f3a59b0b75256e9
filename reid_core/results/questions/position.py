"""What the places of two tracklets in their pictures say about them."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from reid_core._support.types import Array
from reid_core.algorithms.position.continuation import continuations
from reid_core.algorithms.position.overlap import FloorMap, TwoViews
from reid_core.algorithms.position.paths import Paths
from reid_core.algorithms.similarity.transit import Sightings
from reid_core.results.snapshot import Snapshot
from reid_core.store.parts import timed_boxes

_EXPLAINED = 0.8
"""The share of one person's pairs that are taken to keep to a path or a floor map. The rest, such
as half-hidden boxes, limit how much one mismatch can count."""


def position_evidence(
    snapshot: Snapshot, rows: pd.DataFrame, seen: Sightings
) -> tuple[Array, Array]:
    """The (pairs, 2) places in ``rows`` that position speaks of, and their log-likelihood ratios.

    Those are tracklets that one camera saw in turn, or two cameras with a floor map saw at once.
    """
    boxes = list(map(timed_boxes, snapshot.boxes(rows), seen.end - seen.start))
    paths = {
        str(camera): Paths.of([boxes[row] for row in own], seen.start[own], own)
        for camera, own in rows.groupby("camera").indices.items()
    }
    paths = {camera: own for camera, own in paths.items() if len(own.row)}
    found = [*map(_in_turn, paths.values()), *_at_once(snapshot, paths)]
    pairs, log_ratios = zip((np.empty((0, 2), np.int64), np.empty(0)), *found, strict=True)
    return np.vstack(pairs), np.concatenate(log_ratios)


def _in_turn(paths: Paths) -> tuple[Array, Array]:
    """Only a good fit counts, since a person who was hidden may reappear anywhere."""
    earlier, later, _, log_ratio = continuations(paths)
    return np.c_[paths.row[earlier], paths.row[later]], np.maximum(log_ratio, 0)


def _at_once(snapshot: Snapshot, paths: dict[str, Paths]) -> Iterator[tuple[Array, Array]]:
    if (stored := snapshot.model.get("floors")) is None:
        return
    maps: dict[tuple[str, ...], list[FloorMap]] = {}
    for cameras, *fields in zip(
        stored["cameras"], *(stored[f] for f in FloorMap._fields), strict=True
    ):
        maps.setdefault(tuple(cameras.tolist()), []).append(FloorMap(*fields))
    for (here, there), floors in maps.items():
        if here in paths and there in paths:
            views = TwoViews(paths[here], paths[there])
            pairs, log_ratio = views.compare(floors, [_EXPLAINED / len(floors)] * len(floors))
            yield np.c_[views.here.row[pairs.here], views.there.row[pairs.there]], log_ratio
