"""Judging cosine distances without knowing the embedder, by those that the video itself shows."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

# Both are shares of the scale, chosen on the footage in docs/footage.md.
_SURELY_SAME = 0.25  # Crops that are this close show one person, whoever else is about.
_MARGIN = 0.2  # by which one person must be closer than another for looks to decide


@dataclass
class DistanceScale:
    """How far apart this embedder puts one person, and two, learnt from the video itself.

    It holds sums of cosine distances and their counts, so that scales can be added together.
    """

    successive_sum: float = 0.0
    successive_pairs: int = 0
    vector_sum: Any = 0.0
    vectors: int = 0
    own_products: float = 0.0
    own_pairs: int = 0

    def add(self, vectors: NDArray[np.float32]) -> None:
        """Take in the unit vectors of one track, in order."""
        total = vectors.sum(axis=0, dtype=np.float64)
        self.successive_sum += float((1 - (vectors[1:] * vectors[:-1]).sum(axis=1)).sum())
        self.successive_pairs += len(vectors) - 1
        self.vector_sum = self.vector_sum + total
        self.vectors += len(vectors)
        self.own_products += float(total @ total)
        self.own_pairs += len(vectors) ** 2

    def __add__(self, other: "DistanceScale") -> "DistanceScale":
        return DistanceScale(**{name: own + vars(other)[name] for name, own in vars(self).items()})

    def at(self, share: float) -> float:
        """The cosine distance ``share`` of the way from successive crops to different tracks."""
        near = self.successive_sum / max(self.successive_pairs, 1)
        pairs = self.vectors**2 - self.own_pairs
        products = np.dot(self.vector_sum, self.vector_sum) - self.own_products
        far = 1 - products / pairs if pairs else 3 * near
        # The other tracks may all be this same person.
        return float(near + share * (max(far, 1.5 * near, near + 0.05) - near))

    def is_in_doubt(self, distance: float, rival: float) -> bool:
        """Whether a match at one cosine distance is hardly better than a ``rival`` at another."""
        margin = self.at(_MARGIN) - self.at(0)
        return distance > self.at(_SURELY_SAME) and rival < distance + margin
