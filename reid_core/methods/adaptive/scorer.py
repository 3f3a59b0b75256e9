"""The fitted model as a score for any two tracklets."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from reid_core._support.types import Array, Arrays
from reid_core.algorithms.blocks import Distances
from reid_core.algorithms.retrieval.k_reciprocal import in_order, rerank
from reid_core.algorithms.retrieval.neighbours import Points, cosines, runs, stretch, to_distances
from reid_core.algorithms.retrieval.smoothing import smoothed
from reid_core.algorithms.similarity.cameras import rooted, unit
from reid_core.algorithms.similarity.transit import Sightings, evidence
from reid_core.methods.adaptive.model import SiteModel
from reid_core.methods.adaptive.terms import crowding
from reid_core.methods.steps import as_record
from reid_core.settings.scoring import ScoringSettings
from reid_core.tracklets.observations import Observations

# An embedder that was trained on the fitted rows tells other people apart less sharply, so rankings
# trust looks no more than this, in log-odds per unit of score. Chosen on Market-1501.
_STEEPEST = 20.0


class SiteScorer:
    """Scores any rows, of known cameras or not, with or without times."""

    def __init__(self, model: Mapping[str, Arrays], scoring: ScoringSettings) -> None:
        self.model, self.scoring = as_record(SiteModel, model["cameras"]), scoring
        self.routes, self.curve = self.model.routes(), self.model.calibration()
        self.slope = min(self.curve.slope, _STEEPEST)

    def points(self, rows: Observations) -> Points:
        """Rows in the site's common space, where a dot product of ``vectors`` shortlists."""
        camera = self.model.entries([*rows.cameras])[rows.camera]
        basis, means, maps = self.model.basis, self.model.means, self.model.maps
        vectors = np.empty((len(rows), basis.shape[1]), np.float32)
        offset = np.empty(len(rows), np.float32)
        order = np.argsort(camera, kind="stable")
        for span in runs(camera[order], 8192):
            some, own = order[span], camera[order[span.start]]
            features = (
                rooted(rows.features[some]) if self.model.takes_roots else rows.features[some]
            )
            vectors[some] = unit((features @ basis - means[own]) @ maps[own])
            offset[some] = crowding.from_covariance(vectors[some], self.model.covariance)
        return Points(vectors, offset, Sightings.of(camera, rows.start, rows.end, rows.clock))

    def log_odds(self, query: Points, i: Array, gallery: Points, j: Array) -> Array:
        """That ``query[i]`` and ``gallery[j]`` are one person, as a pair of the fitted rows."""
        looks = stretch(cosines(query.vectors, i, gallery.vectors, j))
        score = looks - query.offset[i] - gallery.offset[j]
        transit = evidence(self.routes, query.seen, i, gallery.seen, j)
        return np.asarray(self.curve.log_odds(score) + transit, np.float32)

    def distances(self, query: Observations, gallery: Observations) -> Distances:
        """(queries, gallery) negated log-odds, up to a constant."""
        return self._distances(self.points(query), self.points(gallery))

    def reranked(self, query: Observations, gallery: Observations) -> Distances:
        """k-reciprocal re-ranking, once each row has been averaged with its neighbours."""
        rows, place = in_order(query, gallery)
        routes = self.routes._replace(evidence=self.routes.evidence / np.float32(self.slope))
        rows = replace(rows, features=smoothed(self.points(rows), routes))[place]
        numbers = self.model.entries([*rows.cameras])

        def as_points(some: Observations) -> Points:
            seen = Sightings.of(numbers[some.camera], some.start, some.end, some.clock)
            return Points(some.features, np.zeros(len(some), np.float32), seen)

        def measure(one: Observations, other: Observations) -> Distances:
            return self._distances(as_points(one), as_points(other))

        sides = (rows, rows) if query is gallery else (rows[: len(query)], rows[len(query) :])
        return rerank(measure, *sides, self.scoring)

    def _distances(self, query: Points, gallery: Points) -> Distances:
        def distances(rows: slice) -> Array:
            block = query.vectors[rows] @ gallery.vectors.T
            to_distances(block, query.take(rows), gallery, self.routes, self.slope)
            return block

        return distances
