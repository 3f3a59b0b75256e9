"""Laying tracklets out by camera, as a method is given them."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import xxhash

from reid_core.methods.base import Model, Site
from reid_core.observations import Array, Arrays, Observations
from reid_core.runner import Runner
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
    rows: pd.DataFrame, views: Sequence[Arrays], *, dimensions: int, labelled: bool, model: Model
) -> Site:
    """The site of rows in content order, with each camera's features in ``views``."""
    seen = observe(np.empty((len(rows), 0)), rows)
    offsets = np.searchsorted(seen.camera, np.arange(len(seen.cameras) + 1))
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
    """A table as one site, to try a method on, and the table row behind each of the site's rows."""
    rows = in_content_order(
        table.rows.reset_index(drop=True).assign(
            digest=digests(table.features), identity=-1, moment=0.0
        )
    )
    views = [
        runner.put("view", {"features": table.features[own.index]})
        for _, own in rows.groupby("camera")
    ]
    site = lay_out(rows, views, dimensions=table.features.shape[1], labelled=labelled, model={})
    return site, rows.index.to_numpy()
