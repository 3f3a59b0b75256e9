"""One person's passage through a view, put together from the pieces that a tracker leaves."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.signal import savgol_filter

from reid_core.vision.boxes import overlaps
from reid_core.vision.pieces import Piece
from reid_core.vision.splitting import DistanceScale

_JOIN = 0.4  # on the distance scale; stricter than a cut, as matching cannot undo a wrong join
_GAP_SECONDS = 2.0
_SAME_PLACE = 0.4  # the intersection over union of one person's boxes in neighbouring frames
_NEIGHBOURING_FRAMES = 8  # A cut in an open group of pictures loses a few.
_STEADY_SECONDS = 0.9  # about a stride, over which a walker's box swells and shrinks
_REACH, _SPEED = 0.5, 1.0  # in box heights, and box heights a second: a brisk walk


def chains(
    pieces: Sequence[Piece], cuts: Sequence[float], scale: DistanceScale | None
) -> list[list[Piece]]:
    """Chains of pieces that are each one person. The pieces are in order of their start.

    Across one of the ``cuts`` between sections, a piece goes on as the one in its place. Given a
    scale, it also goes on as one that starts soon after, within walking distance, and looks like
    it. The surest links are made first.
    """
    starts = np.array([piece.start for piece in pieces])
    links = []
    for index, piece in enumerate(pieces):
        soon = np.searchsorted(starts, [piece.end, piece.end + _GAP_SECONDS], "right")
        for later in range(*soon):
            following = pieces[later]
            if following.start in cuts and (overlap := _overlap(piece, following)) > _SAME_PLACE:
                links.append((-overlap, index, later))
            elif scale and _within_reach(piece, following):
                distance = 1 - float(piece.features @ following.features)
                if distance < scale.at(_JOIN):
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
    sightings = [len(piece.boxes) for piece in chain]
    confidence = float(np.average([piece.confidence for piece in chain], weights=sightings))
    start, end = chain[0].start, chain[-1].end
    return Piece(name, start, end, features, sum(weights), confidence, picture, boxes)


def _within_reach(earlier: Piece, later: Piece) -> bool:
    ends: NDArray[Any] = np.stack([earlier.boxes[-1], later.boxes[0]])
    moved = np.linalg.norm(np.diff(ends[:, 1:3] + ends[:, 3:] / 2, axis=0))
    return bool(moved < ends[:, 4].mean() * (_REACH + _SPEED * (later.start - earlier.end)))


def _overlap(earlier: Piece, later: Piece) -> float:
    """That of one's last box with the other's first, if they are in neighbouring frames."""
    ends: NDArray[Any] = np.stack([earlier.boxes[-1], later.boxes[0]])
    boxes = np.hstack([ends[:, 1:3], ends[:, 1:3] + ends[:, 3:]])
    is_next = ends[1, 0] - ends[0, 0] <= _NEIGHBOURING_FRAMES
    return float(overlaps(boxes, boxes)[0, 1]) if is_next else 0.0
