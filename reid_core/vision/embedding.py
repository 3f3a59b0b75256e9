"""Describing a person's appearance as a vector."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from reid_core.settings.footage import EmbedderSettings
from reid_core.tracklets.table import unit_length
from reid_core.vision.embedders.lomo import Lomo
from reid_core.vision.embedders.network import Network

_BATCH = 8  # crops at once, where the descriptor takes any number; more are no faster on a CPU


class Descriptor(Protocol):
    """A kind of embedder."""

    @property
    def size(self) -> tuple[int, int]:
        """The height and width of the crops that it takes."""

    @property
    def batch(self) -> int | None:
        """The most crops that it takes at once, if there is a limit."""

    def describe(self, images: NDArray[np.uint8]) -> NDArray[np.float32]:
        """A vector of any length for each of (images, height, width, 3) in RGB."""

    def record(self) -> dict[str, Any]:
        """All that decides its vectors, as JSON values, and not where its file lies."""


BY_NAME: dict[str, Callable[[], Descriptor]] = {"lomo": Lomo}
"""The descriptors that need no model. Any other name is that of a `Network`."""


class Embedder:
    """Turns crops into unit vectors. ``size`` is the height and width that it takes them at."""

    def __init__(self, settings: EmbedderSettings) -> None:
        named = BY_NAME.get(settings.model)
        self.descriptor = named() if named else Network(settings)
        self.size = self.descriptor.size

    def resize(self, crop: Image.Image) -> NDArray[np.uint8]:
        """An RGB crop at the size that the embedder takes."""
        return np.asarray(crop.resize(self.size[::-1], Image.Resampling.BILINEAR))

    def __call__(
        self, crops: Sequence[NDArray[np.uint8]], mapper: Callable[..., Iterable[Any]] = map
    ) -> NDArray[np.float32]:
        """(crops, dimensions) for resized crops; ``mapper`` may spread the batches over threads."""
        step = self.descriptor.batch or _BATCH
        batches = [np.stack(crops[first : first + step]) for first in range(0, len(crops), step)]
        return unit_length(np.concatenate(list(mapper(self.descriptor.describe, batches))))

    def record(self) -> dict[str, Any]:
        """What a store keeps, so as to refuse other features. It is tried for its dimensions."""
        plain = self.resize(Image.new("RGB", (1, 1), (90, 120, 150)))
        return self.descriptor.record() | {"dimensions": int(self([plain]).shape[1])}
