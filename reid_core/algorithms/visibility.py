"""How much of a person each of one camera's tracklets showed, judged by its boxes alone.

A head above a desk, a chair and a half-second flicker all make tracklets. What tells a person from
them is a whole body that walks some way, or that stays about as long as people do in this view.
The numbers were chosen on the office and the terrace, and checked on the other sites of
``docs/sites.md``.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from reid_core._support.types import Array

_CLEAR_WALK = 2.0
"""Body heights that a whole person walks to count as seen. It takes about two and a half seconds,
and the time counts too, so two seconds of walking are enough."""

_CLEAR_STAY = (2.0, 10.0)
"""Someone who does not walk must stay half as long as people usually do in that view, but no less
and no more than these seconds. Where people linger, a short track is mostly a piece of a longer."""

_STEADY = 2.0
"""A track of fewer seconds counts for that much less, so that flickers make up no person."""

_UNJUDGED = 3.0
"""What a tracklet without boxes counts for: enough for a person, however doubtful its identity."""

_FLICKER = 1.0
"""Without boxes, only a tracklet of fewer seconds than this counts for less, and only if it is also
under a quarter of the usual stay."""

_WHOLE = (0.55, 0.85)
"""As a share of an adult's height in that place: from a part of a body, to surely all of one."""

_PART = 0.1
"""What a part of a body counts for. So a child, or someone at a desk, needs ten times as long."""

_RIGID = 0.1
"""Heights by which the box of a thing wavers. People who stand or sit shift by more in a minute."""

_BANDS = 8  # Of the frame's rows, each with as many boxes, in which an adult's height is measured.


class Visibility(NamedTuple):
    """Each is (tracklets,).

    Attributes
    ----------
    seen : 1 or more is enough to tell a person from others. It adds up over their tracklets.
    rigid : whether the box never moved more than that of a thing does.
    """

    seen: Array
    rigid: Array


def visibility(seconds: Array, boxes: Sequence[Array]) -> Visibility:
    """Judge one camera's tracklets against each other.

    Parameters
    ----------
    seconds : (tracklets,) how long each lasts; 0 or NaN if that is not known.
    boxes : per tracklet, (boxes, 5) frame, left, top, width and height in pixels. Perhaps none.
    """
    seconds = np.nan_to_num(seconds)
    usual_stay = _usual_stay(seconds)
    seen = np.full(len(seconds), _UNJUDGED)
    if usual_stay:
        seen *= np.minimum(seconds / min(usual_stay / 4, _FLICKER), 1) ** 2
    rigid = np.zeros(len(seconds), bool)

    followed = np.flatnonzero([len(own) > 1 for own in boxes])
    if len(followed):
        walk, whole = _walks([boxes[row] for row in followed.tolist()])
        stay = seconds[followed] / np.clip(usual_stay / 2, *_CLEAR_STAY)
        rigid[followed] = walk < _RIGID
        steady = np.minimum(seconds[followed] / _STEADY, 1)
        seen[followed] = steady * np.maximum(whole, _PART) * (walk / _CLEAR_WALK + stay)
    return Visibility(seen.astype(np.float32), rigid)


def _usual_stay(seconds: Array) -> float:
    """The median seconds in view, by time in view, so that many flickers do not shorten it."""
    if not seconds.any():
        return 0.0
    return float(np.quantile(seconds, 0.5, weights=seconds, method="inverted_cdf"))


def _walks(boxes: Sequence[Array]) -> tuple[Array, Array]:
    """Per tracklet, how far it moved in its own heights, and how surely it was a whole body."""
    counts = np.array([len(own) for own in boxes])
    firsts = np.cumsum(counts) - counts
    _, left, top, width, height = np.concatenate(boxes, dtype=np.float64).T
    width, height = np.maximum(width, 1), np.maximum(height, 1)

    def mean(values: Array) -> Array:
        return np.asarray(np.add.reduceat(values, firsts) / counts)

    def covariance(one: Array, other: Array) -> Array:
        return np.asarray(np.maximum(mean(one * other) - mean(one) * mean(other), 0))

    # Moving shifts opposite edges together, and nearing the camera grows both sides together. A box
    # that takes in a passer-by or loses its legs does neither. A steady walk of length L has the
    # variance L^2 / 12.
    shift = covariance(left, left + width) + covariance(top, top + height)
    growth = covariance(np.log(width), np.log(height))
    walk = np.sqrt(12 * (shift / mean(height) ** 2 + growth))

    feet, is_walking = top + height, np.repeat(walk >= 1, counts)
    if not is_walking.any():
        return walk, np.ones(len(boxes))
    adult = _adult_height(feet[is_walking], height[is_walking], at=feet)
    return walk, mean(np.interp(height / adult, _WHOLE, (0, 1)))


def _adult_height(feet: Array, height: Array, *, at: Array) -> Array:
    """The pixels that an adult is tall, whose feet are in the frame's rows ``at``.

    On a level floor that is a straight line. It is fitted to the taller of the walkers in each band
    of rows, as the others may be partly hidden.
    """
    bands = np.array_split(np.argsort(feet, kind="stable"), min(_BANDS, len(feet)))
    rows = np.array([np.median(feet[band]) for band in bands])
    heights = np.array([np.quantile(height[band], 0.75) for band in bands])
    if len(np.unique(rows)) < len(rows):  # Everyone walked straight across.
        return np.full(len(at), np.median(heights))
    one, other = np.triu_indices(
        len(rows), k=1
    )  # Theil and Sen's line, which outliers cannot tilt.
    slope = np.median((heights[other] - heights[one]) / (rows[other] - rows[one]))
    intercept = np.median(heights - slope * rows)
    return np.asarray(np.maximum(intercept + slope * at, heights.min() / 4))
