"""Seconds as the timestamps and text that users see."""

import numpy as np
import pandas as pd

from reid_core.tracklets.times import FIRST_DATE


def timestamps(seconds: pd.Series, timezone: str) -> pd.Series:
    """Seconds since 1970 as times in a zone, to the microsecond."""
    stamps = (seconds * 1e6).round().to_numpy().astype("M8[us]")
    return pd.Series(stamps, seconds.index).dt.tz_localize("UTC").dt.tz_convert(timezone)


def iso_8601(stamps: pd.Series) -> pd.Series:
    """Zoned times as text, to the millisecond.

    >>> iso_8601(timestamps(pd.Series([0.25]), "Asia/Kolkata"))[0]
    '1970-01-01T05:30:00.250+05:30'
    """
    # Pandas' own formatting takes a Python call a row.
    local = stamps.dt.tz_localize(None)
    ahead = (local - stamps.dt.tz_convert(None)).dt.total_seconds() // 60
    zones = {minutes: _utc_offset(minutes) for minutes in ahead.dropna().unique()}
    text = np.datetime_as_string(local.dt.round("ms").to_numpy(), "ms")
    return pd.Series(text, stamps.index, "str") + ahead.map(zones).astype("str")


def _utc_offset(minutes_ahead: float) -> str:
    hours, minutes = divmod(int(abs(minutes_ahead)), 60)
    return f"{'-' if minutes_ahead < 0 else '+'}{hours:02}:{minutes:02}"


def with_text_times(table: pd.DataFrame) -> pd.DataFrame:
    """A table with its timestamps as `iso_8601` text."""
    zoned = table.select_dtypes("datetimetz")
    return table.assign(**{name: iso_8601(stamps) for name, stamps in zoned.items()})


def shown(rows: pd.DataFrame, every_row: pd.DataFrame, timezone: str) -> pd.DataFrame:
    """Some rows with ``start`` and ``end`` of the one type that suits their whole store.

    That is timestamps if its times are dates, seconds if none is, and text if it has both.
    """
    dated, untimed = every_row["dated"].to_numpy(), np.isnan(every_row["start"].to_numpy())
    if not dated.any():
        return rows
    times = {name: timestamps(rows[name], timezone) for name in ("start", "end")}
    if not (dated | untimed).all():
        times = {
            name: iso_8601(stamps).where(rows["dated"], rows[name].round(3).astype("str"))
            for name, stamps in times.items()
        }
    return rows.assign(**times)


def readable(rows: pd.DataFrame, timezone: str, column: str = "start") -> pd.Series:
    """Times for people to read: the site's date and time, or the time into a recording."""
    dates = timestamps(rows[column], timezone).dt.strftime("%Y-%m-%d %H:%M:%S")
    elapsed = rows[column].map(clock_time, na_action="ignore").astype("str")
    return dates.where(reads_as_date(rows), elapsed).fillna("")


def reads_as_date(rows: pd.DataFrame) -> pd.Series:
    """Whether each row's times were given as dates, or as seconds that can only be Unix time."""
    return rows["dated"] | (rows["start"] >= FIRST_DATE)


def clock_time(seconds: float) -> str:
    """Seconds into a recording, as hours, minutes and seconds.

    >>> clock_time(3725.4)
    '1:02:05'
    """
    minutes, rest = divmod(int(abs(seconds)), 60)
    return f"{'-' if seconds <= -1 else ''}{minutes // 60}:{minutes % 60:02}:{rest:02}"
