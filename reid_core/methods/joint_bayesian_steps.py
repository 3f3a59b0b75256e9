"""The steps of camera-pair Joint Bayesian that read features, and the model as a distance."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from reid_core._support.types import Array, Arrays
from reid_core.algorithms.blocks import Distances, blocks
from reid_core.algorithms.similarity.joint_bayesian import (
    Covariances,
    Moments,
    estimate,
)
from reid_core.algorithms.similarity.projection import fit_projection, project
from reid_core.algorithms.similarity.quadratic import Form, by_camera_pair
from reid_core.methods.camera_pairs import Pair, QuadraticScorer, stacked, unstacked
from reid_core.settings import Settings
from reid_core.settings.papers import JointBayesianSettings
from reid_core.tracklets.observations import Observations

NEIGHBOURS = 30
"""How many of its nearest rows an unlabelled row may be linked to."""
_SAMPLE = 400  # rows a camera, whose pairs show how strangers score
_PCA_ROWS = 16_384  # 0.27 GB at the widest features that the method takes


def fit_pca(views: Sequence[Arrays], site_rows: int, dimensions: int) -> Arrays:
    """The projection onto so many ``dimensions``, from an even sample of the cameras' rows."""
    stride = site_rows // _PCA_ROWS + 1
    return fit_projection(
        np.vstack([view["features"][::stride].copy() for view in views]), dimensions
    )


def reduce_camera(view: Arrays, pca: Arrays) -> Arrays:
    """A camera's ``features`` after PCA."""
    return {"features": project(view["features"], pca)}


def camera_moments(camera: Arrays, labels: Array) -> Arrays:
    """The `Moments` of a camera, with a ``sample`` of its labelled rows and their ``labels``."""
    sample = _spaced(np.flatnonzero(labels >= 0))
    moments = Moments.of(camera["features"], labels)
    return vars(moments) | {"sample": camera["features"][sample], "labels": labels[sample]}


def fit_global(cameras: Sequence[Arrays], settings: JointBayesianSettings) -> Arrays:
    """The whole site's `Covariances`, their ``matrices``, and how its ``strangers`` score."""
    found = estimate(Moments.total([_moments(camera) for camera in cameras]), settings.steps)
    matrices = found.widened(settings.ridge).matrices().astype(np.float32)
    sample = {
        name: _spaced(np.concatenate([camera[name] for camera in cameras]))
        for name in ("sample", "labels")
    }
    return vars(found) | {"matrices": matrices, "strangers": _strangers(matrices, sample, sample)}


def fit_pairs(
    pairs: Sequence[Pair],
    cameras: Mapping[int, Arrays],
    whole: Arrays,
    settings: JointBayesianSettings,
) -> Arrays:
    """A model for each pair that shares anyone; a camera shares with itself those it saw twice.

    A pair's own covariances count for ``shared / (shared + lean)``, the global ones for the rest.
    """
    matrices, shares, strangers = {}, [], []
    for pair in pairs:
        sides = [_moments(cameras[camera]) for camera in sorted(set(pair))]
        if len(sides) == 1:
            shared = int((sides[0].counts > 1).sum())
        else:
            shared = len(np.intersect1d(sides[0].people, sides[1].people))
        if shared:
            shares.append(shared / (shared + settings.lean))
            own = estimate(Moments.total(sides), settings.steps)
            found = Covariances(whole["identity"], whole["variation"]).towards(own, shares[-1])
            matrices[pair] = found.widened(settings.ridge).matrices().astype(np.float32)
            strangers.append(_strangers(matrices[pair], cameras[pair[0]], cameras[pair[1]]))
    figures = {"shares": np.array(shares), "strangers": np.array(strangers)}
    return stacked(matrices, "matrices") | figures


def nearest_rows(
    own: int,
    cameras: Sequence[Arrays],
    among: Arrays,
    model: Mapping[str, Arrays],
    settings: Settings,
) -> Arrays:
    """``links`` from one camera's rows to their nearest in the site, and their ``distances``.

    Only the site's rows that ``among["rows"]`` lists take part.
    """
    scorer, chosen = PairModels(model, settings), among["rows"]
    features = [camera["features"] for camera in cameras]
    camera = np.repeat(np.arange(len(cameras)), [len(rows) for rows in features])
    nothing = np.zeros(len(camera))
    names = tuple(scorer.numbers)
    seen = Observations(np.vstack(features), names, camera, nothing, nothing, nothing)[chosen]
    asking, count = np.flatnonzero(seen.camera == own), min(NEIGHBOURS, len(seen) - 1)
    measure = by_camera_pair(scorer.form, seen[asking], seen)
    nearest = np.empty((len(asking), count), np.int64)
    distances = np.empty(nearest.shape, np.float32)
    for rows in blocks(len(asking), 2 * len(seen)):
        block = measure(rows)
        block[np.arange(len(block)), asking[rows]] = np.inf
        nearest[rows] = block.argpartition(count, axis=1)[:, :count]
        distances[rows] = np.take_along_axis(block, nearest[rows], axis=1)
    links = chosen[np.stack([asking.repeat(count), nearest.ravel()])]
    return {"links": links.astype(np.int32), "distances": distances.ravel()}


class PairModels(QuadraticScorer):
    """Minus ``alpha * r_global + (1 - alpha) * r_pair``, after PCA.

    Models fitted on different rows score on different scales, and the most generous would fill
    every ranking with strangers. So an ``r_pair`` that rates its likeliest strangers higher than
    the site's pairs of cameras do on average is lowered by the difference.
    """

    def distances(self, query: Observations, gallery: Observations) -> Distances:
        """See `Scorer.distances`."""
        return by_camera_pair(self.form, self._reduced(query), self._reduced(gallery))

    def reranked(self, query: Observations, gallery: Observations) -> Distances:
        """Reduces each row once, and not in every tile that it is part of."""
        from reid_core.algorithms.retrieval.k_reciprocal import rerank  # Numba is slow to import.

        asked = self._reduced(query)
        among = asked if gallery is query else self._reduced(gallery)
        return rerank(partial(by_camera_pair, self.form), asked, among, self.settings.scoring)

    def form(self, one: str, other: str) -> Form:
        """The distance between two cameras' reduced rows."""
        alpha, whole = self.settings.joint_bayesian.alpha, self._whole
        pair = self.pair(one, other)
        matrices = self._matrices.get(pair, whole["matrices"])
        excess = float(self._strangers.get(pair, whole["strangers"])) - self._usual_strangers
        return Form(matrices[0], matrices[1], scale=-1.0, shift=(1 - alpha) * max(excess, 0))

    def _reduced(self, rows: Observations) -> Observations:
        return replace(rows, features=project(rows.features, self.model["pca"]))

    @cached_property
    def _whole(self) -> Arrays:
        return dict(self.model["global"])

    @cached_property
    def _matrices(self) -> dict[Pair, Array]:
        alpha, own = self.settings.joint_bayesian.alpha, unstacked(self.pair_groups(), "matrices")
        if not alpha:
            return own
        return {p: alpha * self._whole["matrices"] + (1 - alpha) * own[p] for p in own}

    @cached_property
    def _strangers(self) -> dict[Pair, Array]:
        return unstacked(self.pair_groups(), "strangers")

    @cached_property
    def _usual_strangers(self) -> float:
        shares = unstacked(self.pair_groups(), "shares")
        across = [pair for pair in shares if pair[0] != pair[1]]
        if not across:
            return np.inf
        levels = [self._strangers[pair] for pair in across]
        return float(np.average(levels, weights=[shares[pair] for pair in across]))


def _moments(camera: Arrays) -> Moments:
    return Moments(camera["people"], camera["counts"], camera["sums"], camera["scatter"])


def _strangers(matrices: Array, left: Arrays, right: Arrays) -> Array:
    """The score that one pair of different people in a hundred passes."""
    scores = Form(*matrices).distances(left["sample"], right["sample"])(slice(None))
    different = left["labels"][:, None] != right["labels"]
    return np.array(np.quantile(scores[different], 0.99) if different.any() else 0.0)


def _spaced(rows: Array) -> Array:
    return rows[:: len(rows) // _SAMPLE + 1]
