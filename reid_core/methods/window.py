"""Laying tracklets out by camera, as a method is given them."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from reid_core._support.types import Array, Arrays
from reid_core.methods.base import Model, Window
from reid_core.tracklets.observations import Observations


def in_content_order(rows: pd.DataFrame) -> pd.DataFrame:
    """Sort by camera and content, so that neither input order nor names reach a method."""
    return rows.sort_values(["camera", "start", "end", "digest", "tracklet"], kind="stable")


def clock_numbers(clocks: pd.Series) -> Array:
    """Number the clocks in order of appearance, with 0 for the site's."""
    return np.where(clocks == "", 0, pd.factorize(clocks)[0] + 1).astype(np.int32)


def observe(features: Array, rows: pd.DataFrame) -> Observations:
    """A table's rows as arrays, with their (rows, dimensions) ``features``."""
    camera, names = pd.factorize(rows["camera"], sort=True)
    start, end = rows["start"].to_numpy(), rows["end"].to_numpy()
    return Observations(features, tuple(names), camera, start, end, clock_numbers(rows["clock"]))


def lay_out(
    rows: pd.DataFrame, views: Sequence[Arrays], *, dimensions: int, labelled: bool, model: Model
) -> Window:
    """The site of rows in content order, with each camera's features in ``views``."""
    seen = observe(np.empty((len(rows), 0)), rows)
    offsets = np.searchsorted(seen.camera, np.arange(len(seen.cameras) + 1))
    known = pd.factorize(rows["identity"].where(rows["identity"] >= 0))[0]
    labels = None
    if labelled:
        labels = pd.factorize(rows["label"].where((rows["label"] != "") & ~rows["distractor"]))[0]
    moment = rows["moment"].to_numpy()
    return Window(
        seen.cameras, views, dimensions, offsets, seen.camera,
        seen.start, seen.end, seen.clock, moment, known, labels, model,
    )  # fmt: skip
