"""Deciding which maps hold between two cameras, from some of their matches. None may.

A rough map is refined on the matches that agree with it, and then on all the paths that it pairs
up. It holds only if it pairs up far more of them than it does with the clock set wrong on purpose.
The numbers were chosen on `wildtrack`, `epfl_lab` and `epfl_terrace`, where maps hold, and on
`nlpr_mct3`, where none does.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from reid_core._support.types import Array
from reid_core.algorithms.position import fitting
from reid_core.algorithms.position.fitting import FEWEST_MATCHES
from reid_core.algorithms.position.overlap import STEP, FloorMap, PathPairs, TwoViews
from reid_core.algorithms.position.paths import Paths, meeting
from reid_core.algorithms.similarity.cameras import spread_over

_MOST_MAPS = 3  # levels of a floor, or positions of a camera
_WORTH_A_SEARCH = 0.2  # so many unexplained matches for each explained one may hide another map
_LEAST_EXPLAINED = 0.5  # of the matches in view at once; maps that explain fewer mislead
_MOST_EXPLAINED = 0.99  # a track can always change its person, so no mismatch is proof
_SAMPLED_PATHS = 256  # enough to learn a map and to test it, which bounds the cost of both
_LEAST_MOVE = 0.25  # box heights; what stands still fits any clock, and so tests nothing
_PAIRED = 3.0  # the evidence at which a map pairs two paths up
_WRONG_CLOCKS = (-7, 7)  # seconds: long enough to walk away, and too short for a crowd to change
# A map's evidence must pass so many times that of wrong clocks, and so much more, which is what
# nine free numbers gain on a few paths by fitting alone.
_OVER_CHANCE, _BY_FITTING = 2, 50


class Overlap(NamedTuple):
    """The maps that hold between two cameras, and the share of their matches that each explains."""

    floors: list[FloorMap]
    shares: list[float]


def sampled_matches(identity_here: Array, identity_there: Array) -> PathPairs:
    """Some paths here, each with all the paths there that share its identity, at whatever time."""
    matched = np.flatnonzero(np.isin(identity_here, identity_there))
    sample = matched[spread_over(len(matched), _SAMPLED_PATHS)]
    own = identity_here[sample]
    place, there = meeting(own, own, identity_there, identity_there)
    return PathPairs(sample[place], there)


def learn(views: TwoViews, matches: PathPairs, earlier: Sequence[FloorMap] = ()) -> Overlap:
    """The maps that explain the ``matches``, which are pairs of paths that are likely one person.

    The ``earlier`` maps are tried first, and need only one match to bear them out. The matches that
    are left are searched for a further map, as where a camera was moved or there are two levels.
    """
    floors: list[FloorMap] = []
    counts: list[int] = []
    untried, rest, unexplained = list(earlier), matches, len(matches.here)
    while len(floors) < _MOST_MAPS and unexplained > _WORTH_A_SEARCH * sum(counts):
        if untried:
            known = untried.pop(0)
            floor = _proven(views, known, rest) or known
        elif (rough := fitting.search(views, rest)) and (found := _proven(views, rough, rest)):
            floor = found
        else:
            break
        explained = views.evidence(floor, rest) > 0
        if explained.any():
            floors.append(floor)
            counts.append(int(explained.sum()))
            rest = rest.take(~explained)
            unexplained = int((views.shared_time(rest, floors[0].offset)[1] >= STEP).sum())
    if sum(counts) < _LEAST_EXPLAINED * (sum(counts) + unexplained):
        return Overlap([], [])
    total = max(sum(counts) + unexplained + 1, sum(counts) / _MOST_EXPLAINED)
    return Overlap(floors, [count / total for count in counts])


def guess(views: TwoViews, matches: PathPairs, guesses: PathPairs) -> Overlap:
    """A map where the ``matches`` are too few to give one, as when people are dressed alike.

    Most of the ``guesses`` may be wrong. The matches only limit how much the map counts.
    """
    if not (rough := fitting.search(views, guesses)) or not (
        floor := _proven(views, rough, guesses)
    ):
        return Overlap([], [])
    at_once = matches.take(views.shared_time(matches, floor.offset)[1] >= STEP)
    share = (np.count_nonzero(views.evidence(floor, at_once) > 0) + 1) / (len(at_once.here) + 2)
    return Overlap([floor], [share]) if share >= _LEAST_EXPLAINED else Overlap([], [])


def sampled_at_once(views: TwoViews) -> PathPairs:
    """Some paths here, each with all those there that were in view with it, if the clocks agree."""
    return views.at_once(0, spread_over(len(views.here.row), _SAMPLED_PATHS))


def _proven(views: TwoViews, floor: FloorMap, matches: PathPairs) -> FloorMap | None:
    """The map refined, if it then beats the same map with wrong clocks."""
    moving = np.flatnonzero(_moves(views.here))
    tested = moving[spread_over(len(moving), _SAMPLED_PATHS)]
    for on_matches in (True, True, False, False):
        if on_matches:
            pairs = matches.take(views.evidence(floor, matches) > 0)
        else:
            pairs, _ = _paired_up(views, floor, tested)
        if len(pairs.here) < FEWEST_MATCHES:
            return None
        floor = fitting.refine(views, floor, pairs)

    def support(shift: float) -> float:
        return float(
            _paired_up(views, floor._replace(offset=floor.offset + shift), tested)[1].sum()
        )

    chance = np.mean([support(shift) for shift in _WRONG_CLOCKS])
    return floor if support(0) > _OVER_CHANCE * chance + _BY_FITTING else None


def _moves(paths: Paths) -> Array:
    """(paths,) whether each went anywhere."""
    spots = paths.at(np.arange(len(paths.row)), np.linspace(paths.start, paths.end, 5))
    moved = np.hypot(np.ptp(spots.x, axis=0), np.ptp(spots.y, axis=0))
    return np.asarray(moved > _LEAST_MOVE * spots.height.mean(axis=0))


def _paired_up(views: TwoViews, floor: FloorMap, chosen: Array) -> tuple[PathPairs, Array]:
    """The ``chosen`` paths here and those there that are each other's best, and their evidence."""
    pairs = views.at_once(floor.offset, chosen)
    evidence = views.evidence(floor, pairs)
    mutual = evidence > _PAIRED
    for path in pairs:
        best = np.full(path.max(initial=0) + 1, -np.inf)
        np.maximum.at(best, path, evidence)
        mutual &= evidence == best[path]
    return pairs.take(mutual), evidence[mutual]
