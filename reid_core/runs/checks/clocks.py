"""Cameras whose clock is off.

People pass from one camera to the next within minutes. So the time differences between one
camera's tracklets and other cameras' tracklets of the same identities pile up around zero, or
else around the error of that camera's clock.
"""

import numpy as np
import pandas as pd

from reid_core._support.types import Array
from reid_core.runs import timeline
from reid_core.runs.checks.recent import Recent
from reid_core.store.manifest import Fault

_WALK_SECONDS = 300  # Differences within this of a value count towards its pile.
_LEAST_ERROR_SECONDS = 1500  # Less could be a long walk. No time zone is off by under 30 minutes.
_FEWEST_PEOPLE = 5  # in the pile, as one group can come back after a meeting
_TIMES_THE_PILE_AT_ZERO = 3
_LEAST_SHARE = 0.1  # of all differences; wrong matches scatter, and make no such pile
_PAIRS = 300_000  # bounds the time and memory
_ROWS_OF_A_PERSON = 100


def wrong_clocks(recent: Recent) -> dict[str, Fault]:
    """The fault of each such camera. Its ``seconds`` are how far the clock is ahead."""
    pairs = _pairs(recent.today)
    errors = _errors(pairs)
    # A sound camera looks wrong too, if most of its people were also seen by a wrong one.
    of_suspects = pairs[pairs["camera"].isin(errors)]
    vouched_for = of_suspects[~of_suspects["camera_there"].isin(errors)]
    cleared = set(vouched_for["camera"]) - set(_errors(vouched_for))
    return {
        camera: Fault(kind="clock", seconds=seconds)
        for camera, seconds in errors.items()
        if camera not in cleared
    }


def _pairs(rows: pd.DataFrame) -> pd.DataFrame:
    """Pairs of one identity's tracklets in two cameras, with how much later the first started."""
    rows = rows.loc[timeline.on_site_clock(rows) & (rows["identity"] >= 0)]
    rows = rows[["identity", "camera", "start"]].sort_values(["identity", "start"])
    rows = rows.groupby("identity").head(_ROWS_OF_A_PERSON)
    pairs_in_all = np.square(rows["identity"].value_counts()).sum()
    rows = rows[rows["identity"] % (pairs_in_all // _PAIRS + 1) == 0]
    pairs = rows.merge(rows, on="identity", suffixes=("", "_there"))
    pairs = pairs[pairs["camera"] != pairs["camera_there"]]
    return pairs.assign(ahead=pairs["start"] - pairs["start_there"]).sort_values("ahead")


def _errors(pairs: pd.DataFrame) -> dict[str, float]:
    errors = {
        camera: _error(own["ahead"].to_numpy(), own["identity"].to_numpy())
        for camera, own in pairs.groupby("camera")
    }
    return {camera: error for camera, error in errors.items() if error}


def _error(ahead: Array, identity: Array) -> float:
    """Where the (pairs,) sorted differences pile up, if that is far from zero; or else 0."""
    first = np.searchsorted(ahead, ahead - _WALK_SECONDS)
    stop = np.searchsorted(ahead, ahead + _WALK_SECONDS, "right")
    highest = np.argmax(stop - first)
    pile = slice(first[highest], stop[highest])
    size, error = pile.stop - pile.start, float(np.median(ahead[pile]))
    at_zero = np.count_nonzero(np.abs(ahead) <= _WALK_SECONDS)
    is_plain = (
        abs(error) >= _LEAST_ERROR_SECONDS
        and size >= max(_TIMES_THE_PILE_AT_ZERO * at_zero, _LEAST_SHARE * len(ahead))
        and len(np.unique(identity[pile])) >= _FEWEST_PEOPLE
    )
    return round(error / _WALK_SECONDS) * _WALK_SECONDS if is_plain else 0.0
