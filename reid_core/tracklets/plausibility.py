"""Tables that are well formed, but whose result could not be right.

The numbers here are set by judgement, far from anything in the public data sets.
"""

import numpy as np
import pandas as pd

from reid_core._support.errors import InputError
from reid_core._support.types import Array
from reid_core._support.wording import some_of
from reid_core.tracklets.times import FIRST_DATE

# Two crops of one person in one second lie 0.1 or more apart, and rounding moves a vector by 1e-4.
_ALIKE = 1e-3
_FEWEST_ALIKE = 5  # A few equal rows may be one sighting, written several times.
_FEWEST_ALIKE_IN_CAMERA = 20
_ROWS_COMPARED = 64

_FEWEST_TIMES = 5
_LONGEST_USUAL_TRACKLET = 600  # Seconds. In milliseconds, it is too short for a tracklet.
_FRAME_STEPS = (15, 2000)  # From one frame to the next in milliseconds: 66 to 0.5 frames a second.
_LONGEST_USUAL_GAP = 100  # Seconds between one tracklet and the next, anywhere on the site.
_LONGEST_RECORDING = 2 * 86_400
_FEWEST_STARTS = 20

MILLISECONDS = (
    "Divide them by 1000, or head the columns start_ms and end_ms. If they are seconds, head them "
    "start_s and end_s, or give them as timedelta64."
)


def check_looks(features: Array, camera: pd.Series) -> None:
    """Refuse (rows, dimensions) features of unit length if all, or all of a camera's, are one."""
    remedy = (
        "so nobody can be told apart. Check that the model's weights were loaded, that it ran in "
        "eval mode on scaled pixels, and that each row was given its own vector."
    )
    if len(features) >= _FEWEST_ALIKE and _are_alike(features, np.arange(len(features))):
        raise InputError(f"The features of its {len(features):,} tracklets are all alike, {remedy}")
    for name, rows in camera.groupby(camera).indices.items():
        if len(rows) >= _FEWEST_ALIKE_IN_CAMERA and _are_alike(features, rows):
            raise InputError(f"The features of camera {name} are all alike, {remedy}")


def check_unit(rows: pd.DataFrame) -> None:
    """Refuse times from a recording's start that look like milliseconds.

    ``rows`` are a table's own, before any frames are pooled.
    """
    rows = rows.loc[in_seconds(rows), ["camera", "tracklet", "start", "end"]]
    if len(rows) < _FEWEST_TIMES:
        return
    starts = np.unique(rows["start"])
    length, step = (rows["end"] - rows["start"]).median(), _frame_step(rows)
    gap = np.median(np.diff(starts)) if len(starts) >= _FEWEST_STARTS else 0
    if length > _LONGEST_USUAL_TRACKLET:
        finding = f"a tracklet would last {length:,.0f} s"
    elif length == 0 and _FRAME_STEPS[0] <= step <= _FRAME_STEPS[1]:
        finding = f"a tracklet's frames would be {step:,.0f} s apart"
    elif length == 0 and gap > _LONGEST_USUAL_GAP and np.ptp(starts) > _LONGEST_RECORDING:
        finding = f"they would span {np.ptp(starts) / 86_400:,.0f} days"
    else:
        return
    raise InputError(f"Its times seem to be milliseconds: as seconds, {finding}. {MILLISECONDS}")


def check_one_clock(rows: pd.DataFrame) -> None:
    """Refuse a table in which some cameras count seconds from 0 while others have dates."""
    counting, dated = cameras_by_kind(rows)
    if counting and dated and not counting >= dated:
        raise InputError(two_clocks(counting, dated))


def in_seconds(rows: pd.DataFrame) -> pd.Series:
    """Whether each row's start counts from the beginning of a recording."""
    return ~rows["dated"] & (rows["start"] < FIRST_DATE)


def cameras_by_kind(rows: pd.DataFrame) -> tuple[set[str], set[str]]:
    """The cameras that have rows on the site's clock in seconds from 0, and at dates."""
    on_site_clock = rows["clock"] == ""
    kinds = in_seconds(rows), rows["start"] >= FIRST_DATE
    counting, dated = (set(rows["camera"][on_site_clock & kind].unique()) for kind in kinds)
    return counting, dated


def two_clocks(counting: set[str], dated: set[str]) -> str:
    """Why these cameras' times cannot be compared, and the remedy."""
    return (
        f"The times of camera {some_of(sorted(counting), 3)} are seconds from 0, but those of "
        f"{some_of(sorted(dated - counting or dated), 3)} are dates, so they would lie decades "
        "apart and match nobody. Give dates for all, or name the other clock in a column 'clock'."
    )


def _are_alike(features: Array, rows: Array) -> bool:
    """A sample is compared first, which settles it for any sound table."""
    sample = rows[:: max(len(rows) // _ROWS_COMPARED, 1)]
    blocks = (sample, *np.array_split(rows, len(rows) // 2**16 + 1))
    distances = (np.linalg.norm(features[block] - features[rows[0]], axis=1) for block in blocks)
    return all(each.max() < _ALIKE for each in distances)


def _frame_step(rows: pd.DataFrame) -> float:
    """The usual time between the rows of one id, if they are evenly spaced frames; or else 0."""
    named = rows[rows["tracklet"] != ""]
    steps = named.sort_values("start").groupby(["camera", "tracklet"])["start"].diff().dropna()
    if 2 * len(steps) < len(rows):
        return 0
    usual = float(steps.median())
    return usual if (abs(steps - usual) <= 0.1 * usual).mean() > 0.5 else 0
