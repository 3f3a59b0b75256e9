"""Decoding only some stretches of a video."""

from collections.abc import Iterator, Sequence
from itertools import chain, groupby
from typing import IO

from reid_core.vision.decoding import Decoder
from reid_core.vision.frames import Frame
from reid_core.vision.packets import Group, open_video

_REORDERED_FRAMES = 16  # A frame's packet may come this much later, in H.264 and H.265.


def frames_around(stream: IO[bytes], ranges: Sequence[tuple[float, float]]) -> Iterator[Frame]:
    """The frames within any of these first and last numbers, in order, and some near them."""

    def is_needed(group: Group) -> bool:
        first, last = group.start.number, group.start.number + len(group.packets)
        overlaps = any(
            start <= last and first <= stop + _REORDERED_FRAMES for start, stop in ranges
        )
        return overlaps or not group.is_whole

    with open_video(stream) as demuxer:
        decoder = Decoder(demuxer)
        for needed, groups in groupby(demuxer.groups(), is_needed):
            if needed:
                head = next(groups)
                packets = (packet for group in chain([head], groups) for packet in group.packets)
                yield from decoder.frames(head.start, packets)
