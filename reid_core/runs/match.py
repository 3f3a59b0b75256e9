"""Matching the working copy's new rows, one horizon at a time."""

import json
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from reid_core._support import limits
from reid_core._support.errors import InputError
from reid_core._support.types import Arrays
from reid_core.algorithms.similarity import projection as pca
from reid_core.methods import loop, method_named
from reid_core.methods.base import Fit
from reid_core.methods.window import in_content_order, lay_out
from reid_core.runs.plan import fit_settings
from reid_core.runs.working_copy import WorkingCopy
from reid_core.settings import Settings
from reid_core.store import parts
from reid_core.store.arrays import Ref


class Matcher:
    """Fits windows of a working, and keeps its manifest's model, rounds and notes up to date.

    ``discard`` removes the groups that a finished window no longer needs.
    """

    def __init__(
        self, working: WorkingCopy, settings: Settings, discard: Callable[[Iterable[str]], None]
    ) -> None:
        self.working = working
        self.manifest = working.manifest
        self.runner = working.runner
        self.settings = settings
        self.discard = discard
        self.method = method_named(settings.method)
        self.horizon = horizon_of(settings)
        self.train_only = working.any_train()
        self.rounds: list[dict[str, float]] = []

    def match(self) -> None:
        """Give a ``group`` to every row that is to be fitted and has none."""
        working, notes = self.working, []
        fitted = self._fitted(working.rows)
        working.rows.loc[~fitted, ["identity", "group", "confidence"]] = -1, -1, np.nan
        fresh = working.rows["moment"][fitted & (working.rows["group"] < 0)]
        pending = np.unique(np.concatenate([fresh, working.vacated]))
        next_group = self.manifest.next_identity
        while len(pending):
            now, pending = np.split(pending, [np.searchsorted(pending, pending[0] + self.horizon)])
            rows = self._window(now[0], now[-1])
            if len(rows):
                found, record = self._fit(rows)
                working.rows.loc[rows.index, "group"] = next_group + found["group"]
                confidence = pd.Series(found["confidence"], rows.index).fillna(rows["confidence"])
                working.rows.loc[rows.index, "confidence"] = confidence
                next_group += len(rows)
                self.rounds += record["rounds"]
                notes += record["notes"]
                self.manifest.rounds, self.manifest.notes = self.rounds, [*dict.fromkeys(notes)]

    def relearn(self) -> None:
        """Learn the model afresh from the latest window, and leave the identities as they are."""
        self.manifest.model = {}
        latest = self.working.rows["moment"][self._fitted(self.working.rows)].max()
        try:
            if len(rows := self._window(latest, latest)):
                self._fit(rows.assign(group=-1))
        except InputError as error:  # Too few labels left must not stop an erasure.
            self.manifest.notes = [f"No model could be learned from what an erasure left: {error}"]

    def _fitted(self, rows: pd.DataFrame) -> pd.Series:
        return (rows["split"] == "train") | (not self.train_only)

    def _window(self, first: float, last: float) -> pd.DataFrame:
        """The new rows up to ``last``, and the whole of every identity within their reach."""
        self.working.load([(first - 2 * self.horizon, last + 2 * self.horizon)])
        rows = self.working.rows
        near = rows["moment"].between(first - self.horizon, last + self.horizon)
        reached = rows["group"].isin(rows["group"][near & (rows["group"] >= 0)])
        fresh = self._fitted(rows) & (rows["group"] < 0) & (rows["moment"] <= last)
        return in_content_order(rows[reached | fresh])

    def _fit(self, rows: pd.DataFrame) -> tuple[Ref, Any]:
        """Fit a window, unless an interrupted run has, and take over its model."""
        limits.check_fit(len(rows))
        array_store, labelled = self.runner.array_store, self.method.reads_labels(self.settings)
        rows = rows.assign(identity=rows["group"], label=rows["label"] if self.train_only else "")
        read = ["camera", "start", "end", "clock", "digest", "identity"]
        read += ["label", "distractor"] if labelled else []
        content = pd.util.hash_pandas_object(rows[read], index=False).to_numpy()
        spread = (rows["moment"] - rows["moment"].min()).to_numpy()
        earlier = self.manifest.model
        key = self.runner.key(loop.fit, content, spread, earlier, fit_settings(self.settings))
        self.runner.made.clear()
        if not array_store.has(key):
            # A row that is there twice is one sighting, and not two people seen at once.
            original, distinct = pd.factorize(content)[0], rows[~pd.Index(content).duplicated()]
            fit, record = self._run(
                distinct, {n: Ref(array_store, k) for n, k in earlier.items()}, labelled
            )
            columns = {
                "group": pd.factorize(fit.identity)[0][original],
                "confidence": fit.confidence.astype(np.float32)[original],
            }
            array_store.put(
                key, {**columns, "record": np.array([json.dumps(record, default=float)])}
            )
        found = Ref(array_store, key)
        record = json.loads(found["record"][0])
        self.manifest.model = record["model"]
        self.discard(self.runner.made - {*record["model"].values(), *earlier.values()})
        return found, record

    def _run(self, rows: pd.DataFrame, model: dict[str, Ref], labelled: bool) -> tuple[Fit, Any]:
        array_store, width = self.runner.array_store, self.manifest.dimensions or 0
        projection, model = self._projection(rows, model)
        located = {
            str(camera): parts.locate(array_store, own)
            for camera, own in rows[["part", "offset"]].groupby(rows["camera"])
        }
        views: Sequence[Arrays] = [parts.View(pieces, width) for pieces in located.values()]
        if projection is not None:
            jobs = {name: (pieces, width, projection) for name, pieces in located.items()}
            views = self.runner.map("reduce", reduced, jobs)
        dimensions = width if projection is None else pca.REDUCED
        site = lay_out(rows, views, dimensions=dimensions, labelled=labelled, model=model)
        seconds = (rows["end"] - rows["start"]).groupby(rows["camera"])
        boxes = [parts.BoxView(located[str(camera)], own.to_numpy()) for camera, own in seconds]
        site = replace(site, boxes=boxes)
        fit, rounds = loop.fit(self.method(site, self.settings, self.runner))
        learned = {**fit.model, **({} if projection is None else {"projection": projection})}
        keys = {name: ref.key for name, ref in learned.items()}
        return fit, {"model": keys, "rounds": rounds, "notes": fit.notes}

    def _projection(
        self, rows: pd.DataFrame, model: dict[str, Ref]
    ) -> tuple[Ref | None, dict[str, Ref]]:
        """The PCA for wide features, and the earlier model if that still applies."""
        width, earlier = self.manifest.dimensions or 0, model.pop("projection", None)
        if width <= pca.WIDEST or (earlier is not None and earlier["rows"] > pca.REDUCED):
            return earlier, model
        sample = rows.sort_values("digest", kind="stable").iloc[: pca.SAMPLE]
        job = {"features": (parts.locate(self.runner.array_store, sample), width)}
        return self.runner.map("reduce", projection, job)[0], {}


def horizon_of(settings: Settings) -> float:
    """The most seconds that an identity can span."""
    return settings.horizon_hours * 3600 if method_named(settings.method).windowed else np.inf


def reduced(pieces: parts.Pieces, width: int, projection: Arrays) -> Arrays:
    return {"features": parts.gather_features(pieces, width, projection)}


def projection(pieces: parts.Pieces, width: int) -> Arrays:
    return pca.fit_projection(parts.gather_features(pieces, width))
