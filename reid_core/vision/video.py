"""A video turned into tracklets in one pass. Of a finished track, only its tracklets are kept."""

from array import array
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import pairwise
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from reid_core.settings import Settings
from reid_core.vision import joining, splitting, tracking
from reid_core.vision.boxes import Boxes, areas, clipped, intersections
from reid_core.vision.decoding import decode
from reid_core.vision.embedding import Embedder
from reid_core.vision.frames import Frame
from reid_core.vision.images import thumbnail
from reid_core.vision.joining import Piece
from reid_core.vision.tracking import Region, Step

_CROPS_AT_ONCE = 32
_SAMPLES_AT_ONCE = 512
_WINDOW_SECONDS = (0.4, 1.0)
_RESTING_SECONDS = 30
_FEWEST_SIGHTINGS = 3


@dataclass
class _Sample:
    """The best view of a track within one window of time."""

    sighting: int
    quality: float
    thumbnail: bytes
    vector: Any = None


@dataclass
class _Track:
    name: int
    # Per sighting: frame number, time, box, and the share of the box that another one covers.
    sightings: "array[float]" = field(default_factory=lambda: array("d"))
    samples: list[_Sample] = field(default_factory=list)
    best: tuple[float, int, Frame, Boxes] | None = None
    window: tuple[float, Boxes] | None = None

    def vectors(self) -> NDArray[np.float32]:
        return np.stack([sample.vector for sample in self.samples])


def describe_video(
    stream: IO[bytes],
    settings: Settings,
    *,
    tracks: NDArray[np.float64] | None,
    split: bool,
    drop_still: bool,
    ignore: Sequence[Region],
    threads: int,
) -> list[Piece]:
    """The tracklets of a video, from the given ``tracks`` or else from the detector."""
    embedder, frames = Embedder(settings.embedder), decode(stream, threads)
    found: list[Piece] = []
    distance_scale = splitting.DistanceScale()
    with ThreadPoolExecutor(threads) as pool:
        if tracks is None:
            steps = tracking.follow(frames, settings.detector, ignore, pool, 2 * threads)
        else:
            steps = tracking.replay(frames, tracks, ignore)
        for group in _in_groups(_Sampler(embedder, pool, settings.footage.thumbnails).run(steps)):
            for track in group:
                distance_scale.add(track.vectors())
            for track in group:
                found += _pieces(track, distance_scale if split else None, drop_still)
    found.sort(key=lambda each: (each.start, each.name))
    if tracks is not None:
        return found
    chains = joining.chains(found, distance_scale) if split else [[piece] for piece in found]
    chains = [it for it in chains if sum(len(piece.boxes) for piece in it) >= _FEWEST_SIGHTINGS]
    return [joining.merged(chain, str(number)) for number, chain in enumerate(chains, 1)]


class _Sampler:
    """Embeds each track's best view in every short window, and hands on tracks as they end."""

    def __init__(self, embedder: Embedder, pool: Executor, thumbnails: bool) -> None:
        self._embedder, self._pool, self._thumbnails = embedder, pool, thumbnails
        self._waiting: list[tuple[_Sample, NDArray[np.uint8]]] = []

    def run(self, steps: Iterable[Step]) -> Iterator[_Track]:
        tracks: dict[int, _Track] = {}
        ended: list[_Track] = []
        for step in steps:
            frame = step.frame
            visible = clipped(step.boxes, *frame.size)
            covered, quality = _judge(step, visible)
            for index, name in enumerate(step.ids.tolist()):
                if name < 0:
                    continue
                track = tracks.setdefault(name, _Track(name))
                box, sighting = step.boxes[index], len(track.sightings) // 7
                track.sightings.extend([frame.number, frame.time, *box, covered[index]])
                if _window_is_over(track, frame.time, box):
                    self._take(track)
                    track.window = frame.time, box
                if quality[index] > (track.best[0] if track.best else 0):
                    track.best = quality[index], sighting, frame, visible[index]
            for name in step.ended:
                if name in tracks:
                    self._take(tracks[name])
                    ended.append(tracks.pop(name))
            if len(self._waiting) >= _CROPS_AT_ONCE:
                self._embed()
                yield from ended
                ended = []
        for track in tracks.values():
            self._take(track)
        self._embed()
        yield from (*ended, *tracks.values())

    def _take(self, track: _Track) -> None:
        if track.best:
            quality, sighting, frame, box = track.best
            crop = frame.picture(self._embedder.size[::-1], tuple(box))
            jpeg = thumbnail(crop) if self._thumbnails else b""
            track.samples.append(_Sample(sighting, quality, jpeg))
            self._waiting.append((track.samples[-1], crop))
            track.best = None

    def _embed(self) -> None:
        if self._waiting:
            samples, crops = zip(*self._waiting, strict=True)
            for sample, vector in zip(samples, self._embedder(crops, self._pool.map), strict=True):
                sample.vector = vector
            self._waiting = []


def _judge(step: Step, visible: Boxes) -> tuple[NDArray[Any], NDArray[Any]]:
    """The share of each box that another covers, and how well its crop would show the person."""
    sizes = visible[:, 2:] - visible[:, :2]
    shared = intersections(visible, visible) / np.maximum(areas(visible), 1)[:, None]
    np.fill_diagonal(shared, 0)
    covered = (shared * (step.ids >= 0)).max(axis=1, initial=0)
    # A whole person is 2.2 to 3.5 times as tall as wide; the frame's edge cuts off the others.
    aspect = np.maximum(sizes[:, 1], 1) / np.maximum(sizes[:, 0], 1)
    aspect /= step.frame.geometry.pixel_aspect
    whole = np.minimum(np.minimum(aspect / 2.2, 3.5 / aspect), 1)
    detail = np.sqrt(np.clip(sizes[:, 1] / 256, 0, 1))
    return covered, step.scores * (1.05 - covered) * whole**2 * detail * (sizes >= 1).all(axis=1)


def _window_is_over(track: _Track, time: float, box: Boxes) -> bool:
    """Windows lengthen as a track ages, and stay open while it rests."""
    if track.window is None:
        return True
    opened, where = track.window
    shortest, longest = _WINDOW_SECONDS
    resting = len(track.samples) >= 3 and np.abs(box - where).max() < 0.1 * (box[3] - box[1])
    length = min(max((opened - track.sightings[1]) / 4, shortest), longest)
    return time - opened >= (_RESTING_SECONDS if resting else length)


def _in_groups(tracks: Iterable[_Track]) -> Iterator[list[_Track]]:
    """Enough tracks at a time to judge the first ones by, less any never inside the frame."""
    group, samples = [], 0
    for track in tracks:
        if track.samples:
            group.append(track)
        samples += len(track.samples)
        if samples >= _SAMPLES_AT_ONCE:
            yield group
            group, samples = [], 0
    yield group


def _pieces(
    track: _Track, distance_scale: splitting.DistanceScale | None, drop_still: bool
) -> Iterator[Piece]:
    """A track's tracklets: several, if there is a distance scale and the track changes person."""
    sightings = np.array(track.sightings).reshape(-1, 7)
    numbers, times, boxes, covered = (sightings[:, i] for i in (0, 1, slice(2, 6), 6))
    sampled = np.array([sample.sighting for sample in track.samples])
    vectors = track.vectors()
    quality = np.array([sample.quality for sample in track.samples])
    # A sample counts by its quality, and by how much of the track lies nearest to it.
    edges = np.r_[0, (sampled[1:] + sampled[:-1] + 1) / 2, len(times)]
    weights = quality**2 * np.diff(edges)
    cuts = []
    if distance_scale:
        risk = splitting.risks(times, boxes, covered)
        cuts = splitting.find_cuts(risk, sampled, vectors, distance_scale)
    for piece, (first, stop) in enumerate(pairwise([0, *cuts, len(times)]), 1):
        rows, own = slice(first, stop), np.flatnonzero((first <= sampled) & (sampled < stop))
        if drop_still and splitting.is_still(boxes[rows]):
            continue
        corners = boxes[rows, :2]
        yield Piece(
            name=f"{track.name}_{piece}" if piece > 1 else str(track.name),
            start=times[first],
            end=times[stop - 1],
            features=np.average(vectors[own], axis=0, weights=weights[own]).astype(np.float32),
            weight=weights[own].sum(),
            thumbnail=track.samples[own[quality[own].argmax()]].thumbnail,
            boxes=np.c_[numbers[rows], corners, boxes[rows, 2:] - corners].astype(np.float32),
        )
