"""Times as users give them, turned into seconds."""

import re
from datetime import datetime
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from reid_core._support.errors import InputError
from reid_core.tracklets.spelling import known

FIRST_DATE = 3e8
"""Seconds from here on (1979) are dates; fewer are counted from the start of a recording."""

FURTHEST = 9e9
"""No real time lies more seconds than this from 0, or from 1970."""

_EPOCH = pd.Timestamp(0, tz="UTC")
_COUNTABLE = pd.Timestamp("1680-01-01"), pd.Timestamp("2260-01-01")
_YEAR_LAST = r"^(\d{1,2})([./-]) ?(\d{1,2})[./-] ?(\d{4})\b"
_WHOLE_DATE = r"(?i)^\d{4}(?:[./-]\d{1,2}[./-]\d|\d{4})|[a-z]{3}.*\b\d{4}\b"
_ZONED = r"(?i)(?:\d:|\dt)\d.*(?:z|utc|gmt|[+-]\d\d?(?::?\d\d)?)$"


def to_seconds(values: ArrayLike, *, timezone: str, name: str) -> tuple[NDArray[np.float64], bool]:
    """Read seconds, ``datetime64`` or dates as text; a missing value becomes NaN.

    Returns the seconds, and whether they were dates (and so count from 1970, UTC). Text is
    ISO 8601, or any other spelling that can be read in one way only.

    >>> to_seconds(["1970-01-01T01:00:10"], timezone="Europe/Paris", name="start")
    (array([10.]), True)
    """
    series = pd.Series(values)
    if series.dtype.kind in "iuf":
        return series.to_numpy(np.float64, na_value=np.nan), False
    if series.dtype.kind == "m":
        return series.dt.total_seconds().to_numpy(np.float64), False
    if series.dtype.kind == "M":
        return _since_epoch(series, timezone, name), True
    text = series.reset_index(drop=True).dropna().astype("str")
    text = text.str.replace("[\\s\u00a0\u202f]+", " ", regex=True).str.strip()
    text = text[known(text) != ""]
    seconds = np.full(len(series), np.nan)
    numeric = text.str.fullmatch(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")
    if numeric.all():
        seconds[text.index] = text.astype(np.float64)
        return seconds, False
    if numeric.any():
        raise InputError(
            f"'{name}' mixes seconds ({text[numeric].iloc[0]}) with other values "
            f"({text[~numeric].iloc[0]}). Give seconds throughout, or ISO 8601 times throughout."
        )
    # "UTC+1" means an hour ahead to people, and an hour behind to POSIX and the parser.
    text = _year_first(text, name).str.replace(r"(?i) ?(?:utc|gmt) ?([+-])", r"\1", regex=True)
    for zoned, part in text.groupby(text.str.contains(_ZONED)):
        seconds[part.index] = _since_epoch(_parse(part, bool(zoned), name), timezone, name)
    return seconds, True


def option_seconds(time: Any, *, timezone: str, name: str) -> tuple[float, bool]:
    """`to_seconds` for the one time that an option gives."""
    [seconds], dated = to_seconds([time], timezone=timezone, name=name)
    if np.isnan(seconds):
        raise InputError(f"{name} is empty. Give seconds, or a time such as 2026-03-01T09:00.")
    if not dated and (re.fullmatch(r"\d{8}", str(time).strip()) or seconds > FURTHEST):
        raise InputError(
            f"{name} {time} may be a date run together, or milliseconds. Write a date as "
            "2026-03-01T09:00, and seconds of eight digits with a point, as 12345678.0."
        )
    return float(seconds), dated


def _year_first(text: pd.Series, name: str) -> pd.Series:
    """Rewrite 31/01/2024 and 01/31/2024, where the column as a whole shows which it uses."""
    found = text[text.str.match(_YEAR_LAST)]
    if found.empty:
        return text
    parts = found.str.extract(_YEAR_LAST)
    first, second = parts[0].astype(int), parts[2].astype(int)
    if (impossible := (first > 12) & (second > 12)).any():
        raise InputError(
            f"'{name}' holds {found[impossible].iloc[0]}, which is no date: neither of its first "
            "two numbers can be a month. Correct it."
        )
    if (first > 12).any() or (parts[1] == ".").all() or (first == second).all():
        if (second <= 12).all():
            return text.str.replace(_YEAR_LAST, r"\4-\3-\1", regex=True)
    elif (second > 12).any():
        return text.str.replace(_YEAR_LAST, r"\4-\1-\3", regex=True)
    raise InputError(
        f"'{name}' holds {found[first != second].iloc[0]}, which could have the day or the month "
        "first. Write the year first, as in 2024-01-31 09:00:00."
    )


def _parse(text: pd.Series, zoned: bool, name: str) -> pd.Series:
    stamps = pd.Series(pd.NaT, index=text.index, dtype="M8[us]")
    # A value without a whole date would be completed from today's.
    whole = text[text.str.contains(_WHOLE_DATE)]
    try:
        read = pd.to_datetime(whole, format="ISO8601", utc=zoned)
        stamps[whole.index] = read.dt.tz_convert(None) if zoned else read
    except ValueError:
        stamps[whole.index] = pd.DatetimeIndex([_parse_one(value, zoned) for value in whole])
    if (unread := stamps.isna()).any():
        raise InputError(
            f"'{name}' holds {text[unread].iloc[0][:60]!r}, which is not a date and time that can "
            "be read. Give seconds, or ISO 8601 as in 2024-01-31 09:00:00 or 2024-01-31T08:00:00Z."
        )
    return stamps.dt.tz_localize("UTC") if zoned else stamps


def _parse_one(value: str, zoned: bool) -> datetime | None:
    try:
        stamp = pd.Timestamp(value)
    except (ValueError, OverflowError):
        return None
    if (stamp.tz is not None) != zoned:
        return None
    plain: datetime = (stamp.tz_convert(None) if zoned else stamp).to_pydatetime(warn=False)
    return plain


def _since_epoch(stamps: pd.Series, timezone: str, name: str) -> NDArray[np.float64]:
    if stamps.dt.tz is not None:
        stamps, timezone = stamps.dt.tz_convert(None), "UTC"
    # Nanoseconds cannot count further, and both ends lie beyond `FURTHEST`.
    stamps = stamps.clip(*_COUNTABLE)
    local = stamps.dt.tz_localize(timezone, ambiguous="NaT", nonexistent="NaT")
    if (lost := local.isna() & stamps.notna()).any():
        raise InputError(
            f"'{name}' holds {stamps[lost].iloc[0]}, which daylight saving in {timezone} "
            "repeats or skips. Give its offset from UTC, as in 2024-10-27T02:30:00+01:00."
        )
    return np.asarray((local - _EPOCH).dt.total_seconds(), np.float64)
