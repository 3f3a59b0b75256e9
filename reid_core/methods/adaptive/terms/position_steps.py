"""The workers' steps for the position term, and the records that they give."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from reid_core._support.types import Array
from reid_core.algorithms.position import continuation, floor_maps, rooms, triplets, walks
from reid_core.algorithms.position.overlap import FloorMap, PathPairs, TwoViews
from reid_core.algorithms.position.paths import Paths
from reid_core.methods.adaptive.camera_maps import Space
from reid_core.methods.adaptive.candidates import compared
from reid_core.methods.adaptive.context import Identities, Pairs, Rows
from reid_core.methods.steps import Stored, joined

# The log-odds, about 98%, at which tracklets form a walk, which then cannot be undone. At 2, a
# quarter of the links within a camera were wrong on `nlpr_mct3` and `epfl_terrace`.
_SURE = 4.0
# The share of one person's consecutive tracklets that seem to jump, as half-hidden boxes do.
_JUMPS = 0.2
_SHORTEST_PAUSE = 0.5  # seconds; shorter gaps between tracklets only tell the frame rate


class Floors(NamedTuple):
    """`FloorMap` fields as arrays, for some maps, and (maps, 2) the names of their ``cameras``."""

    cameras: Array
    homography: Array
    offset: Array
    noise: Array

    def take(self, chosen: Array) -> "Floors":
        """Some of the maps."""
        return Floors(*(field[chosen] for field in self))


NO_FLOORS = Floors(np.empty((0, 2), str), np.empty((0, 3, 3)), np.empty(0), np.empty(0))


class InOneView(NamedTuple):
    """One camera's `continuation.Continuations` as rows, and the (2, pairs) seen ``together``."""

    first: Array
    second: Array
    gap: Array
    log_ratio: Array
    together: Array


class InTwoViews(NamedTuple):
    """The pairs of rows that two cameras saw at once, and the `Floors` that weighed them."""

    first: Array
    second: Array
    log_ratio: Array
    cameras: Array
    homography: Array
    offset: Array
    noise: Array


class Located(NamedTuple):
    """What position says, all told.

    Attributes
    ----------
    keys, log_ratio : (pairs,) sorted `pair_keys`, and their evidence: infinite within a walk.
    first, second : the `Pairs` that it favours.
    mapped : (cameras, cameras) which have a map that the triplets bear out.
    overlapping : the same, with the cameras that saw a walk at once through the maps of others.
    """

    keys: Array
    log_ratio: Array
    first: Array
    second: Array
    mapped: Array
    overlapping: Array


def follow(stored: Stored[Paths]) -> InOneView:
    """Compare the paths of one camera."""
    paths = stored.read()
    earlier, later, gap, log_ratio = continuation.continuations(paths)
    together = paths.row[np.array(continuation.seen_together(paths))]
    return InOneView(paths.row[earlier], paths.row[later], gap, log_ratio, together)


def map_floors(
    here: Stored[Paths],
    there: Stored[Paths],
    identities: Stored[Identities],
    space: Space,
    known: Floors,
    names: Array,
) -> InTwoViews:
    """Learn the maps between the two cameras of these ``names``, and compare their paths."""
    views, identity = TwoViews(here.read(), there.read()), identities.read().identity
    _, *own = known.take((known.cameras == names).all(axis=1))
    matches = floor_maps.sampled_matches(identity[views.here.row], identity[views.there.row])
    floors, shares = floor_maps.learn(views, matches, list(map(FloorMap, *own)))
    if not floors:
        floors, shares = floor_maps.guess(views, matches, _most_alike_at_once(views, space))
    if not floors:
        return InTwoViews(np.empty(0, int), np.empty(0, int), np.empty(0), *NO_FLOORS)
    pairs, log_ratio = views.compare(floors, shares)
    found = Floors(np.tile(names, (len(floors), 1)), *map(np.array, zip(*floors, strict=True)))
    return InTwoViews(views.here.row[pairs.here], views.there.row[pairs.there], log_ratio, *found)


def find_walks(
    in_one_view: Sequence[Stored[InOneView]],
    in_two_views: Sequence[Stored[InTwoViews]],
    stored_rows: Stored[Rows],
    space: Space,
) -> Located:
    """Check the maps by triplets, and join the rows that place and looks leave in no doubt."""
    rows = stored_rows.read()
    camera, cameras = rows.camera, int(rows.camera.max()) + 1
    parts: list[Stored[Any]] = [*in_one_view, *in_two_views]
    first, second, log_ratio = (joined(parts, name) for name in ("first", "second", "log_ratio"))
    in_turn = camera[first] == camera[second]
    kept = in_turn.copy()
    kept[~in_turn] = triplets.consistent(
        first[~in_turn], second[~in_turn], log_ratio[~in_turn], camera
    )
    first, second, log_ratio, in_turn = first[kept], second[kept], log_ratio[kept], in_turn[kept]

    looks = compared(space, Pairs(first, second)).similarity
    pause = np.log(_SHORTEST_PAUSE + np.abs(joined(in_one_view, "gap")))
    log_odds = log_ratio.copy()
    for kind, clues in ((in_turn, [looks[in_turn], pause]), (~in_turn, [looks[~in_turn]])):
        if kind.any():
            log_odds[kind] += walks.prior_log_odds(log_ratio[kind], np.array(clues))
    one, other = np.hstack([part.ref["together"] for part in in_one_view])
    log_odds = np.append(log_odds, np.full(len(one), -np.inf))
    walk = walks.contract(
        np.append(first, one), np.append(second, other), log_odds, len(camera), _SURE
    )

    log_ratio[in_turn] = np.log(_JUMPS + (1 - _JUMPS) * np.exp(log_ratio[in_turn]))
    log_ratio[walk[first] == walk[second]] = np.inf
    keys, favoured = pair_keys(first, second), log_ratio > 0
    order = np.argsort(keys)
    mapped = np.zeros((cameras, cameras), bool)
    mapped[camera[first[~in_turn]], camera[second[~in_turn]]] = True
    overlapping = mapped | mapped.T | (rooms.groups_at_once(walk, rows.sightings()) > 0)
    return Located(
        keys[order],
        log_ratio[order].astype(np.float32),
        first[favoured],
        second[favoured],
        mapped,
        overlapping,
    )


def pair_keys(first: Array, second: Array) -> Array:
    """One integer for each pair of rows, whichever comes first."""
    return np.asarray(np.minimum(first, second).astype(np.int64) << 32 | np.maximum(first, second))


def _most_alike_at_once(views: TwoViews, space: Space) -> PathPairs:
    """For some paths here, the one there that looks most alike of those in view with it."""
    pairs = floor_maps.sampled_at_once(views)
    rows = Pairs(views.here.row[pairs.here], views.there.row[pairs.there])
    pairs = pairs.take(np.argsort(-compared(space, rows).similarity, kind="stable"))
    return pairs.take(np.unique(pairs.here, return_index=True)[1])
