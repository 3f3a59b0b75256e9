"""Each row's best few among many, found a tile at a time."""

from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np
from numba import njit

from reid_core._support.types import Array
from reid_core.algorithms.retrieval.index import Index, replace_least
from reid_core.algorithms.similarity.transit import CELLS, Routes, Sightings, cell, gap

_HEIGHT, _WIDTH = 512, 1024  # a tile of 2 MB
_SPARE = 15  # how far the index's rounding may move a row in the ranking


class Points(NamedTuple):
    """Rows as a search sees them. A pair scores ``stretch(cosine)`` less both its offsets."""

    vectors: Array
    offset: Array
    seen: Sightings

    def take(self, rows: slice | Array) -> Self:
        """Some of the rows."""
        return type(self)(self.vectors[rows], self.offset[rows], self.seen.take(rows))


def stretch(cosine: Array) -> Array:
    """Half way to Fisher's transform, which frees the scores' tail from the bound at 1."""
    square = cosine * cosine
    stretched: Array = cosine + cosine * square * (np.float32(1 / 6) + square * np.float32(1 / 10))
    return stretched


_stretch = njit(inline="always")(stretch)


def nearest(
    asked: Points, among: Points, routes: Routes, count: int, floor: float = -np.inf
) -> tuple[Array, Array]:
    """The ``count`` best rows of ``among`` for each row asked, in no order, and their scores.

    ``routes`` holds evidence in units of score, which is added. Places that no row above
    ``floor`` fills have the index -1. Rows sorted by camera go fastest.
    """
    index = np.full((len(asked.vectors), count), -1, np.int32)
    scores = np.full(index.shape, floor, np.float32)
    ceilings = routes.evidence.max(axis=1)
    room = np.empty(_HEIGHT * _WIDTH, np.float32)
    for rows in runs(asked.seen.camera * ceilings.any(), _HEIGHT):
        block = asked.take(rows)
        ceiling = ceilings[routes.table[block.seen.camera[0]]][among.seen.camera]
        for first in range(0, len(among.vectors), _WIDTH):
            columns = slice(first, first + _WIDTH)
            others = among.take(columns)
            tile = room[: len(block.vectors) * len(others.vectors)].reshape(len(block.vectors), -1)
            np.matmul(block.vectors, others.vectors.T, out=tile)
            _offer(
                tile, block.offset, block.seen, others.offset,
                others.seen, ceiling[columns], routes, ceilings.any(), first,
                index[rows], scores[rows],
            )  # fmt: skip
    return index, scores


def most_alike(asked: Array, among: Array, count: int) -> Array:
    """The ``count`` rows of ``among`` with the highest cosines to each row asked."""
    near = np.sort(Index(among).nearest(asked, min(count + _SPARE, len(among))), axis=1)
    rows = np.arange(len(asked), dtype=np.int32).repeat(near.shape[1])
    exact = cosines(asked, rows, among, near.astype(np.int32).ravel()).reshape(near.shape)
    return np.take_along_axis(near, np.argsort(-exact, axis=1, kind="stable")[:, :count], 1)


def runs(values: Array, longest: int) -> list[slice]:
    """Slices of equal values, each of at most ``longest``."""
    edges = [0, *(np.flatnonzero(np.diff(values)) + 1).tolist(), len(values)]
    return [
        slice(first, min(first + longest, stop))
        for start, stop in pairwise(edges)
        for first in range(start, stop, longest)
    ]


@njit(cache=True, nogil=True, fastmath={"reassoc", "contract"})
def cosines(one: Array, i: Array, other: Array, j: Array) -> Array:
    """The dot products of ``one[i]`` and ``other[j]``."""
    result = np.empty(len(i), np.float32)
    for pair in range(len(i)):
        left, right, total = one[i[pair]], other[j[pair]], np.float32(0)
        for k in range(len(left)):
            total += left[k] * right[k]
        result[pair] = total
    return result


@njit(cache=True, nogil=True)
def to_distances(block: Array, one: Points, other: Points, routes: Routes, slope: float) -> None:
    """Turn all pairs' cosines, in place, into ``-(slope * score + evidence)``."""
    (table, knots, values), own, offset = routes, one.offset, other.offset
    (camera, start, end), (to, arrives, leaves) = one.seen, other.seen
    for i in range(block.shape[0]):
        for j in range(block.shape[1]):
            block[i, j] = np.float32(slope) * (own[i] + offset[j] - _stretch(block[i, j]))
        for j in range(block.shape[1]):
            route = table[camera[i], to[j]]
            seconds = gap(camera[i], start[i], end[i], to[j], arrives[j], leaves[j])
            block[i, j] -= values[
                route, CELLS - 1 if np.isnan(seconds) else cell(knots, route, seconds)
            ]


@njit(cache=True, nogil=True)
def _offer(
    tile: Array, own: Array, one: Sightings, offset: Array, other: Sightings, ceiling: Array,
    routes: Routes, routed: bool, first: int, index: Array, scores: Array,
) -> None:  # fmt: skip
    """Push a tile's scores onto each row's min-heap, finding evidence only where it may count."""
    (table, knots, values), (camera, start, end), (to, arrives, leaves) = routes, one, other
    width = tile.shape[1]
    bounds, passing = np.empty(width, np.float32), np.empty(width + 1, np.uint32)
    flags = np.zeros(_WIDTH, np.bool_)
    eights = flags.view(np.uint64)
    for i in range(len(tile)):
        least = scores[i, 0] + own[i]
        for j in range(width):
            bounds[j] = _stretch(tile[i, j]) - offset[j] + ceiling[j]
            flags[j] = bounds[j] > least
        found = 0
        # Few columns pass, so eight flags are tested at once, as one 64-bit word.
        for eight in range(_WIDTH // 8):
            if eights[eight]:
                for j in range(8 * eight, min(8 * eight + 8, width)):
                    passing[found] = j
                    found += flags[j]
        for j in passing[:found]:
            score = bounds[j] - own[i]
            if routed:
                route = table[camera[i], to[j]]
                seconds = gap(camera[i], start[i], end[i], to[j], arrives[j], leaves[j])
                score += values[route, cell(knots, route, seconds)] - ceiling[j]
            if score > scores[i, 0]:
                replace_least(scores[i], index[i], score, first + j)
