"""``ccm`` with its default settings, transcribed into plain NumPy: the peer of its benchmark.

It minimises the same loss, in the same well-conditioned coordinates, with MLAPG as published:
float64, from the identity each round, and one eigendecomposition a step.
"""

from itertools import combinations

import numpy as np
from scipy import sparse
from scipy.optimize import linear_sum_assignment

from reid_core.algorithms.similarity.mlapg import SPREAD, TRUSTED_MATCHES


def distances(x, y, metric):
    mapped = x @ metric
    return (mapped * x).sum(1)[:, None] + (y @ metric * y).sum(1) - 2 * mapped @ y.T


class Problem:
    """One pair's loss as a function of N = L'ML, where L L' is the shrunk covariance."""

    def __init__(self, x, y, same, pull):
        eye, covariance = np.eye(x.shape[1]), np.cov(np.vstack([x, y]).T)
        self.root = np.linalg.cholesky(
            eye + covariance * covariance.trace() / (covariance**2).sum()
        )
        self.inverse, self.anchor = np.linalg.inv(self.root), self.root.T @ self.root
        start = distances(x, y, eye)
        scale = SPREAD / start.std()
        self.x, self.y = x @ self.inverse.T * scale**0.5, y @ self.inverse.T * scale**0.5
        self.margin, self.pull = scale * start.mean(), pull / min(same.sum(), TRUSTED_MATCHES)
        self.sign = np.where(same, 1, -1)
        self.weight = np.where(same, 1 / same.sum(), 1 / (~same).sum())

    def loss(self, metric):
        """The loss, and each pair's slope."""
        odds = np.exp(self.sign * (distances(self.x, self.y, metric) - self.margin))
        penalty = self.pull / 2 * ((metric - self.anchor) ** 2).sum()
        slopes = self.weight * self.sign * odds / (1 + odds)
        return (self.weight * np.log1p(odds)).sum() + penalty, slopes

    def loss_of(self, metric):
        """The loss of a metric in the features' own coordinates."""
        return self.loss(self.root.T @ metric @ self.root)[0]

    def solve(self, steps):
        x, y, metric, before = self.x, self.y, self.anchor, self.anchor
        loss, pace, inverse_step = self.loss(metric)[0], 1, 2**-8 + self.pull
        for _ in range(steps):
            pace, last_pace = (1 + np.sqrt(1 + 4 * pace**2)) / 2, pace
            ahead = metric + (last_pace - 1) / pace * (metric - before)
            before, last_loss, (loss_ahead, slopes) = metric, loss, self.loss(ahead)
            cross = x.T @ (slopes @ y)
            gradient = (x.T * slopes.sum(1)) @ x + (y.T * slopes.sum(0)) @ y - cross - cross.T
            gradient += self.pull * (ahead - self.anchor)
            while True:
                values, vectors = np.linalg.eigh(ahead - gradient / inverse_step)
                metric = (vectors * np.maximum(values, 0)) @ vectors.T
                loss, move = self.loss(metric)[0], metric - ahead
                if loss <= loss_ahead + (move * (gradient + inverse_step / 2 * move)).sum():
                    break
                inverse_step *= 2
            if abs(last_loss - loss) <= 1e-4 * last_loss:
                break
        return self.inverse.T @ metric @ self.inverse


def fit(cameras, settings):
    """The last round's metrics and the problems that they solve, from each camera's features."""
    rows, firsts, pooled = [], [], []
    for features in cameras:
        features, count = features.astype(np.float64), len(features)
        nearest = (features @ features.T - 4 * np.eye(count)).argmax(1)
        links = sparse.csr_array((np.ones(count), (np.arange(count), nearest)), (count, count))
        cluster = sparse.csgraph.connected_components(links, directed=False)[1]
        rows.append(features[cluster.argsort(kind="stable")])
        firsts.append(np.r_[0, np.bincount(cluster).cumsum()[:-1]])
        pooled.append(np.add.reduceat(rows[-1], firsts[-1]) / np.bincount(cluster)[:, None])
    ends = np.cumsum([0, *map(len, pooled)])
    spans, pairs = list(map(slice, ends, ends[1:])), list(combinations(range(len(cameras)), 2))
    metrics, problems = dict.fromkeys(pairs, np.eye(cameras[0].shape[1])), {}
    before = False
    for number in range(1, settings.rounds + 1):
        assigned = np.zeros((ends[-1], ends[-1]))
        for p, q in pairs:
            costs = np.minimum.reduceat(distances(rows[p], rows[q], metrics[p, q]), firsts[p])
            costs = np.minimum.reduceat(costs, firsts[q], axis=1)
            assigned[spans[p], spans[q]][linear_sum_assignment(costs)] = 1
        assigned += assigned.T
        kept = np.triu(assigned + assigned @ assigned > max(len(cameras) // 5, 1), 1)
        changed = (kept ^ before).sum() / (kept | before).sum()
        if number == settings.rounds or changed <= settings.tolerance:
            break
        for p, q in pairs:
            problems[p, q] = Problem(pooled[p], pooled[q], kept[spans[p], spans[q]], settings.pull)
            metrics[p, q] = problems[p, q].solve(settings.steps)
        before = kept
    return metrics, problems
