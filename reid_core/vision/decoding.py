"""The frames of a video, one at a time, with their own timestamps."""

from collections.abc import Iterator
from contextlib import AbstractContextManager
from typing import IO, Any

import av
from av.container import InputContainer

from reid_core._support import limits
from reid_core._support.errors import InputError, parsing
from reid_core.vision.frames import Frame, Geometry

_OPTIONS = {
    # A playlist in a video's clothing must not make FFmpeg open other files or hosts.
    "protocol_whitelist": "none",
    # FFmpeg would take a recorder's restart for its 33-bit counter wrapping, and add 26 hours.
    "correct_ts_overflow": "0",
}
# Before version 19, PyAV refused a file whose title is not UTF-8 unless it was told otherwise.
_ANY_METADATA: dict[str, Any] = {}
if int(av.__version__.partition(".")[0]) < 19:
    _ANY_METADATA["metadata_errors"] = "ignore"

_MOST_THREADS = 4  # each holds frames of its own, and detection needs cores too
_USUAL_RATE = 25  # frames a second, for a bare stream that states none
_RESTART_SECONDS = 1.0  # timestamps that go back further have started again; less is jitter
# Headers round their lengths, and recorders drop their last frames. A file is cut short if it
# lacks more than this share of what it promises, and a second besides.
_MISSING_SHARE = 0.1


def decode(stream: IO[bytes], threads: int = 1) -> Iterator[Frame]:
    """Every frame. A few damaged packets, as recorders leave, are passed over.

    An `InputError` means that the file is no video, is cut short, or has frames past the limit.
    """
    bound = {"max_pixels": str(limits.PIXELS)}
    with _parsing():
        file = av.open(stream, "r", options=_OPTIONS | bound, **_ANY_METADATA)
    with file:
        video = file.streams.best("video")
        if not isinstance(video, av.VideoStream) or video.codec_context is None:
            raise InputError("It holds no video that FFmpeg can decode. Remove or convert it.")
        _check_size(video)
        codec = video.codec_context
        codec.options = bound
        codec.thread_count = min(threads, _MOST_THREADS)
        codec.thread_type = av.codec.context.ThreadType.AUTO
        clock = _Clock(1 / float(video.guessed_rate or video.average_rate or _USUAL_RATE))
        geometry = None
        number = damaged = 0
        for packet in _packets(file, video):
            with _parsing():
                try:
                    frames = packet.decode()
                except av.InvalidDataError:
                    frames = None
            if frames is None:
                _check_size(video)  # Frames may grow past the size that was declared.
                damaged += 1
            for frame in frames or ():
                number += 1
                geometry = geometry or Geometry.of(frame, float(video.sample_aspect_ratio or 1))
                yield Frame(number, clock.advance(frame.time), geometry, frame)
        if number <= damaged:
            raise _cut_short(f"{number} frames could be read")


class _Clock:
    """Seconds since the first frame, which never go back, from timestamps that may."""

    def __init__(self, frame_seconds: float) -> None:
        self._frame_seconds = frame_seconds
        self._time = -frame_seconds
        self._offset: float | None = None

    def advance(self, timestamp: float | None) -> float:
        """The time of the next frame. Those of a bare stream have no timestamps."""
        expected = self._time + self._frame_seconds
        if timestamp is None:
            self._time = expected
            return self._time
        if self._offset is None or timestamp + self._offset < self._time - _RESTART_SECONDS:
            self._offset = expected - timestamp
        self._time = max(self._time, timestamp + self._offset)
        return self._time


def _packets(file: InputContainer, video: av.VideoStream) -> Iterator["av.Packet[Any]"]:
    """The video's packets. At their end, the file must have been as long as it promised."""
    packets = file.demux()
    reached = 0.0  # by any stream, since sound may go on after the pictures
    while True:
        with _parsing():
            packet = next(packets, None)
        if packet is None:
            break
        timestamp = packet.dts if packet.pts is None else packet.pts
        if timestamp is not None:
            reached = max(reached, (timestamp + (packet.duration or 0)) * float(packet.time_base))
        if packet.stream.index == video.index:
            yield packet
    start = (file.start_time or 0) / av.time_base
    promised = _promised_end(file, video)
    if promised - reached > _MISSING_SHARE * (promised - start) + 1:
        raise _cut_short(f"it ends after {reached - start:.0f} of {promised - start:.0f} s")


def _promised_end(file: InputContainer, video: av.VideoStream) -> float:
    """The timestamp, in seconds, at which the file's header says that it ends."""
    if file.format.flags & av.format.Flags.ts_discont.value:  # type: ignore[operator]
        return 0.0  # MPEG-TS and its kin have no header, and may still be growing.
    if file.format.name == "avi":  # FFmpeg scales an AVI's duration down to the bytes it finds.
        return video.frames * float(video.time_base or 0)
    if video.duration:
        return ((video.start_time or 0) + video.duration) * float(video.time_base or 0)
    return (file.duration or 0) / av.time_base


def _parsing() -> AbstractContextManager[None]:
    return parsing("a video", av.FFmpegError)


def _cut_short(finding: str) -> InputError:
    return InputError(f"It is cut short or damaged: {finding}. Save or copy it again.")


def _check_size(video: av.VideoStream) -> None:
    pixels = video.codec_context.width * video.codec_context.height
    limits.check(pixels, limits.PIXELS, "pixels a frame", "Scale it down.")
