"""The projective map from one picture of a flat floor to another.

Functions take one (3, 3) homography or a stack of them, (..., 3, 3), and broadcast over the stack.
"""

from typing import NamedTuple

import numpy as np

from reid_core._support.types import Array
from reid_core.algorithms.position.paths import Spots


class Misfit(NamedTuple):
    """How far two spots are from being one place, given that both are noisy (Sampson's error).

    Attributes
    ----------
    along, across : two independent parts of the error, in box heights.
    area : the area in the second picture, in square pixels, that an error of 1 by 1 covers.
    """

    along: Array
    across: Array
    area: Array

    @property
    def both(self) -> Array:
        """(..., 2 * spots) the two parts, end to end."""
        return np.concatenate([self.along, self.across], axis=-1)

    @property
    def squared(self) -> Array:
        """The squared length of the error."""
        return np.asarray(self.along**2 + self.across**2)


def misfit(homography: Array, here: Spots, there: Spots) -> Misfit:
    """Compare spots of the shape (spots,). The result has the shape (..., spots).

    A low camera sees depth poorly. This error knows that, and counts a miss in that direction less.
    """
    (a, b, c), (d, e, f), (g, h, i) = np.moveaxis(homography[..., None], (-3, -2), (0, 1))
    depth = g * here.x + h * here.y + i
    miss_x = a * here.x + b * here.y + c - there.x * depth
    miss_y = d * here.x + e * here.y + f - there.y * depth
    # How the noise in each coordinate here moves the two misses, and so their covariance.
    xx, xy = (a - g * there.x) * here.x_scale, (b - h * there.x) * here.y_scale
    yx, yy = (d - g * there.y) * here.x_scale, (e - h * there.y) * here.y_scale
    variance_x = xx**2 + xy**2 + (depth * there.x_scale) ** 2 + 1e-30
    variance_y = yx**2 + yy**2 + (depth * there.y_scale) ** 2
    slope = (xx * yx + xy * yy) / variance_x
    spread_x = np.sqrt(variance_x)
    spread_y = np.sqrt(np.maximum(variance_y - slope**2 * variance_x, 1e-30))
    area = spread_x * spread_y / np.maximum(depth**2, 1e-30)
    return Misfit(miss_x / spread_x, (miss_y - slope * miss_x) / spread_y, area)


def through(here: Spots, there: Spots) -> Array:
    """The homography that best takes each set of spots, (..., spots), to its counterpart.

    This is the direct linear transform, on coordinates that `standardising` has scaled.
    """
    into, out_of = standardising(here), standardising(there)
    x, y = here.x * into[0, 0] + into[0, 2], here.y * into[1, 1] + into[1, 2]
    u, v = there.x * out_of[0, 0] + out_of[0, 2], there.y * out_of[1, 1] + out_of[1, 2]
    point = np.stack([x, y, np.ones_like(x)], axis=-1)
    nothing = np.zeros_like(point)
    for_u = np.concatenate([point, nothing, -u[..., None] * point], axis=-1)
    for_v = np.concatenate([nothing, point, -v[..., None] * point], axis=-1)
    equations = np.concatenate([for_u, for_v], axis=-2)
    least = np.linalg.eigh(equations.mT @ equations).eigenvectors[..., 0]
    return np.asarray(np.linalg.inv(out_of) @ least.reshape(*x.shape[:-1], 3, 3) @ into)


def standardising(spots: Spots) -> Array:
    """The (3, 3) map that gives the feet a mean of 0 and a spread of about 1."""
    scale = 1 / (np.hypot(spots.x.std(), spots.y.std()) + 1e-9)
    return np.array(
        [[scale, 0, -scale * spots.x.mean()], [0, scale, -scale * spots.y.mean()], [0, 0, 1]]
    )
