"""Within one camera: a tracklet that begins where and when another ended."""

from typing import NamedTuple, Self

import numpy as np

from reid_core._support.types import Array
from reid_core.algorithms.blocks import blocks
from reid_core.algorithms.position.paths import Paths, meeting
from reid_core.algorithms.similarity.cameras import spread_over
from reid_core.tracklets.observations import TOGETHER_SECONDS

LONGEST_GAP = 4.0
"""Seconds for which a track is followed on. After that, someone who turned could be anywhere."""
_STRIDE = 0.75  # seconds over which a path's velocity is measured
# How far a true continuation typically is from the expected one. Chosen for the likelihood of the
# true continuations on the sites of docs/sites.md, which changes little if they are halved.
_MISS, _MISS_A_SECOND = 0.06, 0.05  # of the place, in box heights
_TURN = 0.35  # of the velocity, in box heights a second
_GROWTH = 0.2  # of the logarithm of the height
_TAILS = 2  # degrees of freedom: half-hidden people give wild boxes
_OTHER_ENDS = 128  # how many random ends show what fit is usual by chance
_LEAST_CHANCE = 2e-4  # about one fair fit among them, so that a small sample overstates nothing


class Continuations(NamedTuple):
    """(pairs,) an ``earlier`` and a ``later`` path, the ``gap`` between them in seconds, and the
    ``log_ratio`` of their fit for someone who walked on, against two people."""

    earlier: Array
    later: Array
    gap: Array
    log_ratio: Array


class _Ends(NamedTuple):
    """One end of each path, in pixels and seconds. It follows the head, as feet are often hidden.

    ``head`` and ``velocity`` are complex numbers, x + iy. ``span`` is what the velocity rests on.
    """

    head: Array
    velocity: Array
    height: Array
    span: Array

    @classmethod
    def of(cls, paths: Paths, seconds: Array, inwards: int) -> Self:
        every, span = np.arange(len(seconds)), np.minimum(paths.end - paths.start, _STRIDE)
        end, inside = paths.at(every, seconds), paths.at(every, seconds + inwards * span)
        head, further = (spots.x + 1j * (spots.y - spots.height) for spots in (end, inside))
        span = np.maximum(span, 0.01)
        velocity = inwards * (further - head) / span
        return cls(head, velocity, np.maximum(end.height, inside.height), span)

    def take(self, chosen: Array) -> Self:
        return type(self)(*(field[chosen] for field in self))


def continuations(paths: Paths) -> Continuations:
    """Weigh every path that begins within seconds of another's end.

    The fit is set against that of random ends and beginnings, so it counts for less at a door,
    where everybody's path ends and begins.
    """
    earlier, later = meeting(
        paths.end - TOGETHER_SECONDS, paths.end + LONGEST_GAP, paths.start, paths.start
    )
    in_turn = (paths.start[later] > paths.start[earlier]) & (paths.end[later] > paths.end[earlier])
    earlier, later = earlier[in_turn], later[in_turn]
    gap = paths.start[later] - paths.end[earlier]
    last, first = _Ends.of(paths, paths.end, -1), _Ends.of(paths, paths.start, 1)
    fit = _fit(last.take(earlier), first.take(later), gap)

    chance, others = np.zeros(len(fit)), spread_over(len(paths.row), _OTHER_ENDS)
    plausible = np.flatnonzero(fit > _LEAST_CHANCE / 10)
    for block in blocks(len(plausible), 16 * _OTHER_ENDS):
        pair = plausible[block, None]
        onward = _fit(last.take(earlier[pair]), first.take(others), gap[pair])
        backward = _fit(last.take(others), first.take(later[pair]), gap[pair])
        both = onward * (others != later[pair]) + backward * (others != earlier[pair])
        chance[plausible[block]] = both.mean(axis=1) / 2
    return Continuations(earlier, later, gap, np.log(fit / (chance + _LEAST_CHANCE)))


def seen_together(paths: Paths) -> tuple[Array, Array]:
    """The pairs of paths that were in view together for so long that they are two people."""
    one, other = meeting(paths.start, paths.end, paths.start, paths.end)
    shared = np.minimum(paths.end[one], paths.end[other])
    shared -= np.maximum(paths.start[one], paths.start[other])
    together = (one < other) & (shared > TOGETHER_SECONDS)
    return one[together], other[together]


def _fit(last: _Ends, first: _Ends, gap: Array) -> Array:
    """How well a beginning carries on from an end, in place, velocity and size: 1 at best."""
    height = np.maximum(last.height, first.height)
    velocity = last.velocity * last.span**2 + first.velocity * first.span**2
    velocity /= last.span**2 + first.span**2
    miss = np.abs(first.head - last.head - gap * velocity) / height
    turn = np.abs(first.velocity - last.velocity) / height
    usual_turn = np.sqrt(_TURN**2 + (_MISS / last.span) ** 2 + (_MISS / first.span) ** 2)
    return np.asarray(
        _falloff(miss / (_MISS + _MISS_A_SECOND * np.abs(gap)), dimensions=2)
        * _falloff(turn / usual_turn, dimensions=2)
        * _falloff(np.log(first.height / last.height) / _GROWTH, dimensions=1)
    )


def _falloff(error: Array, dimensions: int) -> Array:
    """The density of a t-distribution, as a share of its peak."""
    return np.asarray((1 + error**2 / _TAILS) ** (-(_TAILS + dimensions) / 2))
