"""Cameras whose ready-made features come from another model than the rest of the store's.

One model's features vary along the same few directions in every camera. Another model's vary along
unrelated ones, even if there are as many dimensions.
"""

import numpy as np
import pandas as pd

from reid_core._support.types import Array
from reid_core.runs.checks.recent import Recent
from reid_core.store import parts
from reid_core.store.arrays import ArrayStore
from reid_core.store.manifest import Fault

_ROWS = 128  # of each camera
_FEWEST_ROWS = 12
_REFERENCE_CAMERAS = 8
# Features whose own `_alignment` is less vary in all directions alike, and tell nothing.
_LEAST_STRUCTURE = 1.0
# On eight public sites, two cameras with one model agree by 0.65 or more. Two networks of one shape
# that were trained on different data agree by under 0.1.
_LEAST_AGREEMENT = 0.3


def foreign_features(recent: Recent, array_store: ArrayStore, dimensions: int) -> dict[str, Fault]:
    """The fault of each such camera.

    It is compared with the busiest others on the day before, so that it shows when all change
    model at once; or, in a new store, on the same day.
    """

    def samples(rows: pd.DataFrame, cameras: int | None = None) -> dict[str, Array]:
        counts = rows["camera"].value_counts().sort_index().sort_values(kind="stable")[::-1]
        members = rows.groupby("camera").indices
        return {
            camera: _sample(rows.take(members[camera]), array_store, dimensions)
            for camera in counts.index[counts >= _FEWEST_ROWS][:cameras]
        }

    today = samples(recent.today)
    references = samples(recent.yesterday, _REFERENCE_CAMERAS)
    references = references or dict(list(today.items())[:_REFERENCE_CAMERAS])
    faults = {}
    for camera, own in today.items():
        others = [sample for name, sample in references.items() if name != camera]
        # One other camera that agrees is no proof, as two may have changed model together.
        unrelated = [agreement(own, other) < _LEAST_AGREEMENT for other in others]
        if sum(unrelated) > len(others) / 2:
            faults[camera] = Fault(kind="features")
    return faults


def agreement(one: Array, other: Array) -> float:
    """How far two samples of centred features vary along the same directions.

    It is about 1 for two samples of one camera, and 0 for unrelated models. It is NaN where the
    samples have too little structure to tell.
    """
    own = [_alignment(sample[::2], sample[1::2]) for sample in (one, other)]
    if not min(own) >= _LEAST_STRUCTURE:
        return np.nan
    return float(_alignment(one, other) / np.sqrt(own[0] * own[1]))


def _alignment(one: Array, other: Array) -> float:
    """The mean squared cosine between two samples' rows, as its excess over that of chance."""
    return float(np.square(one @ other.T).mean() * one.shape[1] - 1)


def _sample(rows: pd.DataFrame, array_store: ArrayStore, dimensions: int) -> Array:
    """Up to (`_ROWS`, dimensions) features from across the day, centred and of unit length."""
    evenly = np.unique(np.linspace(0, len(rows) - 1, _ROWS).astype(int))
    chosen = rows.sort_values(["moment", "offset"]).take(evenly)
    features = parts.gather_features(parts.locate(array_store, chosen), dimensions)
    features -= features.mean(axis=0)
    return np.asarray(features / np.linalg.norm(features, axis=1, keepdims=True).clip(1e-12))
