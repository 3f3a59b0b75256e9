"""Where identities may be wrong: two that look like one person, and one that looks like two.

A method judges tracklets two at a time. Whole groups show more, since the mean of many pictures is
free of most of their noise. So groups are compared by their means, in a space in which the ways
that one person's pictures differ count for less.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from reid_core._support.types import Array
from reid_core.algorithms.blocks import blocks
from reid_core.algorithms.similarity.cameras import unit

_NEIGHBOURS = 8
"""How many identities each is compared with. Few true matches on Market-1501 lie further down."""
_SHRINKAGE = 0.3
"""So many times the mean variance is added to every direction's before whitening. From 0.1 to 1
did about equally well on Market-1501."""
_POWER_STEPS = 8


class Sides(NamedTuple):
    """Pairs of groups of rows. The last four fields have one entry a pair.

    Attributes
    ----------
    group : (rows,) each row's group.
    members : each group's row numbers, the most typical first.
    first, second : a pair's two groups.
    likeness : the cosine of their means, less the cosine that each has with its neighbours, in
        standard deviations of that figure among neighbours. 0 is a typical look-alike.
    across : the share of the pairs of rows between them that two cameras saw.
    """

    group: Array
    members: list[Array]
    first: Array
    second: Array
    likeness: Array
    across: Array

    def take(self, pairs: Array) -> "Sides":
        """Some of the pairs."""
        return Sides(self.group, self.members, *(field[pairs] for field in self[2:]))


class Appearances:
    """The identities of some rows, as points.

    Parameters
    ----------
    vectors : (rows, dimensions) of unit length.
    identity : (rows,) numbered from 0, with no gaps.
    camera, moment : (rows,) numbers, and seconds.
    horizon : the most seconds that an identity can span.
    """

    def __init__(
        self, vectors: Array, identity: Array, camera: Array, moment: Array, horizon: float
    ) -> None:
        self._identity, self._camera = identity, camera
        self._vectors = _whitened(vectors, identity)
        self._means = self._means_of(identity)
        self._first, self._last = np.full((2, len(self._means)), [[np.inf], [-np.inf]])
        np.minimum.at(self._first, identity, moment)
        np.maximum.at(self._last, identity, moment)
        self._horizon = horizon
        self._neighbours, cosines = self._nearest(self._means, np.arange(len(self._means)))
        self._crowd = _usual(cosines)
        leads = (cosines - (self._crowd[:, None] + self._crowd[self._neighbours]) / 2).ravel()
        leads = leads[np.isfinite(leads)]
        self._spread = max(float(leads.std()), 0.01) if len(leads) > _NEIGHBOURS else 0.1

    def look_alikes(self) -> Sides:
        """Each identity with its nearest others."""
        own, rank = np.nonzero(self._neighbours >= 0)
        first, second = np.unique(np.sort(np.c_[own, self._neighbours[own, rank]]), axis=0).T
        return self._sides(self._identity, self._means, self._crowd, first, second)

    def between(self, first: Array, second: Array) -> Sides:
        """Any (pairs,) of identities."""
        return self._sides(self._identity, self._means, self._crowd, first, second)

    def halves(self) -> Sides:
        """Each identity of several rows, cut across the direction in which they differ most."""
        identity = self._identity
        rest = _deviations(self._vectors, identity)
        # Power iteration finds every identity's first principal direction at once.
        along = np.einsum("ij,ij->i", rest, rest) ** 4
        for _ in range(_POWER_STEPS):
            direction = unit(_summing(identity, along) @ rest)
            along = np.einsum("ij,ij->i", rest, direction[identity])
        names, half = np.unique(2 * identity + (along > 0), return_inverse=True)
        first = np.flatnonzero(np.diff(names // 2) == 0)
        means = self._means_of(half)
        crowd = _usual(self._nearest(means, names // 2)[1])
        return self._sides(half, means, crowd, first, first + 1)

    def _means_of(self, group: Array) -> Array:
        """A camera's rows resemble each other, so n of them count as the root of n."""
        _, view, sizes = np.unique(
            np.c_[group, self._camera], axis=0, return_inverse=True, return_counts=True
        )
        return unit(_summing(group, sizes[view] ** -0.5) @ self._vectors)

    def _nearest(self, means: Array, own: Array) -> tuple[Array, Array]:
        """(means, neighbours) identities that could join each one's ``own``, or -1, and cosines."""
        count = min(_NEIGHBOURS, len(self._means))
        found, values = [], []
        for some in blocks(len(means), len(self._means)):
            cosines = means[some] @ self._means.T
            first, last = self._first[own[some], None], self._last[own[some], None]
            cosines[np.maximum(last - self._first, self._last - first) > self._horizon] = -np.inf
            cosines[np.arange(len(cosines)), own[some]] = -np.inf
            found.append(np.argpartition(-cosines, count - 1, axis=1)[:, :count])
            values.append(np.take_along_axis(cosines, found[-1], 1))
        return np.where(np.isfinite(np.vstack(values)), np.vstack(found), -1), np.vstack(values)

    def _sides(
        self, group: Array, means: Array, crowd: Array, first: Array, second: Array
    ) -> Sides:
        typical = np.einsum("ij,ij->i", unit(self._vectors), means[group])
        order = np.lexsort((-typical, group))
        members = np.split(order, np.bincount(group, minlength=len(means)).cumsum()[:-1])
        lead = np.einsum("ij,ij->i", means[first], means[second])
        lead -= (crowd[first] + crowd[second]) / 2
        by_camera = sparse.csr_array((1 / np.bincount(group)[group], (group, self._camera)))
        across = 1 - by_camera[first].multiply(by_camera[second]).sum(axis=1)
        return Sides(group, members, first, second, lead / self._spread, across)


def _whitened(vectors: Array, identity: Array) -> Array:
    """Centred vectors, in which each direction counts by how little it varies within identities."""
    rest = _deviations(vectors, identity)
    variances, directions = np.linalg.eigh(rest.T @ rest)
    scale = (variances / max(variances.mean(), 1e-9) + _SHRINKAGE) ** -0.5
    return np.asarray(vectors @ (directions * scale), np.float32)


def _deviations(vectors: Array, group: Array) -> Array:
    """Each row less the mean of its group."""
    return np.asarray(vectors - (_summing(group, 1 / np.bincount(group)[group]) @ vectors)[group])


def _summing(group: Array, weights: Array) -> sparse.csr_array:
    """The (groups, rows) matrix that gives each group's weighted sum of its rows."""
    return sparse.csr_array((weights.astype(np.float32), (group, np.arange(len(group)))))


def _usual(cosines: Array) -> Array:
    """The mean of each line's finite values, or 0."""
    is_finite = np.isfinite(cosines)
    return np.asarray(np.where(is_finite, cosines, 0).sum(1) / np.maximum(is_finite.sum(1), 1))
