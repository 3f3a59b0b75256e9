"""Scoring a fitted site against its labels, beside plain Euclidean distance."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np
import pandas as pd

from reid_core._support.errors import InputError
from reid_core._support.private import atomic_file
from reid_core._support.types import Array
from reid_core.algorithms.blocks import Distances, euclidean
from reid_core.algorithms.retrieval.scoring import (
    UNKNOWN,
    Truth,
    rank,
    rank_by_camera,
    score_identities,
)
from reid_core.methods.base import Scorer
from reid_core.results.exports.writing import write_npy_header
from reid_core.results.snapshot import Snapshot
from reid_core.results.tracking import score_against_files
from reid_core.settings import Settings
from reid_core.tracklets.observations import Observations

_RANKS = 20


@dataclass(frozen=True)
class Euclidean:
    """The baseline, as a `Scorer`."""

    settings: Settings

    def distances(self, query: Observations, gallery: Observations) -> Distances:
        """(queries, gallery) Euclidean distances between the features."""
        return euclidean(query.features, gallery.features)

    def reranked(self, query: Observations, gallery: Observations) -> Distances:
        """The same, after k-reciprocal re-ranking."""
        from reid_core.algorithms.retrieval.k_reciprocal import rerank  # Numba is slow to import.

        return rerank(self.distances, query, gallery, self.settings.scoring)


@dataclass(frozen=True)
class Curves:
    """What a report draws, in percentages.

    Attributes
    ----------
    queries : how many queries were scored.
    baseline, retrieval : the CMC of Euclidean distance and of the model, from rank 1.
    rank1 : the model's rank-1 from each query camera (rows) to each gallery camera alone
        (columns), NaN where no query has a hit.
    """

    queries: int
    baseline: list[float]
    retrieval: list[float]
    cameras: tuple[str, ...]
    rank1: Array


def evaluate(
    seen: Observations,
    rows: pd.DataFrame,
    scorer: Scorer,
    settings: Settings,
    *,
    rerank: bool = False,
    distances: str | Path | None = None,
) -> dict[str, dict[str, float] | None]:
    """Score the baseline, the model and the identities; None where the labels cannot.

    ``rows`` has the columns of `Tracklets.rows` and ``identity``, -1 where not fitted.
    ``distances`` names an ``.npy`` file for the model's queries x gallery, in input order.
    """
    truth = with_pairs_to_count(truth_of(seen, rows))
    query, gallery = _roles(rows, truth)
    if distances and not (len(query) and len(gallery)):
        raise InputError(
            "There are no distances to save. Give rows a 'split' of query and gallery, or labels."
        )
    if not (rerank or distances):
        gallery = gallery[truth.person[gallery] != UNKNOWN]
    trapezoid = settings.scoring.average_precision == "trapezoid"

    def score(scorer: Scorer, path: str | Path | None) -> dict[str, float] | None:
        if not path and not _any_hit(truth[query], truth[gallery]):
            return None
        measure = _measure(scorer, seen, query, gallery, rerank)
        with _saving(measure, path, (len(query), len(gallery))) as measure:
            ranking = rank(measure, truth[query], truth[gallery], trapezoid=trapezoid)
        return ranking.summary()

    retrieval = score(scorer, distances)
    return {
        "baseline": score(Euclidean(settings), None),
        "retrieval": retrieval,
        "identities": identity_scores(rows, settings),
    }


def evaluate_store(
    snapshot: Snapshot,
    *,
    rerank: bool = False,
    distances: str | Path | None = None,
    truth: str | Path | None = None,
) -> dict[str, Any]:
    """What `evaluate` gives for a store, and with ``truth`` the scores of its boxes too."""
    scores: dict[str, Any] = dict.fromkeys(("baseline", "retrieval", "identities"))
    tracking = {} if truth is None else {"tracking": score_against_files(snapshot, truth)}
    rows = snapshot.rows
    if distances or (rows["label"] != "").any():
        seen, scorer = snapshot.observations(rows), snapshot.scorer
        scores = evaluate(seen, rows, scorer, snapshot.settings, rerank=rerank, distances=distances)
    return scores | tracking


def identity_scores(rows: pd.DataFrame, settings: Settings) -> dict[str, float] | None:
    """Score the fitted rows' identities. None where the labels cannot, or are the identities."""
    if labels_are_identities(settings):
        return None
    fitted = rows[rows["identity"] >= 0]
    truth = Truth(_people(fitted), pd.factorize(fitted["camera"])[0])
    return score_identities(fitted["identity"].to_numpy(), with_pairs_to_count(truth))


def labels_are_identities(settings: Settings) -> bool:
    """Whether the method gives each labelled row its label, so that it cannot be wrong."""
    return settings.method == "joint-bayesian"


def with_pairs_to_count(truth: Truth) -> Truth:
    """Scores count pairs across cameras. Where only one camera has labels, they count all pairs."""
    if len(np.unique(truth.camera[truth.person != UNKNOWN])) > 1:
        return truth
    return Truth(truth.person, np.arange(len(truth)))


def curves(
    seen: Observations,
    rows: pd.DataFrame,
    scorer: Scorer,
    settings: Settings,
    *,
    most_queries: int | None = 4000,
) -> Curves | None:
    """CMC curves and camera-pair scores, or None if no query has a hit.

    Past ``most_queries``, evenly spaced queries stand for all.
    """
    truth = truth_of(seen, rows)
    query, gallery = _roles(rows, truth)
    gallery = gallery[truth.person[gallery] != UNKNOWN]
    query = query[_has_hit(truth[query], truth[gallery])]
    if not len(query):
        return None
    if most_queries and len(query) > most_queries:
        query = query[np.arange(most_queries) * len(query) // most_queries]
    asked, among, count = truth[query], truth[gallery], len(seen.cameras)
    baseline = rank(_measure(Euclidean(settings), seen, query, gallery), asked, among).cmc(_RANKS)
    overall, parts = rank_by_camera(_measure(scorer, seen, query, gallery), asked, among, count)

    def by_pair(values: list[Array]) -> Array:
        return np.stack([np.bincount(asked.camera, column, count) for column in values], axis=1)

    scored = by_pair([part.first > 0 for part in parts])
    rank1 = 100 * by_pair([part.first == 1 for part in parts]) / np.where(scored, scored, np.nan)
    return Curves(len(query), baseline, overall.cmc(_RANKS), seen.cameras, rank1)


def truth_of(seen: Observations, rows: pd.DataFrame) -> Truth:
    """Each row's labelled person and its camera."""
    return Truth(_people(rows), seen.camera)


def _people(rows: pd.DataFrame) -> Array:
    """The labels as numbers from 0, or `UNKNOWN`. Each distractor has a number of its own."""
    person = pd.factorize(rows["label"].where(rows["label"] != ""))[0]
    alone = len(rows) + np.arange(len(rows))
    return np.where(rows["distractor"], alone, person)


def _roles(rows: pd.DataFrame, truth: Truth) -> tuple[Array, Array]:
    """The rows that search and the rows that are searched."""
    if (rows["split"] == "query").any():
        return np.flatnonzero(rows["split"] == "query"), np.flatnonzero(rows["split"] == "gallery")
    return np.flatnonzero((truth.person != UNKNOWN) & ~rows["distractor"]), np.arange(len(rows))


def _has_hit(query: Truth, gallery: Truth) -> Array:
    cameras = pd.Series(gallery.camera).groupby(gallery.person).agg(["min", "max"])
    low, high = cameras.drop(UNKNOWN, errors="ignore").reindex(query.person).to_numpy().T
    elsewhere: Array = (low < query.camera) | (high > query.camera)
    return elsewhere


def _any_hit(query: Truth, gallery: Truth) -> bool:
    return bool(_has_hit(query, gallery).any())


def _measure(
    scorer: Scorer, seen: Observations, query: Array, gallery: Array, rerank: bool = False
) -> Distances:
    if rerank and len(gallery) == len(seen):
        # The queries are gallery rows too, and must not count as their own neighbours.
        together = scorer.reranked(seen, seen)
        return lambda rows: np.vstack([together(run) for run in _runs(query[rows])])
    measure = scorer.reranked if rerank else scorer.distances
    return measure(_taken(seen, query), _taken(seen, gallery))


def _taken(seen: Observations, rows: Array) -> Observations:
    """The rows, without a copy if they lie together."""
    return seen[_runs(rows)[0] if rows[-1] - rows[0] + 1 == len(rows) else rows]


def _runs(rows: Array) -> list[slice]:
    parts = np.split(rows, np.flatnonzero(np.diff(rows) != 1) + 1)
    return [slice(int(part[0]), int(part[-1]) + 1) for part in parts]


@contextmanager
def _saving(
    measure: Distances, path: str | Path | None, shape: tuple[int, int]
) -> Iterator[Distances]:
    """Distances that also land in an ``.npy`` file, which takes its name only once whole."""
    if path is None:
        yield measure
        return
    lock = Lock()

    def saved(rows: slice) -> Array:
        block = measure(rows)
        with lock:
            file.seek(start + 4 * rows.start * shape[1])
            file.write(np.ascontiguousarray(block, "<f4").data)
        return block

    with atomic_file(path) as file:
        write_npy_header(file, shape)
        start = file.tell()
        yield saved
