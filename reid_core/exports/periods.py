"""Choosing rows by time."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from reid_core.errors import InputError
from reid_core.times import FIRST_DATE, to_seconds


@dataclass(frozen=True)
class Period:
    """The seconds from ``since`` up to, but without, ``until``. None leaves that side open."""

    since: float | None = None
    until: float | None = None

    def __post_init__(self) -> None:
        if self.since is not None and self.until is not None and self.since >= self.until:
            raise InputError("--since must be earlier than --until. Swap or correct them.")

    @classmethod
    def given(cls, since: Any, until: Any, timezone: str) -> Self:
        """From seconds, dates or text, as users give them."""

        def seconds(time: Any, name: str) -> float | None:
            if time is None:
                return None
            if np.isnan(found := float(to_seconds([time], timezone=timezone, name=name)[0][0])):
                raise InputError(f"{name} is empty. Give a time, or leave it out.")
            return found

        return cls(seconds(since, "--since"), seconds(until, "--until"))

    def select(self, rows: pd.DataFrame, column: str = "start") -> pd.DataFrame:
        """The rows whose time falls in the period. A date selects only among dates."""
        bounds = [bound for bound in (self.since, self.until) if bound is not None]
        if not bounds or rows.empty:
            return rows
        times = rows[column]
        if times.isna().all():
            raise InputError("This store's tracklets have no times. Leave out --since and --until.")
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
