"""A decoded frame, and the pictures that are cut from it.

Boxes are in the pixels of the *upright* frame: the stored picture, turned and mirrored as a player
would show it, but never stretched. Trackers and MOTChallenge files use the same pixels.
"""

import re
from dataclasses import dataclass, field
from functools import cached_property

import av
import cv2
import numpy as np
from av.video.reformatter import Colorspace, VideoReformatter
from numpy.typing import NDArray

from reid_core.vision.boxes import Rectangle

Pixels = NDArray[np.uint8]

_EIGHT_BIT_PLANES = re.compile(r"yuvj?4\d\dp")

# Videos and frames are read side by side, and threads within one resize only cost time.
cv2.setNumThreads(1)


@dataclass(frozen=True)
class Geometry:
    """How a video's stored pictures are to be shown.

    Attributes
    ----------
    size : the width and height of the upright frame.
    pixel_aspect : how many times wider than tall an upright pixel is shown.
    transposed, flip_x, flip_y : what makes a stored picture upright, in that order.
    """

    size: tuple[int, int]
    pixel_aspect: float = 1.0
    transposed: bool = False
    flip_x: bool = False
    flip_y: bool = False

    @classmethod
    def of(cls, frame: av.VideoFrame, sample_aspect: float) -> "Geometry":
        """Read it from a video's first frame and its stream's sample aspect ratio."""
        size = frame.width, frame.height
        matrix = frame.side_data.get("DISPLAYMATRIX")
        if matrix is None:
            return cls(size, sample_aspect)
        # FFmpeg shows the stored point (x, y) at (a x + c y, b x + d y).
        a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
        if abs(a) >= abs(b):
            return cls(size, sample_aspect, flip_x=a < 0, flip_y=d < 0)
        return cls(size[::-1], 1 / sample_aspect, transposed=True, flip_x=c < 0, flip_y=b < 0)

    def upright(self, picture: Pixels) -> Pixels:
        """A stored picture, or a part of one, turned and mirrored."""
        if self.transposed:
            picture = picture.swapaxes(0, 1)
        return picture[:: -1 if self.flip_y else 1, :: -1 if self.flip_x else 1]

    def stored(self, area: Rectangle) -> Rectangle:
        """Where an upright area lies in the stored picture, as shares of its width and height."""
        width, height = self.size
        left, right = area[0] / width, area[2] / width
        top, bottom = area[1] / height, area[3] / height
        if self.flip_x:
            left, right = 1 - right, 1 - left
        if self.flip_y:
            top, bottom = 1 - bottom, 1 - top
        return (top, left, bottom, right) if self.transposed else (left, top, right, bottom)


@dataclass
class Frame:
    """A decoded frame, numbered from 1, at ``time`` seconds after the first.

    ``geometry`` is that of the video's first frame, even if the camera's resolution has changed.
    """

    number: int
    time: float
    geometry: Geometry
    decoded: av.VideoFrame = field(repr=False)

    @property
    def size(self) -> tuple[int, int]:
        """The width and height of the upright frame."""
        return self.geometry.size

    def picture(self, size: tuple[int, int], area: Rectangle | None = None) -> Pixels:
        """An area of the frame, or all of it, as upright RGB of ``size``: a width and a height.

        The area is cut out and resized first, so that only the pixels wanted are converted to RGB.
        """
        shares = self.geometry.stored(area or (0, 0, *self.size))
        stored_size = size[::-1] if self.geometry.transposed else size
        planes = [_resized(_cut(plane, shares), stored_size) for plane in self._planes]
        small = av.VideoFrame.from_ndarray(np.stack(planes), "yuv444p")
        small.colorspace, small.color_range = self._yuv.colorspace, self._yuv.color_range
        rgb = VideoReformatter().reformat(small, format="rgb24", threads=1)
        return self.geometry.upright(np.asarray(rgb.to_ndarray(), np.uint8))

    def grey(self, size: tuple[int, int]) -> Pixels:
        """Its upright luma plane at ``size``, a width and a height. Nothing is converted."""
        stored_size = size[::-1] if self.geometry.transposed else size
        return np.ascontiguousarray(self.geometry.upright(_resized(self._planes[0], stored_size)))

    @cached_property
    def _yuv(self) -> av.VideoFrame:
        if _EIGHT_BIT_PLANES.fullmatch(self.decoded.format.name):
            return self.decoded
        return VideoReformatter().reformat(
            self.decoded, format="yuv444p", dst_colorspace=Colorspace.ITU601, threads=1
        )

    @cached_property
    def _planes(self) -> list[Pixels]:
        """The decoder's own memory, without the padding at the end of each row."""
        return [
            np.frombuffer(memoryview(plane), np.uint8).reshape(plane.height, -1)[:, : plane.width]
            for plane in self._yuv.planes
        ]


def _cut(plane: Pixels, shares: Rectangle) -> Pixels:
    """The part of a plane within these shares of its width and height: at least one pixel."""
    height, width = plane.shape
    left = min(round(shares[0] * width), width - 1)
    top = min(round(shares[1] * height), height - 1)
    right = max(round(shares[2] * width), left + 1)
    bottom = max(round(shares[3] * height), top + 1)
    return plane[top:bottom, left:right]


def _resized(plane: Pixels, size: tuple[int, int]) -> Pixels:
    """Halving first keeps every pixel's share, and is many times faster than one exact step."""
    while plane.shape[1] >= 2 * size[0] and plane.shape[0] >= 2 * size[1]:
        half = plane.shape[1] // 2, plane.shape[0] // 2
        plane = np.asarray(cv2.resize(plane, half, interpolation=cv2.INTER_LINEAR))
    return np.asarray(cv2.resize(plane, size, interpolation=cv2.INTER_LINEAR))
