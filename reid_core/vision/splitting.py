"""Mend what trackers get wrong: tracks that jump between people, and those that never move."""

from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from reid_core.vision.boxes import Boxes, areas

_SIDE = 3  # samples compared on each side of a possible cut
_RISKY = 0.2
_CUT = 0.6  # on the distance scale
_STILL = 0.1


@dataclass
class DistanceScale:
    """How far apart this embedder puts one person, and two, learnt from the video itself."""

    _steps: int = 0
    _stepped: float = 0.0
    _count: int = 0
    _total: Any = 0.0
    _own_pairs: int = 0
    _own_products: float = 0.0

    def add(self, vectors: NDArray[np.float32]) -> None:
        """Take in the samples of one track, in order."""
        total = vectors.sum(axis=0, dtype=np.float64)
        self._steps += len(vectors) - 1
        self._stepped += float((1 - (vectors[1:] * vectors[:-1]).sum(axis=1)).sum())
        self._count += len(vectors)
        self._total += total
        self._own_pairs += len(vectors) ** 2
        self._own_products += float(total @ total)

    def at(self, share: float) -> float:
        """The cosine distance ``share`` of the way from successive samples to different tracks."""
        near = self._stepped / max(self._steps, 1)
        pairs = self._count**2 - self._own_pairs
        far = 1 - (self._total @ self._total - self._own_products) / pairs if pairs else 3 * near
        # The other tracks may all be this same person.
        return float(near + share * (max(far, 1.5 * near, near + 0.05) - near))


def risks(times: NDArray[Any], boxes: Boxes, covered: NDArray[Any]) -> NDArray[Any]:
    """How easily a tracker could change person just before each sighting.

    It is the share of the box that another covers, plus one after a gap or a leap.
    """
    waits = np.diff(times)
    shared = areas(np.hstack([np.maximum(boxes[1:], boxes[:-1])[:, :2],
                              np.minimum(boxes[1:], boxes[:-1])[:, 2:]]))  # fmt: skip
    leap = 1 - shared / np.maximum(np.maximum(areas(boxes[1:]), areas(boxes[:-1])), 1)
    broken = (waits > 1.5 * np.median(waits)) | (leap > 0.7) if len(waits) else waits
    return np.asarray(covered + np.r_[0, broken + 0.1 * leap])


def find_cuts(
    risk: NDArray[Any],
    sampled: NDArray[Any],
    vectors: NDArray[np.float32],
    distance_scale: DistanceScale,
) -> list[int]:
    """The sightings at which another person takes over a track.

    A few samples on each side of every gap are compared. Where the tracker ran a risk they must
    differ on average; elsewhere all of them must, and two at least on each side. The clearest
    change is cut first, at its riskiest sighting, and then each side is examined alone.
    """
    places = [a + 1 + int(risk[a + 1 : b + 1].argmax()) for a, b in pairwise(sampled)]
    risky = risk[places] > _RISKY

    @cache
    def change(first: int, at: int, stop: int) -> float:
        distances = 1 - vectors[first:at] @ vectors[at:stop].T
        if risky[at - 1]:
            return float(distances.mean())
        return float(distances.min()) if min(distances.shape) > 1 else 0.0

    cuts, spans = [], [(0, len(vectors))]
    while spans:
        first, stop = spans.pop()
        changes = [
            change(max(first, at - _SIDE), at, min(stop, at + _SIDE))
            for at in range(first + 1, stop)
        ]
        if max(changes, default=0) > distance_scale.at(_CUT):
            at = first + 1 + int(np.argmax(changes))
            cuts.append(places[at - 1])
            spans += [(first, at), (at, stop)]
    return sorted(cuts)


def is_still(boxes: Boxes) -> bool:
    """Whether nearly all boxes stay within a tenth of their height of one place."""
    centres = (boxes[:, :2] + boxes[:, 2:]) / 2
    strays = np.linalg.norm(centres - np.median(centres, axis=0), axis=1)
    return bool(np.quantile(strays, 0.9) < _STILL * np.median(boxes[:, 3] - boxes[:, 1]))
