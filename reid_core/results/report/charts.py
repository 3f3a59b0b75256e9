"""Charts as percentages of their frame, so that the page can give them any width."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from reid_core._support.types import Array
from reid_core._support.wording import duration
from reid_core.results.exports.time_formats import clock_time, reads_as_date, timestamps

_STEPS = np.array([1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10_800, 21_600])
_STEPS = np.append(_STEPS, [43_200, *86_400 * np.array([1, 2, 7, 14, 28, 91, 364, 3640, 36_400])])
_BARS, _TICKS = 72, 6


@dataclass(frozen=True)
class Axis:
    """A range of values, and the text of each tick."""

    low: float
    high: float
    ticks: dict[float, str]

    def place(self, values: Any) -> Any:
        """Where values lie along the axis, in percent."""
        return np.round(100 * (np.asarray(values) - self.low) / (self.high - self.low), 2)


def axis(low: float, high: float, unit: str = "") -> Axis:
    """An axis with round ticks that holds both values.

    >>> list(axis(0, 37, "%").ticks.values())
    ['0%', '10%', '20%', '30%', '40%']
    """
    least = max((high - low) / 5, 1)
    # The smallest of 1, 2, 5, 10, 20, 50 and so on that spans the range in five steps.
    step = int(next(s for s in np.array([1, 2, 5, 10]) * 10 ** int(np.log10(least)) if s >= least))
    last = max(-int(-high // step), 1)
    ticks = range(min(int(low // step), last - 1) * step, last * step + 1, step)
    return Axis(ticks[0], ticks[-1], {tick: f"{tick:,}{unit}" for tick in ticks})


def on_main_clock(rows: pd.DataFrame) -> pd.DataFrame:
    """The rows of the clock that times most of them."""
    timed = rows.groupby(rows["clock"].where(rows["start"].notna()), sort=True).indices
    rows = rows.iloc[max(timed.values(), key=len, default=[])]
    dated = reads_as_date(rows)
    return rows[dated == (dated.mean() >= 0.5)]


def people_over_time(rows: pd.DataFrame, timezone: str) -> dict[str, Any] | None:
    """How many identities were in view during each interval, for rows of one clock."""
    if rows.empty:
        return None
    dated, seconds = bool(reads_as_date(rows).iloc[0]), rows["start"]
    if dated:  # Intervals begin at the site's round hours.
        wall = timestamps(seconds, timezone).dt.tz_localize(None)
        seconds = (wall - pd.Timestamp(0)).dt.total_seconds()
    ends = seconds + (rows["end"] - rows["start"])
    step = _step(ends.max() - seconds.min(), _BARS)
    spans = rows[["identity"]].assign(first=seconds // step, last=ends // step).drop_duplicates()
    present = spans.loc[spans.index.repeat(spans["last"] - spans["first"] + 1)]
    interval = present["first"] + present.groupby(level=0).cumcount()
    counts = present["identity"].groupby(interval.to_numpy() * step).nunique()
    low, high = counts.index[0], counts.index[-1] + step
    between = _step(high - low, _TICKS)
    marks = np.arange(-(-low // between) * between, high + 1, between)
    short = "%d %b" if between >= 86_400 else "%H:%M" if between >= 60 else "%H:%M:%S"
    short = "%b %Y" if between > 28 * 86_400 else short

    def named(times: Array, pattern: str) -> list[str]:
        if not dated:
            return list(map(clock_time, times))
        return list(pd.to_datetime(times, unit="s").strftime(pattern))

    x = Axis(low, high, dict(zip(marks, named(marks, short), strict=True)))
    y = axis(0, counts.max())
    titles = named(counts.index.to_numpy(), "%Y-%m-%d %H:%M:%S")
    bars = zip(x.place(counts.index), y.place(counts), titles, counts, strict=True)
    width = x.place(low + step)
    long = "%Y-%m-%d" + (" %H:%M" if step < 86_400 else "") + (":%S" if step < 60 else "")
    return {
        "x": x,
        "y": y,
        "bars": list(bars),
        "width": width,
        "interval": duration(step),
        "busiest": (counts.max(), *named(np.array([counts.idxmax()]), long)),
    }


def _step(seconds: float, most: int) -> int:
    return int(_STEPS[np.searchsorted(_STEPS[:-1], seconds / most)])
