"""What the readers of crops share: choosing a tracklet's images, and embedding them."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from reid_core._support import limits
from reid_core._support.errors import naming
from reid_core._support.files import File, find_file, read_bytes
from reid_core.readers import datasets
from reid_core.readers.datasets import Crops
from reid_core.readers.source import Context
from reid_core.settings import Settings
from reid_core.tracklets.table import Tracklets
from reid_core.vision.embedding import Embedder
from reid_core.vision.images import IMAGE_BYTES, open_image, thumbnail

# Enough to keep every thread busy, and few enough that the decoded images take a few megabytes.
_CROPS_AT_ONCE = 64


class CropContext(Context):
    """The settings that bear on crops."""

    crops: int
    thumbnails: bool


class BatchContext(CropContext):
    """Also names the gallery tracklets that MARS uses as queries too."""

    queries: tuple[str, ...]


def check_sizes(files: Iterable[File]) -> None:
    """Refuse a file that is too large to be a crop, before it is fetched."""
    largest = max(file.size for file in files)
    limits.check(largest, IMAGE_BYTES, "bytes in an image", "Crop it to one person.")


def to_tracklets(
    batch: Sequence[Crops],
    fetch: Callable[[str], bytes],
    settings: Settings,
    threads: int,
    queries: Collection[str] = (),
) -> Tracklets:
    """A row for each tracklet, and a second one in the query split for those in ``queries``.

    ``fetch`` gives the bytes of an image from its path.
    """
    features, thumbnails = _embed(batch, fetch, settings, threads)
    again = [row for row, crops in enumerate(batch) if crops.tracklet in queries]
    order = [*range(len(batch)), *again]
    rows = pd.DataFrame(map(vars, [*batch, *(replace(batch[row], split="query") for row in again)]))
    rows["distractor"] = (rows["label"] == "0") & (rows["split"] == "gallery")
    table = Tracklets.from_columns({"features": features[order], **rows})
    return replace(table, thumbnails=[thumbnails[row] for row in order] if thumbnails else None)


def _embed(
    batch: Sequence[Crops], fetch: Callable[[str], bytes], settings: Settings, threads: int
) -> tuple[Any, list[bytes]]:
    """The sum of each tracklet's vectors, and its middle crop as a thumbnail if those are kept."""
    embedder = Embedder(settings.embedder)
    chosen = [spread(crops.paths, settings.footage.crops) for crops in batch]
    queue = [(row, path) for row, paths in enumerate(chosen) for path in paths]
    sums: dict[int, Any] = defaultdict(float)
    thumbnails = []
    with ThreadPoolExecutor(threads) as pool:
        for first in range(0, len(queue), _CROPS_AT_ONCE):
            rows, images = [], []
            for row, path in queue[first : first + _CROPS_AT_ONCE]:
                with naming(posixpath.basename(path)):
                    images.append(embedder.resize(open_image(fetch(path))))
                rows.append(row)
                if settings.footage.thumbnails and path == chosen[row][len(chosen[row]) // 2]:
                    thumbnails.append(thumbnail(images[-1]))
            for row, vector in zip(rows, embedder(images, pool.map), strict=True):
                sums[row] += vector
    return np.stack(list(sums.values())), thumbnails


def spread(paths: Sequence[str], count: int) -> list[str]:
    """At most ``count`` frames, evenly spaced, with 9.jpg before 10.jpg."""
    if len(paths) > 1:
        paths = sorted(paths, key=lambda path: re.sub(r"\d+", lambda n: n[0].zfill(20), path))
    count = min(count, len(paths))
    return [paths[(2 * index + 1) * len(paths) // (2 * count)] for index in range(count)]


def by_folder(paths: Iterable[str]) -> list[Crops]:
    """A tracklet for each CAMERA/TRACKLET folder among the paths of some images."""
    folders = defaultdict(list)
    for path in paths:
        folders[posixpath.dirname(path).removeprefix("/")].append(path)
    named = ((*posixpath.split(folder), members) for folder, members in folders.items())
    return [
        Crops("/", camera, camera, name, paths=paths) for camera, name, paths in named if camera
    ]


def by_batch(catalogue: Iterable[Crops]) -> dict[str, dict[str, list[Crops]]]:
    """Tracklets by root and batch, less the junk."""
    roots: dict[str, dict[str, list[Crops]]] = defaultdict(dict)
    for crops in catalogue:
        if crops.label != "-1":
            roots[crops.root].setdefault(crops.batch, []).append(crops)
    return roots


def batch_contexts(
    batches: Mapping[str, list[Crops]], settings: Settings, read_info: Callable[[str], bytes | None]
) -> dict[str, BatchContext]:
    """Each batch's context. ``read_info`` fetches one of the data set's tables, if it is there."""
    tracklets = [crops for batch in batches.values() for crops in batch]
    queries = datasets.mars_queries(tracklets, read_info)
    return {
        part: BatchContext(
            crops=settings.footage.crops,
            thumbnails=settings.footage.thumbnails,
            queries=tuple(
                crops.tracklet
                for crops in batch
                if crops.split == "gallery" and crops.tracklet in queries
            ),
        )
        for part, batch in batches.items()
    }


def beside(root: str, path: str) -> bytes | None:
    """A file in a data set's folder, or in the one above, where unzipping added a level."""
    for folder in (root, posixpath.dirname(root[:-1]) + "/"):
        if not folder.endswith("://") and (file := find_file(folder + path)):
            return read_bytes(file.url)
    return None
