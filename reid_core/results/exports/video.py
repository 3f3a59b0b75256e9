"""Footage with boxes and site-wide ids, or some people's journeys with everyone else blurred."""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import dropwhile, takewhile
from typing import BinaryIO
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from reid_core._support.errors import InputError, naming
from reid_core._support.files import open_file
from reid_core._support.private import atomic_file
from reid_core._support.types import Array
from reid_core._support.wording import printable
from reid_core.results.exports.mot import recording_files
from reid_core.results.exports.tables import fitted
from reid_core.results.exports.time_formats import clock_time
from reid_core.results.originals import Original, original_videos
from reid_core.results.selection import Selection
from reid_core.results.snapshot import Snapshot
from reid_core.vision.drawing import Person, annotate
from reid_core.vision.encoding import Shot, encode
from reid_core.vision.excerpts import frames_around
from reid_core.vision.frames import Frame

# A box is drawn across a gap in its track of up to this long. In a longer one, somebody else may
# be standing there, and would be shown unblurred.
_BRIDGED_SECONDS = 1.0
_CLIP_FRAMES = 500  # Some twenty seconds show who it is, and someone is waiting for them.


@dataclass(frozen=True)
class _Stretch:
    """The frames of one recording from ``first`` to ``last``. ``order`` places them in time."""

    origin: int
    first: int
    last: float
    order: tuple[float, float]


def write_video(
    snapshot: Snapshot, selection: Selection, output: str, *, one_file: bool, blur: bool
) -> int:
    """Write the selected tracklets' footage, and return the number of frames.

    ``output`` is one file, which gets it all in order of time, or a folder for a file a recording.
    If ``blur``, and identities are selected, all but those people is blurred.
    """
    chosen = fitted(snapshot, selection)
    if chosen.empty:
        raise InputError("No tracklet passes these filters, so there is no video to write.")
    chosen = chosen[[len(boxes) > 0 for boxes in snapshot.boxes(chosen)]]
    if chosen.empty or not snapshot.manifest.embedder:
        raise InputError("These tracklets do not come from videos. Export identities instead.")
    is_whole = selection.identities is None and not selection.period.bounds
    stretches = _stretches(snapshot, chosen, whole=is_whole)
    videos = original_videos(snapshot, {stretch.origin for stretch in stretches})
    files = {output: stretches}
    if not one_file:
        names = recording_files(snapshot)["file"].droplevel("camera")
        files = {
            f"{output}/{names[origin]}.mp4": [each for each in stretches if each.origin == origin]
            for origin in sorted(videos)
        }
    frames = 0
    for path, own in files.items():
        with atomic_file(path) as file:
            frames += encode(_shots(snapshot, own, videos, selection.identities, blur), file)
    return frames


def write_clip(snapshot: Snapshot, tracklet: pd.DataFrame, file: BinaryIO) -> None:
    """Write the start of one row's footage, with its identity's box and nobody blurred."""
    if not (snapshot.manifest.embedder and len(snapshot.boxes(tracklet)[0])):
        raise InputError("This tracklet does not come from a video.")
    (stretch,) = _stretches(snapshot, tracklet, whole=False)
    stretch = replace(stretch, last=min(stretch.last, stretch.first + _CLIP_FRAMES))
    videos = original_videos(snapshot, [stretch.origin])
    encode(_shots(snapshot, [stretch], videos, tuple(tracklet["identity"]), blur=False), file)


def _stretches(snapshot: Snapshot, chosen: pd.DataFrame, *, whole: bool) -> list[_Stretch]:
    """Whole recordings, or the frames in which any chosen tracklet is in view; in order of time."""
    first, last = _frame_ranges(snapshot.boxes(chosen))
    rows = chosen.assign(first=first, last=last).sort_values(["origin", "first"])
    if whole:
        rows = rows.assign(first=1, last=np.inf)
    reached = rows.groupby("origin")["last"].cummax().groupby(rows["origin"]).shift()
    begins = ~(rows["first"] <= reached + 1)
    stretches = [
        _Stretch(
            origin=own["origin"].iloc[0],
            first=int(own["first"].min()),
            last=own["last"].max(),
            order=(own["moment"].min(), own["start"].min()),
        )
        for _, own in rows.groupby(begins.cumsum())
    ]
    return sorted(stretches, key=lambda stretch: stretch.order)


def _frame_ranges(tracks: list[Array]) -> Array:
    """(2, tracks) the numbers of each track's first and last frame."""
    return np.array([track[[0, -1], 0] for track in tracks]).T


def _shots(
    snapshot: Snapshot,
    stretches: list[_Stretch],
    videos: dict[int, Original],
    identities: tuple[int, ...] | None,
    blur: bool,
) -> Iterator[Shot]:
    """The stretches' finished pictures. A recording is decoded once, however often it is cut to."""
    last_stretch = {stretch.origin: stretch for stretch in stretches}
    playing: dict[int, tuple[_Recording, Iterator[Frame], ExitStack]] = {}
    with ExitStack() as every_file:
        for stretch in stretches:
            origin = stretch.origin
            url, marks = videos[origin]
            with naming(url):
                if origin not in playing:
                    file = every_file.enter_context(ExitStack())
                    wanted = [
                        (each.first, each.last) for each in stretches if each.origin == origin
                    ]
                    frames = frames_around(file.enter_context(open_file(url)), wanted, marks)
                    playing[origin] = _Recording(snapshot, origin), frames, file
                recording, frames, file = playing[origin]
                for frame in _between(frames, stretch):
                    picture = recording.picture(frame, identities, blur=blur)
                    yield Shot(picture, frame.time, scene=stretch)
            if stretch is last_stretch[origin]:
                del playing[origin]
                file.close()


def _between(frames: Iterator[Frame], stretch: _Stretch) -> Iterator[Frame]:
    """It uses up the frame after the stretch, which no other stretch has."""
    begun = dropwhile(lambda frame: frame.number < stretch.first, frames)
    return takewhile(lambda frame: frame.number <= stretch.last, begun)


class _Recording:
    """What the store knows of one video: its camera, its start, and who is where in each frame."""

    def __init__(self, snapshot: Snapshot, origin: int) -> None:
        rows = snapshot.rows[snapshot.rows["origin"] == origin]
        self._rows, self._tracks = rows, snapshot.boxes(rows)
        self._identity = rows["identity"].to_numpy()
        self._first, self._last = _frame_ranges(self._tracks)
        self._seconds = (rows["end"] - rows["start"]).to_numpy()
        self._camera = printable(rows["camera"].iloc[0])
        self._zone = ZoneInfo(snapshot.settings.timezone)
        self._start = np.nan

    def picture(self, frame: Frame, identities: tuple[int, ...] | None, *, blur: bool) -> Array:
        """A frame as RGB, with the boxes of these identities, or of all."""
        in_view = np.flatnonzero((self._first <= frame.number) & (frame.number <= self._last))
        people = [
            Person(box, identity, shown=identities is None or identity in identities)
            for row, identity in zip(
                in_view.tolist(), self._identity[in_view].tolist(), strict=True
            )
            if (box := self._box(row, frame.number)) is not None
        ]
        return annotate(frame, people, self._caption(frame), blur=blur and bool(identities))

    def _box(self, row: int, number: int) -> Array | None:
        """A tracklet's left, top, width and height, between the frames that were examined."""
        track = self._tracks[row]
        after = np.searchsorted(track[:, 0], number)
        if track[after, 0] == number:
            return np.asarray(track[after, 1:])
        gap = track[after, 0] - track[after - 1, 0]
        if gap * self._seconds[row] / (self._last[row] - self._first[row]) > _BRIDGED_SECONDS:
            return None
        share = (number - track[after - 1, 0]) / gap
        return np.asarray((1 - share) * track[after - 1, 1:] + share * track[after, 1:])

    def _caption(self, frame: Frame) -> str:
        """The camera and the time. The first frame of any tracklet tells when the video began."""
        if np.isnan(self._start) and (begun := self._first == frame.number).any():
            self._start = self._rows["start"].iloc[begun.argmax()] - frame.time
        seconds = self._start + frame.time
        if np.isnan(seconds):
            return self._camera
        if not self._rows["dated"].iloc[0]:
            return f"{self._camera}  {clock_time(seconds)}"
        return f"{self._camera}  {datetime.fromtimestamp(seconds, self._zone):%Y-%m-%d %H:%M:%S}"
