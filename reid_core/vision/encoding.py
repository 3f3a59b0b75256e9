"""Writing pictures as an MP4 file that browsers and players take."""

from collections.abc import Iterable
from fractions import Fraction
from typing import BinaryIO, NamedTuple

import av
import numpy as np
from PIL import Image, ImageOps

from reid_core.vision.frames import Pixels

_TICKS = 1000  # a second
_CUT_SECONDS = 0.04  # from the last frame of one scene to the first of the next
_QUALITY = {"preset": "veryfast", "crf": "23"}


class Shot(NamedTuple):
    """An RGB picture, at ``time`` seconds on the clock of its ``scene``."""

    picture: Pixels
    time: float
    scene: object


def encode(shots: Iterable[Shot], file: BinaryIO) -> int:
    """Write H.264 at the first picture's size, one scene after another. Returns the frames."""
    count, tick, offset = 0, -1, 0.0
    scene: object = None
    with av.open(file, "w", format="mp4") as output:
        stream = output.add_stream("libx264", options=_QUALITY)
        stream.time_base = stream.codec_context.time_base = Fraction(1, _TICKS)
        for count, shot in enumerate(shots, 1):
            if count == 1:  # H.264 needs even sides.
                stream.height, stream.width = (side + side % 2 for side in shot.picture.shape[:2])
                scene, offset = shot.scene, -shot.time
            elif shot.scene != scene:
                scene, offset = shot.scene, tick / _TICKS + _CUT_SECONDS - shot.time
            frame = av.VideoFrame.from_ndarray(_fitted(shot.picture, stream), "rgb24")
            frame.pts = tick = max(round((shot.time + offset) * _TICKS), tick + 1)
            output.mux(stream.encode(frame))
        output.mux(stream.encode())
    return count


def _fitted(picture: Pixels, stream: av.VideoStream) -> Pixels:
    """Scaled to fit, with black bars, if its camera has another shape than the first."""
    if picture.shape[:2] == (stream.height, stream.width):
        return picture
    return np.asarray(ImageOps.pad(Image.fromarray(picture), (stream.width, stream.height)))
