"""Finding, loading and running ONNX models."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import lru_cache
from importlib import import_module
from pathlib import Path
from typing import Any, Literal

import numpy as np
import xxhash
from numpy.typing import NDArray

from reid_core._support.errors import InputError
from reid_core._support.files import File, absolute, find_file, read_bytes
from reid_core.vision import hub

_REMEDY = {
    "embedder": "Pass an ONNX file with --embedder FILE, or use --embedder lomo, which needs none.",
    "detector": "Pass an ONNX file with --detector FILE, or your own tracks with --tracks DIR.",
}
_TYPES = {"tensor(float)": np.float32, "tensor(float16)": np.float16, "tensor(uint8)": np.uint8}
_DEVICES = ("CUDA", "MIGraphX", "ROCM", "CPU")  # in order of preference


class ModelError(Exception):
    """A model cannot be had or used, which is no fault of the footage."""


@dataclass(frozen=True)
class Model:
    """A loaded network that takes a batch of colour images. Threads may share it."""

    file: File
    session: Any

    @property
    def digest(self) -> str:
        """A name for its content."""
        return _digest(self.file)

    @property
    def input(self) -> Any:
        """ONNX Runtime's description of its one input."""
        return self.session.get_inputs()[0]

    @property
    def takes_bytes(self) -> bool:
        """Whether its input is whole numbers from 0 to 255, which cannot be normalised."""
        return _TYPES[self.input.type] is np.uint8

    @property
    def batch(self) -> int | None:
        """The number of images that it must be given at once, if that is fixed."""
        return self._fixed[0]

    @property
    def metadata(self) -> dict[str, str]:
        """What its exporter noted in the file."""
        return dict(self.session.get_modelmeta().custom_metadata_map)

    def size(self, otherwise: tuple[int, int]) -> tuple[int, int]:
        """The height and width that it takes, or ``otherwise`` where it leaves them free."""
        _, height, width = self._fixed
        return height or otherwise[0], width or otherwise[1]

    def resized(self, size: tuple[int, int]) -> "Model":
        """The same weights for images of another height and width. Not every graph then runs."""
        if self.size(size) == size:
            return self
        if self._channels_last:
            raise ModelError("takes images of one size only.")
        from reid_core.vision import graphs

        content = graphs.resized(read_bytes(self.file.url), self.size(size), size)
        return replace(self, session=_session(content))

    def __call__(self, images: NDArray[Any]) -> list[NDArray[np.float32]]:
        """Every output for (images, height, width, 3). A fixed batch is filled up with zeros."""
        count = len(images)
        if not self._channels_last:
            images = images.transpose(0, 3, 1, 2)
        if missing := (self.batch or count) - count:
            images = np.concatenate([images, np.zeros((missing, *images.shape[1:]), images.dtype)])
        batch = np.ascontiguousarray(images, _TYPES[self.input.type])
        try:
            outputs = self.session.run(None, {self.input.name: batch})
        except Exception as error:  # ONNX Runtime's errors share no base class
            name = Path(self.file.url).name
            raise ModelError(f"{name} fails on input of {batch.shape}: {error}") from None
        return [np.atleast_1d(np.asarray(output, np.float32))[:count] for output in outputs]

    @property
    def _channels_last(self) -> bool:
        return bool(self.input.shape[3] == 3)

    @property
    def _fixed(self) -> list[int | None]:
        """The batch, height and width, each None if it is free."""
        shape = [n if isinstance(n, int) and n > 0 else None for n in self.input.shape]
        return shape[:3] if self._channels_last else [shape[0], *shape[2:]]


@contextmanager
def explained() -> Iterator[None]:
    """Outside a source's reading, where no file could be blamed, it is the user's to put right."""
    try:
        yield
    except ModelError as error:
        raise InputError(str(error)) from None


def require(module: str, extra: str = "video") -> None:
    """Import a module of one of our extras, with telemetry off, or say how to install it."""
    os.environ.update(ORT_DISABLE_TELEMETRY="1", HF_HUB_DISABLE_TELEMETRY="1")
    try:
        import_module(module)
    except ImportError as error:
        remedy = f"Install reidnet[{extra}]: in its folder, run pip install '.[{extra}]'"
        if "cannot open shared object" in str(error):  # Another package brought desktop OpenCV.
            remedy = (
                "Install that library, or: pip install --force-reinstall opencv-python-headless"
            )
        raise ModelError(f"This needs {module} ({error}). {remedy}") from None


def identify(location: str) -> str:
    """A name for a model that needs no download, and survives moving its file."""
    file = find_file(absolute(location))
    return _digest(file) if file else location


def load(location: str, role: Literal["embedder", "detector"]) -> Model:
    """The model at a path, an S3 URL or a Hugging Face repository."""
    require("onnxruntime")
    require("onnx")
    try:
        return _load(find_file(absolute(location)) or _download(location))
    except (ModelError, InputError, hub.HubError) as error:
        raise ModelError(f"The {role} {location} {error} {_REMEDY[role]}") from None


@lru_cache(maxsize=8)
def _digest(file: File) -> str:
    return xxhash.xxh3_128_hexdigest(read_bytes(file.url))


@lru_cache(maxsize=8)
def _download(location: str) -> File:
    if not hub.is_repository(location):
        raise ModelError("is not a file.")
    require("huggingface_hub")
    return File(str(hub.download(location)), 0, 0, "")


@lru_cache(maxsize=4)
def _load(file: File) -> Model:
    # By path where possible, so that weights in a file beside it are found.
    session = _session(file.url if Path(file.url).is_file() else read_bytes(file.url))
    inputs = session.get_inputs()
    if len(inputs) != 1 or len(inputs[0].shape) != 4 or inputs[0].type not in _TYPES:
        found = ", ".join(f"{each.type} {each.shape}" for each in inputs)
        raise ModelError(f"must take one batch of images, as floats or bytes, but takes {found}.")
    return Model(file, session)


def _session(model: str | bytes) -> Any:
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    # Videos side by side use cores better than threads within one frame, and give the same result.
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 4
    available = onnxruntime.get_available_providers()
    providers = [name for kind in _DEVICES if (name := f"{kind}ExecutionProvider") in available]
    try:
        return onnxruntime.InferenceSession(model, options, providers)
    except Exception as error:
        raise ModelError(f"is not an ONNX model that can be loaded ({error}).") from None
