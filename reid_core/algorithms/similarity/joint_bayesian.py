"""Joint Bayesian (Chen et al., ECCV 2012): a feature is an identity plus a variation."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import linalg, sparse
from threadpoolctl import threadpool_limits

from reid_core._support.types import Array


@dataclass(frozen=True)
class Moments:
    """All that EM needs of some rows, whether labels or a clustering named their people.

    Attributes
    ----------
    people, counts, sums : each person, their number of rows, and the sum of those rows.
    scatter : the sum of xx' over all the rows.
    """

    people: Array
    counts: Array
    sums: Array
    scatter: Array

    @classmethod
    def of(cls, features: Array, people: Array) -> Self:
        """Rows whose person is negative are left out."""
        rows = features[people >= 0].astype(np.float64)
        return cls._by_person(people[people >= 0], np.ones(len(rows)), rows, rows.T @ rows)

    @classmethod
    def total(cls, parts: Sequence[Self]) -> Self:
        """The moments of several sets of rows together."""
        return cls._by_person(
            np.concatenate([part.people for part in parts]),
            np.concatenate([part.counts for part in parts]),
            np.concatenate([part.sums for part in parts]),
            np.sum([part.scatter for part in parts], axis=0),
        )

    @classmethod
    def _by_person(cls, people: Array, counts: Array, sums: Array, scatter: Array) -> Self:
        people, owner = np.unique(people, return_inverse=True)
        entries = np.ones(len(owner)), (owner, np.arange(len(owner)))
        gather = sparse.csr_array(entries, shape=(len(people), len(owner)))
        return cls(people, gather @ counts, gather @ sums, scatter)


@dataclass(frozen=True)
class Covariances:
    """Su, of the identity, and Sw, of the variation, for features centred on zero."""

    identity: Array
    variation: Array

    def towards(self, other: Self, share: float) -> Self:
        """Both covariances, moved a ``share`` of the way to the ``other``'s."""
        return type(self)(
            self.identity + share * (other.identity - self.identity),
            self.variation + share * (other.variation - self.variation),
        )

    def widened(self, ridge: float) -> Self:
        """Add ``ridge`` times its mean eigenvalue to each, and keep Sw invertible."""
        width = len(self.identity)
        identity, variation = np.trace(self.identity) / width, np.trace(self.variation) / width
        floor = 1e-4 * (identity + variation) + 1e-12
        return type(self)(
            self.identity + ridge * identity * np.eye(width),
            self.variation + max(ridge * variation, floor) * np.eye(width),
        )

    def matrices(self) -> Array:
        """A and G, stacked, of r(x, y) = x'Ax + y'Ay - 2x'Gy.

        r is twice the log-likelihood ratio of one person against two, less a constant.
        """
        identity, variation = self.identity, self.variation
        precision = np.linalg.inv(variation)
        cross = -np.linalg.solve(2 * identity + variation, identity) @ precision
        return np.stack([np.linalg.inv(identity + variation) - precision - cross, cross])


def estimate(moments: Moments, steps: int, tolerance: float = 1e-3) -> Covariances:
    """EM from the moment estimates, until a step changes neither by ``tolerance`` of its norm.

    Each step works in the basis where Sw is the identity and Su diagonal, so that a person's
    posterior needs no inverse of its own.

    >>> random = np.random.default_rng(0)
    >>> people = np.repeat(np.arange(4000), 3)
    >>> features = 2 * random.normal(size=(4000, 1))[people] + random.normal(size=(12000, 1))
    >>> found = estimate(Moments.of(features, people), steps=50)
    >>> round(found.identity.item()), round(found.variation.item())
    (4, 1)
    """
    counts = moments.counts[:, None]
    means, people, rows = moments.sums / counts, len(counts), counts.sum()
    within = moments.scatter - moments.sums.T @ means
    found = Covariances(means.T @ means / people, within / max(rows - people, 1))
    for _ in range(steps):
        variation = found.widened(0).variation
        ratios, basis = linalg.eigh(found.identity, variation)
        ratios, back = np.maximum(ratios, 0), variation @ basis
        doubt = ratios / (1 + counts * ratios)
        centres = (counts * doubt * (means @ basis)) @ back.T
        offsets = np.sqrt(counts) * (means - centres)
        before, found = (
            found,
            Covariances(
                (centres.T @ centres + (back * doubt.sum(axis=0)) @ back.T) / people,
                (within + offsets.T @ offsets + (back * (moments.counts @ doubt)) @ back.T) / rows,
            ),
        )
        pairs = (found.identity, before.identity), (found.variation, before.variation)
        if all(linalg.norm(new - old) <= tolerance * linalg.norm(old) for new, old in pairs):
            break
    return found


def calibrated(evidence: Array, examples: Array, same: Array, weights: Array) -> Array:
    """The probability of one person for each row of ``evidence``, by logistic regression.

    The first column is a distance. ``same`` says which of the ``examples`` show one person.
    """
    from sklearn.linear_model import LogisticRegression  # Slow to import, and seldom wanted.

    centre, scale = examples.mean(axis=0), np.ones(examples.shape[1])
    scale[0] = examples[:, 0].std() or 1
    # Two made-up examples, one closer and one farther than any, so that both answers occur.
    known, ends = (examples - centre) / scale, np.zeros((2, len(scale)))
    ends[:, 0] = known[:, 0].min() - 1, known[:, 0].max() + 1
    with threadpool_limits(1):
        fitted = LogisticRegression().fit(
            np.vstack([known, ends]), np.r_[same, True, False], np.r_[weights, 1, 1]
        )
        return np.asarray(fitted.predict_proba((evidence - centre) / scale)[:, 1])
