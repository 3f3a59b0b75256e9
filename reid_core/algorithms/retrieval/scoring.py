"""Scores against true labels: CMC, mAP and mINP of rankings, and pair counts of identities."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse

from reid_core._support.types import Array
from reid_core.algorithms.blocks import Distances, map_blocks

UNKNOWN = -1


@dataclass(frozen=True)
class Truth:
    """Each row's person, from 0 or `UNKNOWN`, and camera. A distractor is a person of its own."""

    person: Array
    camera: Array

    def __len__(self) -> int:
        return len(self.person)

    def __getitem__(self, rows: slice | Array) -> Self:
        return type(self)(self.person[rows], self.camera[rows])

    @cached_property
    def _by_person(self) -> tuple[Array, Array]:
        order = np.argsort(self.person, kind="stable")
        return order, self.person[order]

    def rows_of(self, people: Array) -> tuple[Array, Array]:
        """Every (i, row) such that the row shows ``people[i]``."""
        order, ordered = self._by_person
        first = np.searchsorted(ordered, people)
        counts = (np.searchsorted(ordered, people, "right") - first) * (people != UNKNOWN)
        which = np.repeat(np.arange(len(people)), counts)
        return which, order[first[which] + _places(which)]


@dataclass(frozen=True)
class Ranking:
    """Per query: the rank of its first hit, from 1, its AP and its INP; all 0 if it has no hit."""

    first: Array
    average_precision: Array
    inverse_negative_penalty: Array

    def cmc(self, ranks: int) -> list[float]:
        """The percentage of scored queries with a hit by rank 1, 2, ... ``ranks``."""
        found = np.bincount(self.first, minlength=ranks + 1)[1:]
        return [float(share) for share in 100 * found.cumsum()[:ranks] / found.sum()]

    def summary(self) -> dict[str, float] | None:
        """Percentages over the queries that have a hit, or None if none has."""
        scored = int(np.count_nonzero(self.first))
        if not scored:
            return None
        cmc = self.cmc(20)
        return {f"rank{rank}": cmc[rank - 1] for rank in (1, 5, 10, 20)} | {
            "map": float(100 * self.average_precision.sum() / scored),
            "minp": float(100 * self.inverse_negative_penalty.sum() / scored),
            "queries": scored,
            "skipped": len(self.first) - scored,
        }


def rank(distances: Distances, query: Truth, gallery: Truth, *, trapezoid: bool = False) -> Ranking:
    """Score each query's ranking of the gallery.

    A hit is the query's person in another camera. Unknown people, and the query's person in its
    own camera, are left out. A miss that ties with a hit goes first, so row order never matters.

    >>> query = Truth(np.array([0]), np.array([0]))
    >>> gallery = Truth(np.array([0, 1, 0]), np.array([1, 1, 2]))
    >>> rank(lambda rows: np.array([[0.1, 0.2, 0.3]]), query, gallery).average_precision.round(2)
    array([0.83])
    """
    scores = map_blocks(
        lambda rows: _score_block(distances(rows), query[rows], gallery, trapezoid),
        len(query),
        len(gallery),
    )
    return _ranking(scores)


def rank_by_camera(
    distances: Distances, query: Truth, gallery: Truth, cameras: int
) -> tuple[Ranking, list[Ranking]]:
    """`rank`, and in the same pass, `rank` with each camera's rows in turn as the gallery."""
    columns = [np.flatnonzero(gallery.camera == camera) for camera in range(cameras)]
    parts = [(own, gallery[own]) for own in columns]

    def score(rows: slice) -> list[Array]:
        block, asked = distances(rows), query[rows]
        each = [_score_block(block.take(own, 1), asked, of, False) for own, of in parts]
        return [_score_block(block, asked, gallery, False), *each]

    scores = map_blocks(score, len(query), len(gallery))
    whole, *each = (_ranking([block[part] for block in scores]) for part in range(cameras + 1))
    return whole, each


def score_identities(identity: Array, truth: Truth) -> dict[str, float] | None:
    """Precision, recall and F1 over pairs of rows from different cameras, as percentages.

    ``found`` and ``true`` count identities and people. Rows of unknown people are left out, and
    the result is None if nobody was seen by two cameras.
    """
    known = truth.person != UNKNOWN
    found, true = (np.unique(x[known], return_inverse=True)[1] for x in (identity, truth.person))
    both = np.unique(found * len(true) + true, return_inverse=True)[1]
    claimed, real, right = (_pairs(group, truth.camera[known]) for group in (found, true, both))
    if not real:
        return None
    return {
        "precision": 100 * right / max(claimed, 1),
        "recall": 100 * right / real,
        "f1": 200 * right / (claimed + real),
        "found": int(found.max()) + 1,
        "true": int(true.max()) + 1,
    }


def _pairs(group: Array, camera: Array) -> int:
    """How many pairs of rows share a group but not a camera."""
    if not len(group):
        return 0
    counts = sparse.csr_array((np.ones(len(group), np.int64), (group, camera)))
    return int((counts.sum(axis=1) ** 2).sum() - (counts.data**2).sum()) // 2


def _ranking(scores: list[Array]) -> Ranking:
    first, precision, penalty = np.hstack([np.empty((3, 0)), *scores])
    return Ranking(first.astype(np.int64), precision, penalty)


def _score_block(block: Array, query: Truth, gallery: Truth, trapezoid: bool) -> Array:
    """A hit's rank needs only a count of closer misses, so values are sorted, never indices."""
    scores = np.zeros((3, len(query)))
    row, column = gallery.rows_of(query.person)
    is_hit = query.camera[row] != gallery.camera[column]
    if not is_hit.any():
        return scores
    distance = block[row, column][is_hit]
    block[row, column] = block[:, gallery.person == UNKNOWN] = np.nan
    block.sort(axis=1)
    row = row[is_hit]
    misses = np.sort(row * (len(gallery) + 1) + _count_up_to(block, row, distance))
    hits = _places(row) + 1
    ranks = misses % (len(gallery) + 1) + hits
    precision = hits / ranks
    scored, first, count = np.unique(row, return_index=True, return_counts=True)
    scores[0, scored] = ranks[first]
    scores[2, scored] = precision[first + count - 1]
    if trapezoid:
        precision = (precision + np.where(ranks > 1, (hits - 1) / np.maximum(ranks - 1, 1), 1)) / 2
    scores[1, scored] = np.add.reduceat(precision, first) / count
    return scores


def _count_up_to(ordered: Array, row: Array, value: Array) -> Array:
    """``searchsorted(ordered[row[i]], value[i], "right")`` for every i at once."""
    width = ordered.shape[1]
    count = np.zeros(len(row), np.int64)
    for bit in reversed(range(width.bit_length())):
        trial = np.minimum(count + (1 << bit), width)
        count = np.where(ordered[row, trial - 1] <= value, trial, count)
    return count


def _places(groups: Array) -> Array:
    """Each item's place, from 0, within its group of a sorted array."""
    return np.arange(len(groups)) - np.searchsorted(groups, groups)
