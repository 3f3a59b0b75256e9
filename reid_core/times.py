"""Times as users give them, turned into seconds."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from reid_core.errors import InputError

_EPOCH = pd.Timestamp(0, tz="UTC")


def to_seconds(values: ArrayLike, *, timezone: str, name: str) -> tuple[NDArray[np.float64], bool]:
    """Read seconds, ``datetime64`` or ISO 8601; a missing value becomes NaN.

    Returns the seconds, and whether they were dates (and so count from 1970, UTC).

    >>> to_seconds(["1970-01-01T01:00:10"], timezone="Europe/Paris", name="start")
    (array([10.]), True)
    """
    series = pd.Series(values)
    if series.dtype.kind in "iuf":
        return series.to_numpy(np.float64), False
    try:
        stamps = pd.to_datetime(series, format="ISO8601")
        if stamps.dt.tz is None:
            stamps = stamps.dt.tz_localize(timezone)
    except ValueError as error:
        raise InputError(f"'{name}' must hold seconds or ISO 8601 times: {error}") from None
    return (stamps - _EPOCH).dt.total_seconds().to_numpy(np.float64), True
