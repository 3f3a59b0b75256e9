"""The work that runs on workers. Arguments are stored groups; results are groups to store."""

import numpy as np

from reid_core.observations import Array, Arrays
from reid_core.retrieval.neighbours import Points, cosines, nearest, runs, stretch
from reid_core.similarity import cameras
from reid_core.similarity.calibration import Calibration, histogram
from reid_core.similarity.cameras import spread_over, unit
from reid_core.similarity.topology import Survey
from reid_core.similarity.transit import KNOTS, Routes, Sightings, evidence

UNLIKELY = -4.0
"""The log-odds below which a pair is taken for strangers."""
_SAMPLE = 4096
_LISTED, _CROWD = 64, 40
_CROWDING = 0.4
_STRANGERS, _CANDIDATES = 500_000, 30_000_000
_HABIT = 2.0


def survey_site(views: list[Arrays], offsets: Array) -> Arrays:
    """From a sample of all rows: the subspace to work in, and the site's centre and covariance."""
    rows = spread_over(offsets[-1], _SAMPLE)
    camera = np.searchsorted(offsets, rows, "right") - 1
    spans = runs(camera, len(rows))
    sample = np.vstack(
        [views[camera[s.start]]["features"][rows[s] - offsets[camera[s.start]]] for s in spans]
    )
    enough = len(sample) >= cameras.FEWEST
    basis = cameras.leading_span(sample * enough)
    sample = sample @ basis
    centre = sample.mean(axis=0) * enough
    sample -= centre
    for span in spans:
        count = span.stop - span.start
        sample[span] -= sample[span].sum(axis=0) / (count + cameras.FEWEST)
    return {
        "basis": basis,
        "centre": centre,
        "covariance": cameras.covariance(sample) * enough,
        "sample": unit(sample),
        "camera": camera,
    }


def normalise(views: dict[int, Arrays], site: Arrays, rows: int, wanted: bool) -> Arrays:
    """Centre and whiten each of some cameras."""
    vectors, means, maps = [], [], []
    for camera, view in views.items():
        own = view["features"] @ site["basis"] - site["centre"]
        bias = cameras.bias(own, site["sample"][site["camera"] != camera]) * wanted
        whitening = cameras.whitening(own - own.mean(axis=0), site["covariance"], rows)
        maps.append(whitening if wanted else np.eye(len(bias), dtype=np.float32))
        means.append(site["centre"] + bias)
        vectors.append(unit((own - bias) @ maps[-1]))
    return {"vectors": np.vstack(vectors), "means": np.array(means), "maps": np.array(maps)}


def align(spaces: list[Arrays], own: int, rows: Arrays, found: Arrays, span: slice) -> Arrays:
    """Correct the maps of ``spaces[own]``, which has the rows ``span``, from identities."""
    vectors, camera = _vectors(spaces), rows["camera"]
    aligned, maps = [], []
    for part, whitening in zip(runs(camera[span], len(camera)), spaces[own]["maps"], strict=True):
        here = slice(span.start + part.start, span.start + part.stop)
        matched, elsewhere = cameras.seen_elsewhere(vectors, camera, found["identity"], here)
        correction = cameras.correction(vectors[here][matched], elsewhere)
        aligned.append(unit(vectors[here] @ correction))
        maps.append(whitening @ correction)
    return {"vectors": np.vstack(aligned), "means": spaces[own]["means"], "maps": np.array(maps)}


def shortlist(spaces: list[Arrays], rows: Arrays, span: slice, crowding: bool) -> Arrays:
    """Pair some open rows with their nearest by looks, and with a sample of the rest.

    With its weights, the list stands for all pairs of these rows.
    """
    asked, listed = _open(rows, span), np.flatnonzero(rows["listed"])
    points = Points(_vectors(spaces), np.zeros(len(rows["camera"]), np.float32), sightings(rows))
    among = points if len(listed) == len(points.offset) else points.take(listed)
    unknown = Routes.unknown(rows["camera"][-1] + 1)
    near = nearest(points.take(asked), among, unknown, min(_LISTED + 1, len(listed)))[0]
    count = min(max(_STRANGERS // np.count_nonzero(rows["open"]), 16), len(listed))
    drawn = (spread_over(len(listed), count) + 7919 * asked[:, None]) % len(listed)
    first, second, new = _union(asked, listed[near], listed[drawn])
    weight = np.where(new, len(listed) / count, 1).astype(np.float32) / 2
    return _scored(points.vectors, first, second, weight, crowding)


def rescore(spaces: list[Arrays], pairs: Arrays, crowding: bool) -> Arrays:
    return _scored(_vectors(spaces), pairs["first"], pairs["second"], pairs["weight"], crowding)


def search_routes(
    spaces: list[Arrays], rows: Arrays, pairs: Arrays, crowd: Arrays, learned: Arrays,
    curve: Calibration,
) -> Arrays:  # fmt: skip
    """Add the pairs that are not `UNLIKELY` once transit times count, on the routes in use."""
    points = Points(_vectors(spaces), np.array(crowd["offset"]), sightings(rows))
    routes = routes_of(learned)
    used = (routes.evidence.max(axis=1) > -1)[routes.table]
    routes = routes._replace(evidence=routes.evidence / np.float32(curve.slope))
    count = min(_CANDIDATES // np.count_nonzero(rows["open"]), len(points.offset), 2048)
    floor = curve.even + UNLIKELY / curve.slope
    asked, size = np.unique(pairs["first"]), len(points.offset)
    keys = [np.empty(0, np.int64)]
    for span in runs(points.seen.camera[asked], 2048):
        listed = np.flatnonzero(used[points.seen.camera[asked[span.start]]][points.seen.camera] & rows["listed"])
        near = nearest(points.take(asked[span]), points.take(listed), routes, count, floor)[0]
        row, place = np.nonzero(near >= 0)
        keys.append(asked[span][row].astype(np.int64) * size + listed[near[row, place]])
    known = pairs["first"].astype(np.int64) * size + pairs["second"]
    found = np.sort(np.concatenate(keys))
    found = found[known[np.minimum(np.searchsorted(known, found), len(known) - 1)] != found]
    first, second = (side[found % (size + 1) != 0].astype(np.int32) for side in np.divmod(found, size))
    added = {
        "first": first,
        "second": second,
        "score": stretch(cosines(points.vectors, first, points.vectors, second)),
        "weight": np.zeros(len(first), np.float32),
    }
    return {name: np.append(pairs[name], column) for name, column in added.items()}


def tally(pairs: Arrays, rows: Arrays, crowd: Arrays, learned: Arrays) -> Arrays:
    counted = pairs["weight"] > 0
    first, second, score, weight = (pairs[name][counted] for name in ("first", "second", "score", "weight"))
    score -= crowd["offset"][first] + crowd["offset"][second]
    seen, routes = sightings(rows), routes_of(learned)
    one, other = seen.camera[first], seen.camera[second]
    columns = score, evidence(routes, seen, first, seen, second), routes.evidence[routes.table[one, other], -1], weight
    kinds = [histogram(*(column[kind] for column in columns)) for kind in (one != other, one == other)]
    return {"histograms": np.array(kinds)}


def weigh(
    pairs: Arrays, rows: Arrays, crowd: Arrays, learned: Arrays, curves: list[Calibration], belief: float
) -> Arrays:
    """The probability of each pair that is not `UNLIKELY`. Earlier verdicts count as evidence."""
    score, transit = _witnesses(pairs, rows, crowd, learned)
    one, other = rows["known"][pairs["first"]], rows["known"][pairs["second"]]
    habit = np.where(one == other, _HABIT, -_HABIT) * (np.minimum(one, other) >= 0)
    across, within = (curve.slope * (score - curve.even) for curve in curves)
    together = rows["camera"][pairs["first"]] == rows["camera"][pairs["second"]]
    log_odds = np.where(together, within, across) + transit + habit
    kept = log_odds > UNLIKELY
    chance = np.where(habit[kept] > 0, 1, belief) / (1 + np.exp(-log_odds[kept]))
    ends = np.array([pairs["first"][kept], pairs["second"][kept]])
    return {"ends": ends, "chance": np.maximum(chance, 1e-6).astype(np.float32)}


def learn_routes(rows: Arrays, found: Arrays, pooled: Array, sources: range) -> Arrays:
    survey = Survey(sightings(rows), found["identity"])
    routes = [
        np.concatenate([[camera, other], knots, values])
        for camera in sources
        for other, knots, values in survey.routes_from(camera, pooled)
    ]
    return {"routes": np.array(routes, np.float32).reshape(-1, 2 + KNOTS + len(pooled))}


def sightings(rows: Arrays) -> Sightings:
    return Sightings(*(np.array(rows[name]) for name in Sightings._fields))


def routes_of(learned: Arrays) -> Routes:
    return Routes(*(np.array(learned[name]) for name in Routes._fields))


def _vectors(spaces: list[Arrays]) -> Array:
    return np.vstack([space["vectors"] for space in spaces])


def _open(rows: Arrays, span: slice) -> Array:
    return span.start + np.flatnonzero(rows["open"][span])


def _union(asked: Array, near: Array, drawn: Array) -> tuple[Array, Array, Array]:
    """Each row's distinct partners, in order, and which of them were only drawn."""
    keys = np.sort(np.hstack([2 * near, 2 * drawn + 1]), axis=1)
    other = keys >> 1
    row, place = np.nonzero((np.diff(other, axis=1, prepend=-1) > 0) & (other != asked[:, None]))
    return asked[row].astype(np.int32), other[row, place].astype(np.int32), keys[row, place] & 1


def _scored(vectors: Array, first: Array, second: Array, weight: Array, crowding: bool) -> Arrays:
    """Pairs in order, with their scores and each first row's offset for the crowd around it."""
    first, second = np.array(first), np.array(second)
    score = stretch(cosines(vectors, first, vectors, second))
    _, starts, counts = np.unique(first, return_index=True, return_counts=True)
    table = np.full((len(starts), counts.max(initial=1)), -np.inf, np.float32)
    table[np.repeat(np.arange(len(starts)), counts), np.arange(len(first)) - starts.repeat(counts)] = score
    closest = np.sort(table, axis=1)[:, -min(_CROWD, max(len(vectors) // _CFRAC, 1), counts.min(initial=_CROWD)) :]
    offset = _CROWDING * crowding * closest.mean(axis=1)
    return {"first": first, "second": second, "score": score, "weight": weight, "offset": offset}


_CFRAC = 2


def _witnesses(pairs: Arrays, rows: Arrays, crowd: Arrays, learned: Arrays) -> tuple[Array, Array]:
    first, second, seen = np.array(pairs["first"]), np.array(pairs["second"]), sightings(rows)
    score = pairs["score"] - crowd["offset"][first] - crowd["offset"][second]
    return score, evidence(routes_of(learned), seen, first, seen, second)
