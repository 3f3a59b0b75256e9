"""What the checks look at: the site's latest two days, and each camera's last sign of life."""

import time
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import pandas as pd

from reid_core.runs import timeline
from reid_core.runs.checks.footage import stored_footage
from reid_core.store.arrays import ArrayStore, Ref
from reid_core.store.manifest import DAY, Manifest
from reid_core.store.tables import TRACKLETS, to_frame

_COLUMNS = ("camera", "start", "end", "clock", "moment", "identity", "part", "offset")


@dataclass(frozen=True)
class Recent:
    """A version's latest tracklets and videos.

    Attributes
    ----------
    rows : the tracklets of the last two days, and of the last day that each camera saw anybody.
    footage : the columns of `footage.FOOTAGE`.
    end : the latest moment of either.
    misdated : by camera, a moment whose date cannot be true. Such rows and videos are left out.
    """

    rows: pd.DataFrame
    footage: pd.DataFrame
    end: float
    misdated: dict[str, float]

    @classmethod
    def of(cls, manifest: Manifest, array_store: ArrayStore) -> Self:
        """Read no more of the version's days than the checks need."""
        footage = stored_footage(manifest, array_store)
        days = list(manifest.days.values())
        moments = pd.Series([*(day.latest for day in days), *footage["end"]], dtype=float)
        wrong = _cannot_be_true(moments).to_numpy()
        wrong_days, wrong_videos = wrong[: len(days)], wrong[len(days) :]
        misdated = dict(footage.loc[wrong_videos, ["camera", "start"]].to_numpy())
        for day, is_wrong in zip(days, wrong_days, strict=True):
            if is_wrong:
                misdated |= dict.fromkeys(day.cameras, day.latest)

        days = [day for day, is_wrong in zip(days, wrong_days, strict=True) if not is_wrong]
        footage = footage[~wrong_videos]
        end = max([*(day.latest for day in days), *footage["end"][footage["timed"]]], default=0)
        last_tables = {camera: day.table for day in days for camera in day.cameras}
        tables = {*last_tables.values(), *(d.table for d in days if d.latest > end - 2 * DAY)}
        groups = (Ref(array_store, table) for table in sorted(tables))
        rows = to_frame(groups, {name: TRACKLETS[name] for name in _COLUMNS})
        return cls(rows, footage, end, misdated)

    @cached_property
    def today(self) -> pd.DataFrame:
        """The rows of the last 24 hours."""
        return self.rows[self.rows["moment"] > self.end - DAY]

    @cached_property
    def cameras_with_people(self) -> set[str]:
        """The cameras that have a tracklet in the last 24 hours."""
        return set(self.today["camera"].unique())

    @cached_property
    def yesterday(self) -> pd.DataFrame:
        """The rows of the 24 hours before those."""
        return self.rows[self.rows["moment"].between(self.end - 2 * DAY, self.end - DAY)]

    @cached_property
    def timed(self) -> pd.DataFrame:
        """The rows whose times are on the site's clock."""
        return self.rows[timeline.on_site_clock(self.rows)]

    @cached_property
    def last_footage(self) -> pd.Series:
        """By camera, when its latest video or tracklet on the site's clock ended."""
        spans = pd.concat([self.timed, self.footage[self.footage["timed"]]])
        return spans.groupby("camera")["end"].max()


def _cannot_be_true(moments: pd.Series) -> pd.Series:
    """Dates from a reset clock, or more than a day ahead, in a store that has sound ones too."""
    # A wrong time zone puts a date up to a day ahead. The check of clocks finds those.
    now = time.time()
    times = pd.DataFrame({"start": moments.mask(moments.between(now, now + DAY), now)})
    sound = timeline.tells_its_age(times)
    return timeline.is_dated(times) & ~sound & sound.any()
