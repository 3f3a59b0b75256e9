"""From packets to frames, each with its number and its time."""

from collections.abc import Iterable, Iterator
from typing import IO

import av

from reid_core._support import limits
from reid_core.vision.frames import Frame, Geometry
from reid_core.vision.packets import Clock, Demuxer, Packet, cut_short, open_video, reading
from reid_core.vision.places import Mark

_MOST_THREADS = 4  # each holds frames of its own, and detection needs cores too


class Decoder:
    """Decodes runs of packets. A few damaged ones, as recorders leave, are passed over."""

    def __init__(self, demuxer: Demuxer, threads: int = 1) -> None:
        self._demuxer = demuxer
        self._codec = demuxer.video.codec_context
        self._codec.options = {"max_pixels": str(limits.PIXELS)}
        self._codec.thread_count = min(threads, _MOST_THREADS)
        self._codec.thread_type = av.codec.context.ThreadType.AUTO
        self._geometry: Geometry | None = None
        self._decoded = self._damaged = 0

    @property
    def tolerates_gaps(self) -> bool:
        """Whether it stands an earlier frame in for a missing one. H.265's uses a grey picture."""
        return self._codec.name == "h264"

    def frames(self, start: Mark, packets: Iterable[Packet]) -> Iterator[Frame]:
        """The frames of the packets from ``start`` on. A new run abandons any earlier one."""
        if self._codec.is_open:
            self._codec.flush_buffers()
        clock = Clock(self._demuxer.frame_seconds, start.time)
        pictures = (picture for packet in _and_end(packets) for picture in self._decode(packet))
        unit = float(self._demuxer.video.time_base or 0)
        for number, picture in enumerate(pictures, start.number):
            aspect = float(self._demuxer.video.sample_aspect_ratio or 1)
            self._geometry = self._geometry or Geometry.of(picture, aspect)
            time = clock.advance(None if picture.pts is None else picture.pts * unit)
            yield Frame(number, time, self._geometry, picture)

    def check(self) -> None:
        """At the end, refuse a file that was more damaged than not."""
        if self._decoded <= self._damaged:
            raise cut_short(f"{self._decoded} frames could be read")

    def _decode(self, packet: "Packet | None") -> list[av.VideoFrame]:
        with reading():
            try:
                pictures = self._codec.decode(packet)
            except av.InvalidDataError:
                self._demuxer.check_size()  # Frames may grow past the size that was declared.
                self._damaged += 1
                return []
        self._decoded += len(pictures)
        return pictures


def decode(stream: IO[bytes], threads: int = 1) -> Iterator[Frame]:
    """Every frame of a video.

    An `InputError` means that the file is no video, is cut short, or has frames past the limit.
    """
    with open_video(stream) as demuxer:
        decoder = Decoder(demuxer, threads)
        packets = (packet for group in demuxer.groups() for packet in group.packets)
        yield from decoder.frames(Mark(number=1, time=0.0), packets)
        decoder.check()


def _and_end(packets: Iterable[Packet]) -> Iterator["Packet | None"]:
    """None makes a decoder give up the frames that it holds back."""
    yield from packets
    yield None
