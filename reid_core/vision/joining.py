"""One person's passage through a view, put together from the pieces that a tracker leaves."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.signal import savgol_filter

from reid_core.vision.splitting import DistanceScale

_JOIN = 0.4  # on the distance scale; stricter than a cut, as matching cannot undo a wrong join
_GAP_SECONDS = 2.0
_STEADY_SECONDS = 0.9  # about a stride, over which a walker's box swells and shrinks
_REACH, _SPEED = 0.5, 1.0  # in box heights, and box heights a second: a brisk walk


@dataclass(frozen=True)
class Piece:
    """A stretch of one person.

    Attributes
    ----------
    start, end : seconds into the video.
    features : the mean of its samples' unit vectors, whose weights add up to ``weight``.
    boxes : rows of frame number, left, top, width and height.
    """

    name: str
    start: float
    end: float
    features: NDArray[np.float32]
    weight: float
    thumbnail: bytes
    boxes: NDArray[np.float32]


def chains(pieces: Sequence[Piece], distance_scale: DistanceScale) -> list[list[Piece]]:
    """Join a piece to one that starts soon after, within walking distance, and looks like it.

    The pieces are in order of their start. The closest likeness is joined first.
    """
    starts = np.array([piece.start for piece in pieces])
    links = []
    for index, piece in enumerate(pieces):
        for later in range(
            *np.searchsorted(starts, [piece.end, piece.end + _GAP_SECONDS], "right")
        ):
            distance = 1 - float(piece.features @ pieces[later].features)
            if distance < distance_scale.at(_JOIN) and _within_reach(piece, pieces[later]):
                links.append((distance, index, later))
    before: dict[int, int] = {}
    followed = set()
    for _, index, later in sorted(links):
        if index not in followed and later not in before:
            followed.add(index)
            before[later] = index
    open_chains: dict[int, list[Piece]] = {}
    for index, piece in enumerate(pieces):
        open_chains[index] = open_chains.pop(before.get(index, -1), [])
        open_chains[index].append(piece)
    return sorted(open_chains.values(), key=lambda chain: chain[0].start)


def merged(chain: Sequence[Piece], name: str) -> Piece:
    """A chain as one piece, with a steady box for every frame."""
    weights = [piece.weight for piece in chain]
    features = np.average([piece.features for piece in chain], axis=0, weights=weights)
    known = np.concatenate([piece.boxes for piece in chain])
    frames = np.arange(known[0, 0], known[-1, 0] + 1)
    boxes = np.stack([np.interp(frames, known[:, 0], x) for x in known.T], 1, dtype=np.float32)
    rate = (len(frames) - 1) / max(chain[-1].end - chain[0].start, 1e-3)
    window = 2 * round(rate * _STEADY_SECONDS / 2) + 1
    if 3 <= window <= len(frames):  # a local straight line takes out the detector's jitter
        boxes[:, 1:] = savgol_filter(boxes[:, 1:], window, 1, axis=0)
        boxes[:, 3:] = boxes[:, 3:].clip(1)
    picture = max(chain, key=lambda piece: piece.weight).thumbnail
    return Piece(name, chain[0].start, chain[-1].end, features, sum(weights), picture, boxes)


def _within_reach(earlier: Piece, later: Piece) -> bool:
    ends: NDArray[Any] = np.stack([earlier.boxes[-1], later.boxes[0]])
    moved = np.linalg.norm(np.diff(ends[:, 1:3] + ends[:, 3:] / 2, axis=0))
    return bool(moved < ends[:, 4].mean() * (_REACH + _SPEED * (later.start - earlier.end)))
