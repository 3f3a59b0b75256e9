"""Where the tracklets of one camera were in its picture, at any moment."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from reid_core._support.types import Array

_SECONDS_APART = 0.25  # Boxes closer in time say nothing new: a stride takes twice as long.
_EDGE = 0.01  # A box this share of the picture from its edge is taken to be cut off there.
# How many times less sure the feet are across, and down the picture, in a box that is cut off. The
# middle of half a body is off by a tenth of a height, and unseen feet by a third or more.
_CUT_AT_THE_SIDE, _CUT_AT_THE_FEET = 2.5, 8.0


class Spots(NamedTuple):
    """People at some moments, in pixels. All fields have one shape.

    Attributes
    ----------
    x, y : the feet, which are the middle of the box's bottom edge.
    height : of the box. It is the unit in which distances compare between near and far.
    x_scale, y_scale : what the errors of ``x`` and ``y`` are in proportion to.
    """

    x: Array
    y: Array
    height: Array
    x_scale: Array
    y_scale: Array

    def take(self, chosen: Array) -> Self:
        """Some of the spots."""
        return type(self)(*(field[chosen] for field in self))


class Paths(NamedTuple):
    """The tracklets of one camera that have boxes, which are numbered from 0 here.

    Attributes
    ----------
    row : (paths,) the caller's number for each.
    start, end : (paths,) in seconds.
    first_mark, mark : the paths are laid end to end on one axis, in seconds, so that one call
        interpolates them all. These are (paths,) where each begins, and (boxes,) each box.
    spots : (5, boxes) the fields of `Spots`.
    """

    row: Array
    start: Array
    end: Array
    first_mark: Array
    mark: Array
    spots: Array

    @classmethod
    def of(cls, boxes: Sequence[Array], start: Array, row: Array) -> Self:
        """From each tracklet's (boxes, 5) seconds after its ``start``, left, top, width, height."""
        boxes = [own[own[:, 4] > 0] for own in boxes]
        usable = np.flatnonzero(np.isfinite(start) & [len(own) > 0 for own in boxes])
        if not len(usable):
            none = np.empty(0)
            return cls(row[:0], none, none, none, none, np.empty((5, 0), np.float32))
        kept = [_thinned(boxes[place]) for place in usable]
        first, last = np.array([(own[0, 0], own[-1, 0]) for own in kept], np.float64).T
        lengths = last - first + 1
        first_mark = lengths.cumsum() - lengths
        lines = np.concatenate(kept)
        mark = lines[:, 0] + np.repeat(first_mark - first, [len(own) for own in kept])
        times = start[usable] + first, start[usable] + last
        return cls(row[usable], *times, first_mark, mark, _as_spots(*lines[:, 1:].T))

    def at(self, path: Array, seconds: Array) -> Spots:
        """Where each ``path`` was at a moment, or at its nearer end if it was not in view then."""
        within = np.clip(seconds, self.start[path], self.end[path]) - self.start[path]
        mark = self.first_mark[path] + within
        after = np.searchsorted(self.mark, mark).clip(0, len(self.mark) - 1)
        before = np.maximum(after - 1, 0)
        share = (mark - self.mark[before]) / np.maximum(self.mark[after] - self.mark[before], 1e-9)
        return Spots(*(self.spots[:, before] * (1 - share) + self.spots[:, after] * share))


def meeting(start: Array, end: Array, other_start: Array, other_end: Array) -> tuple[Array, Array]:
    """Every pair of an interval and an other interval that share a moment, in time per pair."""
    one, begun_in_it = _beginning_within(start, end, other_start, "left")
    other, begun_in_other = _beginning_within(other_start, other_end, start, "right")
    return np.concatenate([one, begun_in_other]), np.concatenate([begun_in_it, other])


def counted_up(counts: Array) -> tuple[Array, Array]:
    """Each index as often as its count, and beside it 0, 1, ... up to that count.

    >>> [part.tolist() for part in counted_up(np.array([2, 0, 1]))]
    [[0, 0, 2], [0, 1, 0]]
    """
    index = np.repeat(np.arange(len(counts)), counts)
    return index, np.arange(len(index)) - (counts.cumsum() - counts)[index]


def _beginning_within(start: Array, end: Array, begins: Array, side: str) -> tuple[Array, Array]:
    order = np.argsort(begins, kind="stable")
    low = np.searchsorted(begins[order], start, "left" if side == "left" else "right")
    high = np.searchsorted(begins[order], end, "right")
    interval, place = counted_up(np.maximum(high - low, 0))
    return interval, order[low[interval] + place]


def _thinned(boxes: Array) -> Array:
    kept = np.diff(boxes[:, 0] // _SECONDS_APART, prepend=-1) > 0
    kept[-1] = True
    return np.asarray(boxes[kept])


def _as_spots(left: Array, top: Array, width: Array, height: Array) -> Array:
    """The picture's size is unknown, so its edges are taken to be where the boxes end."""
    right, bottom = left + width, top + height
    margin = _EDGE * (right.max() - left.min())
    at_a_side = (left < left.min() + margin) | (right > right.max() - margin)
    at_the_bottom = bottom > bottom.max() - margin
    x_scale = height * np.where(at_a_side, _CUT_AT_THE_SIDE, 1)
    y_scale = height * np.where(at_the_bottom, _CUT_AT_THE_FEET, 1)
    return np.array([left + width / 2, bottom, height, x_scale, y_scale], np.float32)
