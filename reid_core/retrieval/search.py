"""The best matches of a few tracklets among many."""

from collections.abc import Callable, Iterable
from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np

from reid_core.observations import Array, Observations
from reid_core.retrieval.blocks import Distances, map_blocks
from reid_core.retrieval.index import Index
from reid_core.retrieval.neighbours import Points
from reid_core.similarity.transit import Sightings

EXHAUSTIVE = 20_000
"""Up to this many rows, every one is scored in full."""
_RIVALS = 32
_SHORTLIST = 64
_NEAR_IN_TIME = (512, 8192)


class Found(NamedTuple):
    """(queries, top) arrays, best first. ``row`` is -1 where the gallery has no more."""

    row: Array
    distance: Array
    probability: Array


@runtime_checkable
class Calibrated(Protocol):
    """A scorer that can shortlist, and knows how likely a match is."""

    def points(self, rows: Observations) -> Points: ...

    def log_odds(self, query: Points, i: Array, gallery: Points, j: Array) -> Array: ...

    def probabilities(self, query: Points, gallery: Points, shortlist: Array) -> Array: ...


class Gallery:
    """Shortlists by appearance and then scores in full, with cameras and times.

    Transit times can lift a row that looks only fairly alike, so the rows nearest in time get
    shortlists of their own. The ``parts`` must therefore come in order of clock and start.
    """

    def __init__(self, scorer: Calibrated, parts: Iterable[Observations]) -> None:
        self._scorer = scorer
        vectors, offsets, seen = zip(*map(scorer.points, parts), strict=True)
        times = Sightings(*map(np.concatenate, zip(*seen, strict=True)))
        self._points = Points(np.concatenate(vectors), np.concatenate(offsets), times)
        del vectors
        self._size = len(self._points.offset)
        if self._size > EXHAUSTIVE:
            self._index = Index(np.column_stack([self._points.vectors, self._points.offset]))

    def search(self, queries: Observations, top: int) -> Found:
        return self._search(self._scorer.points(queries), np.full(len(queries), -1), top)

    def search_own(self, rows: Array, top: int) -> Found:
        """Search with some of the gallery's rows, none of which finds itself."""
        return self._search(self._points.take(rows), rows, top)

    def _search(self, queries: Points, own: Array, top: int) -> Found:
        kept = min(max(top, _RIVALS), self._size)
        if self._size > EXHAUSTIVE:
            shortlist = self._shortlist(queries, _SHORTLIST + 2 * max(top - 10, 0))
        else:
            shortlist = np.broadcast_to(np.arange(self._size), (len(own), self._size))

        def score(some: slice) -> tuple[Array, Array]:
            rows = shortlist[some]
            i = np.repeat(np.arange(some.start, some.stop), rows.shape[1])
            odds = self._scorer.log_odds(queries, i, self._points, np.maximum(rows, 0).ravel())
            barred = (rows < 0) | (rows == own[some, None])
            return _best(np.where(barred, np.inf, -odds.reshape(rows.shape)), rows, kept)

        width = shortlist.shape[1]
        parts = map_blocks(score, len(own), width, max(2**16 // width, 1))
        rows, distance = map(np.vstack, zip(*parts, strict=True))
        probability = self._scorer.probabilities(queries, self._points, rows)
        return Found(rows[:, :top], distance[:, :top], probability[:, :top])

    def _shortlist(self, queries: Points, count: int) -> Array:
        vectors = np.pad(queries.vectors, ((0, 0), (0, 1)), constant_values=-1)
        now = np.searchsorted(self._points.seen.start, queries.seen.start)[:, None]
        spans = [np.add(now, [-reach, reach]).clip(0, self._size) for reach in _NEAR_IN_TIME]
        rows = np.hstack([self._index.nearest(vectors, count, span) for span in (None, *spans)])
        rows.sort(axis=1)
        rows[:, 1:][rows[:, 1:] == rows[:, :-1]] = -1
        return rows


class PlainGallery:
    """Ranks every row by a distance that is no probability."""

    def __init__(
        self, measure: Callable[[Observations, Observations], Distances], rows: Observations
    ) -> None:
        self._measure, self._rows = measure, rows

    def search(self, queries: Observations, top: int) -> Found:
        return self._search(queries, np.full(len(queries), -1), top)

    def search_own(self, rows: Array, top: int) -> Found:
        return self._search(self._rows[rows], rows, top)

    def _search(self, queries: Observations, own: Array, top: int) -> Found:
        distances, rows = self._measure(queries, self._rows), np.arange(len(self._rows))

        def score(some: slice) -> tuple[Array, Array]:
            block = np.where(rows == own[some, None], np.inf, distances(some))
            return _best(block, np.broadcast_to(rows, block.shape), min(top, len(rows)))

        parts = map_blocks(score, len(queries), len(rows))
        found, distance = map(np.vstack, zip(*parts, strict=True))
        return Found(found, distance, np.full(distance.shape, np.nan))


def _best(distances: Array, rows: Array, count: int) -> tuple[Array, Array]:
    """The ``count`` nearest of each line's rows in order, and their distances."""
    near = np.sort(np.argpartition(distances, count - 1, axis=1)[:, :count], axis=1)
    order = np.take_along_axis(distances, near, 1).argsort(axis=1, kind="stable")
    near = np.take_along_axis(near, order, 1)
    distances = np.take_along_axis(distances, near, 1)
    return np.where(np.isfinite(distances), np.take_along_axis(rows, near, 1), -1), distances
