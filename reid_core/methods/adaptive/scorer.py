"""The fitted model as a score for any two tracklets."""

from collections.abc import Mapping

import numpy as np

from reid_core.methods.adaptive import stored
from reid_core.methods.adaptive.model import commonness, places
from reid_core.observations import Array, Arrays, Observations
from reid_core.retrieval.blocks import Distances
from reid_core.retrieval.neighbours import Points, cosines, runs, stretch
from reid_core.similarity.cameras import unit
from reid_core.similarity.transit import Sightings, evidence, subtract_evidence

_STEEPEST = 2.2


class SiteScorer:
    """Scores any rows, of known cameras or not, with or without times."""

    def __init__(self, model: Mapping[str, Arrays]) -> None:
        self.model = model["cameras"]
        self.routes, self.curve = stored.routes(self.model), stored.curve(self.model)
        # An embedder that was trained on the fitted rows tells other people apart less sharply.
        self.slope = min(self.curve.slope, _STEEPEST / self.curve.deviation)

    def points(self, rows: Observations) -> Points:
        """Rows in the site's common space, where a dot product of ``vectors`` shortlists."""
        camera = places(self.model["names"].tolist(), [*rows.cameras])[rows.camera]
        basis, means, maps = (self.model[name] for name in ("basis", "means", "maps"))
        vectors = np.empty((len(rows), basis.shape[1]), np.float32)
        offset = np.empty(len(rows), np.float32)
        order = np.argsort(camera, kind="stable")
        for span in runs(camera[order], 8192):
            some, own = order[span], camera[order[span.start]]
            vectors[some] = unit((rows.features[some] @ basis - means[own]) @ maps[own])
            offset[some] = commonness(vectors[some], self.model["covariance"])
        return Points(vectors, offset, Sightings.of(camera, rows.start, rows.end, rows.clock))

    def log_odds(self, query: Points, i: Array, gallery: Points, j: Array) -> Array:
        """That ``query[i]`` and ``gallery[j]`` are one person, as a pair of the fitted rows."""
        looks = stretch(cosines(query.vectors, i, gallery.vectors, j))
        score = looks - query.offset[i] - gallery.offset[j]
        transit = evidence(self.routes, query.seen, i, gallery.seen, j)
        return np.asarray(self.curve.slope * (score - self.curve.even) + transit, np.float32)

    def probabilities(self, query: Points, gallery: Points, shortlist: Array) -> Array:
        i, j = np.nonzero(shortlist >= 0)
        log_odds = np.full(shortlist.shape, -np.inf, np.float32)
        log_odds[i, j] = self.log_odds(query, i, gallery, shortlist[i, j])
        return np.asarray(1 / (1 + np.exp(np.minimum(4.5 - log_odds, 80))))

    def distances(self, query: Observations, gallery: Observations) -> Distances:
        return self._distances(self.points(query), self.points(gallery), self.slope)

    def reranked(self, query: Observations, gallery: Observations) -> Distances:
        return self.distances(query, gallery)

    def _distances(self, query: Points, gallery: Points, slope: float) -> Distances:
        def distances(rows: slice) -> Array:
            block = query.vectors[rows] @ gallery.vectors.T
            for values, offset in zip(block, query.offset[rows], strict=True):
                values[:] = slope * (gallery.offset + (offset + self.curve.even) - stretch(values))
            subtract_evidence(block, self.routes, query.seen.take(rows), gallery.seen)
            return block

        return distances
