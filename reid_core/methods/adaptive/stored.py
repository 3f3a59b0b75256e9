"""Stored groups as the mathematics takes them.

Stored arrays are read-only, and Numba would compile each kernel again for those, hence the copies.
"""

from collections.abc import Sequence

import numpy as np

from reid_core._support.types import Array, Arrays
from reid_core.algorithms.similarity.calibration import Calibration
from reid_core.algorithms.similarity.transit import Routes, Sightings


def sightings(rows: Arrays) -> Sightings:
    return Sightings(*(np.array(rows[name]) for name in Sightings._fields))


def routes(learned: Arrays) -> Routes:
    return Routes(*(np.array(learned[name]) for name in Routes._fields))


def ends(*lists: Arrays) -> tuple[Array, Array]:
    return joined(lists, "first"), joined(lists, "second")


def curve(stored: Arrays) -> Calibration:
    return Calibration(*stored["curve"].tolist())


def joined(parts: Sequence[Arrays], name: str) -> Array:
    return np.concatenate([part[name] for part in parts])
