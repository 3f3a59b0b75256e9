"""Transit times: how much likelier a route and a time gap are for one person than for two.

A route is an unordered pair of cameras, a camera with itself included. Its evidence is a step
function of the signed gap, with steps where the matches show them, so a clock that is off only
moves the steps.
"""

import math
from typing import NamedTuple, Self

import numpy as np
from numba import njit

from reid_core._support.types import Array

CLOCK = 4e10  # further than any two times can lie apart
_RARE = math.log(0.5)
KNOTS = 64
CELLS = KNOTS + 2  # the last is for an unknown gap


class Sightings(NamedTuple):
    """Each row's camera, start and end, with every clock on a stretch of the time axis its own."""

    camera: Array
    start: Array
    end: Array

    @classmethod
    def of(cls, camera: Array, start: Array, end: Array, clock: Array) -> Self:
        """From times in seconds and each row's clock number."""
        return cls(camera.astype(np.int32), start + clock * CLOCK, end + clock * CLOCK)

    def take(self, rows: slice | Array) -> Self:
        """Some of the rows."""
        return type(self)(self.camera[rows], self.start[rows], self.end[rows])


class Routes(NamedTuple):
    """The evidence of every route, as a log-likelihood ratio.

    Attributes
    ----------
    table : (cameras, cameras), each route's row in the arrays below.
    knots : (rows, `KNOTS`) gaps in seconds, from the lower-numbered camera to the higher.
    evidence : (rows, `CELLS`), below, between and above the knots, then for an unknown gap.
    """

    table: Array
    knots: Array
    evidence: Array

    @classmethod
    def unknown(cls, cameras: int) -> Self:
        """Routes between so many cameras that give every pair the evidence 0."""
        table = np.zeros((cameras, cameras), np.int32)
        return cls(table, np.zeros((1, KNOTS), np.float32), np.zeros((1, CELLS), np.float32))

    def apart(self) -> Array:
        """Which cameras never see one person at the same time; each is apart from itself."""
        at_once = self.evidence[np.arange(len(self.knots)), (self.knots < 0).sum(axis=1)]
        return np.asarray((at_once < _RARE)[self.table] | np.eye(len(self.table), dtype=bool))


@njit(cache=True, nogil=True)
def gap(camera: int, start: float, end: float, to: int, arrives: float, leaves: float) -> float:
    """Seconds from the lower camera's tracklet to the higher's: 0 if they overlap, or NaN."""
    ahead, behind = arrives - end, start - leaves
    seconds = max(ahead, 0.0) - max(behind, 0.0)
    seconds = abs(seconds) if camera == to else seconds if camera < to else -seconds
    return seconds if abs(ahead) < CLOCK / 2 else math.nan


@njit(cache=True, nogil=True)
def cell(knots: Array, route: int, seconds: float) -> int:
    """Where a gap lies among a route's knots. A count is vectorised, so it beats a search."""
    below, value = np.int32(0), np.float32(seconds)
    for knot in range(KNOTS):
        below = np.int32(below + (knots[np.uint32(route), np.uint32(knot)] < value))
    return CELLS - 1 if math.isnan(seconds) else below  # type: ignore[return-value]


@njit(cache=True, nogil=True)
def gaps(seen: Sightings, first: Array, second: Array) -> Array:
    """(pairs,) the `gap` of each pair of rows."""
    camera, start, end = seen
    result = np.empty(len(first), np.float32)
    for pair in range(len(first)):
        i, j = first[pair], second[pair]
        result[pair] = gap(camera[i], start[i], end[i], camera[j], start[j], end[j])
    return result


@njit(cache=True, nogil=True)
def evidence(
    routes: Routes, one: Sightings, first: Array, other: Sightings, second: Array
) -> Array:
    """For the pairs ``(one[first], other[second])``."""
    (table, knots, values), (camera, start, end), (to, arrives, leaves) = routes, one, other
    result = np.empty(len(first), np.float32)
    for pair in range(len(first)):
        i, j = first[pair], second[pair]
        route = table[camera[i], to[j]]
        seconds = gap(camera[i], start[i], end[i], to[j], arrives[j], leaves[j])
        result[pair] = values[route, cell(knots, route, seconds)]
    return result
