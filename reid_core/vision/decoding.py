"""From packets to frames, each with its number and its time."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import IO, Literal, cast

import av
from av.video.codeccontext import VideoCodecContext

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
        self._rough = _without_deblocking(self._codec)
        self._lone = _without_deblocking(
            self._codec, flags="+output_corrupt", flags2="+showall", ec="0"
        )
        self._geometry: Geometry | None = None
        self._decoded = self._damaged = 0

    def frames(self, start: Mark, packets: Iterable[Packet]) -> Iterator[Frame]:
        """The frames of the packets from ``start`` on. A new run abandons any earlier one."""
        return self._run(self._codec, start, packets)

    def rough_frames(self, start: Mark, packets: Iterable[Packet]) -> Iterator[Frame]:
        """The same without deblocking: a quarter cheaper, and good enough to show a change.

        They are not good enough for crops, whose vectors would move by a tenth of the distance
        between two people.
        """
        return self._run(self._rough or self._codec, start, packets)

    def painted_by(self, packets: Iterable[Packet], key: Packet) -> Iterator[Frame | None]:
        """What each packet adds to the frames before it, on plain grey; None if that fails.

        Each is decoded alone, and FFmpeg puts grey in place of the frames that it refers to. Of
        ``key``, the packet that begins their group, only the stream's parameters are read.
        """
        self._alone(key, skip="ALL")
        for packet in packets:
            pictures = self._alone(packet, skip="DEFAULT")
            yield (
                Frame(0, 0.0, self._geometry, pictures[0]) if pictures and self._geometry else None
            )

    def _alone(self, packet: Packet, skip: Literal["ALL", "DEFAULT"]) -> list[av.VideoFrame]:
        if codec := self._lone:
            if codec.is_open:
                codec.flush_buffers()
            codec.skip_frame = skip
            with suppress(av.FFmpegError):
                return [*codec.decode(packet), *codec.decode(None)]
        return []

    def _run(
        self, codec: VideoCodecContext, start: Mark, packets: Iterable[Packet]
    ) -> Iterator[Frame]:
        if codec.is_open:
            codec.flush_buffers()
        video, clock = self._demuxer.video, Clock(self._demuxer.frame_seconds, start.time)
        unit, aspect = float(video.time_base or 0), float(video.sample_aspect_ratio or 1)
        pictures = (each for packet in _and_end(packets) for each in self._decode(codec, packet))
        for number, picture in enumerate(pictures, start.number):
            self._geometry = self._geometry or Geometry.of(picture, aspect)
            time = clock.advance(None if picture.pts is None else picture.pts * unit)
            yield Frame(number, time, self._geometry, picture)

    def check(self) -> None:
        """At the end, refuse a file that was more damaged than not."""
        if self._decoded <= self._damaged:
            raise cut_short(f"{self._decoded} frames could be read")

    def _decode(self, codec: VideoCodecContext, packet: "Packet | None") -> list[av.VideoFrame]:
        with reading():
            try:
                pictures = codec.decode(packet)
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


def _without_deblocking(like: VideoCodecContext, **options: str) -> VideoCodecContext | None:
    """Another decoder for the same stream, if that is H.264 or H.265."""
    if like.name not in ("h264", "hevc"):
        return None
    codec = cast(VideoCodecContext, av.CodecContext.create(like.name, "r"))
    codec.extradata, codec.thread_count = like.extradata, 1
    codec.options = {"max_pixels": str(limits.PIXELS), "skip_loop_filter": "all", **options}
    return codec


def _and_end(packets: Iterable[Packet]) -> Iterator["Packet | None"]:
    """None makes a decoder give up the frames that it holds back."""
    yield from packets
    yield None
