"""Cameras that have gone silent: black, stopped, or seeing nobody.

A quiet camera is no fault by itself. It is one if the others show that it should have been busy,
and it was not as quiet at the same hours the day before.
"""

import numpy as np
import pandas as pd

from reid_core._support.types import Array
from reid_core.runs.checks.recent import Recent
from reid_core.store.manifest import DAY, Fault

_LEAST_SECONDS = 2 * 3600  # Longer than a clock's error at a change of daylight saving.
_RETIRED_SECONDS = 7 * DAY  # A camera that has sent nothing for so long was taken down.
# How many tracklets a camera must have missed. If people came independently, missing them all by
# chance would happen once in e**15 times. They come in groups, which is why this is not lower.
_MISSED_TRACKLETS = 15


def silent_cameras(recent: Recent) -> dict[str, Fault]:
    """The fault of each camera that is "black", has "stopped", or sees "nobody"."""
    silence = _Silence(recent)
    cameras = {*silence.videos, *silence.ends}
    return {camera: fault for camera in cameras if (fault := silence.fault(camera))}


class _Silence:
    def __init__(self, recent: Recent) -> None:
        self.recent = recent
        self.videos = dict(iter(recent.footage.groupby("camera")))
        self.ends = {
            camera: np.sort(ends) for camera, ends in recent.timed.groupby("camera")["end"]
        }
        self.every_end = np.sort(recent.timed["end"])
        self.saw_somebody = set(recent.today["camera"].unique())

    def fault(self, camera: str) -> Fault | None:
        last = self.recent.last_footage.get(camera, np.nan)
        if self.recent.end - last > _RETIRED_SECONDS:
            return None
        if camera in self.videos:
            return self._fault_of_videos(camera, self.videos[camera])
        if self._missed_people(camera) and self._is_unusual_gap(self.ends[camera], self.recent.end):
            return Fault(kind="stopped", time=last, seconds=self.recent.end - last)
        return None

    def _fault_of_videos(self, camera: str, videos: pd.DataFrame) -> Fault | None:
        recent, timed = self.recent, videos[videos["timed"]]
        others = recent.last_footage.drop(camera, errors="ignore")
        others_end = others.quantile(0.5, interpolation="higher") if len(others) else np.nan
        # A video covers every moment up to its end, so yesterday's gap may be none.
        covered = np.sort(np.r_[timed["end"], np.clip(others_end - DAY, *_spans(timed))])
        if len(timed) and self._is_unusual_gap(covered, others_end):
            last = recent.last_footage[camera]
            return Fault(kind="stopped", time=last, seconds=others_end - last)

        today = videos[~videos["timed"] | (videos["end"] > recent.end - DAY)]
        if len(today) and camera not in self.saw_somebody:
            seconds = (today["end"] - today["start"]).sum()
            if today["picture_end"].isna().all():
                return Fault(kind="black", seconds=seconds)
            # If nobody came to a site that has had visitors, it was probably closed.
            if self.saw_somebody or recent.rows.empty:
                return Fault(kind="nobody", seconds=seconds)
        if len(timed) and camera in self.ends:
            return self._fault_since_last_person(camera, timed)
        return None

    def _fault_since_last_person(self, camera: str, videos: pd.DataFrame) -> Fault | None:
        ends, end = self.ends[camera], videos["end"].max()
        if not self._missed_people(camera, until=end):
            return None
        dark_since = np.fmax(videos["picture_end"].max(), ends[-1])
        if dark_since < end and self._is_unusual_gap(ends, end, least=0):
            return Fault(kind="black", time=dark_since, seconds=end - dark_since)
        if self._is_unusual_gap(ends, end):
            return Fault(kind="nobody", time=ends[-1], seconds=end - ends[-1])
        return None

    def _missed_people(self, camera: str, until: float = np.inf) -> bool:
        """Whether, at its share of the site's tracklets, it should have had many since its last."""
        ends = self.ends[camera]
        moments = [ends[-1] - DAY, ends[-1], until]
        day_before, last, now = np.searchsorted(self.every_end, moments, "right")
        own = np.count_nonzero(ends > moments[0])
        others_before, others_since = last - day_before - own, now - last
        # A camera that was alone until it fell silent has no share to go by.
        return bool(others_before and own * others_since / others_before >= _MISSED_TRACKLETS)

    @staticmethod
    def _is_unusual_gap(active: Array, end: float, least: float = _LEAST_SECONDS) -> bool:
        """Whether the time from the last of some sorted moments to ``end`` is long, and new."""
        gap = end - active[-1]
        until_yesterday = active[active <= end - DAY]
        gap_yesterday = end - DAY - until_yesterday[-1] if len(until_yesterday) else 0
        return bool(gap > least and (gap >= DAY or gap > 2 * gap_yesterday))


def _spans(videos: pd.DataFrame) -> tuple[Array, Array]:
    return videos["start"].to_numpy(), videos["end"].to_numpy()
