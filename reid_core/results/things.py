"""Knowing an ignored poster or chair when it comes back as another identity.

Nothing is stored. It is worked out from the standing corrections whenever a store is read, so it
ends when a correction is undone or erased. See ``docs/people.md``.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from reid_core._support.types import Array
from reid_core.store.corrections import Log
from reid_core.vision.boxes import centres, corners_of, overlaps

_SAME_BOX = 0.5
"""The overlap at which two boxes are taken for one object's, as in the scoring of detectors."""

_USUAL_PAIRS = 0.75
"""A thing's spread is the distance within which this share of its own pairs of tracklets lie. The
greatest would be set by whoever walked in front of it. Chosen by that reason, not on data."""

_MOST_TRACKLETS = 200  # of one identity are compared, since a poster can make thousands in a day
_FIRST_BOX = ["left", "top", "right", "bottom"]


@dataclass(frozen=True)
class _Thing:
    """What one camera saw of an ignored identity that never left its place.

    Attributes
    ----------
    key : the tracklet that the correction names.
    spot : (1, 4) its usual box as left, top, right and bottom, in pixels.
    looks : (tracklets, dimensions) its features.
    """

    key: int
    camera: str
    spot: Array
    looks: Array

    def resembles(self, looks: Array) -> bool:
        """Whether (tracklets, dimensions) features are as near it as its own are to each other."""
        from scipy.spatial.distance import cdist, pdist  # Slow to import, and seldom wanted.

        spread = np.quantile(pdist(self.looks), _USUAL_PAIRS)
        return bool(np.median(cdist(looks, self.looks)) <= spread)


def recognise(
    rows: pd.DataFrame,
    log: Log,
    boxes: Callable[[pd.DataFrame], list[Array]],
    features: Callable[[pd.DataFrame], Array],
) -> dict[int, int]:
    """For each further identity that shows an ignored thing, the key of the ignored tracklet.

    Every one of its tracklets must keep to the thing's spot, so whoever was seen walking is safe.
    ``boxes`` and ``features`` read those of any of the store's ``rows``.
    """
    if not (keys := log.named("ignore")):
        return {}
    identity_of = rows.set_index("key")["identity"]
    ignored = {identity_of[key]: key for key in keys if identity_of.get(key, -1) >= 0}
    is_ignored = rows["identity"].isin(ignored)
    things = [
        thing
        for identity, own in _with_corners(rows[is_ignored], boxes).groupby("identity")
        for thing in _things(own, ignored[identity], features)
    ]
    if not things:
        return {}

    apart = {
        frozenset(identity_of.get(key) for key in entry.keys)
        for entry in log.standing
        if entry.answer == "different"
    }
    elsewhere = rows["identity"][~rows["camera"].isin([thing.camera for thing in things])]
    is_open = ~is_ignored & (rows["identity"] >= 0) & ~rows["identity"].isin(elsewhere)
    others = _with_corners(rows[is_open], boxes)
    shows = pd.Series(0, others.index)  # By row, the key of its thing. No key is 0.
    for thing in things:
        for identity, own in _on_the_spot(others, thing):
            is_denied = frozenset((identity, identity_of[thing.key])) in apart
            if not is_denied and thing.resembles(features(_thinned(own))):
                shows[own.index] = thing.key
    found = shows.groupby(others["identity"]).min()
    return dict(found[found > 0].items())


def _things(own: pd.DataFrame, key: int, features: Callable[[pd.DataFrame], Array]) -> list[_Thing]:
    """One for each camera that saw an identity twice, unless any camera saw it move."""
    things = []
    for camera, seen in own.groupby("camera"):
        if not all(map(len, seen["corners"])):
            return []
        spot = np.median(np.vstack(seen["corners"]), axis=0, keepdims=True)
        if not all(_keeps_to(spot, corners) for corners in seen["corners"]):
            return []
        if len(seen) > 1:
            things.append(_Thing(key, str(camera), spot, features(_thinned(seen))))
    return things


def _on_the_spot(rows: pd.DataFrame, thing: _Thing) -> Iterator[tuple[int, pd.DataFrame]]:
    """Each identity that the thing's camera saw only on its spot, with its rows there."""
    rows, spot = rows[rows["camera"] == thing.camera], thing.spot
    # Where each tracklet begins rules out nearly all of them at once.
    strayed = rows["identity"][~_is_inside(rows[_FIRST_BOX].to_numpy(), spot)]
    for identity, own in rows[~rows["identity"].isin(strayed)].groupby("identity"):
        if all(_keeps_to(spot, corners) for corners in own["corners"]):
            yield identity, own


def _keeps_to(spot: Array, corners: Array) -> bool:
    """Whether the centres of some (boxes, 4) never leave a spot, and most of the boxes match it."""
    return bool(_is_inside(corners, spot).all() and np.median(overlaps(corners, spot)) >= _SAME_BOX)


def _is_inside(corners: Array, spot: Array) -> Array:
    """(boxes,) whether the centre of each lies in the spot."""
    centre = centres(corners)
    return np.asarray(((spot[:, :2] <= centre) & (centre <= spot[:, 2:])).all(axis=1))


def _with_corners(rows: pd.DataFrame, boxes: Callable[[pd.DataFrame], list[Array]]) -> pd.DataFrame:
    """Add the column ``corners``: each row's (boxes, 4) left, top, right and bottom.

    The columns of `_FIRST_BOX` repeat the first of them, and are NaN for a row that has none.
    """
    corners = [corners_of(own) for own in boxes(rows)]
    firsts = np.reshape([own[0] if len(own) else [np.nan] * 4 for own in corners], (-1, 4))
    rows = rows.join(pd.DataFrame(firsts, rows.index, _FIRST_BOX))
    return rows.assign(corners=pd.Series(corners, rows.index, object))


def _thinned(rows: pd.DataFrame) -> pd.DataFrame:
    return rows[:: -(-len(rows) // _MOST_TRACKLETS)]
