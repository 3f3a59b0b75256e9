"""A decoded frame, and the pictures that are cut from it.

Boxes are in the pixels of the *upright* frame: the stored picture, turned and mirrored as a player
would show it, but never stretched. Trackers and MOTChallenge files use the same pixels.
"""

import re
from dataclasses import dataclass, field
from functools import cache, cached_property
from itertools import count

import av
import cv2
import numpy as np
from av.video.reformatter import ColorRange, Colorspace, VideoReformatter
from numpy.typing import NDArray

from reid_core.vision.boxes import Rectangle

Pixels = NDArray[np.uint8]

_EIGHT_BIT_PLANES = re.compile(r"yuvj?4\d\dp")
# The shares of red and blue in luma: BT.601's, unless a frame names BT.709 or BT.2020 by number.
_BT601 = 0.299, 0.114
_LUMA_SHARES = {1: (0.2126, 0.0722), 9: (0.2627, 0.0593)}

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
        yuv = cv2.merge([plane.resized(shares, stored_size) for plane in self._planes])
        is_full_range = self._yuv.color_range == ColorRange.JPEG or "j" in self._yuv.format.name
        rgb = cv2.transform(yuv, _to_rgb(self._yuv.colorspace, is_full_range))
        return self.geometry.upright(np.asarray(rgb, np.uint8))

    def grey(self, size: tuple[int, int]) -> Pixels:
        """Its upright luma plane at ``size``, a width and a height. Nothing is converted."""
        stored_size = size[::-1] if self.geometry.transposed else size
        luma = self._planes[0].resized((0, 0, 1, 1), stored_size)
        return np.ascontiguousarray(self.geometry.upright(luma))

    @cached_property
    def _yuv(self) -> av.VideoFrame:
        if _EIGHT_BIT_PLANES.fullmatch(self.decoded.format.name):
            return self.decoded
        return VideoReformatter().reformat(
            self.decoded, format="yuv444p", dst_colorspace=Colorspace.ITU601, threads=1
        )

    @cached_property
    def _planes(self) -> list["_Pyramid"]:
        """The decoder's own memory, without the padding at the end of each row."""
        padded = [(np.frombuffer(memoryview(each), np.uint8), each) for each in self._yuv.planes]
        return [_Pyramid(data.reshape(each.height, -1)[:, : each.width]) for data, each in padded]


class _Pyramid:
    """A plane and its halvings, each made once for all the pictures that are cut from a frame.

    Halving keeps every pixel's share, and is many times faster than one exact step.
    """

    def __init__(self, plane: Pixels) -> None:
        self._levels = [plane]

    def resized(self, shares: Rectangle, size: tuple[int, int]) -> Pixels:
        """The part within these shares of its width and height, at a width and a height."""
        for level in count():
            height, width = self._levels[level].shape
            part = _cut(self._levels[level], shares)
            if part.shape[1] < 2 * size[0] or part.shape[0] < 2 * size[1]:
                break
            if level + 1 == len(self._levels):
                half = cv2.resize(self._levels[level], (width // 2, height // 2))
                self._levels.append(np.asarray(half))
        return np.asarray(cv2.resize(part, size))


def _cut(plane: Pixels, shares: Rectangle) -> Pixels:
    """The part of a plane within these shares of its width and height: at least one pixel."""
    height, width = plane.shape
    left = min(round(shares[0] * width), width - 1)
    top = min(round(shares[1] * height), height - 1)
    right = max(round(shares[2] * width), left + 1)
    bottom = max(round(shares[3] * height), top + 1)
    return plane[top:bottom, left:right]


@cache
def _to_rgb(colorspace: int, is_full_range: bool) -> NDArray[np.float32]:
    """The (3, 4) affine map from Y, U and V to R, G and B, as ITU-T H.273 defines it."""
    red, blue = _LUMA_SHARES.get(colorspace, _BT601)
    to_yuv = np.array([[red, 1 - red - blue, blue]] * 3)
    to_yuv[1] = ([0, 0, 1] - to_yuv[0]) / (2 - 2 * blue)
    to_yuv[2] = ([1, 0, 0] - to_yuv[0]) / (2 - 2 * red)
    spans, black = ((255, 255, 255), 0) if is_full_range else ((219, 224, 224), 16)
    linear = np.linalg.inv(to_yuv) * 255 / np.array(spans)
    return np.asarray(np.c_[linear, -linear @ [black, 128, 128]], np.float32)
