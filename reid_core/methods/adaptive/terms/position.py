"""Position: one place at one time is one person, and two places are two. See docs/position.md."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from reid_core._support.types import Array
from reid_core.algorithms.position import continuation, floor_maps, triplets, walks
from reid_core.algorithms.position.fitting import FEWEST_MATCHES
from reid_core.algorithms.position.overlap import FloorMap, TwoViews
from reid_core.algorithms.position.paths import Paths
from reid_core.methods.adaptive.camera_maps import Space
from reid_core.methods.adaptive.candidates import compared
from reid_core.methods.adaptive.context import Candidates, Context, Identities, Pairs, Rows
from reid_core.methods.adaptive.terms.base import Term
from reid_core.methods.base import Model
from reid_core.methods.steps import Stored, as_record, job, joined
from reid_core.store.parts import BoxView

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


_NO_FLOORS = Floors(np.empty((0, 2), str), np.empty((0, 3, 3)), np.empty(0), np.empty(0))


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
    keys, log_ratio : (pairs,) sorted `_keys` of pairs, and their evidence: infinite within a walk.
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


@dataclass(frozen=True)
class PositionEvidence:
    """Speaks of the pairs that were seen at once, or in turn by one camera."""

    located: Stored[Located]

    def log_odds(self, pairs: Candidates) -> Array:
        """See `Evidence.log_odds`."""
        keys, log_ratio = self.located.ref["keys"], self.located.ref["log_ratio"]
        asked = _keys(pairs.first, pairs.second)
        place = np.searchsorted(keys, asked).clip(max=len(keys) - 1)
        return np.where(keys[place] == asked, log_ratio[place], 0)


class Position(Term):
    """It has nothing to say until `locate` is called, nor of rows without boxes or times.

    Attributes
    ----------
    paths, in_one_view : for each camera that has boxes.
    floors : the latest maps of each camera pair, from this fit or an earlier one.
    overlapping : as in `Located`, with one camera more, like `Routes.table`.
    """

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        window, steps, rows = context.window, context.steps, context.stored_rows
        boxed = [camera for camera, view in enumerate(window.boxes) if view.exist()]
        jobs = (job(trace, window.boxes[c], rows, int(window.offsets[c])) for c in boxed)
        self.paths = dict(zip(boxed, steps.map("cluster", jobs), strict=True))
        self.in_one_view = steps.map("cluster", (job(follow, own) for own in self.paths.values()))
        earlier = window.model.get("floors")
        self.floors = _NO_FLOORS if earlier is None else as_record(Floors, earlier)
        self.overlapping = np.zeros((len(window.cameras) + 1,) * 2, bool)
        self._located: Stored[Located] | None = None

    def locate(self, identities: Stored[Identities], space: Space) -> None:
        """Learn the maps from a round's identities, a job a camera pair, and find the walks."""
        if not self.paths:
            return
        steps, rows = self.context.steps, self.context.stored_rows
        names = np.array(self.context.window.cameras)
        pairs = self._pairs_with_matches(identities.read().identity)
        jobs = (
            job(map_floors, self.paths[a], self.paths[b], identities, self.floors, names[[a, b]])
            for a, b in pairs
        )
        in_two_views = steps.map("update", jobs)
        located = steps.one("update", job(find_walks, self.in_one_view, in_two_views, rows, space))
        self._located = located if len(located.ref["keys"]) else None
        self.overlapping = np.pad(located.ref["overlapping"], (0, 1))

        mapped = located.ref["mapped"]
        for (a, b), part in zip(pairs, in_two_views, strict=True):
            if mapped[a, b]:
                others = self.floors.take((self.floors.cameras != names[[a, b]]).any(axis=1))
                both = zip(others, as_record(Floors, part.ref), strict=True)
                self.floors = Floors(*map(np.concatenate, both))

    def evidence(self) -> PositionEvidence | None:
        """None where no two rows could be compared."""
        return None if self._located is None else PositionEvidence(self._located)

    def proposals(self) -> list[Stored[Pairs]]:
        """The pairs that position favours, since one person may look unlike in two views."""
        return [] if self._located is None else [Stored(Pairs, self._located.ref)]

    def model(self) -> Model:
        """The maps, so that a quiet day need not learn them again."""
        return {"floors": self.context.steps.put(self.floors).ref} if self.floors.noise.size else {}

    def _pairs_with_matches(self, identity: Array) -> list[list[int]]:
        """The camera pairs that could have a map: with an earlier one, a single match will do."""
        rows, names = self.context.rows, self.context.window.cameras
        counted = rows.is_open & np.isin(rows.camera, list(self.paths))
        visits = sparse.csr_array((counted.astype(float), (identity, rows.camera)))
        matches = np.triu((visits.T @ visits).toarray(), 1)
        known = set(map(tuple, self.floors.cameras.tolist()))
        return [
            [a, b]
            for a, b in np.argwhere(matches).tolist()
            if matches[a, b] >= FEWEST_MATCHES or (names[a], names[b]) in known
        ]


def trace(view: BoxView, stored_rows: Stored[Rows], first_row: int) -> Paths:
    """The paths of one camera's open rows."""
    boxes, rows = view.read(), stored_rows.read()
    row = first_row + np.arange(len(boxes))
    return Paths.of(boxes, np.where(rows.is_open[row], rows.start[row], np.nan), row)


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
    known: Floors,
    names: Array,
) -> InTwoViews:
    """Learn the maps between the two cameras of these ``names``, and compare their paths."""
    views, identity = TwoViews(here.read(), there.read()), identities.read().identity
    _, *own = known.take((known.cameras == names).all(axis=1))
    matches = floor_maps.sampled_matches(identity[views.here.row], identity[views.there.row])
    floors, shares = floor_maps.learn(views, matches, list(map(FloorMap, *own)))
    if not floors:
        return InTwoViews(np.empty(0, int), np.empty(0, int), np.empty(0), *_NO_FLOORS)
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
    keys, favoured = _keys(first, second), log_ratio > 0
    order = np.argsort(keys)
    mapped = np.zeros((cameras, cameras), bool)
    mapped[camera[first[~in_turn]], camera[second[~in_turn]]] = True
    overlapping = mapped | mapped.T | walks.seen_at_once(walk, rows.sightings(), cameras)
    return Located(
        keys[order],
        log_ratio[order].astype(np.float32),
        first[favoured],
        second[favoured],
        mapped,
        overlapping,
    )


def _keys(first: Array, second: Array) -> Array:
    """One integer for each pair of rows, whichever comes first."""
    return np.asarray(np.minimum(first, second).astype(np.int64) << 32 | np.maximum(first, second))
