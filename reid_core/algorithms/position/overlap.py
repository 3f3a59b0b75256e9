"""Two cameras that see one floor: how much likelier their spots are for one person than for two."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy import ndimage

from reid_core._support.types import Array
from reid_core.algorithms.position import homography
from reid_core.algorithms.position.paths import Paths, Spots, counted_up, meeting

STEP = 0.5
"""Seconds between the moments at which two paths are compared."""
TAILS = 4
"""The degrees of freedom of the errors' t-distribution. A detector's errors have heavy tails."""
_MOMENTS = 12  # the most a pair is compared at, which bounds its cost
_BAD_BOXES = 0.02  # the share of moments at which a box is nowhere near its person's feet
_CELLS = 24  # along each side of the grid on which people's usual places are counted
_BLOCK = 16_384  # pairs compared at a time, which bounds memory


class FloorMap(NamedTuple):
    """How one camera's view of a floor maps onto another's.

    Attributes
    ----------
    homography : (3, 3) from feet here to feet there, in pixels.
    offset : how many seconds the clock there is ahead.
    noise : the scale of the errors, in box heights.
    """

    homography: Array
    offset: float
    noise: float


class PathPairs(NamedTuple):
    """(pairs,) a path of the camera ``here``, and one of the camera ``there``."""

    here: Array
    there: Array

    def take(self, chosen: Array | slice) -> Self:
        """Some of the pairs."""
        return type(self)(self.here[chosen], self.there[chosen])


class Moments(NamedTuple):
    """(moments,) when some pairs are compared: the ``pair``, and the ``seconds`` here.

    The ``weight`` of a pair's moments adds up to the number of independent looks that they are
    worth.
    """

    pair: Array
    seconds: Array
    weight: Array


class TwoViews:
    """The paths of two cameras."""

    def __init__(self, here: Paths, there: Paths) -> None:
        self.here = here
        self.there = there

    def at_once(self, offset: float, chosen: Array | None = None) -> PathPairs:
        """The pairs that were in view together, if the clock there is ``offset`` seconds ahead.

        ``chosen`` limits them to some of the paths here.
        """
        chosen = np.arange(len(self.here.row)) if chosen is None else chosen
        start, end = self.here.start[chosen] + offset, self.here.end[chosen] + offset
        place, there = meeting(start, end, self.there.start, self.there.end)
        return PathPairs(chosen[place], there)

    def shared_time(self, pairs: PathPairs, offset: float) -> tuple[Array, Array]:
        """(pairs,) when each came into view together, and for how long: negative if never."""
        first = np.maximum(self.here.start[pairs.here], self.there.start[pairs.there] - offset)
        last = np.minimum(self.here.end[pairs.here], self.there.end[pairs.there] - offset)
        return first, last - first

    def moments(self, pairs: PathPairs, offset: float, each: int | None = None) -> Moments:
        """Evenly spaced moments of each pair's shared time: ``each``, or one a `STEP`."""
        first, length = self.shared_time(pairs, offset)
        counts = each or np.minimum(length // STEP + 1, _MOMENTS)
        counts = np.where(length >= 0, counts, 0).astype(int)
        pair, place = counted_up(counts)
        seconds = first[pair] + length[pair] * (place + 0.5) / counts[pair]
        # Errors last, and so does walking side by side: the worth of time grows as its root.
        worth = np.sqrt(1 + length[pair])
        return Moments(pair, seconds, worth / counts[pair])

    def spots(self, pairs: PathPairs, moments: Moments, offset: float) -> tuple[Spots, Spots]:
        """(moments,) where the two paths were."""
        here = self.here.at(pairs.here[moments.pair], moments.seconds)
        return here, self.there.at(pairs.there[moments.pair], moments.seconds + offset)

    def log_ratio(self, floor: FloorMap, here: Spots, there: Spots) -> Array:
        """How much likelier the feet ``there`` are under the map than as anybody's feet."""
        misfit = homography.misfit(floor.homography, here, there)
        falloff = (1 + misfit.squared / (TAILS * floor.noise**2)) ** (-TAILS / 2 - 1)
        density = falloff / (2 * np.pi * floor.noise**2 * misfit.area)
        ratio = density / self._usual_places.density(there)
        return np.asarray(np.log(_BAD_BOXES + (1 - _BAD_BOXES) * ratio))

    def evidence(self, floor: FloorMap, pairs: PathPairs) -> Array:
        """(pairs,) the log-likelihood ratio under one map; 0 for pairs never in view together."""
        result = np.zeros(len(pairs.here))
        for first in range(0, len(result), _BLOCK):
            block = slice(first, first + _BLOCK)
            some = pairs.take(block)
            moments = self.moments(some, floor.offset)
            spots = self.spots(some, moments, floor.offset)
            each = self.log_ratio(floor, *spots)
            result[block] = np.bincount(moments.pair, each * moments.weight, len(some.here))
        return result

    def compare(
        self, floors: Sequence[FloorMap], shares: Sequence[float]
    ) -> tuple[PathPairs, Array]:
        """Every pair that was in view together, and its log-likelihood ratio.

        ``shares`` is how many of one person's pairs each map explains. The rest keep to no map, as
        on stairs, so their share limits how much a mismatch can count.
        """
        found = np.hstack([self.at_once(floor.offset) for floor in floors])
        keys = np.unique(found[0] * len(self.there.row) + found[1])
        pairs = PathPairs(*np.divmod(keys, len(self.there.row)))
        total = np.full(len(keys), np.log(1 - sum(shares)))
        for floor, share in zip(floors, shares, strict=True):
            total = np.logaddexp(total, np.log(share) + self.evidence(floor, pairs))
        return pairs, total

    @cached_property
    def _usual_places(self) -> "_UsualPlaces":
        return _UsualPlaces(Spots(*self.there.spots))


class _UsualPlaces:
    """A smoothed histogram of where one camera sees feet."""

    def __init__(self, spots: Spots) -> None:
        feet = np.array([spots.x, spots.y], np.float64)
        self._corner = feet.min(axis=1)
        self._cell = np.maximum(np.ptp(feet, axis=1), np.median(spots.height)) / _CELLS
        counts = np.zeros((_CELLS, _CELLS))
        np.add.at(counts, self._cells(spots), 1)
        smooth = ndimage.gaussian_filter(counts, 1) + 1 / _CELLS
        self._density = smooth / smooth.sum() / self._cell.prod()

    def density(self, spots: Spots) -> Array:
        """The share of all feet per square pixel, at each spot."""
        return np.asarray(self._density[self._cells(spots)])

    def _cells(self, spots: Spots) -> tuple[Array, ...]:
        sides = zip((spots.x, spots.y), self._corner, self._cell, strict=True)
        cells = [(values - corner) / cell for values, corner, cell in sides]
        return tuple(cell.astype(int).clip(0, _CELLS - 1) for cell in cells)
