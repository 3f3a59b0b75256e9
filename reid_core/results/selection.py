"""Choosing tracklets by time, camera and identity."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any, Self, TypedDict, Unpack

import numpy as np
import pandas as pd

from reid_core._support.errors import InputError
from reid_core._support.wording import some_of
from reid_core.results.snapshot import Snapshot
from reid_core.tracklets.times import FIRST_DATE, option_seconds


class Filters(TypedDict, total=False):
    """What a user may choose by. A tracklet must pass every filter that is given.

    Attributes
    ----------
    since, until : seconds, ISO 8601 text or datetimes. They keep the tracklets that start at or
        after the one and before the other.
    present : keep instead the tracklets that were in view at any moment of that period.
    camera : a camera's name, or a list of them.
    identity : an identity, or a list of them.
    """

    since: Any
    until: Any
    present: bool
    camera: Any
    identity: Any


@dataclass(frozen=True)
class Period:
    """The seconds from ``since`` up to, but without, ``until``. None leaves that side open.

    Attributes
    ----------
    present : whether a tracklet counts if any of it lies in the period, and not only its start.
    elapsed : whether a side was given as seconds into a recording.
    """

    since: float | None = None
    until: float | None = None
    present: bool = False
    elapsed: bool = False

    def __post_init__(self) -> None:
        if self.since is not None and self.until is not None and self.since >= self.until:
            raise InputError("`since` must be earlier than `until`. Swap or correct them.")
        if self.present and not self.bounds:
            raise InputError("`present` needs a period. Give `since`, `until` or both.")

    @classmethod
    def given(cls, since: Any, until: Any, timezone: str, *, present: bool = False) -> Self:
        """From seconds, dates or text, as users give them."""
        sides: dict[str, float] = {}
        elapsed = False
        for name, time in {"since": since, "until": until}.items():
            if time is not None:
                sides[name], dated = option_seconds(time, timezone=timezone, name=f"`{name}`")
                elapsed |= sides[name] < FIRST_DATE and not dated
        return cls(**sides, present=present, elapsed=elapsed)

    @property
    def bounds(self) -> list[float]:
        """The sides that are not open."""
        return [bound for bound in (self.since, self.until) if bound is not None]

    def select(self, rows: pd.DataFrame, start: str = "start", end: str = "end") -> pd.DataFrame:
        """The rows in the period, by their columns of seconds. A date selects only among dates."""
        if not self.bounds or rows.empty:
            return rows
        by_date = max(self.bounds) >= FIRST_DATE
        self._check_units(rows[start], by_date=by_date)
        since = -np.inf if self.since is None else self.since
        until = np.inf if self.until is None else self.until
        inside = (rows[end if self.present else start] >= since) & (rows[start] < until)
        if by_date:
            inside &= rows[start] >= FIRST_DATE
        return rows[inside]

    def _check_units(self, times: pd.Series, *, by_date: bool) -> None:
        if times.isna().all():
            raise InputError("This store's tracklets have no times. Leave out `since` and `until`.")
        if self.elapsed and times.min() >= FIRST_DATE:
            raise InputError(
                "This store's times are dates, not seconds into a recording. Give `since` and "
                "`until` as dates, such as 2026-03-01T09:00."
            )
        if by_date and times.max() < FIRST_DATE:
            raise InputError(
                "This store's times are seconds, not dates. Give `since` and `until` in "
                f"seconds, between {times.min():.0f} and {times.max():.0f}."
            )


@dataclass(frozen=True)
class Selection:
    """`Filters`, once they are checked. None stands for every camera, or every identity."""

    period: Period = field(default_factory=Period)
    cameras: tuple[str, ...] | None = None
    identities: tuple[int, ...] | None = None

    @classmethod
    def given(cls, snapshot: Snapshot, **filters: Unpack[Filters]) -> Self:
        """Read a user's filters, and refuse a camera or an identity that the store never had."""
        if unknown := filters.keys() - Filters.__annotations__.keys():
            raise TypeError(f"{min(unknown)!r} is no filter: {', '.join(Filters.__annotations__)}")
        period = Period.given(
            filters.get("since"),
            filters.get("until"),
            snapshot.settings.timezone,
            present=bool(filters.get("present")),
        )
        cameras = identities = None
        if (camera := filters.get("camera")) is not None:
            cameras = tuple(map(str, _listed(camera)))
            check_cameras(cameras, snapshot)
        if (identity := filters.get("identity")) is not None:
            identities = tuple(_identity(value, snapshot) for value in _listed(identity))
        return cls(period, cameras, identities)

    def select(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Those of a store's rows that pass every filter."""
        rows = self.at_cameras(self.period.select(rows))
        return rows if self.identities is None else rows[rows["identity"].isin(self.identities)]

    def at_cameras(self, rows: pd.DataFrame, *columns: str) -> pd.DataFrame:
        """The rows with a chosen camera in any of these columns; by default, in ``camera``."""
        if self.cameras is None:
            return rows
        return rows[rows[list(columns or ["camera"])].isin(self.cameras).any(axis=1)]


EVERYTHING = Selection()


def check_cameras(names: Collection[str], snapshot: Snapshot) -> None:
    """Refuse a name that is not one of the store's cameras."""
    known = list(snapshot.manifest.cameras)
    if unknown := set(names).difference(known):
        raise InputError(
            f"This store has no camera {min(unknown)}. "
            f"Name one of {some_of(known)}, or leave `camera` out."
        )


def _listed(values: Any) -> list[Any]:
    return list(values) if pd.api.types.is_list_like(values) else [values]


def _identity(value: Any, snapshot: Snapshot) -> int:
    """An identity that the store has given out. It may since have been merged or erased."""
    number = str(value).removesuffix(".0")
    if not number.isdecimal() or not 0 < int(number) < snapshot.next_identity:
        raise InputError(f"This store has no identity {value}. `reidnet export` lists them.")
    return int(number)
