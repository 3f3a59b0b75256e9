"""A re-identification network in ONNX, with the preprocessing that its graph asks for."""

import logging
from dataclasses import asdict, replace
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from reid_core._support import limits
from reid_core._support.files import File, read_bytes
from reid_core.settings.footage import EmbedderSettings
from reid_core.vision import models
from reid_core.vision.preprocessing import IMAGENET, Preprocessing

_log = logging.getLogger(__name__)

_STATED = {"colour", "scale", "mean", "deviation"}
# A graph that divides its input by more than this, or takes away more, expects values up to 255.
# For values up to 1, both are about 0.5 at most; for those up to 255 they are 57 or more.
_BYTE_SIZED = 10


class Network:
    """See `embedding.Descriptor`."""

    def __init__(self, settings: EmbedderSettings) -> None:
        self._name = settings.model
        self._model = models.load(settings.model, "embedder")
        self.size = self._model.size(settings.size)
        self.batch = self._model.batch
        found = _expected_by(self._model.file, self._model.input.name, self._model.takes_bytes)
        stated = settings.model_dump(include=_STATED, exclude_none=True)
        self.preprocessing = replace(found, **stated)
        self._normalises_inside = found != IMAGENET

    def describe(self, images: NDArray[np.uint8]) -> NDArray[np.float32]:
        """A vector for each of (images, height, width, 3) in RGB."""
        vectors = _pooled(self._model(self.preprocessing(images)))
        usable = np.isfinite(vectors).all() and vectors.any(axis=1).all()
        if not (usable and 2 <= vectors.shape[1] <= limits.DIMENSIONS):
            raise models.ModelError(
                f"The embedder {self._name} does not return one usable vector per crop. "
                "Check that it is a re-identification model, and the settings under [embedder]."
            )
        return vectors

    def record(self) -> dict[str, Any]:
        """Its content, its input's size and its preprocessing, as JSON values."""
        if self._normalises_inside:
            message = "The embedder %s normalises its own input. It is given %s."
            _log.warning(message, self._name, self.preprocessing)
        values = {"model": self._model.digest, **asdict(self.preprocessing), "size": self.size}
        return {
            key: list(each) if isinstance(each, tuple) else each for key, each in values.items()
        }


@lru_cache(maxsize=4)
def _expected_by(file: File, input_name: str, takes_bytes: bool) -> Preprocessing:
    """ImageNet's preprocessing, as nearly all use, unless the graph normalises for itself."""
    from reid_core.vision import graphs

    gain, offset, reverses = graphs.preamble(read_bytes(file.url), input_name)
    mean = -offset / gain
    # In every set of photographs that networks are trained on, red is brighter than blue.
    is_bgr = reverses if np.isclose(mean[0], mean[2]) else mean[0] < mean[2]
    as_they_are = Preprocessing("bgr" if is_bgr else "rgb")
    if takes_bytes or max(*np.abs(mean), *np.abs(1 / gain)) > _BYTE_SIZED:
        return as_they_are
    return replace(as_they_are, scale=255.0) if offset.any() else IMAGENET


def _pooled(outputs: list[NDArray[np.float32]]) -> NDArray[np.float32]:
    """The first output that is one vector an image, where others are maps or a token each."""
    vectors = [each for each in outputs if 1 < each[0].size == max(each.shape[1:], default=1)]
    chosen = (vectors or outputs)[0]
    return chosen.reshape(len(chosen), -1)
