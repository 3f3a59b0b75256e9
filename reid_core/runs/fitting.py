"""One fit: from some stored rows to a method's window, and back to a group for each row."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from reid_core._support import limits
from reid_core._support.types import Array, Arrays
from reid_core.algorithms.similarity import projection as pca
from reid_core.methods import loop, method_named
from reid_core.methods.base import Window
from reid_core.methods.runner import Runner
from reid_core.methods.window import lay_out
from reid_core.runs.corrections.ties import Ties
from reid_core.settings import Settings
from reid_core.settings.effects import fit_settings
from reid_core.store import parts
from reid_core.store.arrays import Ref
from reid_core.store.manifest import Manifest

_ONE_SIGHTING = ["camera", "start", "end", "clock", "digest", "identity"]
"""Rows that agree in these are one sighting saved twice, and not two people seen at once."""


@dataclass(frozen=True)
class Fitted:
    """What a fit found.

    Attributes
    ----------
    group : (rows,) equal for the rows of one person, from 0.
    confidence : (rows,) from 0 to 1, or NaN to keep a row's earlier one.
    model : the keys of the model's groups, by name.
    """

    group: Array
    confidence: Array
    model: dict[str, str]
    rounds: list[dict[str, float]]
    notes: list[str]


def fit_window(
    rows: pd.DataFrame, manifest: Manifest, settings: Settings, runner: Runner, ties: Ties
) -> Fitted:
    """Fit some rows, in content order, on top of the manifest's model.

    A fit that an interrupted run has finished is not made again.
    """
    limits.check_fit(len(rows))
    method = method_named(settings.method)
    labelled = method.reads_labels(settings)
    columns = _ONE_SIGHTING + (["label", "distractor"] if labelled else [])
    content = pd.util.hash_pandas_object(rows[columns], index=False)
    window, projection = _window(rows[~content.duplicated()], manifest, runner, labelled)
    window = replace(window, answers=ties.among(rows["key"][~content.duplicated()].to_numpy()))

    # Rows without times lie wherever their run put them, so only differences between moments count.
    timeless = replace(window, moment=window.moment - window.moment.min())
    key = runner.record_key(loop.fit, timeless, fit_settings(settings))
    if not runner.array_store.has(key):
        fit, rounds = loop.fit(method(window, settings, runner))
        model = {**fit.model, **({} if projection is None else {"projection": projection})}
        keys = {name: group.key for name, group in model.items()}
        summary = json.dumps({"model": keys, "rounds": rounds, "notes": fit.notes}, default=float)
        result = {
            "group": pd.factorize(fit.identity)[0],
            "confidence": fit.confidence.astype(np.float32),
            "summary": np.array([summary]),
        }
        runner.array_store.put(key, result)

    stored, sighting = Ref(runner.array_store, key), pd.factorize(content)[0]
    return Fitted(
        stored["group"][sighting],
        stored["confidence"][sighting],
        **json.loads(stored["summary"][0]),
    )


def _window(
    rows: pd.DataFrame, manifest: Manifest, runner: Runner, labelled: bool
) -> tuple[Window, Ref | None]:
    """The rows as a method takes them, and the PCA that reduced their features if they are wide."""
    width = manifest.dimensions or 0
    model = {name: Ref(runner.array_store, key) for name, key in manifest.model.items()}
    projection = model.pop("projection", None)
    if width > pca.WIDEST and _needs_projection(projection, len(rows)):
        sample = rows.sort_values("digest", kind="stable").iloc[: pca.SAMPLE]
        job = {"features": (parts.locate(runner.array_store, sample), width)}
        (projection,) = runner.map("reduce", fit_projection, job)
        model = {}  # It was learned in another space.

    cameras = rows[["camera", "part", "offset", "start", "end"]].groupby("camera")
    located = {str(name): parts.locate(runner.array_store, own) for name, own in cameras}
    views: Sequence[Arrays] = [parts.View(pieces, width) for pieces in located.values()]
    if projection is not None:
        jobs = {name: (pieces, width, projection) for name, pieces in located.items()}
        views, width = runner.map("reduce", reduce_features, jobs), pca.REDUCED
    boxes = [
        parts.BoxView(located[str(name)], (own["end"] - own["start"]).to_numpy())
        for name, own in cameras
    ]
    window = lay_out(rows, views, dimensions=width, labelled=labelled, model=model)
    return replace(window, boxes=boxes), projection


def _needs_projection(earlier: Ref | None, rows: int) -> bool:
    """A PCA stays for good once it has all its directions, and until then while it is the best."""
    return earlier is None or int(earlier["rows"]) < min(rows, pca.REDUCED + 1)


def fit_projection(pieces: parts.Pieces, width: int) -> Arrays:
    """The step that fits the PCA of some rows' features."""
    return pca.fit_projection(parts.gather_features(pieces, width), pca.REDUCED)


def reduce_features(pieces: parts.Pieces, width: int, projection: Arrays) -> Arrays:
    """The step that applies it to one camera's rows."""
    return {"features": parts.gather_features(pieces, width, projection)}
