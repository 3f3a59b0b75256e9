"""PCA for features too wide to learn from, such as LOMO's 26,960 values."""

import numpy as np

from reid_core._support.types import Array, Arrays

WIDEST = 4096
REDUCED = 600
SAMPLE = 2000


def fit_projection(features: Array) -> Arrays:
    """The mean and the leading directions, found in the span of the few rows."""
    mean = features.mean(axis=0)
    centred = features - mean
    variances, mixes = np.linalg.eigh((centred @ centred.T).astype(np.float64))
    rank = min(REDUCED, np.count_nonzero(variances > 1e-6))
    mixes = mixes[:, ::-1][:, :rank] / np.sqrt(variances[::-1][:rank])
    directions = np.zeros((features.shape[1], REDUCED), np.float32)
    directions[:, :rank] = centred.T @ mixes.astype(np.float32)
    return {"mean": mean, "directions": directions, "rows": np.array(len(features))}


def project(features: Array, projection: Arrays) -> Array:
    """Rows of unit length, with a value for each of the projection's directions."""
    reduced = (features - projection["mean"]) @ projection["directions"] + np.float32(1e-9)
    return np.asarray(reduced / np.linalg.norm(reduced, axis=1, keepdims=True))
