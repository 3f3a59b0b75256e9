"""The best matches of a few tracklets among many."""

from collections.abc import Callable, Iterable
from functools import cached_property
from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np
from scipy.special import expit

from reid_core._support.types import Array
from reid_core.algorithms.blocks import Distances, map_blocks
from reid_core.algorithms.retrieval.index import Index, map_batches
from reid_core.algorithms.retrieval.neighbours import Points
from reid_core.algorithms.similarity.transit import Sightings
from reid_core.tracklets.observations import Observations

EXHAUSTIVE = 2**17
"""Up to this many pairs of query and row, every one is scored in full."""
# The numbers below were chosen on Market-1501 and on simulated sites.
_SHORTLIST = 160  # rows by looks that are scored in full; it keeps nearly all of the best ten
_NEAR_IN_TIME = (512, 8192)  # further shortlists, among so many rows before and after the query
# A query's match of this rank shows how its strangers score, within these bounds.
_CROWD, _CROWD_LOG_ODDS = 32, (-20, 3)
# The threshold comes from so many searches for absent people, this share of which pass it.
_TRIALS, _FALSE_ALARMS = 2000, 0.05


class Found(NamedTuple):
    """Each query's matches, best first.

    Attributes
    ----------
    row, distance : (queries, top); ``row`` is -1 where the gallery has no more.
    lead : (queries,) the best match's log-odds less half those of the crowd behind it.
        NaN where distances are not log-odds.
    """

    row: Array
    distance: Array
    lead: Array

    def probability(self, threshold: float) -> Array:
        """That the person is there at all, by `Gallery.threshold`, and each row is theirs.

        A pair's own odds will not do: the best of thousands of strangers often has good ones.
        """
        return np.asarray(expit(self.lead - threshold)[:, None] * expit(-self.distance))


@runtime_checkable
class Calibrated(Protocol):
    """A scorer that can shortlist, and knows the odds that a pair is one person."""

    def points(self, rows: Observations) -> Points:
        """Rows as vectors whose dot products shortlist."""

    def log_odds(self, query: Points, i: Array, gallery: Points, j: Array) -> Array:
        """(pairs,) that ``query[i]`` and ``gallery[j]`` are one person."""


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
        self._rows = np.arange(len(self._points.offset))

    def search(self, queries: Observations, top: int) -> Found:
        """Each query's ``top`` matches."""
        return self._search(
            self._scorer.points(queries), top, np.full(len(queries), -1), self._rows
        )

    def search_own(self, rows: Array, top: int) -> Found:
        """Search with some of the gallery's rows, none of which finds itself."""
        return self._search(self._points.take(rows), top, rows, self._rows)

    def threshold(self, identity: Array) -> float:
        """The lead that an absent person's best match seldom reaches, found without labels.

        Rows search the gallery with their own ``identity`` taken out of it.
        """
        rows = np.unique(np.linspace(0, len(identity) - 1, _TRIALS).astype(int))
        leads = self._search(self._points.take(rows), 1, identity[rows], identity).lead
        return float(np.quantile(np.maximum(leads, 0), 1 - _FALSE_ALARMS))

    def _search(self, queries: Points, top: int, own: Array, groups: Array) -> Found:
        """No query finds the rows whose entry in ``groups`` is its ``own``."""
        size = len(self._rows)
        if len(own) * size > EXHAUSTIVE:
            shortlist = self._shortlist(queries, min(_SHORTLIST + 2 * max(top - 10, 0), size))
        else:
            shortlist = np.broadcast_to(self._rows, (len(own), size))

        def score(some: slice) -> tuple[Array, Array]:
            rows = shortlist[some]
            i = np.repeat(np.arange(some.start, some.stop), rows.shape[1])
            odds = self._scorer.log_odds(queries, i, self._points, np.maximum(rows, 0).ravel())
            barred = (rows < 0) | (groups[rows] == own[some, None])
            distances = np.where(barred, np.inf, -odds.reshape(rows.shape))
            return _best(distances, rows, min(max(top, _CROWD), size))

        parts = map_batches(score, len(own), max(2**16 // shortlist.shape[1], 1))
        rows, distance = map(np.vstack, zip(*parts, strict=True))
        # Without its upper bound, someone seen very often would be their own crowd.
        crowd = np.clip(-distance[:, min(_CROWD - 1, size // 4)], *_CROWD_LOG_ODDS)
        return Found(rows[:, :top], distance[:, :top], -distance[:, 0] - crowd / 2)

    @cached_property
    def _index(self) -> Index:
        return Index(np.column_stack([self._points.vectors, self._points.offset]))

    def _shortlist(self, queries: Points, count: int) -> Array:
        vectors = np.pad(queries.vectors, ((0, 0), (0, 1)), constant_values=-1)
        now = np.searchsorted(self._points.seen.start, queries.seen.start)[:, None]
        spans = [np.add(now, [-reach, reach]).clip(0, len(self._rows)) for reach in _NEAR_IN_TIME]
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
        """Each query's ``top`` matches."""
        return self._search(queries, np.full(len(queries), -1), top)

    def search_own(self, rows: Array, top: int) -> Found:
        """Search with some of the gallery's rows, none of which finds itself."""
        return self._search(self._rows[rows], rows, top)

    def _search(self, queries: Observations, own: Array, top: int) -> Found:
        distances, rows = self._measure(queries, self._rows), np.arange(len(self._rows))

        def score(some: slice) -> tuple[Array, Array]:
            block = np.where(rows == own[some, None], np.inf, distances(some))
            return _best(block, np.broadcast_to(rows, block.shape), min(top, len(rows)))

        parts = map_blocks(score, len(queries), len(rows))
        found, distance = map(np.vstack, zip(*parts, strict=True))
        return Found(found, distance, np.full(len(queries), np.nan))


def _best(distances: Array, rows: Array, count: int) -> tuple[Array, Array]:
    """The ``count`` nearest of each line's rows in order, and their distances."""
    near = np.sort(np.argpartition(distances, count - 1, axis=1)[:, :count], axis=1)
    order = np.take_along_axis(distances, near, 1).argsort(axis=1, kind="stable")
    near = np.take_along_axis(near, order, 1)
    distances = np.take_along_axis(distances, near, 1)
    return np.where(np.isfinite(distances), np.take_along_axis(rows, near, 1), -1), distances
