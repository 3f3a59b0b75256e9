"""Crops of people: ``CAMERA/TRACKLET/*.jpg`` and the published data sets, as folders or zips."""

import posixpath
import re
import zipfile
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any

import numpy as np
import pandas as pd

from reid_core._support import limits
from reid_core._support.errors import InputError, naming, parsing
from reid_core._support.files import File, find_file, is_stray, open_file, read_bytes, suffix
from reid_core.readers import datasets
from reid_core.readers.datasets import Crops
from reid_core.readers.packed import open_member
from reid_core.readers.source import Source
from reid_core.settings import Settings
from reid_core.tracklets.table import Tracklets
from reid_core.vision.embedding import Embedder
from reid_core.vision.images import IMAGE_BYTES, open_image, thumbnail

SUFFIXES = {f".{kind}" for kind in "jpg jpeg jfif png bmp webp tif tiff gif ppm pgm avif".split()}  # noqa: SIM905
_CROPS_AT_ONCE = 64


def in_folders(base: str, images: Mapping[str, File], settings: Settings) -> list[Source]:
    """One source per tracklet folder: no other unit stays the same as folders come and go."""
    sources = []
    for crops in _by_folder(images):
        files = tuple(images[path] for path in _spread(crops.paths, settings.footage.crops))
        name = f"{crops.camera}/{crops.tracklet}"
        context = _context(settings) | {"camera": crops.camera, "tracklet": crops.tracklet}
        sources.append(Source(name, f"{base}/{name}", "crops", files, "", context, embedded=True))
    return sources


def in_datasets(images: Mapping[str, File], settings: Settings) -> tuple[list[Source], set[str]]:
    """The batches of the data sets among images by URL, and the folders that those sets fill."""
    catalogue = datasets.catalogue(images)
    sources = []
    for root, batches in _batches(catalogue).items():
        name = posixpath.basename(root[:-1])
        with naming(name):
            contexts = _contexts(batches, settings, partial(_beside, root))
        for part, batch in batches.items():
            chosen = (_spread(crops.paths, settings.footage.crops) for crops in batch)
            files = tuple(images[path] for paths in chosen for path in paths)
            place = {"name": f"{name}/{part}", "url": root[:-1], "part": part}
            sources.append(
                Source(
                    **place, reader="dataset", files=files, context=contexts[part], embedded=True
                )
            )
    return sources, {crops.root for crops in catalogue}


def in_zip(name: str, file: File, settings: Settings) -> list[Source]:
    """The batches of a zipped data set, or of zipped crop folders."""
    archive, batches = _open_zip(file)
    if not batches:
        raise InputError(
            "It holds no published data set and no CAMERA/TRACKLET/*.jpg folders. Unpack it."
        )

    def read_info(path: str) -> bytes | None:
        inside = next(
            (each for each in archive.NameToInfo if f"/{each}".endswith(f"/{path}")), None
        )
        return (
            _member(archive, inside) if inside else _beside(posixpath.dirname(file.url) + "/", path)
        )

    return [
        Source(f"{name}/{part}", file.url, "zip", (file,), part, context, embedded=True)
        for part, context in _contexts(batches, settings, read_info).items()
    ]


def read(source: Source, settings: Settings, threads: int) -> Tracklets:
    urls = [file.url for file in source.files]
    fetch: Callable[[str], bytes] = read_bytes
    if source.reader == "zip":
        archive, batches = _open_zip(source.files[0])
        batch, fetch = batches[source.part], lambda path: _member(archive, path[1:])
    else:
        largest = max(file.size for file in source.files)
        limits.check(largest, IMAGE_BYTES, "bytes in an image", "Crop it to one person.")
        if source.reader == "dataset":
            batch = datasets.catalogue(urls)
        else:
            batch = [
                Crops("", "", source.context["camera"], source.context["tracklet"], paths=urls)
            ]
    features, thumbnails = _embed(batch, fetch, settings, threads)
    queries = set(source.context.get("queries", ()))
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
    chosen = [_spread(crops.paths, settings.footage.crops) for crops in batch]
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


def _spread(paths: Sequence[str], count: int) -> list[str]:
    """At most ``count`` frames, evenly spaced, with 9.jpg before 10.jpg."""
    if len(paths) > 1:
        paths = sorted(paths, key=lambda path: re.sub(r"\d+", lambda n: n[0].zfill(20), path))
    count = min(count, len(paths))
    return [paths[(2 * index + 1) * len(paths) // (2 * count)] for index in range(count)]


def _context(settings: Settings) -> dict[str, Any]:
    return settings.footage.model_dump(include={"crops", "thumbnails"})


def _by_folder(paths: Iterable[str]) -> list[Crops]:
    folders = defaultdict(list)
    for path in paths:
        folders[posixpath.dirname(path).removeprefix("/")].append(path)
    named = ((*posixpath.split(folder), members) for folder, members in folders.items())
    return [
        Crops("/", camera, camera, name, paths=paths) for camera, name, paths in named if camera
    ]


def _batches(catalogue: Iterable[Crops]) -> dict[str, dict[str, list[Crops]]]:
    """Tracklets by root and batch, less the junk."""
    roots: dict[str, dict[str, list[Crops]]] = defaultdict(dict)
    for crops in catalogue:
        if crops.label != "-1":
            roots[crops.root].setdefault(crops.batch, []).append(crops)
    return roots


def _contexts(
    batches: Mapping[str, list[Crops]], settings: Settings, read_info: Callable[[str], bytes | None]
) -> dict[str, dict[str, Any]]:
    """Each batch's context, which names the tracklets that MARS also uses as queries."""
    queries = datasets.mars_queries([c for batch in batches.values() for c in batch], read_info)
    return {
        part: _context(settings)
        | {"queries": [c.tracklet for c in batch if c.split == "gallery" and c.tracklet in queries]}
        for part, batch in batches.items()
    }


def _beside(root: str, path: str) -> bytes | None:
    """A file in a data set's folder, or in the one above, where unzipping added a level."""
    for folder in (root, posixpath.dirname(root[:-1]) + "/"):
        if not folder.endswith("://") and (file := find_file(folder + path)):
            return read_bytes(file.url)
    return None


@lru_cache(maxsize=2)
def _open_zip(file: File) -> tuple[zipfile.ZipFile, dict[str, list[Crops]]]:
    """Kept open between batches, as listing a large archive takes longer than reading a batch."""
    with parsing("a zip archive"):
        archive = zipfile.ZipFile(open_file(file.url))
    names = (name for name in sorted(archive.NameToInfo) if not is_stray(name))
    paths = [f"/{name}" for name in names if suffix(name) in SUFFIXES]
    if not (catalogue := datasets.catalogue(paths)):
        catalogue = _by_folder(paths)
        # The folder that was zipped is no part of a camera's name.
        if len({crops.camera.partition("/")[0] for crops in catalogue}) == 1:
            catalogue = [replace(c, camera=c.camera.split("/", 1)[-1]) for c in catalogue]
    roots = _batches(catalogue)
    return archive, {
        (root[1:] if len(roots) > 1 else "") + part: batch
        for root, batches in roots.items()
        for part, batch in batches.items()
    }


def _member(archive: zipfile.ZipFile, name: str) -> bytes:
    limits.check(archive.getinfo(name).file_size, IMAGE_BYTES, "bytes", "Crop it to one person.")
    with parsing("a member of a zip archive"), open_member(archive, name) as member:
        return member.read(IMAGE_BYTES)
