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
# A silence is the camera's habit if, in the same hours of the day before, it had less than this
# share of the tracklets or the footage that it now lacks.
_USUAL_SHARE = 0.25


def silent_cameras(recent: Recent) -> dict[str, Fault]:
    """The fault of each camera that is "black", has "stopped", or sees "nobody"."""
    videos = dict(iter(recent.footage.groupby("camera")))
    people = _People(recent)
    faults = {}
    for camera in {*videos, *people.ends}:
        if recent.end - recent.last_footage.get(camera, recent.end) > _RETIRED_SECONDS:
            continue
        if camera in videos:
            timed = videos[camera][videos[camera]["timed"]]
            fault = (
                _videos_stopped(camera, timed, recent)
                or _empty_all_day(camera, videos[camera], recent)
                or _empty_since(camera, timed, people)
            )
        else:
            fault = _tracklets_stopped(camera, people, recent)
        if fault:
            faults[camera] = fault
    return faults


class _People:
    """When each camera's tracklets ended, in order."""

    def __init__(self, recent: Recent) -> None:
        self.ends: dict[str, Array] = {
            camera: np.sort(ends) for camera, ends in recent.timed.groupby("camera")["end"]
        }
        self._every_end = np.sort(recent.timed["end"])

    def missed(self, camera: str, until: float) -> bool:
        """Whether a camera should have had many tracklets between its last one and a time."""
        own, every = self.ends[camera], self._every_end
        last = own[-1]
        own_before = _count(own, last - DAY, last)
        others_before = _count(every, last - DAY, last) - own_before
        # A camera that was alone until it fell silent has no share to go by.
        expected = own_before * _count(every, last, until) / (others_before or np.inf)
        has_yesterday = own[0] <= last - DAY and until - last < DAY
        if has_yesterday and _count(own, last - DAY, until - DAY) < _USUAL_SHARE * expected:
            return False
        return bool(expected >= _MISSED_TRACKLETS)


def _count(times: Array, after: float, until: float) -> int:
    return int(np.searchsorted(times, until, "right") - np.searchsorted(times, after, "right"))


def _tracklets_stopped(camera: str, people: _People, recent: Recent) -> Fault | None:
    last = people.ends[camera][-1]
    if recent.end - last > _LEAST_SECONDS and people.missed(camera, recent.end):
        return Fault(kind="stopped", time=last, seconds=recent.end - last)
    return None


def _videos_stopped(camera: str, videos: pd.DataFrame, recent: Recent) -> Fault | None:
    others = recent.last_footage.drop(camera, errors="ignore")
    if videos.empty or others.empty:
        return None
    last, end = recent.last_footage[camera], others.quantile(0.5, interpolation="higher")
    gap = end - last
    has_yesterday = videos["start"].min() < last - DAY and gap < DAY
    same_hours = videos[["start", "end"]].clip(last - DAY, max(end, last) - DAY)
    is_usual = (
        has_yesterday and (same_hours["end"] - same_hours["start"]).sum() < _USUAL_SHARE * gap
    )
    if gap > _LEAST_SECONDS and not is_usual:
        return Fault(kind="stopped", time=last, seconds=gap)
    return None


def _empty_all_day(camera: str, videos: pd.DataFrame, recent: Recent) -> Fault | None:
    today = videos[~videos["timed"] | (videos["end"] > recent.end - DAY)]
    if today.empty or camera in recent.cameras_with_people:
        return None
    seconds = (today["end"] - today["start"]).sum()
    if today["picture_end"].isna().all():
        return Fault(kind="black", seconds=seconds)
    # If nobody came to a site that has had visitors, it was probably closed.
    if recent.cameras_with_people or recent.rows.empty:
        return Fault(kind="nobody", seconds=seconds)
    return None


def _empty_since(camera: str, videos: pd.DataFrame, people: _People) -> Fault | None:
    end = videos["end"].max()
    if videos.empty or camera not in people.ends or not people.missed(camera, end):
        return None
    last_person = people.ends[camera][-1]
    last_picture = np.fmax(videos["picture_end"].max(), last_person)
    if last_picture < end:
        return Fault(kind="black", time=last_picture, seconds=end - last_picture)
    if end - last_person > _LEAST_SECONDS:
        return Fault(kind="nobody", time=last_person, seconds=end - last_person)
    return None
