"""A simulated site, for the demo, tests and benchmarks."""

import numpy as np

from reid_core._support.types import Array

FIRST_DAY = 1_767_225_600  # 2026-01-01, UTC
_OPENS, _OPEN_FOR, _DAY = 8 * 3600, 10 * 3600, 86_400
_BLOCK = 16_384


def simulate(
    people: int = 300,
    cameras: int = 6,
    *,
    day: int = 0,
    dimensions: int = 128,
    seed: int = 0,
    visits: float = 5.0,
    seen_once: float = 0.2,
    revisits: float = 0.03,
    look_alikes: float = 0.1,
    staff: int = 0,
    overlap: float = 0.0,
    camera_bias: float = 0.6,
    noise: float = 1.0,
) -> dict[str, Array]:
    """One day of a site, as the columns of a labelled tracklet table in order of time.

    The seed decides the site: its corridors, their transit times and each camera's bias. Each
    ``day`` brings other people to it.

    Parameters
    ----------
    visits : the mean number of tracklets of a person who is seen more than once.
    seen_once : the share of people who pass one camera, once.
    revisits : the share of steps at which a person stays away for an hour or more.
    look_alikes : the share of people dressed much like another.
    staff : how many further people wear one uniform and walk all day. Their labels come last.
    overlap : the share of corridors whose two cameras see a person at the same time.
    camera_bias, noise : the size of a camera's shift and of a tracklet's own variation, against
        the differences between people.

    Examples
    --------
    >>> site = simulate(people=50, cameras=4, dimensions=32)
    >>> site["features"].shape[1], len(set(site["label"])), len(set(site["camera"]))
    (32, 50, 4)
    """
    site, today = np.random.default_rng([seed]), np.random.default_rng([seed, 1, day])
    exits, transit = _corridors(site, cameras, overlap)
    stops = np.where(today.random(people) < seen_once, 1, 2 + today.poisson(visits - 2, people))
    stops = np.concatenate([stops, np.full(staff, 30)])
    away = np.concatenate([np.full(people, revisits), np.full(staff, 0.1)])
    person, camera, start, end = _walk(today, exits, transit, stops, away)

    rank = min(dimensions, 64)
    looks = today.standard_normal((people + staff, rank))
    alike = np.flatnonzero(today.random(people) < look_alikes)
    looks[alike] = 0.8 * looks[today.integers(people, size=len(alike))] + 0.6 * looks[alike]
    looks[people:] = 0.9 * site.standard_normal(rank) + 0.44 * looks[people:]
    features = _appearance(
        site, today, looks, person, camera, cameras, dimensions, camera_bias, noise
    )

    midnight = FIRST_DAY + day * _DAY
    return {
        "features": features,
        "camera": np.array([f"cam{c + 1:0{len(str(cameras))}}" for c in range(cameras)])[camera],
        "tracklet": np.arange(len(person)),
        "start": ((midnight + start) * 1000).astype("datetime64[ms]"),
        "end": ((midnight + end) * 1000).astype("datetime64[ms]"),
        "label": day * (people + staff) + person,
    }


def _corridors(rng: np.random.Generator, cameras: int, overlap: float) -> tuple[Array, Array]:
    """Each camera's four ways on, round a ring with short cuts, and the seconds each takes."""
    here = np.arange(cameras)[:, None]
    hop = max(round(cameras**0.5), 2)
    exits = (here + np.array([1, -1, hop, -hop])) % cameras
    walk = rng.uniform(15, 120, (cameras, cameras))
    walk[rng.random(walk.shape) < overlap] = -3
    np.fill_diagonal(walk, 60)
    return exits, walk[np.minimum(here, exits), np.maximum(here, exits)]


def _walk(
    rng: np.random.Generator, exits: Array, transit: Array, stops: Array, away: Array
) -> tuple[Array, ...]:
    """The person, camera, start and end of every tracklet."""
    person = np.arange(len(stops))
    camera = rng.integers(len(exits), size=len(stops))
    start = _OPENS + rng.uniform(0, _OPEN_FOR, len(stops)) * np.where(stops < 30, 1, 0.1)
    pace = rng.lognormal(0, 0.15, len(stops))
    steps = []
    while len(person):
        end = start + rng.uniform(6, 15, len(person))
        steps.append((person, camera, start, end))
        way = rng.choice(4, len(person), p=[0.45, 0.2, 0.25, 0.1])
        gap = transit[camera, way] * pace[person] * rng.lognormal(0, 0.15, len(person))
        gap += (rng.random(len(person)) < away[person]) * rng.uniform(3600, 10_800, len(person))
        going = (stops[person] > len(steps)) & (end + gap < _DAY - 15)
        person, camera, start = person[going], exits[camera, way][going], (end + gap)[going]
    columns = [np.concatenate(column) for column in zip(*steps, strict=True)]
    order = np.argsort(columns[2])
    return tuple(column[order] for column in columns)


def _appearance(
    site: np.random.Generator,
    today: np.random.Generator,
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
        weights = np.arange(4, count + 4) ** -0.5
        basis = site.standard_normal((count, dimensions)) / dimensions**0.5
        return np.asarray(basis * (size * weights / np.linalg.norm(weights))[:, None], np.float32)

    rank = looks.shape[1]
    clothes, poses = directions(rank, 1), directions(8, 0.5 * noise)
    tint = 1 + 0.25 * camera_bias * site.standard_normal((cameras, rank))
    shift = camera_bias * site.standard_normal((cameras, dimensions)) + site.random(dimensions)
    features = np.empty((len(person), dimensions), np.float32)
    for first in range(0, len(person), _BLOCK):
        who, where = person[first : first + _BLOCK], camera[first : first + _BLOCK]
        seen = looks[who] * tint[where] + 0.45 * noise * today.standard_normal((len(who), rank))
        white = 0.5 * noise * today.standard_normal((len(who), dimensions), np.float32)
        features[first : first + _BLOCK] = (
            seen.astype(np.float32) @ clothes
            + today.standard_normal((len(who), len(poses)), np.float32) @ poses
            + (shift[where] + white) / dimensions**0.5
        )
    return features
