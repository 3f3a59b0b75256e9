"""Three ways to tell that an old and a new row may be one tracklet: look, place and id.

Each takes the rows to consider as selections of `Sightings.rows`, and returns links: a table of the
indices ``old`` and ``new``, and a ``cost`` that is lower for a better link.
"""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from reid_core._support.types import Array
from reid_core.runs.reconcile.sightings import Sightings
from reid_core.store.parts import timed_boxes

SAME_LOOK = 0.01
"""The distance within which unit features are one vector, saved twice. Rounding to float16 moves
one by 0.0003, and to bfloat16 by 0.002. Two crops of one person lie 0.1 or more apart."""

SAME_TIME = 0.01
"""Seconds within which two starts are one. Exports round times to the millisecond."""

ROUNDED_LOOK = 0.15
"""The same for features that were saved as short decimals, as a share of the usual distance between
two tracklets. Two decimals move 512 features by 0.07, and strangers lie about 1 apart."""

ROUNDED_TIME = 1.5
"""And for starts that were cut to whole seconds, with room for the features' rounding besides."""

_ALIKE = 0.6
"""Rows are alike if they lie within this share of the usual distance between two tracklets. A
stranger lies near 1. A tracklet that has grown keeps its earlier frames, so it moves by less than
one frame differs from another. The value is reasoned, and not tuned."""

_USUAL_DISTANCE = 0.8  # Between strangers, by OSNet; for sources too small to show their own.
_SAMPLE = 32  # Rows that show whether a source is a rounded copy.
_SAME_BOX = 0.5  # The intersection over union at which MOTChallenge takes two boxes for one.
_LONG_ENOUGH = 2.0  # Seconds in one place that link two long tracklets; passers-by cross sooner.


def by_look(
    old: Sightings,
    new: Sightings,
    old_rows: pd.DataFrame,
    new_rows: pd.DataFrame,
    agreeing: Sequence[str] = (),
    within: tuple[float, float] = (SAME_LOOK, SAME_TIME),
) -> pd.DataFrame:
    """Link each new row to an old one with the same look, and the same ``agreeing`` columns.

    ``within`` has the distance and the seconds at which looks and starts are still the same.
    """
    if old_rows.empty or new_rows.empty:
        return no_links()
    both = pd.concat([old_rows, new_rows])
    looks = np.vstack([old.looks[old_rows.index], new.looks[new_rows.index]])
    points = look_points(both, looks, agreeing, within)
    tree = KDTree(points[: len(old_rows)], balanced_tree=False)
    distance, nearest = tree.query(points[len(old_rows) :], distance_upper_bound=1)
    found = np.isfinite(distance)
    return _links(old_rows.index[nearest[found]], new_rows.index[found], distance[found])


def by_rounded_look(
    old: Sightings,
    new: Sightings,
    old_rows: pd.DataFrame,
    new_rows: pd.DataFrame,
    agreeing: Sequence[str],
) -> pd.DataFrame:
    """`by_look`, for the sources whose first rows show them to be coarsely rounded copies.

    One row that lies so near another could be the same person's next crop. Most rows cannot.
    """
    if old_rows.empty or new_rows.empty:
        return no_links()
    within = ROUNDED_LOOK * usual_distance(new, new.rows), ROUNDED_TIME
    firsts = new_rows.groupby("origin").head(_SAMPLE)
    linked = firsts.index.isin(by_look(old, new, old_rows, firsts, agreeing, within)["new"])
    is_copy = pd.Series(linked, firsts.index).groupby(firsts["origin"]).mean() > 0.5
    copies = new_rows[new_rows["origin"].map(is_copy)]
    return by_look(old, new, old_rows, copies, agreeing, within)


def look_points(
    rows: pd.DataFrame,
    looks: Array,
    agreeing: Sequence[str],
    within: tuple[float, float] = (SAME_LOOK, SAME_TIME),
) -> Array:
    """Points that lie less than 1 apart only if their rows agree and look the same."""
    exact = [name for name in agreeing if name != "start"]
    axes = [looks / max(within[0], SAME_LOOK)]
    if exact:
        axes.append(2 * rows.groupby(exact, sort=False).ngroup().to_numpy())
    if "start" in agreeing:
        axes += [2 * rows["start"].isna(), rows["start"].fillna(0) / within[1]]
    return np.column_stack(axes).astype(np.float64)


def usual_distance(sightings: Sightings, rows: pd.DataFrame) -> float:
    """The median distance from a row's look to that of the next, mostly within one camera."""
    looks = sightings.looks[rows.sort_values("camera", kind="stable").index]
    distances = np.linalg.norm(np.diff(looks, axis=0), axis=1)
    return float(np.median(distances)) if len(distances) else _USUAL_DISTANCE


def are_alike(old: Sightings, new: Sightings, pairs: pd.DataFrame, usual: float) -> Array:
    """Whether each link's rows look as one tracklet would, given the `usual_distance`."""
    distances = np.linalg.norm(old.looks[pairs["old"]] - new.looks[pairs["new"]], axis=1)
    return np.asarray(distances < _ALIKE * usual)


def by_id(old_rows: pd.DataFrame, new_rows: pd.DataFrame) -> pd.DataFrame:
    """Link the rows that have the same camera, tracker's id and split, and overlap in time.

    The cost is the seconds between their starts. Rows without times count as starting together.
    """

    def named(rows: pd.DataFrame, side: str) -> pd.DataFrame:
        rows = rows[rows["tracklet"] != 0]
        times = rows[["start", "end"]].fillna(-1).add_prefix(f"{side}_")
        return rows[["camera", "tracklet", "split"]].join(times).reset_index(names=side)

    pairs = named(old_rows, "old").merge(named(new_rows, "new"))
    last_start = np.maximum(pairs["old_start"], pairs["new_start"])
    pairs = pairs[last_start <= np.minimum(pairs["old_end"], pairs["new_end"]) + SAME_TIME]
    return _links(pairs["old"], pairs["new"], (pairs["old_start"] - pairs["new_start"]).abs())


def by_place(
    old: Sightings, new: Sightings, old_rows: pd.DataFrame, new_rows: pd.DataFrame, *, frames: bool
) -> pd.DataFrame:
    """Link the rows whose boxes are in one place at one time. All rows must have boxes.

    With ``frames``, time is the frame number. That suits two readings of one recording, whatever
    start each was given. Otherwise it is the rows' own clock.
    """
    if old_rows.empty or new_rows.empty:
        return no_links()
    old_paths, new_paths = _paths(old, old_rows, frames), _paths(new, new_rows, frames)
    old_seconds = (old_rows["end"] - old_rows["start"]).to_numpy()
    new_seconds = (new_rows["end"] - new_rows["start"]).to_numpy()
    found = []
    for i, j in _simultaneous(old_paths, new_paths):
        share, covered = _agreement(old_paths[i], new_paths[j])
        seconds_together = share * covered * old_seconds[i]
        needed = min(old_seconds[i] / 2, new_seconds[j] / 2, _LONG_ENOUGH)
        if share >= 0.5 and seconds_together >= needed:
            found.append((old_rows.index[i], new_rows.index[j], -seconds_together))
    return _links(*zip(*found, strict=True)) if found else no_links()


def one_to_one(links: pd.DataFrame) -> pd.DataFrame:
    """Take the cheapest links first, and no row twice."""
    chosen, left = [links[:0]], links.sort_values("cost", kind="stable")
    while len(left):
        best = left[~left["old"].duplicated() & ~left["new"].duplicated()]
        chosen.append(best)
        left = left[~left["old"].isin(best["old"]) & ~left["new"].isin(best["new"])]
    return pd.concat(chosen, ignore_index=True)


def no_links() -> pd.DataFrame:
    """A table of links that has none."""
    return _links([], [], [])


def _links(old: Sequence[int], new: Sequence[int], cost: Sequence[float] | Array) -> pd.DataFrame:
    columns = {"old": np.asarray(old, int), "new": np.asarray(new, int)}
    return pd.DataFrame(columns | {"cost": np.asarray(cost, float)})


def _paths(sightings: Sightings, rows: pd.DataFrame, frames: bool) -> list[Array]:
    """Per row, (boxes, 5): time, left, top, width and height."""
    if frames:
        return [sightings.boxes[row] for row in rows.index]
    return [
        timed_boxes(sightings.boxes[row], end - start) + np.array([start, 0, 0, 0, 0])
        for row, start, end in rows[["start", "end"]].itertuples()
    ]


def _simultaneous(old_paths: list[Array], new_paths: list[Array]) -> Iterator[tuple[int, int]]:
    first, last = np.array([path[[0, -1], 0] for path in old_paths]).T
    for j, path in enumerate(new_paths):
        for i in np.flatnonzero((first <= path[-1, 0]) & (last >= path[0, 0])):
            yield int(i), j


def _agreement(old: Array, new: Array) -> tuple[float, float]:
    """The share of their common time that two paths agree, and the share of ``old`` that it is."""
    first, last = max(old[0, 0], new[0, 0]), min(old[-1, 0], new[-1, 0])
    times = np.unique([first, last, *old[(old[:, 0] > first) & (old[:, 0] < last), 0]])
    one, other = _boxes_at(old, times), _boxes_at(new, times)
    top_left = np.maximum(one[:, :2], other[:, :2])
    bottom_right = np.minimum(one[:, :2] + one[:, 2:], other[:, :2] + other[:, 2:])
    shared = np.maximum(bottom_right - top_left, 0).prod(axis=1)
    union = one[:, 2:].prod(axis=1) + other[:, 2:].prod(axis=1) - shared
    length = old[-1, 0] - old[0, 0]
    covered = (last - first) / length if length else 1.0
    return float(np.mean(shared > _SAME_BOX * union)), float(covered)


def _boxes_at(path: Array, times: Array) -> Array:
    return np.column_stack([np.interp(times, path[:, 0], side) for side in path[:, 1:].T])
