"""Where rows lie in a site's history, and how old they are."""

import time

import pandas as pd

from reid_core.store.manifest import DAY, Manifest
from reid_core.tracklets.times import FIRST_DATE

_EARLIEST_CREDIBLE = pd.Timestamp("2001-01-01").timestamp()
"""A recorder that has lost its clock starts again in 1980 or 2000, so no date before this tells
a tracklet's age."""


def on_site_clock(rows: pd.DataFrame) -> pd.Series:
    """Whether each row has a time that compares with the rest of the site's."""
    return rows["start"].notna() & (rows["clock"] == "")


def moments(rows: pd.DataFrame, elsewhere: float = 0) -> pd.Series:
    """Where new rows lie in the site's history, in seconds.

    A row without a time on the site's clock lies amid the timed rows of its ``arrival``, or else
    amid all. If there are none, it lies ``elsewhere``.
    """
    timed = rows["start"].where(on_site_clock(rows))
    placed = timed.fillna(timed.groupby(rows["arrival"]).transform("median"))
    return placed.fillna(timed.median() if timed.notna().any() else elsewhere)


def untimed_moment(manifest: Manifest) -> float:
    """Where a run lies that brings no times: after the latest row, by the time since the last run.

    So untimed batches that come an hour apart are matched together, and a week apart are not.
    """
    now = time.time()
    latest = sorted(day.latest for day in manifest.days.values())
    credible = [moment for moment in latest if moment < now + DAY] or latest
    return credible[-1] + max(now - manifest.time, 0) if credible else now


def is_dated(rows: pd.DataFrame) -> pd.Series:
    """Whether each row's start is a date, and not seconds into a recording."""
    return rows["start"] >= FIRST_DATE


def tells_its_age(rows: pd.DataFrame) -> pd.Series:
    """Whether each row's start is a date that can be true: not a reset clock's, and not ahead."""
    return rows["start"].between(_EARLIEST_CREDIBLE, time.time())
