"""Videos as sources: each with its camera, its start and, if supplied, its tracks."""

import math
import posixpath
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np
import xxhash

from reid_core._support.errors import InputError, naming
from reid_core._support.files import File, absolute, find_file, list_folder, open_file, read_bytes
from reid_core._support.types import Arrays
from reid_core.readers import clocks, footage_csv
from reid_core.readers.listing import VIDEO_SUFFIXES, Listing
from reid_core.readers.mot import read_tracks
from reid_core.readers.source import Context, Faulty, Footage, Source
from reid_core.settings import Settings
from reid_core.settings.footage import DetectorSettings, FootageSettings
from reid_core.tracklets.table import Tracklets
from reid_core.vision import models
from reid_core.vision.places import Section

if TYPE_CHECKING:
    from reid_core.vision.video import VideoReader

_TRACK_FILES = ("{}.txt", "{}.csv", "{}/gt/gt.txt", "{}/gt.txt")


@dataclass(frozen=True)
class Recording:
    """A video, its path below ``root``, and the ``footage.csv`` files that may list it."""

    root: str
    name: str
    file: File
    lists: tuple[str, ...]


class TrackFile(Context):
    """A video's supplied tracks: the file's path below ``footage.tracks``, and its digest."""

    name: str
    digest: str


class VideoContext(Context):
    """Where and when a video was made, and the settings that bear on it.

    ``start`` is in seconds, since 1970 if ``dated``, and None for a video on a clock of its own.
    It has either ``tracks`` or a ``detector``, whose model is named by its content.
    """

    camera: str
    start: float | None
    dated: bool
    split: bool
    drop_still: bool
    ignore: list[tuple[float, float, float, float]]
    thumbnails: bool
    most_crops: int | None = None
    tracks: TrackFile | None = None
    detector: DetectorSettings | None = None


@dataclass(frozen=True)
class Video(Footage):
    """One recording."""

    context: VideoContext
    embedded = True

    @classmethod
    def find(cls, listings: Sequence[Listing], settings: Settings) -> Iterator[Source]:
        """A source for each video, with its camera, its start and any supplied tracks."""
        recordings = _recordings(listings)
        for recording, found in zip(recordings, _describe(recordings, settings), strict=True):
            name, file = recording.name, recording.file
            if "fault" in found:
                yield Faulty.of(name, file, InputError(found["fault"]))
            else:
                yield cls(name, file.url, (file,), VideoContext(**found, **_how(found, settings)))

    @classmethod
    def prepare(cls, settings: Settings) -> None:
        """Check that videos can be decoded and, unless tracks are supplied, people detected."""
        models.require("av")
        models.require("cv2")
        from reid_core.vision.detection import Detector

        if not settings.footage.tracks:
            Detector(settings.detector)

    @property
    def tracks_digest(self) -> str:
        """The digest of its track file, or "" if it has none."""
        return self.context.tracks.digest if self.context.tracks else ""

    def sections(self) -> list[Section]:
        """Stretches of a few minutes. With supplied tracks, which number frames, it is one."""
        models.require("av")
        from reid_core.vision.sections import divide

        with open_file(self.url) as stream:
            found = divide(stream)
        return [Section(sum(each.seconds for each in found))] if self.context.tracks else found

    def read_section(
        self, section: Section, settings: Settings, threads: int, report: Callable[[float], None]
    ) -> Arrays:
        """Track and embed the people in one section."""
        with open_file(self.url) as stream:
            return self._reader(settings).read(stream, section, threads, report).to_arrays()

    def join(self, sections: Sequence[Arrays], settings: Settings) -> Tracklets:
        """Its tracklets, with each one's mean score in the column ``detector_confidence``."""
        reader, context = self._reader(settings), self.context
        from reid_core.vision.pieces import Findings

        found = reader.tracklets([Findings.from_arrays(section) for section in sections])
        with open_file(self.url) as stream:
            # By content, so that it survives renaming, and differs between files of one name.
            own_clock = xxhash.xxh3_64_hexdigest(stream.read(2**20), seed=self.files[0].size)
        start = context.start
        table = Tracklets.from_columns(
            {
                "features": np.stack([each.features for each in found])
                if found
                else np.empty((0, 2)),
                "camera": [context.camera] * len(found),
                "tracklet": [each.name for each in found],
                "start": np.array([each.start for each in found]) + (start or 0),
                "end": np.array([each.end for each in found]) + (start or 0),
                "clock": [own_clock if start is None else ""] * len(found),
            }
        )
        return replace(
            table,
            rows=table.rows.assign(
                dated=context.dated, detector_confidence=[each.confidence for each in found]
            ),
            thumbnails=[each.thumbnail for each in found] if settings.footage.thumbnails else None,
            boxes=[each.boxes for each in found],
        )

    def _reader(self, settings: Settings) -> "VideoReader":
        models.require("av")
        from reid_core.vision.video import VideoReader

        context, tracks = self.context, None
        if context.tracks:
            url = absolute(settings.footage.tracks or "")
            url = url if find_file(url) else f"{url}/{context.tracks.name}"
            with naming(url):
                tracks = read_tracks(read_bytes(url))
        return VideoReader(settings, tracks, context.split, context.ignore)


def _recordings(listings: Sequence[Listing]) -> list[Recording]:
    recordings: dict[str, Recording] = {}
    for listing in listings:
        if videos := listing.with_suffix(VIDEO_SUFFIXES):
            inside = [
                file.url for name, file in listing.files.items() if footage_csv.is_footage_csv(name)
            ]
            lists = tuple(dict.fromkeys([*footage_csv.lists_near(listing.root), *inside]))
            for name, file in videos.items():
                recordings.setdefault(file.url, Recording(listing.root, name, file, lists))
    return list(recordings.values())


def _describe(recordings: Sequence[Recording], settings: Settings) -> list[dict[str, Any]]:
    urls = sorted({url for recording in recordings for url in recording.lists}, key=len)
    lists = {url: footage_csv.read_entries(url, settings.timezone) for url in urls}
    entries = [entry for listed in lists.values() for entry in listed]
    by_url = {entry.url.lower(): entry for entry in entries} | {e.url: e for e in entries}
    misspelt = cache(lambda url: footage_csv.misspelt(lists[url]))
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
    return contexts


def _placed(
    recording: Recording,
    entry: footage_csv.Entry | None,
    misspelt: Callable[[str], footage_csv.Entry | None],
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
            try:
                context["tracks"] = {"name": name, "digest": _digest(files[name])}
            except InputError as error:  # It is forbidden or archived.
                context.setdefault("fault", str(error))
        else:
            fault = f"It has no track file. Put {own[0]}.txt in {url}, empty if nobody is in it."
            context.setdefault("fault", fault)


def _digest(file: File) -> str:
    return xxhash.xxh3_128_hexdigest(read_bytes(file.url))


def _how(context: Mapping[str, Any], settings: Settings) -> dict[str, Any]:
    """The settings that bear on one video."""
    footage, detected = settings.footage, not settings.footage.tracks
    how: dict[str, Any] = {
        "split": detected if footage.split is None else footage.split,
        # Unset, it once meant `detected`. It is noted so still, or stores would be read again.
        "drop_still": detected if footage.drop_still is None else footage.drop_still,
        "ignore": [list(region) for region in footage.ignore.get(context["camera"], [])],
        "thumbnails": footage.thumbnails,
        "most_crops": None if footage.crops == FootageSettings().crops else footage.crops,
    }
    if detected:
        detector = settings.detector
        # Stores have always noted an unstated order as "bgr".
        colour = detector.stated_colour or "bgr"
        decided = {"model": models.identify(detector.model), "colour": colour}
        how["detector"] = detector.model_copy(update=decided)
    return how
