"""Choosing rows by time."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from reid_core._support.errors import InputError
from reid_core.tracklets.times import FIRST_DATE, option_seconds


@dataclass(frozen=True)
class Period:
    """The seconds from ``since`` up to, but without, ``until``. None leaves that side open.

    ``elapsed`` says that a side was given as seconds into a recording.
    """

    since: float | None = None
    until: float | None = None
    elapsed: bool = False

    def __post_init__(self) -> None:
        if self.since is not None and self.until is not None and self.since >= self.until:
            raise InputError("--since must be earlier than --until. Swap or correct them.")

    @classmethod
    def given(cls, since: Any, until: Any, timezone: str) -> Self:
        """From seconds, dates or text, as users give them."""
        sides = {
            name: option_seconds(time, timezone=timezone, name=f"--{name}")
            for name, time in {"since": since, "until": until}.items()
            if time is not None
        }
        elapsed = any(seconds < FIRST_DATE and not dated for seconds, dated in sides.values())
        return cls(**{name: seconds for name, (seconds, _) in sides.items()}, elapsed=elapsed)

    def select(self, rows: pd.DataFrame, column: str = "start") -> pd.DataFrame:
        """The rows whose time falls in the period. A date selects only among dates."""
        bounds = [bound for bound in (self.since, self.until) if bound is not None]
        if not bounds or rows.empty:
            return rows
        times = rows[column]
        if times.isna().all():
            raise InputError("This store's tracklets have no times. Leave out --since and --until.")
        if self.elapsed and times.min() >= FIRST_DATE:
            raise InputError(
                "This store's times are dates, not seconds into a recording. Give --since and "
                "--until as dates, such as 2026-03-01T09:00."
            )
        if max(bounds) >= FIRST_DATE:
            times = times.where(times >= FIRST_DATE)
            if times.isna().all():
                raise InputError(
                    "This store's times are seconds, not dates. Give --since and --until in "
                    f"seconds, between {rows[column].min():.0f} and {rows[column].max():.0f}."
                )
        since = -np.inf if self.since is None else self.since
        until = np.inf if self.until is None else self.until
        return rows[times.between(since, until, inclusive="left")]


ALWAYS = Period()
