"""The workers' steps on pairs of rows: finding candidates, and weighing them.

A list of ``pairs`` has the rows ``first`` and ``second``, and a ``weight``, which is how many of
all pairs each stands for. Its ``scores`` change with the camera maps, and so may be a group of
their own. The ``crowd`` is each row's offset to its scores.
"""

import numpy as np
from scipy import sparse

from reid_core._support.types import Array, Arrays
from reid_core.algorithms.matching.votes import votes
from reid_core.algorithms.retrieval.neighbours import (
    Points,
    cosines,
    most_alike,
    nearest,
    runs,
    stretch,
)
from reid_core.algorithms.similarity.calibration import HISTOGRAM, Calibration, calibrate, histogram
from reid_core.algorithms.similarity.cameras import spread_over
from reid_core.algorithms.similarity.transit import evidence
from reid_core.methods.adaptive import stored
from reid_core.store.arrays import Ref, concatenated

_UNLIKELY = -4.0  # log-odds below which a pair is taken for strangers
_LISTED, _CROWD = 64, 40
_CROWDING = 0.45
_DRAWN, _CANDIDATES = 500_000, 30_000_000  # for the whole site
_TOGETHER, _APART = 4.0, -1.0  # log-odds from the verdict of the fit before


def shortlist(spaces: list[Ref], rows: Arrays, span: slice) -> Arrays:
    """Pair some open rows with their nearest by looks, and with a sample of the rest."""
    asked, listed = span.start + np.flatnonzero(rows["open"][span]), np.flatnonzero(rows["listed"])
    vectors = concatenated(spaces, "vectors")
    among = vectors if len(listed) == len(vectors) else vectors[listed]
    near = most_alike(vectors[asked], among, min(_LISTED + 1, len(listed)))
    count = min(max(_DRAWN // int(rows["open"].sum()), 16), len(listed))
    drawn = (spread_over(len(listed), count) + 7919 * asked[:, None]) % len(listed)
    # The low bit marks a drawn row, so that a row that is both near and drawn counts as near.
    keys = np.sort(np.hstack([2 * listed[near], 2 * listed[drawn] + 1]), axis=1)
    other = keys >> 1
    kept = (np.diff(other, axis=1, prepend=-1) > 0) & (other != asked[:, None])
    first, second = asked[kept.nonzero()[0]].astype(np.int32), other[kept].astype(np.int32)
    weight = np.where(keys[kept] & 1, len(listed) / count, 1).astype(np.float32) / 2
    return {"first": first, "second": second, "weight": weight, **_scored(vectors, first, second)}


def rescore(spaces: list[Ref], pairs: Arrays) -> Arrays:
    return _scored(concatenated(spaces, "vectors"), *stored.ends(pairs))


def search_routes(
    spaces: list[Ref], pairs: Arrays, rows: Arrays, crowd: Arrays, learned: Arrays,
    curve: Calibration,
) -> Arrays:  # fmt: skip
    """The further pairs that are not unlikely once transit times count, on the routes in use."""
    vectors, routes = concatenated(spaces, "vectors"), stored.routes(learned)
    points = Points(vectors, np.array(crowd["offset"]), stored.sightings(rows))
    used = (routes.evidence.max(axis=1) > -1)[routes.table]
    routes = routes._replace(evidence=routes.evidence / np.float32(curve.slope))
    size, asked, camera = len(vectors), pairs["asked"], points.seen.camera
    count = min(_CANDIDATES // int(rows["open"].sum()), size, 2048)
    floor = curve.even + _UNLIKELY / curve.slope
    keys = [np.empty(0, np.int64)]
    for span in runs(camera[asked], 2048):
        listed = np.flatnonzero(used[camera[asked[span.start]]][camera] & rows["listed"])
        near = nearest(points.take(asked[span]), points.take(listed), routes, count, floor)[0]
        row, place = np.nonzero(near >= 0)
        keys.append(asked[span][row].astype(np.int64) * size + listed[near[row, place]])
    found, known = np.sort(np.concatenate(keys)), pairs["first"] * np.int64(size) + pairs["second"]
    found = found[np.searchsorted(known, found) == np.searchsorted(known, found, "right")]
    first, second = np.array(np.divmod(found[found % (size + 1) > 0], size), np.int32)
    score = stretch(cosines(vectors, first, vectors, second))
    return {"first": first, "second": second, "score": score}


def tally(pairs: Arrays, scores: Arrays, rows: Arrays, crowd: Arrays, learned: Arrays) -> Arrays:
    """The histograms of the pairs across cameras, and of those within one, less empty cells."""
    (first, second), seen = stored.ends(pairs), stored.sightings(rows)
    routes, one, other = stored.routes(learned), seen.camera[first], seen.camera[second]
    columns = (
        scores["score"] - crowd["offset"][first] - crowd["offset"][second],
        evidence(routes, seen, first, seen, second),
        routes.evidence[:, -1][routes.table][one, other],
        pairs["weight"],
    )
    kinds = one != other, one == other
    both = np.ravel([histogram(*(column[kind] for column in columns)) for kind in kinds])
    cells = np.flatnonzero(both).astype(np.int32)
    return {"cells": cells, "sums": both[cells]}


def fit_curve(tallies: list[Arrays], rows: int, kind: int, earlier: Calibration | None) -> Arrays:
    both = np.zeros((2, *HISTOGRAM), np.float32)
    for part in tallies:
        both.reshape(-1)[part["cells"]] += part["sums"]
    return {"curve": np.array(calibrate(both[kind], rows, earlier))}


def weigh(
    lists: list[tuple[Arrays, Arrays]], rows: Arrays, crowd: Arrays, learned: Arrays,
    curves: tuple[Calibration, Calibration], believed: bool,
) -> Arrays:  # fmt: skip
    """The probability of each pair that is not unlikely, from some lists' pairs and scores.

    The verdict of the fit before counts as evidence, so that identities change only for a reason.
    It is the only evidence unless it is ``believed`` that the scores show matches.
    """
    (first, second), seen = stored.ends(*(pairs for pairs, _ in lists)), stored.sightings(rows)
    score = stored.joined([scores for _, scores in lists], "score")
    score = score - crowd["offset"][first] - crowd["offset"][second]
    across, within = (curve.slope * (score - curve.even) for curve in curves)
    log_odds = np.where(seen.camera[first] == seen.camera[second], within, across)
    log_odds += evidence(stored.routes(learned), seen, first, seen, second)
    one, other = rows["known"][first], rows["known"][second]
    judged = np.minimum(one, other) >= 0
    together = judged & (one == other)
    log_odds += np.where(together, _TOGETHER, _APART * judged)
    if not believed:
        log_odds = np.where(together, _TOGETHER, _UNLIKELY)
    kept = np.flatnonzero(log_odds > _UNLIKELY)
    chance = 1 / (1 + np.exp(-log_odds[kept]))
    return {"ends": np.array([first[kept], second[kept]]), "chance": chance.astype(np.float32)}


def vote(graph: Arrays, rows: slice) -> Arrays:
    shape = (len(graph["indptr"]) - 1,) * 2
    chances = sparse.csr_array((graph["data"], graph["indices"], graph["indptr"]), shape)
    return {"votes": votes(chances, rows)}


def _scored(vectors: Array, first: Array, second: Array) -> Arrays:
    """Score pairs that are in order. A row's offset is a share of its closest pairs' mean score."""
    score = stretch(cosines(vectors, first, vectors, second))
    starts = np.flatnonzero(np.diff(first, prepend=-1))
    counts = np.diff(starts, append=len(first))
    table = np.full((len(starts), counts.max(initial=1)), -np.inf, np.float32)
    table[np.arange(table.shape[1]) < counts[:, None]] = score
    closest = min(counts.min(initial=_CROWD), max(len(vectors) // 2, 1))
    # On a small site, a row's closest pairs are mostly its own person.
    share = _CROWDING * len(vectors) / (len(vectors) + 300)
    offset = share * np.sort(table, axis=1)[:, -closest:].mean(axis=1)
    return {"score": score, "asked": first[starts], "offset": offset}
