"""Laying tracklets out by camera, as a method is given them."""

from collections.abc import Callable

import numpy as np
import pandas as pd
import xxhash

from reid_core.methods.base import Model, Site
from reid_core.observations import Array, Observations
from reid_core.runner import Runner
from reid_core.store.shelf import Ref
from reid_core.tracklets import Tracklets


def digests(features: Array) -> Array:
    """A 64-bit digest of each row."""
    rows = np.ascontiguousarray(features)
    return np.fromiter(map(xxhash.xxh3_64_intdigest, rows), np.uint64, len(rows))


def in_content_order(rows: pd.DataFrame) -> pd.DataFrame:
    """Sort by camera and content, so that neither input order nor names reach a method."""
    return rows.sort_values(["camera", "start", "end", "digest", "tracklet"], kind="stable")


def clock_numbers(clocks: pd.Series) -> Array:
    """Number the clocks in order of appearance, with 0 for the site's."""
    return np.where(clocks == "", 0, pd.factorize(clocks)[0] + 1).astype(np.int32)


def observe(features: Array, rows: pd.DataFrame) -> Observations:
    camera, names = pd.factorize(rows["camera"], sort=True)
    start, end = rows["start"].to_numpy(), rows["end"].to_numpy()
    return Observations(features, tuple(names), camera, start, end, clock_numbers(rows["clock"]))


def lay_out(
    rows: pd.DataFrame,
    make_views: Callable[[dict[str, tuple[slice, dict[str, Array]]]], list[Ref]],
    *,
    dimensions: int,
    labelled: bool,
    model: Model,
) -> Site:
    """The site of rows in content order. ``make_views`` adds features to each camera's times."""
    seen = observe(np.empty((len(rows), 0)), rows)
    offsets = np.searchsorted(seen.camera, np.arange(len(seen.cameras) + 1))
    times = {"start": seen.start, "end": seen.end, "clock": seen.clock}
    spans = map(slice, offsets[:-1].tolist(), offsets[1:].tolist())
    views = make_views(
        {
            name: (span, {column: values[span] for column, values in times.items()})
            for name, span in zip(seen.cameras, spans, strict=True)
        }
    )
    known = pd.factorize(rows["identity"].where(rows["identity"] >= 0))[0]
    labels = None
    if labelled:
        labels = pd.factorize(rows["label"].where((rows["label"] != "") & ~rows["distractor"]))[0]
    moment = rows["moment"].to_numpy()
    return Site(
        seen.cameras, views, dimensions, offsets, seen.camera,
        seen.start, seen.end, seen.clock, moment, known, labels, model,
    )  # fmt: skip


def site_of(table: Tracklets, runner: Runner, *, labelled: bool = False) -> tuple[Site, Array]:
    """A table as one site, and the table row that each of the site's rows came from."""
    rows = in_content_order(
        table.rows.reset_index(drop=True).assign(
            digest=digests(table.features), identity=-1, moment=0.0
        )
    )
    order = rows.index.to_numpy()

    def make_views(cameras: dict[str, tuple[slice, dict[str, Array]]]) -> list[Ref]:
        return [
            runner.put("view", {"features": table.features[order[span]], **times})
            for span, times in cameras.values()
        ]

    dimensions = table.features.shape[1]
    return lay_out(rows, make_views, dimensions=dimensions, labelled=labelled, model={}), order
