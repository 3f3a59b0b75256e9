"""The frames of a video, one at a time, with their own timestamps."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import IO

import av
import numpy as np
from av.video.reformatter import VideoReformatter
from numpy.typing import NDArray

from reid_core._support import limits
from reid_core._support.errors import InputError, parsing

# A playlist in a video's clothing must not make FFmpeg open other files or hosts.
_OPTIONS = {"protocol_whitelist": "none"}


@dataclass
class Frame:
    """A decoded frame, numbered from 1, at ``time`` seconds after the first.

    ``size`` is the width and height of the video, upright, even if this frame's differ.
    """

    number: int
    time: float
    size: tuple[int, int]
    _frame: av.VideoFrame
    _scalers: dict[tuple[int, int], VideoReformatter]

    @cached_property
    def pixels(self) -> NDArray[np.uint8]:
        return self.scaled(*self.size)

    def scaled(self, width: int, height: int) -> NDArray[np.uint8]:
        """Upright RGB at any size."""
        turns = round(self._frame.rotation / 90)
        size = (height, width) if turns % 2 else (width, height)
        scaler = self._scalers.setdefault(size, VideoReformatter())
        picture = scaler.reformat(self._frame, *size, "rgb24", interpolation="BILINEAR", threads=1)
        return np.rot90(np.asarray(picture.to_ndarray(), np.uint8), turns)


def decode(stream: IO[bytes], threads: int = 1) -> Iterator[Frame]:
    """Every frame. A few damaged packets, as recorders leave, are passed over."""
    bound = {"max_pixels": str(limits.PIXELS)}
    with (
        parsing("a video", av.FFmpegError),
        av.open(stream, "r", options=_OPTIONS | bound, metadata_errors="ignore") as file,
    ):
        video = file.streams.best("video")
        if not isinstance(video, av.VideoStream):
            raise InputError("It holds no video. Remove it from the input.")
        _check_size(video)
        video.codec_context.options = bound
        video.thread_count, video.thread_type = min(threads, 4), "AUTO"
        step = 1 / float(video.guessed_rate or video.average_rate or 25)
        scalers: dict[tuple[int, int], VideoReformatter] = {}
        number, damaged, time, offset, size = 0, 0, -step, 0.0, (0, 0)
        for packet in file.demux(video):
            try:
                frames = packet.decode()
            except av.InvalidDataError:
                _check_size(video)  # Frames may grow past the size that was declared.
                damaged += 1
                continue
            for frame in frames:
                assert isinstance(frame, av.VideoFrame)
                number += 1
                if number == 1:
                    sideways = round(frame.rotation / 90) % 2
                    size = (frame.height, frame.width) if sideways else (frame.width, frame.height)
                # Bare streams have no timestamps, and a recorder's may start again.
                if frame.time is None:
                    time += step
                else:
                    if number == 1 or frame.time + offset < time - 1:
                        offset = time + step - frame.time
                    time = max(time, frame.time + offset)
                yield Frame(number, time, size, frame, scalers)
        promised = float((video.duration or 0) * (video.time_base or 0))
        if not promised and len(file.streams) == 1:
            promised = ((file.duration or 0) - (file.start_time or 0)) / av.time_base
        if number <= damaged or time + step < 0.9 * promised - 1:
            raise EOFError(
                f"{number} frames could be read, to {time + step:.0f} of {promised:.0f} s"
            )


def _check_size(video: av.VideoStream) -> None:
    limits.check(video.width * video.height, limits.PIXELS, "pixels a frame", "Scale it down.")
