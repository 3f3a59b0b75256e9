"""The fitted model as a score for any two tracklets."""

from collections.abc import Mapping

import numpy as np

from reid_core.methods.adaptive import steps
from reid_core.observations import Array, Arrays, Observations
from reid_core.retrieval.blocks import Distances
from reid_core.retrieval.neighbours import Points, cosines, runs, stretch
from reid_core.similarity import cameras
from reid_core.similarity.calibration import Calibration, histogram
from reid_core.similarity.transit import Sightings, evidence, subtract_evidence

_COMMONNESS = 1.5


class SiteScorer:
    def __init__(self, model: Mapping[str, Arrays]) -> None:
        self.model = model["cameras"]
        self.routes = steps.routes_of(model["routes"])
        self.numbers = {name: number for number, name in enumerate(self.model["names"].tolist())}
        self.curve = Calibration(*self.model["curve"].tolist())

    def points(self, rows: Observations) -> Points:
        """Rows in the site's common space, where a dot product of ``vectors`` shortlists."""
        numbers = [self.numbers.get(name, len(self.numbers)) for name in rows.cameras]
        camera = np.array(numbers, np.int32)[rows.camera]
        basis, means, maps = (self.model[name] for name in ("basis", "means", "maps"))
        vectors = np.empty((len(rows), basis.shape[1]), np.float32)
        offset = np.empty(len(rows), np.float32)
        order = np.argsort(camera, kind="stable")
        for span in runs(camera[order], 8192):
            some, own = order[span], camera[order[span.start]]
            vectors[some] = cameras.unit((rows.features[some] @ basis - means[own]) @ maps[own])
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
        return self._distances(self.points(query), self.points(gallery))

    def reranked(self, query: Observations, gallery: Observations) -> Distances:
        return self.distances(query, gallery)

    def _distances(self, query: Points, gallery: Points) -> Distances:
        def distances(rows: slice) -> Array:
            block = stretch(query.vectors[rows] @ gallery.vectors.T)
            block -= gallery.offset
            block -= query.offset[rows, None] + self.curve.even
            block *= -self.curve.slope
            subtract_evidence(block, self.routes, query.seen.take(rows), gallery.seen)
            return block

        return distances


def commonness(vectors: Array, covariance: Array) -> Array:
    """A row's offset: in proportion to how widely its cosines with the site's rows spread."""
    variance = np.einsum("ij,ij->i", vectors @ covariance, vectors)
    return np.asarray(_COMMONNESS * np.sqrt(np.maximum(variance, 0)), np.float32)


def audit(spaces: list[Arrays]) -> Arrays:
    rows = sum(len(space["vectors"]) for space in spaces)
    sample = np.vstack([space["vectors"][:: rows // 16_384 + 1] for space in spaces])
    return {"covariance": cameras.covariance(sample) * (rows >= cameras.FEWEST)}


def weigh_sample(spaces: list[Arrays], spread: Arrays, pairs: Arrays, rows: Arrays, learned: Arrays) -> Arrays:
    vectors, seen = steps._vectors(spaces), steps.sightings(rows)
    counted = pairs["weight"] > 0
    first, second = pairs["first"][counted], pairs["second"][counted]
    offset = commonness(vectors, spread["covariance"])
    score = stretch(cosines(vectors, first, vectors, second)) - offset[first] - offset[second]
    transit = evidence(steps.routes_of(learned), seen, first, seen, second)
    return {"histogram": histogram(score, transit, transit, pairs["weight"][counted])}


def describe(names: tuple[str, ...], site: Arrays, spaces: list[Arrays], spread: Arrays, curve: Calibration, rows: int) -> Arrays:
    maps = np.vstack([space["maps"] for space in spaces])
    return {
        "names": np.array(names),
        "basis": site["basis"],
        "means": np.vstack([*(space["means"] for space in spaces), site["centre"]]),
        "maps": np.vstack([maps, maps.mean(axis=0, keepdims=True)]),
        "covariance": spread["covariance"],
        "curve": np.array(curve),
    }
