"""Videos as sources: each with its camera, its start and, if supplied, its tracks."""

import math
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import cache
from typing import IO, TYPE_CHECKING

import numpy as np
import xxhash

from reid_core._support.errors import InputError, naming
from reid_core._support.files import absolute, open_file
from reid_core._support.types import Arrays
from reid_core.readers.listing import Listing
from reid_core.readers.recordings import sequences
from reid_core.readers.recordings.placing import place
from reid_core.readers.recordings.recording import Placement, recordings_in
from reid_core.readers.source import Context, Faulty, Footage, Outline, PassedOver, Source, View
from reid_core.readers.tracks.finding import Supplied, TrackFile, TrackFolder, in_file
from reid_core.readers.tracks.reading import Tracks
from reid_core.settings import Settings
from reid_core.settings.footage import DetectorSettings, FootageSettings
from reid_core.tracklets.table import Tracklets
from reid_core.vision import models
from reid_core.vision.images import read_image
from reid_core.vision.places import Section, marks_in

if TYPE_CHECKING:
    from reid_core.vision.video import VideoReader

_USUAL_CROPS = FootageSettings().crops
_OWN_TRUTH = (
    "A sequence's tracks are those of its own gt/gt.txt. Give --tracks or --detector for others."
)


class VideoContext(Context):
    """Where and when a video was made, and the settings that bear on it.

    ``start`` is in seconds, since 1970 if ``dated``, and None for a video on a clock of its own.
    It has either ``tracks`` or a ``detector``, whose model is named by its content.

    ``drop_still`` is noted as 0.1.0 noted it, or stores would read their videos again: with a
    detector it is true unless it is set to false. ``drops_detected`` tells true from unset there.
    """

    camera: str
    start: float | None
    dated: bool
    split: bool
    drop_still: bool
    ignore: list[tuple[float, float, float, float]]
    thumbnails: bool
    drops_detected: bool | None = None
    most_crops: int | None = None
    tracks: TrackFile | None = None
    detector: DetectorSettings | None = None


@dataclass(frozen=True)
class Video(Footage):
    """One recording. ``remark`` says where its camera and its start came from."""

    context: VideoContext
    supplied: Supplied | None = None
    remark: str = ""
    embedded = True

    @classmethod
    def find(cls, listings: Sequence[Listing], settings: Settings) -> Iterator[Source | PassedOver]:
        """A source for each recording, with its camera, its start and any supplied tracks."""
        if not (recordings := recordings_in(listings)):
            return
        placements = place(recordings, settings, listings[0].known_cameras)
        location = settings.footage.tracks
        folder = TrackFolder(absolute(location), placements) if location else None
        detector = cache(lambda: _identified(settings.detector))
        for placement in placements:
            recording = placement.recording
            try:
                if placement.fault:
                    raise InputError(placement.fault)
                supplied = (
                    folder.tracks_of(placement) if folder else _own_truth(placement, settings)
                )
            except InputError as error:
                fault = Faulty.of(recording.name, recording.files[0], error)
                yield replace(fault, url=recording.url, files=recording.files)
                continue
            context = _context(placement, settings, supplied, None if supplied else detector())
            name, url, files = recording.name, recording.url, recording.files
            kind = FrameFolder if recording.is_folder else cls
            yield kind(name, url, files, context, supplied=supplied, remark=placement.remark)
        for file in folder.files.values() if folder else ():
            yield PassedOver(file, "It is among the tracks, but is named for no video of this run.")

    @classmethod
    def prepare(cls, settings: Settings, sources: Sequence[Source]) -> None:
        """Check that videos can be decoded and, unless tracks are supplied, people detected."""
        models.require("av")
        models.require("cv2")
        from reid_core.vision.detection import Detector

        if not all(source.tracks_digest for source in sources):
            Detector(settings.detector)

    @property
    def other_urls(self) -> Collection[str]:
        """Its track files."""
        return self.supplied.urls if self.supplied else ()

    @property
    def tracks_digest(self) -> str:
        """The digest of its track file, or "" if it has none."""
        return self.context.tracks.digest if self.context.tracks else ""

    def outline(self, settings: Settings) -> Outline:
        """Its camera and its start, and where those come from."""
        context = self.context
        start = math.nan if context.start is None else context.start
        return Outline([View(context.camera, start, start, context.dated)], [self.remark])

    def inspect(self, settings: Settings) -> Outline:
        """How its tracks are understood."""
        if not self.supplied:
            return Outline()
        with naming(self.supplied.urls[0]):
            remark = self.supplied.remark()
        return Outline(remarks=[remark] if settings.footage.tracks else [remark, _OWN_TRUTH])

    def open(self) -> AbstractContextManager[IO[bytes]]:
        """A stream that FFmpeg can decode."""
        return open_file(self.url)

    def frame_size(self) -> tuple[int, int]:
        """The width and height of its upright frames."""
        from reid_core.vision.decoding import decode

        with self.open() as stream:
            return next(decode(stream)).size

    def sections(self) -> list[Section]:
        """Stretches of a few minutes. With supplied tracks, which number frames, it is one."""
        models.require("av")
        from reid_core.vision.sections import divide

        with self.open() as stream:
            found = divide(stream)
        whole = Section(sum(each.seconds for each in found), within=marks_in(found))
        return [whole] if self.context.tracks else found

    def read_section(
        self, section: Section, settings: Settings, threads: int, report: Callable[[float], None]
    ) -> Arrays:
        """Track and embed the people in one section."""
        reader = self._reader(settings, self._tracks())
        with self.open() as stream:
            return reader.read(stream, section, threads, report).to_arrays()

    def join(self, sections: Sequence[Arrays], settings: Settings) -> Tracklets:
        """Its tracklets, on the site's clock if its start is known."""
        tracks, context = self._tracks(), self.context
        reader = self._reader(settings, tracks)
        from reid_core.vision.pieces import Findings

        found = reader.tracklets([Findings.from_arrays(section) for section in sections])
        with open_file(self.files[0].url) as stream:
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
            rows=table.rows.assign(dated=context.dated),
            thumbnails=[each.thumbnail for each in found] if settings.footage.thumbnails else None,
            boxes=[each.boxes for each in found],
            notes=tracks.notes if tracks else (),
        )

    def _reader(self, settings: Settings, tracks: Tracks | None) -> "VideoReader":
        models.require("av")
        from reid_core.vision.video import VideoReader

        rows = tracks.rows if tracks else None
        return VideoReader(settings, rows, self.context.split, self.context.ignore)

    def _tracks(self) -> Tracks | None:
        if not self.supplied:
            return None
        models.require("av")
        return self.supplied.read(self.context.camera, self.name, self.frame_size())


@dataclass(frozen=True)
class FrameFolder(Video):
    """A MOTChallenge sequence. Its ``files`` are its frames, and then its ``seqinfo.ini``."""

    def open(self) -> AbstractContextManager[IO[bytes]]:
        """Its frames as one video."""
        return sequences.as_video(self.files)

    def frame_size(self) -> tuple[int, int]:
        """The width and height of its first frame."""
        return read_image(self.files[0].url).size

    def sections(self) -> list[Section]:
        """One, since each would have to copy every frame."""
        *frames, info = self.files
        return [Section(float(len(frames) / sequences.frame_rate(info)))]


def _own_truth(placement: Placement, settings: Settings) -> Supplied | None:
    """A sequence's own tracks, unless the user has chosen a detector."""
    truth = placement.recording.truth
    if truth and settings.detector.model == DetectorSettings.model_fields["model"].default:
        return in_file(sequences.TRUTH, truth)
    return None


def _context(
    placement: Placement,
    settings: Settings,
    supplied: Supplied | None,
    detector: DetectorSettings | None,
) -> VideoContext:
    footage = settings.footage
    return VideoContext(
        camera=placement.camera,
        start=None if math.isnan(placement.start) else placement.start,
        dated=placement.dated,
        split=not supplied if footage.split is None else footage.split,
        drop_still=not supplied if footage.drop_still is None else footage.drop_still,
        drops_detected=True if footage.drop_still and not supplied else None,
        ignore=footage.ignore.get(placement.camera, []),
        thumbnails=footage.thumbnails,
        most_crops=None if footage.crops == _USUAL_CROPS else footage.crops,
        tracks=supplied.file if supplied else None,
        detector=detector,
    )


def _identified(detector: DetectorSettings) -> DetectorSettings:
    """The settings, with the model named by its content."""
    # Stores have always noted an unstated order as "bgr".
    decided = {"model": models.identify(detector.model), "colour": detector.stated_colour or "bgr"}
    return detector.model_copy(update=decided)
