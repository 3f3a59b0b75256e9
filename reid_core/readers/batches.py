"""Many tracklets of crops as one source, as data sets and zips are read."""

import math
import posixpath
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Literal

import pandas as pd

from reid_core._support.files import find_file, read_bytes
from reid_core.readers import crops, datasets
from reid_core.readers.datasets import Crops
from reid_core.readers.source import Outline, View
from reid_core.settings import Settings
from reid_core.tracklets.table import Tracklets

Batches = Mapping[str, list[Crops]]
"""The tracklets of each batch, by the batch's name."""


class BatchContext(crops.CropContext):
    """What only the whole data set can tell about one batch.

    ``queries`` are the tracklets of a test folder that the set's tables name as queries. ``timed``
    is False where Market-like names hold no true frame numbers, and ``distractors`` is False where
    person 0 is somebody.
    """

    queries: tuple[str, ...]
    timed: Literal[False] | None = None
    distractors: Literal[False] | None = None


def by_root(tracklets: Iterable[Crops]) -> dict[str, Batches]:
    """The batches of each data set, by its root, less the junk."""
    roots: dict[str, dict[str, list[Crops]]] = defaultdict(dict)
    for each in tracklets:
        if each.label != "-1":
            roots[each.root].setdefault(each.batch, []).append(each)
    return dict(roots)


def contexts(
    batches: Batches, settings: Settings, read_info: datasets.ReadInfo
) -> dict[str, BatchContext]:
    """The context of each batch of one data set."""
    tracklets = [each for batch in batches.values() for each in batch]
    queries = datasets.listed_queries(tracklets, read_info)
    timed = datasets.has_market_times(tracklets)
    zeros = [each for each in tracklets if each.label == "0"]
    splits_of_zero = ("query" if each.tracklet in queries else each.split for each in zeros)
    distractors = datasets.zero_is_distractors(splits_of_zero)

    def context(batch: list[Crops]) -> BatchContext:
        gallery = [each for each in batch if each.split == "gallery"]
        has_false_times = not timed and any(not math.isnan(each.market_start) for each in batch)
        would_distract = any(each.label == "0" for each in gallery)
        return BatchContext(
            crops=settings.footage.crops,
            thumbnails=settings.footage.thumbnails,
            queries=tuple(each.tracklet for each in gallery if each.tracklet in queries),
            timed=False if has_false_times else None,
            distractors=False if would_distract and not distractors else None,
        )

    return {part: context(batch) for part, batch in batches.items()}


def read(
    batch: Sequence[Crops],
    context: BatchContext,
    fetch: Callable[[str], bytes],
    settings: Settings,
    threads: int,
) -> Tracklets:
    """A row for each tracklet. ``fetch`` gives the bytes of an image from its path."""
    embedded = crops.embed([each.paths for each in batch], fetch, settings, threads)
    rows = _rows(batch, context)
    table = Tracklets.from_columns({"features": embedded.features[rows.index], **rows})
    if embedded.thumbnails is None:
        return table
    return replace(table, thumbnails=[embedded.thumbnails[row] for row in rows.index])


def outline(batch: Sequence[Crops], context: BatchContext) -> Outline:
    """A batch's cameras and times, and how its images' names are understood."""
    starts = _rows(batch, context).groupby("camera")["start"].agg(["min", "max"])
    views = [View(*row) for row in starts.itertuples()]
    if not (name := batch[0].name):
        return Outline(views, ["Folders are read as CAMERA/TRACKLET."])
    return Outline(views, [f"Images are named as in {name.naming.title}, by person and camera."])


def beside(root: str, path: str) -> bytes | None:
    """A file in a data set's folder, or in the one above, where unzipping added a level."""
    for folder in (root, posixpath.dirname(root[:-1]) + "/"):
        if not folder.endswith("://") and (file := find_file(folder + path)):
            return read_bytes(file.url)
    return None


def _rows(batch: Sequence[Crops], context: BatchContext) -> pd.DataFrame:
    """The table's columns, indexed by each row's place in ``batch``."""
    described = [(it.camera, it.tracklet, it.label, it.split, it.market_start) for it in batch]
    rows = pd.DataFrame(described, columns=["camera", "tracklet", "label", "split", "start"])
    is_query = rows["tracklet"].isin(context.queries)
    # MARS's queries stay in its gallery too.
    stays = [bool(each.name and each.name.naming is datasets.MARS) for each in batch]
    rows = pd.concat([rows[~is_query | pd.Series(stays)], rows[is_query].assign(split="query")])
    rows["distractor"] = (rows["label"] == "0") & (rows["split"] == "gallery")
    if context.distractors is False:
        rows["distractor"] = False
    if context.timed is False:
        rows["start"] = math.nan
    return rows
