"""Local Maximal Occurrence features (Liao et al., CVPR 2015), which need no model."""

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

_STRIDE = 5  # a window is 10 x 10 pixels: two by two cells of this size
_TAU = 0.3  # the paper's tolerance for SILTP
_SIGMAS = (5, 20)  # and its scales for Retinex, in pixels


class Lomo:
    """See `embedding.Descriptor`."""

    size = (128, 48)
    batch = None

    def describe(self, images: NDArray[np.uint8]) -> NDArray[np.float32]:
        """A vector for each of (images, 128, 48, 3) in RGB."""
        return describe(images)

    def record(self) -> dict[str, Any]:
        """It has nothing to choose."""
        return {"model": "lomo"}


def describe(images: NDArray[np.uint8]) -> NDArray[np.float32]:
    """26,960 values for each of (images, 128, 48, 3) in RGB.

    Three blocks, each of unit length: 8 x 8 x 8 HSV bins after Retinex, and SILTP at radii 3
    and 5. A block holds, for each row of windows at three scales, log(1 + the largest count of
    each bin along that row).
    """
    planes = images.transpose(0, 3, 1, 2).astype(np.float32)
    grey = 0.299 * planes[:, 0] + 0.587 * planes[:, 1] + 0.114 * planes[:, 2]
    blocks = [
        [_maximal_occurrence(_hsv_bins(level), 512) for level in _pyramid(_retinex(planes))],
        [_maximal_occurrence(_siltp(level, 3), 81) for level in _pyramid(grey)],
        [_maximal_occurrence(_siltp(level, 5), 81) for level in _pyramid(grey)],
    ]
    logs = [np.log1p(np.hstack(block), dtype=np.float32) for block in blocks]
    return np.hstack([block / np.linalg.norm(block, axis=1, keepdims=True) for block in logs])


def _retinex(planes: NDArray[Any]) -> NDArray[Any]:
    """Each pixel against its surround, stretched so that two deviations span 0 to 1."""
    light = planes + 1
    height, width = planes.shape[-2:]
    surrounds = [_blur(height, sigma) @ light @ _blur(width, sigma).T for sigma in _SIGMAS]
    ratio = np.log(light) - sum(map(np.log, surrounds)) / len(_SIGMAS)
    ratio -= ratio.mean(axis=(1, 2, 3), keepdims=True)
    spread = np.maximum(ratio.std(axis=(1, 2, 3), keepdims=True), 1e-3)
    return np.asarray(np.clip(0.5 + ratio / (4 * spread), 0, 1))


@cache
def _blur(length: int, sigma: float) -> NDArray[np.float32]:
    """A Gaussian filter as a matrix, weighing only pixels inside the image."""
    weights = np.exp(-0.5 * ((np.arange(length)[:, None] - np.arange(length)) / sigma) ** 2)
    weights[weights < 1e-12] = 0  # denormal numbers are slow
    return np.asarray(weights / weights.sum(axis=1, keepdims=True), np.float32)


def _pyramid(image: NDArray[Any]) -> list[NDArray[Any]]:
    levels = [image]
    for _ in range(2):
        rows = levels[-1][..., ::2, :] + levels[-1][..., 1::2, :]
        levels.append((rows[..., ::2] + rows[..., 1::2]) / 4)
    return levels


def _hsv_bins(planes: NDArray[Any]) -> NDArray[Any]:
    red, green, blue = planes[:, 0], planes[:, 1], planes[:, 2]
    value = planes.max(axis=1)
    chroma = value - planes.min(axis=1)
    sixths = np.select(
        [value == red, value == green], [green - blue, blue - red + 2 * chroma],
        red - green + 4 * chroma,
    ) / np.maximum(chroma, 1e-9)  # fmt: skip
    hue = sixths / 6 + (sixths < 0)
    channels = (hue, chroma / np.maximum(value, 1e-9), value)
    h, s, v = (np.minimum((channel * 8).astype(np.int16), 7) for channel in channels)
    return np.asarray(h * 64 + s * 8 + v)


def _siltp(grey: NDArray[Any], radius: int) -> NDArray[Any]:
    """Whether each of four neighbours is brighter, darker or within tau, as a number in base 3."""
    _, height, width = grey.shape
    padded = np.pad(grey, ((0, 0), (radius, radius), (radius, radius)), mode="edge")
    upper, lower = (1 + _TAU) * grey, (1 - _TAU) * grey
    codes = np.zeros(grey.shape, np.uint8)
    for top, left in ((radius, 2 * radius), (0, radius), (radius, 0), (2 * radius, radius)):
        neighbour = padded[:, top : top + height, left : left + width]
        codes = codes * 3 + (neighbour < lower) + np.uint8(2) * (neighbour > upper)
    return codes


def _maximal_occurrence(codes: NDArray[Any], bins: int) -> NDArray[Any]:
    count, down, across = len(codes), codes.shape[1] // _STRIDE, codes.shape[2] // _STRIDE
    cell = np.arange(count * down * across).reshape(count, down, across) * bins
    slots = cell.repeat(_STRIDE, 1).repeat(_STRIDE, 2)
    slots += codes[:, : down * _STRIDE, : across * _STRIDE]
    cells = np.bincount(slots.ravel(), minlength=cell.size * bins).astype(np.uint8)
    cells = cells.reshape(count, down, across, bins)
    strips = cells[:, :-1] + cells[:, 1:]
    return np.asarray((strips[:, :, :-1] + strips[:, :, 1:]).max(axis=2).reshape(count, -1))
