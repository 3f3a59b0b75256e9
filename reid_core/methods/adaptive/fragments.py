"""The last step of a fit: identities that are only fragments join their people."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from reid_core._support.types import Array
from reid_core.algorithms.position import fragments, rooms
from reid_core.algorithms.position.fragments import Hosts, Nearby
from reid_core.algorithms.similarity.transit import Sightings
from reid_core.algorithms.visibility import visibility
from reid_core.methods.adaptive.camera_maps import Space, vectors_of
from reid_core.methods.adaptive.context import Identities, Pairs, Rows
from reid_core.methods.adaptive.terms.position import Position, PositionEvidence
from reid_core.methods.steps import Stored, job, joined
from reid_core.store.parts import BoxView

_PASSES = 3  # a fragment may be near only another fragment, which must find its person first
_SUREST = 9.0  # a finite stand-in for the infinite evidence of a walk that a rule of time has cut


class Shown(NamedTuple):
    """(rows,) some ``row``s of one camera that move, and ``how_well`` each showed its person."""

    row: Array
    how_well: Array


class Limits(NamedTuple):
    """No identity is in two cameras at once that are ``apart``, or spans over ``horizon`` of the
    rows' ``moment``s."""

    apart: Array
    moment: Array
    horizon: float


class Attached(NamedTuple):
    """(rows,) each row's ``identity``, and the ``probability`` with which it was moved, or NaN."""

    identity: Array
    probability: Array


def attach(
    position: Position, identities: Stored[Identities], space: Space, apart: Array
) -> Attached:
    """Attach the fragments among the rows that have boxes."""
    context, window = position.context, position.context.window
    if not position.paths:
        return Attached(identities.read().identity, np.full(context.count, np.nan))
    steps, rows = context.steps, context.stored_rows
    jobs = (job(judge, window.boxes[c], int(window.offsets[c])) for c in position.paths)
    shown = steps.map("publish", jobs)
    limits = steps.put(Limits(apart, window.moment, 3600 * context.settings.horizon_hours))
    attaching = job(find_hosts, identities, rows, shown, space, position.evidence(), limits)
    return steps.one("publish", attaching).read()


def judge(view: BoxView, first_row: int) -> Shown:
    """Things that never move are left out, so that they neither join people nor take any in."""
    boxes = view.read()
    how_well, rigid = visibility(view.seconds, boxes)
    row = np.flatnonzero(~rigid & [len(own) > 0 for own in boxes])
    return Shown(first_row + row, how_well[row])


def find_hosts(
    identities: Stored[Identities],
    stored_rows: Stored[Rows],
    shown: Sequence[Stored[Shown]],
    space: Space,
    evidence: PositionEvidence | None,
    stored_limits: Stored[Limits],
) -> Attached:
    """Move each fragment to its likeliest host, unless that would break a limit."""
    identity, rows, limits = identities.read().identity, stored_rows.read(), stored_limits.read()
    seen, how_well = rows.sightings(), np.zeros(len(identity))
    how_well[joined(shown, "row")] = joined(shown, "how_well")
    near = _nearby(rows, [part.ref["row"] for part in shown], evidence)
    probability = np.full(len(identity), np.nan)
    for _ in range(_PASSES):
        hosts = fragments.hosts(identity, seen, how_well, vectors_of(space), near)
        hosts = _within_limits(hosts, identity, seen, limits)
        surely = np.full(len(identity), np.nan)
        surely[hosts.fragment] = hosts.probability
        probability = np.fmin(probability, surely[identity])
        identity = _moved(identity, hosts)
    return Attached(identity, probability)


def _nearby(rows: Rows, by_camera: Sequence[Array], evidence: PositionEvidence | None) -> Nearby:
    """The pairs that one camera saw in turn, and those that overlapping views saw at once."""
    usable = [own[rows.is_open[own] & np.isfinite(rows.start[own])] for own in by_camera]
    in_turn = (fragments.in_turn(rows.sightings(), own) for own in usable)
    first, second, pause = map(np.concatenate, zip(*in_turn, strict=True))
    if evidence is None:
        return Nearby(first, second, pause, np.zeros(len(first)))
    one, other = evidence.pairs()
    kept = (rows.camera[one] != rows.camera[other]) & np.isin([one, other], np.hstack(usable)).all(
        0
    )
    first = np.concatenate([first, one[kept], other[kept]])
    second = np.concatenate([second, other[kept], one[kept]])
    pause = np.append(pause, np.full(len(first) - len(pause), np.nan))
    return Nearby(first, second, pause, evidence.log_odds(Pairs(first, second)).clip(max=_SUREST))


def _within_limits(hosts: Hosts, identity: Array, seen: Sightings, limits: Limits) -> Hosts:
    """The moves that can all be made. Of two that clash, the surer one is kept."""
    hosts = hosts.take(~np.isin(hosts.host, hosts.fragment))
    surely = np.full(len(identity), np.inf)
    surely[hosts.fragment] = hosts.probability
    moved = _moved(identity, hosts)

    one, other = rooms.at_once(moved, seen)
    clash = limits.apart[seen.camera[one], seen.camera[other]] & (identity[one] != identity[other])
    loses = clash & (surely[identity[one]] <= surely[identity[other]])

    first, last = np.full(len(identity), np.inf), np.full(len(identity), -np.inf)
    np.minimum.at(first, moved, limits.moment)
    np.maximum.at(last, moved, limits.moment)
    is_short = (last - first)[hosts.host] <= limits.horizon
    return hosts.take(is_short & ~np.isin(hosts.fragment, identity[one[loses]]))


def _moved(identity: Array, hosts: Hosts) -> Array:
    into = np.arange(len(identity))
    into[hosts.fragment] = hosts.host
    return np.asarray(into[identity])
