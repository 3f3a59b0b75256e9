"""Simulated people who walk over a floor, as pinhole cameras would box them."""

from typing import NamedTuple

import numpy as np

from reid_core.algorithms.position.paths import Paths

RATE = 2  # boxes a second
WIDTH, HEIGHT, FOCAL = 1280, 720, 900  # pixels


class Camera(NamedTuple):
    """A camera at ``place`` aimed at ``target``, in metres, with a clock that is ``ahead``."""

    place: tuple
    target: tuple = (0, 0, 0)
    ahead: float = 0.0

    def projection(self):
        forward = np.subtract(self.target, self.place, dtype=float)
        right = np.cross(forward, (0, 0, 1))
        axes = np.array([right, np.cross(forward, right), forward])
        axes /= np.linalg.norm(axes, axis=1, keepdims=True)
        lens = np.array([[FOCAL, 0, WIDTH / 2], [0, FOCAL, HEIGHT / 2], [0, 0, 1]])
        return lens @ np.column_stack([axes, -axes @ self.place])

    def pixels(self, points):
        """(2, points) of (points, 3) metres; NaN behind the camera."""
        x, y, depth = self.projection() @ np.column_stack([points, np.ones(len(points))]).T
        return np.array([x, y]) / np.where(depth > 0, depth, np.nan)


CORNERS = Camera((-10, -9, 5)), Camera((11, -8, 4)), Camera((1, 13, 6))


def flat(x, y):
    return np.zeros_like(x)


def film(cameras, *, people=40, seconds=120, noise=1.0, ground=flat, begins=0, reach=6, seed=0):
    """A table with a row a box. Everybody crosses once, and tracks break every 3 to 10 seconds.

    ``noise`` is that of the looks, ``ground`` gives the floor's height, and people cross a circle
    whose radius is ``reach``.
    """
    random, pieces = np.random.default_rng(seed), []
    for person in range(people):
        looks, tall = random.normal(size=32), random.uniform(1.55, 1.9)
        entry = random.uniform(0, 2 * np.pi)
        gate, goal = reach * np.exp(1j * np.array([entry, entry + random.uniform(2, 4.3)]))
        time = np.arange(0, abs(goal - gate) / random.uniform(0.7, 1.4), 1 / RATE)
        share = time / time[-1]
        spot = gate + (goal - gate) * (share + 1j * random.normal(0, 0.1) * np.sin(np.pi * share))
        feet = np.column_stack([spot.real, spot.imag, ground(spot.real, spot.imag)])
        time += begins + random.uniform(0, seconds)
        for number, camera in enumerate(cameras):
            (x, y), (_, top) = camera.pixels(feet), camera.pixels(feet + np.array([0, 0, tall]))
            height = y - top
            box = np.column_stack([x - height / 5, top, 0.4 * height, height])
            box += random.normal(0, 0.015, box.shape) * height[:, None]
            seen = np.flatnonzero((x > 0) & (x < WIDTH) & (top > 0) & (y < HEIGHT))
            cuts = random.integers(3 * RATE, 10 * RATE, len(seen)).cumsum()
            for part in np.split(seen, cuts[cuts < len(seen) - RATE]) if len(seen) else ():
                look = looks + noise * random.normal(size=32)
                same = {"features": look, "camera": number, "label": person + 1000 * seed}
                same["tracklet"] = len(pieces) + 100_000 * seed
                piece = {name: np.repeat([value], len(part), 0) for name, value in same.items()}
                pieces.append(piece | {"start": time[part] + camera.ahead, "box": box[part]})
    return together(*pieces)


def together(*tables):
    return {name: np.concatenate([table[name] for table in tables]) for name in tables[0]}


def paths_of(table, camera):
    """One camera's `Paths`, and the label of each."""
    ids = np.unique(table["tracklet"][table["camera"] == camera])
    rows = [np.flatnonzero(table["tracklet"] == each) for each in ids]
    first = np.array([own[0] for own in rows])
    times = [table["start"][own] - table["start"][own[0]] for own in rows]
    boxes = [np.column_stack([t, table["box"][own]]) for t, own in zip(times, rows, strict=True)]
    return Paths.of(boxes, table["start"][first], ids), table["label"][first]
