"""Videos as sources: each with its camera, its start and, if supplied, its tracks."""

import math
import posixpath
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np
import xxhash

from reid_core._support.errors import InputError, naming
from reid_core._support.files import File, absolute, find_file, list_folder, open_file, read_bytes
from reid_core.readers import clocks
from reid_core.readers.mot import read_tracks
from reid_core.readers.source import Source
from reid_core.settings import Settings
from reid_core.tracklets.table import Tracklets
from reid_core.vision import models

_KINDS = "mp4 m4v mov mkv avi webm ts mts m2ts mpg mpeg wmv asf flv 3gp dav h264 264 h265 265 hevc"
SUFFIXES = {f".{kind}" for kind in _KINDS.split()}
_TRACK_FILES = ("{}.txt", "{}.csv", "{}/gt/gt.txt", "{}/gt.txt")


@dataclass(frozen=True)
class Recording:
    """A video, its path below ``root``, and the ``footage.csv`` files that may list it."""

    root: str
    name: str
    file: File
    lists: tuple[str, ...]


def lists_near(folder: str) -> list[str]:
    """The ``footage.csv`` of the folder above, and of the folder itself."""
    found = []
    for place in (posixpath.dirname(folder), folder):
        with suppress(PermissionError):
            if not place.endswith(":") and (file := find_file(f"{place}/footage.csv")):
                found.append(file.url)
    return found


def find(recordings: Sequence[Recording], settings: Settings) -> list[Source]:
    """Sources for videos. A fault of one video is kept in its context, to be raised on reading."""
    urls = sorted({url for recording in recordings for url in recording.lists}, key=len)
    lists = {url: clocks.read_footage_csv(url, settings.timezone) for url in urls}
    entries = [entry for listed in lists.values() for entry in listed]
    by_url = {entry.url.lower(): entry for entry in entries} | {e.url: e for e in entries}
    misspelt = cache(lambda url: clocks.misspelt(lists[url]))
    contexts = []
    for recording in recordings:
        url = recording.file.url
        entry = by_url.get(url) or by_url.get(url.lower())
        try:
            contexts.append(_placed(recording, entry, misspelt, settings.timezone))
        except InputError as error:
            contexts.append({"camera": "", "fault": str(error)})
    if recordings and settings.footage.tracks:
        _add_tracks(recordings, contexts, absolute(settings.footage.tracks))
    return [
        Source(each.name, each.file.url, "video", (each.file,), "", it | _how(it, settings), True)
        for each, it in zip(recordings, contexts, strict=True)
    ]


def read(source: Source, settings: Settings, threads: int) -> Tracklets:
    models.require("av")
    from reid_core.vision.video import describe_video

    context, tracks = source.context, None
    if "tracks" in context:
        url = absolute(settings.footage.tracks or "")
        url = url if find_file(url) else f"{url}/{context['tracks']['name']}"
        with naming(url):
            tracks = read_tracks(read_bytes(url))
    with open_file(source.url) as stream:
        # By content, so that it survives renaming, and differs between files of one name.
        own_clock = xxhash.xxh3_64_hexdigest(stream.read(2**20), seed=source.files[0].size)
        stream.seek(0)
        found = describe_video(
            stream,
            settings,
            tracks=tracks,
            split=context["split"],
            drop_still=context["drop_still"],
            ignore=context["ignore"],
            threads=threads,
        )
    start = context["start"]
    table = Tracklets.from_columns(
        {
            "features": np.stack([each.features for each in found]) if found else np.empty((0, 2)),
            "camera": [context["camera"]] * len(found),
            "tracklet": [each.name for each in found],
            "start": np.array([each.start for each in found]) + (start or 0),
            "end": np.array([each.end for each in found]) + (start or 0),
            "clock": [own_clock if start is None else ""] * len(found),
        }
    )
    return replace(
        table,
        rows=table.rows.assign(dated=context["dated"]),
        thumbnails=[each.thumbnail for each in found] if settings.footage.thumbnails else None,
        boxes=[each.boxes for each in found],
    )


def _placed(
    recording: Recording,
    entry: clocks.Entry | None,
    misspelt: Callable[[str], clocks.Entry | None],
    timezone: str,
) -> dict[str, Any]:
    camera = entry.camera if entry else ""
    camera = camera or clocks.camera_from(recording.name, posixpath.basename(recording.root))
    if entry and not math.isnan(entry.start):
        return {"camera": camera, "start": entry.start, "dated": entry.dated}
    start = clocks.start_from(recording.name, timezone)
    if not math.isnan(start):
        return {"camera": camera, "start": start, "dated": True}
    for url in () if entry else recording.lists:
        if wrong := misspelt(url):
            raise InputError(
                f"It is not in {url}, which lists {wrong.url}, a file that is not there. "
                "Correct that path, or give this file a line."
            )
    return {"camera": camera, "start": None, "dated": False}


def _add_tracks(recordings: Sequence[Recording], contexts: list[dict[str, Any]], url: str) -> None:
    """Match by path, or by a file name or camera that only one video has."""
    if single := find_file(url):
        if len(recordings) > 1:
            raise InputError(f"--tracks {url} is one file, for several videos. Give a folder.")
        contexts[0]["tracks"] = {"name": "", "digest": _digest(single)}
        return
    with naming("--tracks"):
        files = list_folder(url)
    names = {name.lower(): name for name in files} | {name: name for name in files}
    keys = []
    for recording, context in zip(recordings, contexts, strict=True):
        path = posixpath.splitext(recording.name)[0]
        inside = f"{posixpath.basename(recording.root)}/{path}"
        keys.append([path, recording.name, inside, posixpath.basename(path), context["camera"]])
    owners = Counter(key for own in keys for key in set(own))
    for own, context in zip(keys, contexts, strict=True):
        tried = [form.format(key) for key in own if owners[key] == 1 for form in _TRACK_FILES]
        if name := next(filter(None, (names.get(n) or names.get(n.lower()) for n in tried)), None):
            context["tracks"] = {"name": name, "digest": _digest(files[name])}
        else:
            fault = f"It has no track file. Put {own[0]}.txt in {url}, empty if nobody is in it."
            context.setdefault("fault", fault)


def _digest(file: File) -> str:
    return xxhash.xxh3_128_hexdigest(read_bytes(file.url))


def _how(context: Mapping[str, Any], settings: Settings) -> dict[str, Any]:
    """The settings that bear on one video."""
    footage, detected = settings.footage, not settings.footage.tracks
    how = {
        "split": detected if footage.split is None else footage.split,
        "drop_still": detected if footage.drop_still is None else footage.drop_still,
        "ignore": [list(region) for region in footage.ignore.get(context["camera"], [])],
        "thumbnails": footage.thumbnails,
    }
    if detected:
        detector = settings.detector
        decided = {"model": models.identify(detector.model), "colour": detector.channel_order}
        how["detector"] = detector.model_dump(mode="json") | decided
    return how
