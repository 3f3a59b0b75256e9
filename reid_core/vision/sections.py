"""Dividing a long video at key frames, so that workers can share it and a run resume within it."""

from bisect import bisect_left
from itertools import pairwise
from typing import IO

from reid_core.vision.packets import open_video
from reid_core.vision.places import Section

# A section must be long enough to learn a distance scale from, and to repay opening the file, whose
# index takes a good part of a second to load if it holds a day.
_SHORTEST_SECONDS = 150.0
_MOST_SECTIONS = 96


def divide(stream: IO[bytes]) -> list[Section]:
    """Sections of about equal length, which depend on the file alone. Nothing is decoded."""
    with open_video(stream) as demuxer:
        promised = demuxer.promised_seconds
        if promised and promised < 2 * _SHORTEST_SECONDS:
            return [Section(promised)]
        marks, seconds, position = [], 0.0, None
        for group in demuxer.groups():
            if group.is_whole and position is not None and group.start.position != position:
                marks.append(group.start)
            seconds, position = group.end, group.start.position
    count = min(int(seconds / _SHORTEST_SECONDS), _MOST_SECTIONS)
    times = [mark.time for mark in marks]
    chosen = {bisect_left(times, seconds * share / count) for share in range(1, count)}
    cuts = [marks[index] for index in sorted(chosen - {len(marks)})]
    return [
        Section((stop.time if stop else seconds) - (start.time if start else 0), start, stop)
        for start, stop in pairwise([None, *cuts, None])
    ]
