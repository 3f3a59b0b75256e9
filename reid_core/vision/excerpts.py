"""Decoding only some stretches of a video."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import chain, groupby, takewhile
from typing import IO, TypeAlias

from reid_core.vision.decoding import Decoder
from reid_core.vision.frames import Frame
from reid_core.vision.packets import Group, open_video
from reid_core.vision.places import Mark

Ranges: TypeAlias = Sequence[tuple[float, float]]
"""The numbers of the first and last frame of some stretches, in order, that do not overlap."""

_REORDERED_FRAMES = 16  # A frame's packet may come this much later, in H.264 and H.265.


def frames_around(stream: IO[bytes], ranges: Ranges, marks: Sequence[Mark] = ()) -> Iterator[Frame]:
    """The frames of each range and the one after it, in order, with some near them.

    Only counting packets tells a frame's number, and ``marks`` are places where the count is known.
    So the file is read from the last of them before each range, or else from its start.
    """
    starts, numbers = [None, *marks], [mark.number for mark in marks]
    passed = 0
    for place, nearby in groupby(ranges, lambda each: bisect_right(numbers, each[0])):
        wanted = list(nearby)
        for frame in _frames_from(stream, starts[place], wanted):
            if frame.number > passed:
                passed = frame.number
                yield frame
            if passed > wanted[-1][1]:
                break


def _frames_from(stream: IO[bytes], start: Mark | None, ranges: Ranges) -> Iterator[Frame]:
    """The frames of those groups of pictures, from a mark on, that a range needs."""

    def is_within_reach(group: Group) -> bool:
        return group.start.number <= ranges[-1][1] + _REORDERED_FRAMES

    def is_needed(group: Group) -> bool:
        first, last = group.start.number, group.start.number + len(group.packets)
        overlaps = any(begin <= last and first <= end + _REORDERED_FRAMES for begin, end in ranges)
        return overlaps or not group.is_whole

    with open_video(stream, start) as demuxer:
        decoder = Decoder(demuxer)
        for needed, groups in groupby(takewhile(is_within_reach, demuxer.groups(start)), is_needed):
            if needed:
                head = next(groups)
                packets = (packet for group in chain([head], groups) for packet in group.packets)
                yield from decoder.frames(head.start, packets)
