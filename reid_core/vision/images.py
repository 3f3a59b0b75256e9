"""Opening pictures, and making thumbnails."""

import io
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from reid_core._support import limits
from reid_core._support.errors import InputError, naming, parsing
from reid_core._support.files import absolute, find_file, read_bytes

IMAGE_BYTES = 2**28
_FORMATS = ("JPEG", "PNG", "BMP", "WEBP", "TIFF", "GIF", "PPM", "AVIF")
_THUMBNAIL = (64, 128)


def read_image(url: str | Path) -> Image.Image:
    """The picture at a path or URL."""
    with naming(str(url)):
        if not (file := find_file(absolute(url))):
            raise InputError("There is no such image. Check the path.")
        limits.check(file.size, IMAGE_BYTES, "bytes", "Give a picture of one person.")
        return open_image(read_bytes(file.url))


def open_image(data: bytes) -> Image.Image:
    """An upright RGB image, from any common type and colour mode."""
    with parsing("an image", SyntaxError, Image.DecompressionBombError):
        image: Image.Image = Image.open(io.BytesIO(data), formats=_FORMATS)
    limits.check(image.width * image.height, limits.PIXELS, "pixels", "Crop it to one person.")
    with parsing("an image", SyntaxError):
        image = ImageOps.exif_transpose(image)  # This reads the pixels, too.
    if image.mode.startswith(("I", "F")):  # Pillow would clip these at 255.
        values = np.asarray(image, np.float32)
        peak = values.max()
        white = 1 if peak <= 1 else 255 if peak <= 255 else max(peak, 65535)
        image = Image.fromarray((values * (255 / white)).round().clip(0).astype(np.uint8))
    return (image.convert("RGBA") if image.mode == "P" else image).convert("RGB")


def thumbnail(crop: NDArray[np.uint8]) -> bytes:
    """A small JPEG of a crop."""
    output = io.BytesIO()
    small = Image.fromarray(crop).resize(_THUMBNAIL, Image.Resampling.BILINEAR)
    small.save(output, "JPEG", quality=75, optimize=True)
    return output.getvalue()
