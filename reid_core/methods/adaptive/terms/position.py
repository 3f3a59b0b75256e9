"""Position: one place at one time is one person, and two places are two. See docs/position.md."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from reid_core._support.types import Array
from reid_core.algorithms.position import rooms
from reid_core.methods.adaptive.camera_maps import Space
from reid_core.methods.adaptive.context import Candidates, Context, Identities, Pairs
from reid_core.methods.adaptive.paths import paths_by_camera
from reid_core.methods.adaptive.terms.base import Term
from reid_core.methods.adaptive.terms.position_steps import (
    NO_FLOORS,
    Floors,
    Located,
    find_walks,
    follow,
    map_floors,
    pair_keys,
)
from reid_core.methods.base import Model
from reid_core.methods.steps import Stored, as_record, job


@dataclass(frozen=True)
class PositionEvidence:
    """Speaks of the pairs that were seen at once, or in turn by one camera."""

    located: Stored[Located]

    def log_odds(self, pairs: Candidates | Pairs) -> Array:
        """See `Evidence.log_odds`."""
        keys, log_ratio = self.located.ref["keys"], self.located.ref["log_ratio"]
        asked = pair_keys(pairs.first, pairs.second)
        place = np.searchsorted(keys, asked).clip(max=len(keys) - 1)
        return np.where(keys[place] == asked, log_ratio[place], 0)

    def pairs(self) -> Pairs:
        """All the pairs that it speaks of."""
        return Pairs(*np.divmod(self.located.ref["keys"], 2**32))


class Position(Term):
    """It has nothing to say until `locate` is called, nor of rows without boxes or times.

    Attributes
    ----------
    paths : for each camera that has boxes.
    floors : the latest maps of each camera pair, from this fit or an earlier one.
    """

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.paths = paths_by_camera(context)
        jobs = (job(follow, paths) for paths in self.paths.values())
        self._in_one_view = context.steps.map("cluster", jobs)
        earlier = context.window.model.get("floors")
        self.floors = NO_FLOORS if earlier is None else as_record(Floors, earlier)
        self._located: Stored[Located] | None = None
        # Each is (cameras, cameras): whether maps, or matches alone, show that two views overlap.
        self._by_maps = self._by_matches = np.zeros((len(context.window.cameras),) * 2, bool)
        self._rounds = 0

    def locate(self, identities: Stored[Identities], space: Space) -> None:
        """Learn the maps from a round's identities, a job a camera pair, and find the walks."""
        if not self.paths:
            return
        steps, rows, paths = self.context.steps, self.context.stored_rows, self.paths
        names, identity = np.array(self.context.window.cameras), identities.read().identity
        pairs = self._pairs_to_map(identity)
        jobs = (
            job(map_floors, paths[a], paths[b], identities, space, self.floors, names[[a, b]])
            for a, b in pairs
        )
        in_two_views = steps.map("update", jobs)
        located = steps.one("update", job(find_walks, self._in_one_view, in_two_views, rows, space))
        self._located = located if len(located.ref["keys"]) else None

        mapped, self._by_maps = located.ref["mapped"], located.ref["overlapping"]
        for (a, b), part in zip(pairs, in_two_views, strict=True):
            if mapped[a, b]:
                others = self.floors.take((self.floors.cameras != names[[a, b]]).any(axis=1))
                both = zip(others, as_record(Floors, part.ref), strict=True)
                self.floors = Floors(*map(np.concatenate, both))
        seen = self.context.rows.sightings()
        self._by_matches = self._by_matches | rooms.overlap_by_matches(identity, seen)
        self._rounds += 1

    def apart(self, by_transit: Array) -> Array:
        """(cameras, cameras) which never see one person at once, given what transit times say.

        Views that a map joins are not apart. Other views with boxes are apart unless the matches
        have shown otherwise, for which they get two rounds.
        """
        cameras = len(self._by_maps)
        boxed = np.isin(np.arange(cameras), list(self.paths))
        separate = np.outer(boxed, boxed) & ~self._by_matches & (self._rounds >= 2)
        apart = (by_transit[:cameras, :cameras] | separate) & ~self._by_maps
        return np.asarray(apart | np.eye(cameras, dtype=bool))

    def evidence(self) -> PositionEvidence | None:
        """None where no two rows could be compared."""
        return None if self._located is None else PositionEvidence(self._located)

    def proposals(self) -> list[Stored[Pairs]]:
        """The pairs that position favours, since one person may look unlike in two views."""
        return [] if self._located is None else [Stored(Pairs, self._located.ref)]

    def model(self) -> Model:
        """The maps, so that a quiet day need not learn them again."""
        return {"floors": self.context.steps.put(self.floors).ref} if self.floors.noise.size else {}

    def _pairs_to_map(self, identity: Array) -> list[tuple[int, int]]:
        """Every pair of cameras at first, and then those with a map or with people in common."""
        names = self.context.window.cameras
        known = set(map(tuple, self.floors.cameras.tolist()))
        shared = rooms.groups_in_both(identity, self.context.rows.camera)
        return [
            (a, b)
            for a, b in combinations(self.paths, 2)
            if not self._rounds or shared[a, b] or (names[a], names[b]) in known
        ]
