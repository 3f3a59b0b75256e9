"""Describe a person's appearance as a vector."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from reid_core._support import limits
from reid_core.settings.footage import EmbedderSettings
from reid_core.tracklets.table import unit_length
from reid_core.vision import lomo, models

_BATCH = 8


class Embedder:
    """LOMO or an ONNX model, with its preprocessing."""

    def __init__(self, settings: EmbedderSettings) -> None:
        self._settings = settings
        self._model = None if settings.model == "lomo" else models.load(settings.model, "embedder")
        self.size, self._batch = lomo.SIZE, _BATCH
        if self._model:
            self.size, self._batch = self._model.size(settings.size), self._model.batch or _BATCH

    def resize(self, crop: Image.Image) -> NDArray[np.uint8]:
        """An RGB crop at the size that the embedder takes."""
        return np.asarray(crop.resize(self.size[::-1], Image.Resampling.BILINEAR))

    def __call__(
        self, crops: Sequence[NDArray[np.uint8]], mapper: Callable[..., Iterable[Any]] = map
    ) -> NDArray[np.float32]:
        """Unit vectors for resized crops; ``mapper`` may spread the batches over threads."""
        batches = [
            crops[first : first + self._batch] for first in range(0, len(crops), self._batch)
        ]
        return np.concatenate(list(mapper(self._embed, batches)))

    def record(self) -> dict[str, Any]:
        """All that decides its output, and not where its file lies. It is tried for its width."""
        record: dict[str, Any] = {"model": "lomo"}
        if self._model:
            record = self._settings.model_dump(mode="json")
            record |= {"model": self._model.digest, "size": list(self.size)}
        grey = self.resize(Image.new("RGB", (1, 1), (90, 120, 150)))
        return record | {"dimensions": int(self([grey]).shape[1])}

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
