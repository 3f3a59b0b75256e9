"""Describe a person's appearance as a vector."""

import io
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from reid_core import limits
from reid_core.errors import InputError
from reid_core.readers.faults import naming, parsing
from reid_core.readers.listing import find_file, read_bytes
from reid_core.settings import Settings
from reid_core.settings.footage import EmbedderSettings
from reid_core.store.files import absolute
from reid_core.tracklets import unit_length
from reid_core.vision import lomo, models

IMAGE_BYTES = 2**28
_IMAGE_PIXELS = 2**26
_FORMATS = ("JPEG", "PNG", "BMP", "WEBP", "TIFF", "GIF", "PPM", "AVIF", "JPEG2000")
_THUMBNAIL = (64, 128)
_BATCH = 8


class Embedder:
    """LOMO or an ONNX model, with its preprocessing.

    Attributes
    ----------
    record : all that decides its output, and not where its file lies.
    """

    def __init__(self, settings: EmbedderSettings) -> None:
        self._settings = settings
        self._model = None if settings.model == "lomo" else models.load(settings.model, "embedder")
        self.record: dict[str, Any] = {"model": "lomo"}
        self._size, self._batch = lomo.SIZE, _BATCH
        if self._model:
            self._size, self._batch = self._model.size(settings.size), self._model.batch or _BATCH
            self.record = settings.model_dump(mode="json")
            self.record |= {"model": self._model.digest, "size": list(self._size)}

    def resize(self, crop: Image.Image) -> NDArray[np.uint8]:
        """An RGB crop at the size that the embedder takes."""
        return np.asarray(crop.resize(self._size[::-1], Image.Resampling.BILINEAR))

    def __call__(
        self, crops: Sequence[NDArray[np.uint8]], mapper: Callable[..., Iterable[Any]] = map
    ) -> NDArray[np.float32]:
        """Unit vectors for resized crops; ``mapper`` may spread the batches over threads."""
        batches = [
            crops[first : first + self._batch] for first in range(0, len(crops), self._batch)
        ]
        return np.concatenate(list(mapper(self._embed, batches)))

    def dimensions(self) -> int:
        """The length of its vectors, found by trying it."""
        grey = Image.new("RGB", _THUMBNAIL, (90, 120, 150))
        return int(self([self.resize(grey)]).shape[1])

    def _embed(self, crops: Sequence[NDArray[np.uint8]]) -> NDArray[np.float32]:
        images, settings = np.stack(crops), self._settings
        if self._model is None:
            return unit_length(lomo.describe(images))
        # One long row of repeats, as NumPy is slow to broadcast over an axis of three.
        mean = np.tile(np.array(settings.mean, np.float32), images.shape[2])
        deviation = np.tile(np.array(settings.deviation, np.float32), images.shape[2])
        ordered = images[..., ::-1] if settings.colour == "bgr" else images
        rows = ordered.reshape(-1, len(mean)).astype(np.float32)
        rows /= settings.scale
        rows -= mean
        rows /= deviation
        vectors = self._model(rows.reshape(images.shape)).reshape(len(images), -1)
        usable = np.isfinite(vectors).all() and vectors.any(axis=1).all()
        if not (usable and 2 <= vectors.shape[1] <= limits.DIMENSIONS):
            raise models.ModelError(
                f"The embedder {settings.model} does not return one usable vector per crop. "
                "Check that it is a re-identification model, and the settings under [embedder]."
            )
        return unit_length(vectors)


def embed_image(url: str | Path, settings: Settings) -> NDArray[np.float32]:
    """The unit vector of a picture of one person."""
    with naming(str(url)):
        if not (file := find_file(absolute(url))):
            raise InputError("There is no such image. Check the path.")
        limits.check(file.size, IMAGE_BYTES, "bytes", "Give a picture of one person.")
        crop = open_image(read_bytes(file.url))
    with models.explained():
        embedder = Embedder(settings.embedder)
        return np.asarray(embedder([embedder.resize(crop)])[0])


def open_image(data: bytes) -> Image.Image:
    """An upright RGB image, from any common type and colour mode."""
    with parsing("an image"):
        image: Image.Image = Image.open(io.BytesIO(data), formats=_FORMATS)
        limits.check(image.width * image.height, _IMAGE_PIXELS, "pixels", "Crop it to one person.")
        image = ImageOps.exif_transpose(image)
        if image.mode.startswith(("I", "F")):  # Pillow would clip these at 255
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
