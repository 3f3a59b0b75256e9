"""MLAPG (Liao and Li, ICCV 2015): a Mahalanobis metric from pairs labelled same or different."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import linalg, sparse

from reid_core._support.types import Array
from reid_core.algorithms.blocks import blocks
from reid_core.algorithms.similarity.quadratic import Form

FIRST_INVERSE_STEP = 2.0**-8
TOLERANCE = 1e-4
SPREAD = 0.3
"""Under a pull, the standard deviation that the starting distances are scaled to."""
TRUSTED_MATCHES = 300
"""More matches than this loosen the pull no further, since their errors do not average out."""


@dataclass(frozen=True)
class Pairs:
    """The pairs of clusters of two cameras.

    Attributes
    ----------
    left, right : each camera's vectors.
    same : (left clusters, right clusters), true for a match.
    chosen : the left and the right vector of each pair, shaped like ``same``. None if each
        cluster has one vector.
    """

    left: Array
    right: Array
    same: Array
    chosen: tuple[Array, Array] | None = None

    def mapped(self, centre: Array, matrix: Array) -> Self:
        """The same pairs, with each vector x replaced by ``(x - centre) @ matrix``."""
        left, right = (self.left - centre) @ matrix, (self.right - centre) @ matrix
        return replace(self, left=left, right=right)

    def distances(self, metric: Array) -> Array:
        """Every pair's squared distance, in the order of ``same.ravel()``."""
        measure = Form(metric).distances(self.left, self.right)
        if self.chosen is None:
            return measure(slice(None)).ravel()
        row, column = (rows.ravel() for rows in self.chosen)
        found = np.empty(len(row), np.float32)
        for rows in blocks(len(self.left), len(self.right), 4096):
            inside = (rows.start <= row) & (row < rows.stop)
            found[inside] = measure(rows)[row[inside] - rows.start, column[inside]]
        return found

    def scatter(self, weights: Array) -> Array:
        """The sum of ``weight * (x - y)(x - y)'``, from row sums, column sums and one product."""
        left, right, table = self.left, self.right, weights.reshape(self.same.shape)
        if self.chosen is not None:
            places = self.chosen[0].ravel(), self.chosen[1].ravel()
            table = sparse.csr_array((weights, places), shape=(len(left), len(right)))
        half = left.T @ (table.sum(axis=1)[:, None] * left - 2 * (table @ right))
        half += right.T @ (table.sum(axis=0)[:, None] * right)
        return np.asarray((half + half.T) / 2)


class Objective:
    """Eq. 10 and 11 with labels of +1 and -1, plus ``pull / 2`` times M's squared offset from
    ``anchor``. Distances are linear in M, so the caller keeps them and passes them in."""

    def __init__(self, pairs: Sequence[Pairs], margin: float, anchor: Array, pull: float) -> None:
        self.pairs, self.margin, self.anchor, self.pull = pairs, margin, anchor, pull
        same = _same(pairs)
        self.sign = np.where(same, np.float32(1), np.float32(-1))
        self.weight = np.where(same, np.float32(1 / same.sum()), np.float32(1 / (~same).sum()))

    def distances(self, metric: Array) -> Array:
        """Every pair's squared distance, camera pair by camera pair."""
        return np.concatenate([part.distances(metric) for part in self.pairs])

    def loss(self, metric: Array, distances: Array) -> float:
        """The objective at a metric that gives these ``distances``."""
        losses = self.sign * (distances - self.margin)
        # log(1 + exp(x)) is x itself to float32's precision long before exp overflows.
        np.maximum(losses, np.log1p(np.exp(losses.clip(-40, 40))), out=losses)
        offset = metric - self.anchor
        return _dot(self.weight, losses) + self.pull / 2 * _dot(offset, offset)

    def gradient(self, metric: Array, distances: Array) -> Array:
        """The objective's gradient there, shaped like the metric."""
        odds = np.exp((self.sign * (self.margin - distances)).clip(-40, 40))
        cuts = np.cumsum([part.same.size for part in self.pairs])[:-1]
        slopes = np.split(self.sign * self.weight / (1 + odds), cuts)
        total: Array = self.pull * (metric - self.anchor)
        for part, weights in zip(self.pairs, slopes, strict=True):
            total += part.scatter(weights)
        return total


def learn(
    pairs: Sequence[Pairs],
    *,
    pull: float,
    steps: int,
    margin_from_matches: bool = False,
    start: Array | None = None,
) -> Array:
    """The positive semi-definite metric that best tells matches from the other pairs.

    With a ``pull`` of 0 this is MLAPG as published, from the identity. Otherwise distances are
    scaled to `SPREAD`, and M's offset from the identity costs ``pull / matches``, measured where
    the vectors are partly whitened. That problem is well conditioned and has one answer, which
    ``start``, an earlier metric, only helps to reach sooner.
    """
    vectors = np.vstack([side for part in pairs for side in (part.left, part.right)])
    centre = vectors.mean(axis=0)
    vectors -= centre
    count, width = vectors.shape
    # M differs from the identity only within the span of the vectors.
    span = None
    if 3 * count < 2 * width:
        span, triangle = linalg.qr(vectors.T, mode="economic")
        vectors, start = triangle.T, None if start is None else span.T @ start @ span
    eye = np.eye(vectors.shape[1], dtype=np.float32)
    root = _root(vectors) if pull else eye
    basis = linalg.lapack.strtri(root, lower=True)[0].T
    basis = basis if span is None else span @ basis
    anchor, pairs = root.T @ root, [part.mapped(centre, basis) for part in pairs]

    same, distances = _same(pairs), np.concatenate([part.distances(anchor) for part in pairs])
    scale = SPREAD / max(float(distances.std()), 1e-6) if pull else 1.0
    pairs = [replace(p, left=p.left * scale**0.5, right=p.right * scale**0.5) for p in pairs]
    margin = scale * float(distances[same].mean() if margin_from_matches else distances.mean())
    objective = Objective(pairs, margin, anchor, pull / min(int(same.sum()), TRUSTED_MATCHES))
    if pull and start is not None:
        begin = root.T @ start @ root
        metric = minimise(objective, begin, objective.distances(begin), steps)
    else:
        metric = minimise(objective, anchor, scale * distances, steps)
    change = basis @ (metric - anchor) @ basis.T
    return np.asarray((change + change.T) / 2 + np.eye(width, dtype=np.float32))


def minimise(objective: Objective, metric: Array, distances: Array, steps: int) -> Array:
    """Accelerated proximal gradient, with the inverse step doubled on backtracking.

    Under a pull the path does not matter, only its end, so each step is sized by the curvature
    that the last one met and takes little momentum, which halves their number.
    """
    before, distances_before = metric, distances
    loss, pace = objective.loss(metric, distances), 1.0
    inverse_step = FIRST_INVERSE_STEP + objective.pull
    most_momentum, leeway = (0.3, 2) if objective.pull else (1.0, 1)
    for _ in range(steps):
        pace, last_pace = (1 + (1 + 4 * pace**2) ** 0.5) / 2, pace
        momentum = min((last_pace - 1) / pace, most_momentum)
        ahead = metric + momentum * (metric - before)
        distances_ahead = distances + momentum * (distances - distances_before)
        before, distances_before, last_loss = metric, distances, loss
        gradient = objective.gradient(ahead, distances_ahead)
        # A millionth allows for float32's rounding, which would pass for curvature.
        loss_ahead = objective.loss(ahead, distances_ahead) * (1 + 1e-6)
        for _ in range(64):
            metric = nearest_psd(ahead - gradient / inverse_step)
            distances, move = objective.distances(metric), metric - ahead
            loss = objective.loss(metric, distances)
            curvature = 2 * (loss - loss_ahead - _dot(move, gradient)) / (_dot(move, move) + 1e-30)
            if curvature <= leeway * inverse_step:
                break
            inverse_step *= 2
        if abs(last_loss - loss) <= TOLERANCE * last_loss:
            break
        if objective.pull:
            inverse_step = max(curvature, objective.pull)
    return metric


def nearest_psd(matrix: Array) -> Array:
    """Clip the negative eigenvalues, of which there are few or, as Cholesky tells cheaply, none."""
    if linalg.lapack.spotrf(matrix.T)[1] == 0:
        return matrix
    values, vectors = linalg.eigh(matrix.T, subset_by_value=(-np.inf, 0))
    return np.asarray(matrix - (vectors * values) @ vectors.T)


def _root(centred: Array) -> Array:
    """Cholesky's L of I + C / v, for the covariance C and the variance v of a typical direction.

    That v is the mean eigenvalue weighted by itself, which empty dimensions do not dilute.
    """
    scatter = centred.T @ centred
    scatter *= float(np.trace(scatter)) / max(_dot(scatter, scatter), 1e-20)
    return np.asarray(linalg.cholesky(scatter + np.eye(len(scatter), dtype=np.float32), lower=True))


def _dot(one: Array, other: Array) -> float:
    """Summed pairwise, which keeps float32 exact enough over millions of terms."""
    return float((one * other).sum())


def _same(pairs: Sequence[Pairs]) -> Array:
    return np.concatenate([part.same.ravel() for part in pairs])
