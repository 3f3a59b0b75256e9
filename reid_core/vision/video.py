"""From a video to tracklets: each section is read in one pass, and their pieces are then joined."""

from bisect import insort
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from itertools import islice
from operator import attrgetter
from typing import IO

import numpy as np
from numpy.typing import NDArray

from reid_core.settings import Settings
from reid_core.vision import joining, tracking
from reid_core.vision.decoding import Decoder
from reid_core.vision.distance_scale import DistanceScale
from reid_core.vision.embedding import Embedder
from reid_core.vision.frames import Frame
from reid_core.vision.motion import Motion
from reid_core.vision.packets import open_video
from reid_core.vision.pieces import Findings, Piece, vanished_beside
from reid_core.vision.places import Mark, Section
from reid_core.vision.sampling import Track, gather
from reid_core.vision.skimming import skim
from reid_core.vision.splitting import Appearance, Embed, Span, split
from reid_core.vision.tracking import Region

# Enough tracks to judge the first of them by. Each holds up to 3 MB of crops until it is judged.
_TRACKS_AT_ONCE = 32
_REPORT_SECONDS = 5.0  # of footage, between reports of progress


@dataclass(frozen=True)
class VideoReader:
    """How one video is read.

    Attributes
    ----------
    tracks : (boxes, 6) of frame, id, left, top, width and height, in place of the detector's.
    split : whether tracks are cut, and the detector's joined, by looks.
    ignore : where nobody is looked for.
    """

    settings: Settings
    tracks: NDArray[np.float64] | None
    split: bool
    ignore: Sequence[Region]

    def read(
        self, stream: IO[bytes], section: Section, threads: int, report: Callable[[float], None]
    ) -> Findings:
        """The pieces in one section. ``report`` is told how many of its seconds have been read."""
        embedder, motion = Embedder(self.settings.embedder), Motion(self.ignore)
        with open_video(stream, section.start) as demuxer, ThreadPoolExecutor(threads) as pool:
            decoder, groups = Decoder(demuxer, threads), demuxer.groups(section.start, section.stop)
            start = section.start or Mark(number=1, time=0.0)
            if self.tracks is None:
                frames = _reported(skim(groups, decoder, motion), start.time, report)
                steps = tracking.follow(frames, motion, self.settings.detector, self.ignore)
            else:
                frames = decoder.frames(start, (each for group in groups for each in group.packets))
                steps = tracking.replay(_reported(frames, 0, report), self.tracks, self.ignore)
            tracks = gather(steps, crop_size=embedder.size[::-1])
            pieces, scale = self._describe(tracks, partial(embedder, mapper=pool.map))
            decoder.check()
        return Findings(start.time, pieces, scale)

    def tracklets(self, sections: Sequence[Findings]) -> list[Piece]:
        """The video's tracklets in order of their start, from what each section found."""
        pieces = [piece for section in sections for piece in section.pieces]
        pieces.sort(key=lambda piece: (piece.start, piece.name))
        if self.settings.footage.drop_still:
            pieces = [piece for piece in pieces if not piece.is_still]
        if self.tracks is not None:
            return pieces
        scale = sum((section.scale for section in sections), DistanceScale())
        cuts = [section.start for section in sections[1:]]
        chains = joining.chains(pieces, cuts, scale if self.split else None)
        return [joining.merged(chain, str(number)) for number, chain in enumerate(chains, 1)]

    def _describe(self, tracks: Iterator[Track], embed: Embed) -> tuple[list[Piece], DistanceScale]:
        footage, scale = self.settings.footage, DistanceScale()
        pieces: list[Piece] = []
        tracks = filter(self._is_kept, tracks)
        while batch := [
            Appearance(t, embed, footage.crops) for t in islice(tracks, _TRACKS_AT_ONCE)
        ]:
            for appearance in batch:
                scale.add(appearance.vectors(appearance.sample(appearance.whole)))
            for appearance in batch:
                spans: Iterable[Span] = [appearance.whole]
                if self.split:
                    spans = split(appearance, scale, vanished_beside(appearance.track, pieces))
                kept = (each for each in spans if self._is_kept(appearance.track, each.sightings))
                for number, span in enumerate(kept, 1):
                    name = f"{appearance.track.name}_{number}".removesuffix("_1")
                    piece = Piece.of(appearance, span, name, footage.thumbnails)
                    insort(pieces, piece, key=attrgetter("end"))
            batch.clear()  # or its crops would stay while the next batch is gathered
        return pieces, scale

    def _is_kept(self, track: Track, sightings: slice = slice(None)) -> bool:
        is_supplied = self.tracks is not None
        return is_supplied or track.is_believed(self.settings.detector.confidence, sightings)


def _reported(
    frames: Iterable[Frame], start: float, report: Callable[[float], None]
) -> Iterator[Frame]:
    reported = start
    for frame in frames:
        if frame.time - reported >= _REPORT_SECONDS:
            reported = frame.time
            report(reported - start)
        yield frame
