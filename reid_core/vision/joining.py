"""One person's passage through a view, put together from the pieces that a tracker leaves."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.signal import savgol_filter

from reid_core.vision.boxes import centres, heights, overlaps, shares_inside
from reid_core.vision.distance_scale import DistanceScale
from reid_core.vision.pieces import Piece

# These were chosen on the footage in docs/footage.md.
_JOIN = 0.35  # on the distance scale; stricter than a cut, as matching cannot undo a wrong join
# The frames of a gap get boxes too, which is wrong for someone who left the view and came back. So
# a gap may be longer only if, half way, another person covers this share of the place.
_GAP_SECONDS, _HIDDEN_GAP_SECONDS, _HIDDEN = 1.0, 4.0, 0.3
_REACH, _SPEED = 0.5, 1.0  # in box heights, and box heights a second: a brisk walk

_SAME_PLACE = 0.4  # the intersection over union of one person's boxes in neighbouring frames
_NEIGHBOURING_FRAMES = 8  # A cut in an open group of pictures loses a few.
_STEADY_SECONDS = 0.9  # about a stride, over which a walker's box swells and shrinks


class _Link(NamedTuple):
    """Two pieces that may be joined. The ``cost`` is less their overlap, or their distance."""

    cost: float
    earlier: int
    later: int


def chains(
    pieces: Sequence[Piece], cuts: Sequence[float], scale: DistanceScale | None
) -> list[list[Piece]]:
    """Chains of pieces that are each one person. The pieces are in order of their start.

    Across one of the ``cuts`` between sections, a piece goes on as the one in its place. Given a
    scale, it also goes on as one that starts soon after, within walking distance, and looks like
    it. The surest links are made first.
    """
    before: dict[int, int] = {}
    followed = set()
    links = sorted(_links(pieces, cuts, scale))
    for _, earlier, later in _without_doubt(links, pieces, scale) if scale else links:
        if earlier not in followed and later not in before:
            followed.add(earlier)
            before[later] = earlier
    by_last: dict[int, list[Piece]] = {}
    for index, piece in enumerate(pieces):
        by_last[index] = by_last.pop(before.get(index, -1), [])
        by_last[index].append(piece)
    return sorted(by_last.values(), key=lambda chain: chain[0].start)


def merged(chain: Sequence[Piece], name: str) -> Piece:
    """A chain as one piece, with a steady box for every frame."""
    start, end = chain[0].start, chain[-1].end
    known = np.concatenate([piece.boxes for piece in chain])
    frames = np.arange(known[0, 0], known[-1, 0] + 1)
    boxes = np.stack([np.interp(frames, known[:, 0], x) for x in known.T], 1, dtype=np.float32)
    rate = (len(frames) - 1) / max(end - start, 1e-3)
    window = 2 * round(rate * _STEADY_SECONDS / 2) + 1
    if 3 <= window <= len(frames):  # A local straight line takes out the detector's jitter.
        boxes[:, 1:] = savgol_filter(boxes[:, 1:], window, 1, axis=0)
        boxes[:, 3:] = boxes[:, 3:].clip(1)
    weights = [piece.weight for piece in chain]
    return Piece(
        name=name,
        start=start,
        end=end,
        features=np.average([piece.features for piece in chain], axis=0, weights=weights),
        weight=sum(weights),
        thumbnail=max(chain, key=lambda piece: piece.weight).thumbnail,
        boxes=boxes,
    )


def _links(
    pieces: Sequence[Piece], cuts: Sequence[float], scale: DistanceScale | None
) -> Iterator[_Link]:
    starts, ends = np.reshape([(piece.start, piece.end) for piece in pieces], (-1, 2)).T
    farthest = scale.at(_JOIN) if scale else -np.inf

    def in_view(time: float) -> list[Piece]:
        return [pieces[int(each)] for each in np.flatnonzero((starts <= time) & (time <= ends))]

    for index, piece in enumerate(pieces):
        soon = np.searchsorted(starts, [piece.end, piece.end + _HIDDEN_GAP_SECONDS], "right")
        for later in range(*soon):
            following = pieces[later]
            gap, middle = following.start - piece.end, (following.start + piece.end) / 2
            distance = 1 - float(piece.features @ following.features)
            if following.start in cuts and (overlap := _overlap(piece, following)) > _SAME_PLACE:
                yield _Link(-overlap, index, later)
            elif (
                distance < farthest
                and _is_within_reach(piece, following)
                and (gap <= _GAP_SECONDS or _is_hidden(piece, following, in_view(middle)))
            ):
                yield _Link(distance, index, later)


def _without_doubt(
    links: Sequence[_Link], pieces: Sequence[Piece], scale: DistanceScale
) -> Iterator[_Link]:
    """The links, less those where looks cannot tell from which of two people a piece goes on.

    That is left to matching, which knows the site's people and may have another view of the place.
    """
    leading_to: dict[int, list[_Link]] = {}
    for link in links:
        leading_to.setdefault(link.later, []).append(link)
    for link in links:
        rivals = [
            other.cost
            for other in leading_to[link.later]
            if other != link and _seen_at_once(pieces[link.earlier], pieces[other.earlier])
        ]
        if not scale.is_in_doubt(link.cost, min(rivals, default=np.inf)):
            yield link


def _seen_at_once(one: Piece, other: Piece) -> bool:
    return min(one.end, other.end) > max(one.start, other.start)


def _overlap(earlier: Piece, later: Piece) -> float:
    """That of one's last box with the other's first, if they are in neighbouring frames."""
    if later.boxes[0, 0] - earlier.boxes[-1, 0] > _NEIGHBOURING_FRAMES:
        return 0.0
    return float(overlaps(earlier.corners[-1:], later.corners[:1])[0, 0])


def _is_within_reach(earlier: Piece, later: Piece) -> bool:
    ends = np.stack([earlier.corners[-1], later.corners[0]])
    moved = np.linalg.norm(np.diff(centres(ends), axis=0))
    return bool(moved < heights(ends).mean() * (_REACH + _SPEED * (later.start - earlier.end)))


def _is_hidden(earlier: Piece, later: Piece, others: Sequence[Piece]) -> bool:
    """Whether one of the others covers the place half way between two pieces."""
    frame = (earlier.boxes[-1, 0] + later.boxes[0, 0]) / 2
    place = (earlier.corners[-1:] + later.corners[:1]) / 2
    there = [other.corners[np.abs(other.boxes[:, 0] - frame).argmin()] for other in others]
    return bool((shares_inside(place, np.reshape(there, (-1, 4))) > _HIDDEN).any())
