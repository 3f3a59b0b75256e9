"""A simulated site, for the demo, tests and benchmarks.

Its constants describe a plausible office building. None was measured.
"""

from typing import Annotated

import numpy as np
from pydantic import Field

from reid_core._support import limits
from reid_core._support.arguments import Count, PositiveCount, Share, Size, checked
from reid_core._support.types import Array

FIRST_DAY = 1_767_225_600  # 2026-01-01, UTC
_LAST_DAY = 36_500  # Later days would have dates that no reader takes.
_DAY = 86_400
_OPENING_TIME = 8 * 3600
_OPEN_SECONDS = 10 * 3600

_IN_VIEW_SECONDS = (6, 15)
_CORRIDOR_SECONDS = (15, 120)
_OVERLAP_SECONDS = 3
_RETURN_SECONDS = 60  # Out of one camera's view and back into it.
_AWAY_SECONDS = (3600, 10_800)
_PACE_SPREAD = 0.15  # Of the logarithm of a person's pace, and again of each walk's.
_EXIT_SHARES = [0.45, 0.2, 0.25, 0.1]  # On round the ring, back, and the two short cuts.

_STAFF_VISITS = 30
_STAFF_REVISITS = 0.1
_STAFF_ARRIVE_WITHIN = 0.1  # Of the opening hours.

_CLOTHES_DIRECTIONS = 64
_POSE_DIRECTIONS = 8
_ROWS_AT_ONCE = 16_384


@checked
def simulate(
    people: PositiveCount = 300,
    cameras: Annotated[int, Field(ge=1, le=limits.CAMERAS)] = 6,
    *,
    day: Annotated[int, Field(ge=0, le=_LAST_DAY)] = 0,
    dimensions: Annotated[int, Field(ge=1, le=limits.DIMENSIONS)] = 128,
    seed: Count = 0,
    visits: Annotated[float, Field(ge=2, le=_DAY)] = 5.0,
    seen_once: Share = 0.2,
    revisits: Share = 0.03,
    look_alikes: Share = 0.1,
    staff: Count = 0,
    overlap: Share = 0.0,
    camera_bias: Size = 0.6,
    noise: Size = 1.0,
) -> dict[str, Array]:
    """One day of a site, as the columns of a labelled tracklet table in order of time.

    The seed decides the site: its corridors, their transit times and each camera's bias. Each
    ``day`` brings other people to it.

    Parameters
    ----------
    people, cameras : how many of each.
    day : the day's number, from 0 for 2026-01-01.
    dimensions : the length of a tracklet's features.
    visits : the mean number of tracklets of a person who is seen more than once.
    seen_once : the share of people who pass one camera, once.
    revisits : the share of steps at which a person stays away for an hour or more.
    look_alikes : the share of people dressed much like another.
    staff : how many further people wear one uniform and walk all day. Their labels come last.
    overlap : the share of corridors whose two cameras see a person at the same time.
    camera_bias, noise : the size of a camera's shift and of a tracklet's own variation, against
        the differences between people.

    Returns
    -------
    ``features`` of shape (tracklets, dimensions); and ``camera``, ``tracklet``, ``start``, ``end``
    and ``label``, each of shape (tracklets,). The times are ``datetime64``.

    Examples
    --------
    >>> site = simulate(people=50, cameras=4, dimensions=32)
    >>> site["features"].shape[1], len(set(site["label"])), len(set(site["camera"]))
    (32, 50, 4)
    """
    limits.check(people + staff, limits.ROWS_PER_FILE, "people", "Simulate several days.")
    site_rng = np.random.default_rng([seed])
    day_rng = np.random.default_rng([seed, 1, day])
    exits, transit = _corridors(site_rng, cameras, overlap)

    passes_once = day_rng.random(people) < seen_once
    stops = np.where(passes_once, 1, 2 + day_rng.poisson(visits - 2, people))
    stops = np.concatenate([stops, np.full(staff, _STAFF_VISITS)])
    away = np.concatenate([np.full(people, revisits), np.full(staff, _STAFF_REVISITS)])
    person, camera, start, end = _walk(day_rng, exits, transit, stops, away)

    rank = min(dimensions, _CLOTHES_DIRECTIONS)
    looks = day_rng.standard_normal((people + staff, rank))
    # Each mixture's weights have squares that add up to one, which keeps the variance.
    alike = np.flatnonzero(day_rng.random(people) < look_alikes)
    copied = day_rng.integers(people, size=len(alike))
    looks[alike] = 0.8 * looks[copied] + 0.6 * looks[alike]
    uniform = site_rng.standard_normal(rank)
    looks[people:] = 0.9 * uniform + 0.44 * looks[people:]
    features = _appearance(
        site_rng, day_rng, looks, person, camera, cameras, dimensions, camera_bias, noise
    )

    digits = len(str(cameras))
    names = np.array([f"cam{number + 1:0{digits}}" for number in range(cameras)])
    midnight = FIRST_DAY + day * _DAY
    return {
        "features": features,
        "camera": names[camera],
        "tracklet": np.arange(len(person)),
        "start": ((midnight + start) * 1000).astype("datetime64[ms]"),
        "end": ((midnight + end) * 1000).astype("datetime64[ms]"),
        "label": day * (people + staff) + person,
    }


def _corridors(rng: np.random.Generator, cameras: int, overlap: float) -> tuple[Array, Array]:
    """The four ways on from each camera, round a ring with short cuts.

    Returns the cameras that they lead to and the seconds that they take, both (cameras, 4).
    """
    here = np.arange(cameras)[:, None]
    short_cut = max(round(cameras**0.5), 2)
    exits = (here + np.array([1, -1, short_cut, -short_cut])) % cameras
    seconds = rng.uniform(*_CORRIDOR_SECONDS, (cameras, cameras))
    seconds[rng.random(seconds.shape) < overlap] = -_OVERLAP_SECONDS
    np.fill_diagonal(seconds, _RETURN_SECONDS)
    # Reading one triangle makes a corridor as long in both directions.
    return exits, seconds[np.minimum(here, exits), np.maximum(here, exits)]


def _walk(
    rng: np.random.Generator, exits: Array, transit: Array, stops: Array, away: Array
) -> tuple[Array, ...]:
    """The person, camera, start and end (seconds after midnight) of every tracklet.

    Person i passes ``stops[i]`` cameras, and after each stays away with probability ``away[i]``.
    """
    person = np.arange(len(stops))
    camera = rng.integers(len(exits), size=len(stops))
    arrival = rng.uniform(0, _OPEN_SECONDS, len(stops))
    start = _OPENING_TIME + arrival * np.where(stops < _STAFF_VISITS, 1, _STAFF_ARRIVE_WITHIN)
    pace = rng.lognormal(0, _PACE_SPREAD, len(stops))
    steps = []
    while walking := len(person):
        end = start + rng.uniform(*_IN_VIEW_SECONDS, walking)
        steps.append((person, camera, start, end))
        way = rng.choice(len(_EXIT_SHARES), walking, p=_EXIT_SHARES)
        gap = transit[camera, way] * pace[person] * rng.lognormal(0, _PACE_SPREAD, walking)
        stays_away = rng.random(walking) < away[person]
        gap += stays_away * rng.uniform(*_AWAY_SECONDS, walking)
        before_midnight = end + gap < _DAY - max(_IN_VIEW_SECONDS)
        goes_on = (stops[person] > len(steps)) & before_midnight
        person = person[goes_on]
        camera = exits[camera, way][goes_on]
        start = (end + gap)[goes_on]
    person, camera, start, end = (np.concatenate(column) for column in zip(*steps, strict=True))
    order = np.argsort(start)
    return person[order], camera[order], start[order], end[order]


def _appearance(
    site_rng: np.random.Generator,
    day_rng: np.random.Generator,
    looks: Array,
    person: Array,
    camera: Array,
    cameras: int,
    dimensions: int,
    camera_bias: float,
    noise: float,
) -> Array:
    """Looks, tinted and shifted by the camera, plus pose in a few directions and white noise."""

    def directions(count: int, size: float) -> Array:
        """(count, dimensions) random directions of falling weight, as real features have."""
        weights = np.arange(4, count + 4) ** -0.5
        basis = site_rng.standard_normal((count, dimensions)) / dimensions**0.5
        return np.asarray(basis * (size * weights / np.linalg.norm(weights))[:, None], np.float32)

    rank = looks.shape[1]
    clothes = directions(rank, 1)
    poses = directions(_POSE_DIRECTIONS, 0.5 * noise)
    tint = 1 + 0.25 * camera_bias * site_rng.standard_normal((cameras, rank))
    shift = camera_bias * site_rng.standard_normal((cameras, dimensions))
    shift += site_rng.random(dimensions)  # Features after a ReLU share a positive mean.

    features = np.empty((len(person), dimensions), np.float32)
    for first in range(0, len(person), _ROWS_AT_ONCE):
        rows = slice(first, first + _ROWS_AT_ONCE)
        who, where = person[rows], camera[rows]
        seen = looks[who] * tint[where] + 0.45 * noise * day_rng.standard_normal((len(who), rank))
        white = 0.5 * noise * day_rng.standard_normal((len(who), dimensions), np.float32)
        pose = day_rng.standard_normal((len(who), len(poses)), np.float32)
        features[rows] = (
            seen.astype(np.float32) @ clothes
            + pose @ poses
            + (shift[where] + white) / dimensions**0.5
        )
    return features
