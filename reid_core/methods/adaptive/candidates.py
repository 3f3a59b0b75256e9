"""The workers' steps that find the pairs worth weighing, so that no fit holds all pairs."""

from typing import NamedTuple

import numpy as np

from reid_core._support.types import Array
from reid_core.algorithms.retrieval import neighbours
from reid_core.algorithms.retrieval.neighbours import Points, cosines, runs, stretch
from reid_core.algorithms.similarity.calibration import Calibration
from reid_core.algorithms.similarity.cameras import spread_over
from reid_core.algorithms.similarity.transit import Routes
from reid_core.methods.adaptive.camera_maps import Space, vectors_of
from reid_core.methods.adaptive.context import Candidates, Pairs, Rows
from reid_core.methods.adaptive.terms import crowding
from reid_core.methods.adaptive.terms.crowding import Crowding
from reid_core.methods.steps import Stored

UNLIKELY = -4.0
"""The log-odds, about 2%, below which a pair is taken for strangers and dropped."""
# Each row's nearest by looks. It must pass the neighbours that crowding averages.
_NEAREST = 64
# The random pairs that show calibration the strangers: so many a site, and at least so many a row.
_RANDOM_PAIRS, _RANDOM_PAIRS_A_ROW = 500_000, 16
# A prime stride, so that neighbouring rows draw different samples.
_STRIDE = 7919
# What a search along the routes may find, for a whole fit and for a row. These bound memory.
_MOST_PAIRS, _MOST_PAIRS_A_ROW = 30_000_000, 2048


class Shortlist(NamedTuple):
    """`Candidates` for some open rows, sorted by ``first`` and then ``second``.

    Attributes
    ----------
    weight : (pairs,) how many of all the fit's pairs each one stands for; 0 for a copy's.
    searched, offset : (open rows,) the rows that were searched for, and their `Crowding`.
    """

    first: Array
    second: Array
    similarity: Array
    weight: Array
    searched: Array
    offset: Array

    def candidates(self) -> Candidates:
        """The pairs alone."""
        return Candidates(self.first, self.second, self.similarity)


def shortlist(space: Space, stored_rows: Stored[Rows], span: slice) -> Shortlist:
    """Pair the open rows of ``span`` with their nearest by looks, and with a sample of the rest."""
    rows, vectors = stored_rows.read(), vectors_of(space)
    searched = span.start + np.flatnonzero(rows.is_open[span])
    listed = np.flatnonzero(rows.is_listed)
    originals = listed[~rows.is_copy[listed]] if not rows.is_copy[listed].all() else listed
    among = vectors if len(originals) == len(vectors) else vectors[originals]
    near = neighbours.most_alike(vectors[searched], among, min(_NEAREST + 1, len(originals)))
    draws = min(max(_RANDOM_PAIRS // int(rows.is_open.sum()), _RANDOM_PAIRS_A_ROW), len(listed))
    drawn = (spread_over(len(listed), draws) + _STRIDE * searched[:, None]) % len(listed)
    # The low bit marks a drawn row, so that a row that is both near and drawn counts as near.
    keys = np.sort(np.hstack([2 * originals[near], 2 * listed[drawn] + 1]), axis=1)
    other, was_drawn = keys >> 1, keys & 1
    kept = (np.diff(other, axis=1, prepend=-1) > 0) & (other != searched[:, None])
    first, second = searched[kept.nonzero()[0]].astype(np.int32), other[kept].astype(np.int32)
    # Halved, since each pair can be found from both its ends.
    weight = np.where(was_drawn[kept], len(listed) / draws, 1).astype(np.float32) / 2
    weight[rows.is_copy[first] | rows.is_copy[second]] = 0
    return _scored(vectors, first, second, weight, rows.is_copy)


def rescore(space: Space, earlier: Stored[Shortlist], rows: Stored[Rows]) -> Shortlist:
    """The same pairs under new camera maps."""
    pairs = earlier.read()
    return _scored(vectors_of(space), pairs.first, pairs.second, pairs.weight, rows.read().is_copy)


def search_routes(
    space: Space,
    already: Stored[Shortlist],
    stored_rows: Stored[Rows],
    offsets: Stored[Crowding],
    stored_routes: Stored[Routes],
    curve: Calibration,
) -> Candidates:
    """Further pairs for a shortlist's rows: those not `UNLIKELY` once transit times count."""
    rows, routes, known = stored_rows.read(), stored_routes.read(), already.read()
    vectors, camera, count = vectors_of(space), rows.camera, len(rows.camera)
    points = Points(vectors, offsets.read().offset, rows.sightings())
    in_use = (routes.evidence.max(axis=1) > -1)[routes.table]
    routes_as_scores = routes._replace(evidence=routes.evidence / np.float32(curve.slope))
    most = min(_MOST_PAIRS // int(rows.is_open.sum()), count, _MOST_PAIRS_A_ROW)
    floor = curve.midpoint + UNLIKELY / curve.slope
    keys = [np.empty(0, np.int64)]
    for span in runs(camera[known.searched], 2048):
        searched = known.searched[span]
        reachable = np.flatnonzero(in_use[camera[searched[0]]][camera] & rows.is_listed)
        near, _ = neighbours.nearest(
            points.take(searched), points.take(reachable), routes_as_scores, most, floor
        )
        row, place = np.nonzero(near >= 0)
        keys.append(searched[row].astype(np.int64) * count + reachable[near[row, place]])
    found, old = np.sort(np.concatenate(keys)), known.first * np.int64(count) + known.second
    found = found[np.searchsorted(old, found) == np.searchsorted(old, found, "right")]
    return compared(space, Pairs(*np.divmod(found, count)))


def compared(space: Space, pairs: Pairs) -> Candidates:
    """Pairs with their similarities, less any pair of a row with itself."""
    distinct = pairs.first != pairs.second
    first, second = pairs.first[distinct].astype(np.int32), pairs.second[distinct].astype(np.int32)
    vectors = vectors_of(space)
    return Candidates(first, second, stretch(cosines(vectors, first, vectors, second)))


def _scored(
    vectors: Array, first: Array, second: Array, weight: Array, is_copy: Array
) -> Shortlist:
    similarity = stretch(cosines(vectors, first, vectors, second))
    searched = first[np.diff(first, prepend=-1) > 0]
    of_originals = np.where(is_copy[second], 0, similarity)
    offset = crowding.from_neighbours(first, of_originals, int(np.count_nonzero(~is_copy)))
    return Shortlist(first, second, similarity, weight, searched, offset)
