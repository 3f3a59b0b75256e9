"""A quiet night ends a day: no identity spans it, and no fit looks across it."""

import numpy as np
import pandas as pd

from reid_core._support.types import Array
from reid_core.runs.timeline import on_site_clock

_QUIET_SECONDS = 6 * 3600  # longer than a meal or a meeting, and shorter than a site is closed
_DAWN = pd.Timedelta(hours=5)  # a night has some time between midnight and this, local time


def mornings(rows: pd.DataFrame, timezone: str) -> Array:
    """The sorted moments of the first rows after each quiet night.

    Both sides of a night must share a camera, as a wrong clock would otherwise pass for one.
    Rows without times on the site's clock neither make a night nor break one.
    """
    timed = rows.loc[on_site_clock(rows), ["camera", "start", "end"]].sort_values("start")
    start, latest_end = timed["start"].to_numpy(), timed["end"].cummax().to_numpy()
    after = 1 + np.flatnonzero(start[1:] - latest_end[:-1] >= _QUIET_SECONDS)
    cameras = [set(part) for part in np.split(timed["camera"].to_numpy(), after)]

    def local(seconds: float) -> pd.Timestamp:
        return pd.Timestamp(seconds, unit="s", tz=timezone)

    found = []
    for stretch, row in enumerate(after):
        evening = (local(latest_end[row - 1]) - _DAWN).date()
        if cameras[stretch] & cameras[stretch + 1] and evening < local(start[row]).date():
            found.append(start[row])
    return np.array(found)
