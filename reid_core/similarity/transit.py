"""Transit times: how much likelier a route and a time gap are for one person than for two.

A route is an unordered pair of cameras, a camera with itself included. Its evidence is a step
function of the signed gap, with steps where the matches show them, so a clock that is off only
moves the steps.
"""

import math
from typing import NamedTuple, Self

import numpy as np
from numba import njit

from reid_core.observations import Array

CLOCK = 4e10  # further than any two times can lie apart
KNOTS = 64
CELLS = KNOTS + 2  # the last is for an unknown gap


class Sightings(NamedTuple):
    """Each row's camera, start and end, with every clock on a stretch of the time axis its own."""

    camera: Array
    start: Array
    end: Array

    @classmethod
    def of(cls, camera: Array, start: Array, end: Array, clock: Array) -> Self:
        return cls(camera.astype(np.int32), start + clock * CLOCK, end + clock * CLOCK)

    def take(self, rows: slice | Array) -> Self:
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
        table = np.zeros((cameras, cameras), np.int32)
        return cls(table, np.zeros((1, KNOTS), np.float32), np.zeros((1, CELLS), np.float32))


@njit(cache=True, nogil=True, inline="always")  # type: ignore[untyped-decorator]
def gap(one: Sightings, i: int, other: Sightings, j: int) -> float:
    """Seconds from the lower camera's tracklet to the higher's; 0 if they overlap."""
    ahead, behind = other.start[j] - one.end[i], one.start[i] - other.end[j]
    if not abs(ahead) < CLOCK / 2:
        return math.nan
    seconds: float = max(ahead, 0.0) - max(behind, 0.0)
    if one.camera[i] == other.camera[j]:
        return abs(seconds)
    return seconds if one.camera[i] < other.camera[j] else -seconds


@njit(cache=True, nogil=True, inline="always")  # type: ignore[untyped-decorator]
def evidence_of(routes: Routes, one: Sightings, i: int, other: Sightings, j: int) -> float:
    row, seconds = routes.table[one.camera[i], other.camera[j]], gap(one, i, other, j)
    cell = CELLS - 1
    if not math.isnan(seconds):
        cell = 0
        for knot in range(KNOTS):
            cell += routes.knots[row, knot] < np.float32(seconds)
    return routes.evidence[row, cell]  # type: ignore[no-any-return]


@njit(cache=True, nogil=True)  # type: ignore[untyped-decorator]
def gaps(seen: Sightings, first: Array, second: Array) -> Array:
    result = np.empty(len(first), np.float32)
    for pair in range(len(first)):
        result[pair] = gap(seen, first[pair], seen, second[pair])
    return result


@njit(cache=True, nogil=True)  # type: ignore[untyped-decorator]
def evidence(routes: Routes, one: Sightings, i: Array, other: Sightings, j: Array) -> Array:
    """For the pairs ``(one[i], other[j])``."""
    result = np.empty(len(i), np.float32)
    for pair in range(len(i)):
        result[pair] = evidence_of(routes, one, i[pair], other, j[pair])
    return result


@njit(cache=True, nogil=True)  # type: ignore[untyped-decorator]
def subtract_evidence(block: Array, routes: Routes, one: Sightings, other: Sightings) -> None:
    """From a block of all pairs, in place."""
    for i in range(block.shape[0]):
        for j in range(block.shape[1]):
            block[i, j] -= evidence_of(routes, one, i, other, j)
