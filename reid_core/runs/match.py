"""Matching a working copy's new rows, one window of time after another."""

from collections.abc import Callable, Iterable

import numpy as np
import pandas as pd

from reid_core._support.errors import InputError
from reid_core.methods import method_named
from reid_core.methods.window import in_content_order
from reid_core.runs.fitting import Fitted, fit_window
from reid_core.runs.nights import mornings
from reid_core.runs.working_copy import WorkingCopy
from reid_core.settings import Settings
from reid_core.store.manifest import DAY

_OUTWEIGHS = 4
"""A model keeps what it knows of a camera until a later window has a quarter as many of its rows.
So a window that is no more than four times as large as a later one leaves no mark on it."""


class Matcher:
    """Fits windows of a working copy, and keeps its manifest's model, rounds and notes up to date.

    Attributes
    ----------
    discard : removes the stored groups that a finished window no longer needs.
    train_only : whether the store has ``train`` rows. If so, only they are fitted.
    rounds : the figures of each round of each window so far.
    """

    def __init__(
        self, working: WorkingCopy, settings: Settings, discard: Callable[[Iterable[str]], None]
    ) -> None:
        self.working = working
        self.manifest = working.manifest
        self.settings = settings
        self.discard = discard
        self.method = method_named(settings.method)
        self.horizon = horizon_of(settings)
        self.train_only = working.any_train()
        self.rounds: list[dict[str, float]] = []

    def start_afresh(self) -> None:
        """Have `match` take every row of the store as new, with no earlier model."""
        self.working.load()
        self.working.assign(self.working.rows.index, group=-1)
        self.manifest.model = {}

    def match(self) -> None:
        """Give a ``group`` to every row that is to be fitted and has none."""
        working, rows = self.working, self.working.rows
        is_fitted = self._is_fitted(rows)
        working.assign(rows.index[~is_fitted], identity=-1, group=-1, confidence=np.nan)
        new_moments = rows["moment"][is_fitted & (rows["group"] < 0)]
        pending = np.unique(np.concatenate([new_moments, working.vacated]))
        next_group, notes = self.manifest.next_identity, []
        while len(pending):
            day = self._day_of(pending[0])
            stop = min(pending[0] + self.horizon, day.right)
            now, pending = np.split(pending, [np.searchsorted(pending, stop)])
            window = self._window(now[0], now[-1], day)
            if window.empty:
                continue
            fitted = self._fit(window)
            confidence = pd.Series(fitted.confidence, window.index).fillna(window["confidence"])
            working.assign(window.index, group=next_group + fitted.group, confidence=confidence)
            next_group += len(window)
            self.rounds += fitted.rounds
            notes += fitted.notes
            self.manifest.rounds, self.manifest.notes = self.rounds, [*dict.fromkeys(notes)]

    def relearn(self) -> None:
        """Learn the model afresh from the loaded rows, and leave the identities as they are."""
        self.manifest.model = {}
        try:
            for window in reversed(self._windows_that_teach()):
                self._fit(window.assign(group=-1))
        except InputError as error:  # Too few labels left must not stop an erasure.
            self.manifest.notes = [f"No model could be learned from what an erasure left: {error}"]

    def _is_fitted(self, rows: pd.DataFrame) -> pd.Series:
        return (rows["split"] == "train") | (not self.train_only)

    def _load_around(self, first: float, last: float) -> pd.DataFrame:
        # A new row bears on all of its camera's day, and the head count needs whole identities.
        reach = self.horizon + max(self.horizon, DAY)
        self.working.load([(first - reach, last + reach)])
        return self.working.rows

    def _day_of(self, moment: float) -> pd.Interval:
        """From the morning before a moment to the next. A horizon of over a day has no nights."""
        ends = [-np.inf, np.inf]
        if self.horizon <= DAY:
            rows = self._load_around(moment, moment)
            rows = rows[self._is_fitted(rows) & ((rows["moment"] - moment).abs() <= 2 * DAY)]
            ends[1:1] = mornings(rows, self.settings.timezone)
        place = np.searchsorted(ends, moment, "right")
        return pd.Interval(ends[place - 1], ends[place], "left")

    def _window(self, first: float, last: float, day: pd.Interval) -> pd.DataFrame:
        """The new rows up to ``last``, and the whole of every identity of that day within reach."""
        rows = self._load_around(first, last)
        near = rows["moment"].between(first - self.horizon, last + self.horizon)
        near &= rows["moment"].between(day.left, day.right, "left")
        reached = rows["group"].isin(rows["group"][near & (rows["group"] >= 0)])
        new = self._is_fitted(rows) & (rows["group"] < 0) & (rows["moment"] <= last)
        return in_content_order(rows[reached | new])

    def _windows_that_teach(self) -> list[pd.DataFrame]:
        """The latest horizon of rows, then each earlier one that saw far more of some camera.

        The latest alone may be a few stray rows, from which no model can be learned.
        """
        rows = self.working.rows
        rows = rows[self._is_fitted(rows)].sort_values("moment")
        moments = rows["moment"].to_numpy()
        windows, most_seen, stop = [], pd.Series(dtype=float), len(rows)
        while stop:
            start = int(np.searchsorted(moments, moments[stop - 1] - self.horizon))
            seen = rows["camera"][start:stop].value_counts()
            if (seen > _OUTWEIGHS * most_seen.reindex(seen.index, fill_value=0)).any():
                windows.append(in_content_order(rows[start:stop]))
                most_seen = most_seen.combine(seen, max, fill_value=0)
            stop = start
        return windows

    def _fit(self, rows: pd.DataFrame) -> Fitted:
        """Fit a window, take over its model, and clear away its steps."""
        runner, earlier = self.working.runner, self.manifest.model
        rows = rows.assign(identity=rows["group"], label=rows["label"] if self.train_only else "")
        runner.made.clear()
        fitted = fit_window(rows, self.manifest, self.settings, runner, self.working.ties)
        self.manifest.model = fitted.model
        self.discard(runner.made - {*fitted.model.values(), *earlier.values()})
        return fitted


def horizon_of(settings: Settings) -> float:
    """The most seconds that an identity can span."""
    return settings.horizon_hours * 3600 if method_named(settings.method).windowed else np.inf
