"""How long a video lasts and whether its picture is blank, from a few of its key frames."""

from typing import IO, NamedTuple, cast

import av
import numpy as np
from av.container import InputContainer

from reid_core.vision.packets import open_video

_SAMPLES = 16  # A blank video is searched back in this many steps, for where its picture ended.
_THUMBNAIL = (64, 36)  # Each pixel averages away a sensor's noise.
# A picture is blank if nine tenths of it lie within this many of the 255 grey levels. The other
# tenth leaves room for a recorder's clock, or its words "no signal".
_BLANK_RANGE = 8


class Extent(NamedTuple):
    """A video's length, and when it last showed a picture, both in seconds from its start.

    ``picture_seconds`` is NaN if it is blank throughout.
    """

    seconds: float
    picture_seconds: float


def probe(stream: IO[bytes]) -> Extent:
    """A video's `Extent`. It usually decodes one frame."""
    with open_video(stream) as demuxer:
        # Without a header, only its packets tell its length, as their timestamps may restart.
        seconds = demuxer.promised_seconds or max(
            (each.end for each in demuxer.groups()), default=0
        )
        video, file = demuxer.video, cast(InputContainer, demuxer.video.container)
        any_blank = False
        for moment in np.linspace(seconds, 0, _SAMPLES + 1):
            if frame := _key_frame(file, video, moment):
                if not _is_blank(frame):
                    return Extent(seconds, float(moment) if any_blank else seconds)
                any_blank = True
        return Extent(seconds, np.nan if any_blank else seconds)


def _key_frame(file: InputContainer, video: av.VideoStream, seconds: float) -> av.VideoFrame | None:
    """A frame near that time, unless the file is damaged there or has no more."""
    try:
        file.seek((file.start_time or 0) + int(seconds * av.time_base))
        return next(file.decode(video), None)
    except av.FFmpegError:
        return None


def _is_blank(frame: av.VideoFrame) -> bool:
    grey = frame.reformat(*_THUMBNAIL, "gray", interpolation="AREA").to_ndarray()
    dark, light = np.percentile(grey, [5, 95])
    return bool(light - dark < _BLANK_RANGE)
