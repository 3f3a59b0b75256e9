"""Ordering one run's sources so that those which overlap are reconciled one after the other."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import count

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.spatial import KDTree

from reid_core._support.types import Array
from reid_core.runs.reconcile import links
from reid_core.runs.reconcile.changes import SIGHTING, on_site_date
from reid_core.runs.reconcile.sightings import Sightings


def waves(new: Sightings) -> Array:
    """(rows,) the wave of each row's source, from 0. No two sources of a wave share a sighting.

    Most runs have a single wave, however many sources they bring.
    """
    origin = new.rows["origin"]
    overlapping = defaultdict(set)
    if origin.nunique() > 1:
        for one, other in (*_sharing_a_look(new), *_rounded_copies(new), *_sharing_a_time(new)):
            overlapping[one].add(other)
            overlapping[other].add(one)
    wave: dict[int, int] = {}
    for source in origin.unique().tolist():
        taken = {wave.get(other) for other in overlapping[source]}
        wave[source] = next(number for number in count() if number not in taken)
    return np.asarray(origin.map(wave), int)


def _sharing_a_look(new: Sightings) -> Iterator[tuple[int, int]]:
    """The pairs of sources that both have some sighting."""
    rows = _near_another_start(new.rows)
    if rows.empty:
        return iter(())
    points = links.look_points(rows, new.looks[rows.index], SIGHTING)
    # Copies of a sighting find each other, or the same few among them, so they are all connected.
    tree = KDTree(points, balanced_tree=False)
    distance, nearest = tree.query(points, k=4, distance_upper_bound=1)
    row, rank = np.nonzero(np.isfinite(distance))
    copies = sparse.csr_array((np.ones(len(row)), (row, nearest[row, rank])), (len(rows),) * 2)
    sighting = sparse.csgraph.connected_components(copies, directed=False)[1]
    sources = sparse.csr_array((np.ones(len(rows)), (sighting, rows["origin"])))
    shared = sparse.triu(sources.T @ sources, k=1)
    return zip(shared.row.tolist(), shared.col.tolist(), strict=True)


def _rounded_copies(new: Sightings) -> set[tuple[int, int]]:
    """The pairs of sources that have as many rows, whose looks add up to nearly the same."""
    by_origin = pd.DataFrame(new.looks).groupby(new.rows["origin"])
    sizes = by_origin.size()
    # Over the root of their number, sums differ by about as much as single rows do.
    sums = by_origin.sum().div(np.sqrt(sizes), axis=0)
    radius = links.ROUNDED_LOOK * links.usual_distance(new, new.rows)
    pairs = KDTree(np.column_stack([sums, sizes])).query_pairs(radius)
    return {(int(sizes.index[one]), int(sizes.index[other])) for one, other in pairs}


def _near_another_start(rows: pd.DataFrame) -> pd.DataFrame:
    """The rows that could be copies: those that start with another of their camera, or never."""
    rows = rows.sort_values(["camera", "start"])
    follows_closely = rows["start"].diff().abs() <= links.SAME_TIME
    is_followed = follows_closely.shift(-1, fill_value=False)
    return rows[follows_closely | is_followed | rows["start"].isna()]


def _sharing_a_time(new: Sightings) -> Iterator[tuple[int, int]]:
    """The pairs of sources that have boxes from one camera at one date and time."""
    placed = new.rows[on_site_date(new.rows) & new.with_boxes()]
    spans = placed.groupby(["camera", "origin"]).agg({"start": "min", "end": "max"})
    for _, own in spans.sort_values("start").reset_index().groupby("camera"):
        origins, starts = own["origin"].tolist(), own["start"].to_numpy()
        for place, stop in enumerate(np.searchsorted(starts, own["end"])):
            yield from ((origins[place], other) for other in origins[place + 1 : stop])
