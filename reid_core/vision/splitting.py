"""From a track to its pieces: a few crops are embedded, and it is cut where the person changes."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from reid_core.vision.boxes import areas, heights
from reid_core.vision.distance_scale import DistanceScale
from reid_core.vision.frames import Pixels
from reid_core.vision.sampling import SHARP_HEIGHT, Track

Embed: TypeAlias = Callable[[Sequence[Pixels]], NDArray[np.float32]]

# These were chosen on the footage in docs/footage.md.
_FEWEST_SHARP, _SHARP_A_SECOND = 2, 1.0  # Sharp crops vary less, so a brief piece needs fewer.
_SIDE = 3  # crops compared on each side of a possible cut
_RISKY = 0.2  # see `_risks`
_LEAP = 0.7  # the share of a box that is new since the sighting before
_CUT = 0.6  # on the distance scale


@dataclass(frozen=True)
class Span:
    """A stretch of a track: some of its sightings, and the indices of the crops among them."""

    sightings: slice
    crops: range


class Appearance:
    """The vectors of a track's crops, each embedded when it is first asked for."""

    def __init__(self, track: Track, embed: Embed, most_crops: int) -> None:
        self.track = track
        self.whole = Span(slice(0, len(track.times)), range(len(track.crops)))
        self._embed, self._most_crops = embed, most_crops
        self._vectors: dict[int, NDArray[np.float32]] = {}

    def sample(self, span: Span) -> list[int]:
        """The crops that stand for a span: one from each of a few equal stretches of it."""
        wanted = min(self._most_crops, len(span.crops))
        if np.median(heights(self.track.boxes[span.sightings])) >= SHARP_HEIGHT:
            seconds = np.ptp(self.track.times[span.sightings])
            wanted = min(wanted, _FEWEST_SHARP + int(seconds * _SHARP_A_SECOND))
        stretches = np.array_split(span.crops, wanted)
        return [int(max(stretch, key=self._preference)) for stretch in stretches]

    def vectors(self, crops: Sequence[int]) -> NDArray[np.float32]:
        """(crops, dimensions), of unit length."""
        if new := [crop for crop in crops if crop not in self._vectors]:
            vectors = self._embed([self.track.crops[crop].pixels for crop in new])
            self._vectors.update(zip(new, vectors, strict=True))
        return np.stack([self._vectors[crop] for crop in crops])

    def _preference(self, crop: int) -> tuple[bool, float]:
        return crop in self._vectors, self.track.crops[crop].quality


class Vanishing(NamedTuple):
    """Another track, with these ``features``, was lost beside this one before a ``sighting``."""

    sighting: int
    features: NDArray[np.float32]


def split(
    appearance: Appearance, scale: DistanceScale, vanished: Sequence[Vanishing]
) -> Iterator[Span]:
    """The spans of a track that each show one person, in order.

    The clearest change is cut first, at its riskiest sighting, and then each side is sampled anew.
    """
    risk = _risks(appearance.track)
    sighting_of = [crop.sighting for crop in appearance.track.crops]

    def riskiest(earlier: int, later: int) -> int:
        first = sighting_of[earlier] + 1
        return first + int(risk[first : sighting_of[later] + 1].argmax())

    spans = [appearance.whole]
    while spans:
        span = spans.pop()
        sample = appearance.sample(span)
        vectors = appearance.vectors(sample)
        changes = [
            _change(vectors, at, is_risky=risk[riskiest(*pair)] > _RISKY)
            for at, pair in enumerate(pairwise(sample), 1)
        ]
        if max(changes, default=0) > scale.at(_CUT):
            at = 1 + int(np.argmax(changes))
            later = _first_of_the_second(appearance, sample[:at][-_SIDE:], sample[at:][:_SIDE])
            cut = riskiest(later - 1, later)
        elif cut := _taken_over(vectors, np.take(sighting_of, sample), vanished, scale):
            later = int(np.searchsorted(sighting_of, cut))
        else:
            yield span
            continue
        spans.append(Span(slice(cut, span.sightings.stop), range(later, span.crops.stop)))
        spans.append(Span(slice(span.sightings.start, cut), range(span.crops.start, later)))


def _change(vectors: NDArray[np.float32], at: int, is_risky: bool) -> float:
    """How much the few vectors before ``at`` differ from the few after.

    Where the tracker ran a risk, that is their mean distance. Elsewhere all of them must differ,
    and two at least on each side.
    """
    distances = 1 - vectors[:at][-_SIDE:] @ vectors[at:][:_SIDE].T
    if is_risky:
        return float(distances.mean())
    return float(distances.min()) if min(distances.shape) > 1 else 0.0


def _taken_over(
    vectors: NDArray[np.float32],
    sightings: NDArray[np.int64],
    vanished: Sequence[Vanishing],
    scale: DistanceScale,
) -> int:
    """The sighting from which a track may be following someone who vanished beside it, or 0.

    Between look-alikes such a change is too slight for `_change`. But what comes after it is about
    as like the one who vanished as it is like what came before. The ``vectors`` are of crops
    from these ``sightings``.
    """
    doubts = [(0.0, 0)]
    for sighting, features in vanished:
        before, after = vectors[sightings < sighting], vectors[sightings >= sighting]
        if len(before) > 1 and len(after) > 1:
            from_before = 1 - float(np.mean(before @ after.T))
            from_vanished = 1 - float(np.mean(after @ features))
            if scale.is_in_doubt(from_before, from_vanished):
                doubts.append((from_before, sighting))
    return max(doubts)[1]


def _first_of_the_second(appearance: Appearance, first: list[int], second: list[int]) -> int:
    """The crop at which one person gives way to another, by bisection between crops of each."""
    towards = appearance.vectors(second).mean(axis=0) - appearance.vectors(first).mean(axis=0)
    earlier, later = first[-1], second[0]
    while later - earlier > 1:
        middle = (earlier + later) // 2
        if appearance.vectors([middle])[0] @ towards > 0:
            later = middle
        else:
            earlier = middle
    return later


def _risks(track: Track) -> NDArray[np.float64]:
    """How easily a tracker could change person just before each sighting.

    It is the share of the box that another covers, plus one after a gap or a leap. A tenth of any
    smaller step is added, to choose among sightings that are otherwise alike.
    """
    before, after = track.boxes[:-1], track.boxes[1:]
    shared = areas(np.hstack([np.maximum(before, after)[:, :2], np.minimum(before, after)[:, 2:]]))
    step = np.r_[0, 1 - shared / np.maximum(np.maximum(areas(before), areas(after)), 1)]
    return np.asarray(track.covered + (track.follows_gap | (step > _LEAP)) + step / 10)
