"""Find, download and load ONNX models."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import xxhash
from numpy.typing import NDArray

from reid_core._support.errors import InputError
from reid_core._support.files import File, absolute, find_file, read_bytes

# These repositories also hold quantised copies, which are less accurate.
_PREFERRED = {
    "opencv/person_reid_youtureid": "person_reid_youtu_2021nov.onnx",
    "opencv/object_detection_yolox": "object_detection_yolox_2022nov.onnx",
}
_REMEDY = {
    "embedder": "Pass an ONNX file with --embedder FILE, or use --embedder lomo, which needs none.",
    "detector": "Pass a YOLOX file with --detector FILE, or your own tracks with --tracks DIR.",
}
_REPOSITORY = re.compile(r"(\w[\w.-]*/[\w.-]+(?<!\.onnx))(?:/(.+\.onnx))?")
_TYPES = {"tensor(float)": np.float32, "tensor(float16)": np.float16}


class ModelError(Exception):
    """A model cannot be had or used, which is no fault of the footage."""


@dataclass(frozen=True)
class Model:
    """A loaded network that takes a batch of colour images. Threads may share it."""

    name: str
    digest: str
    session: Any

    @property
    def _shape(self) -> list[int | None]:
        shape = [n if isinstance(n, int) and n > 0 else None for n in self._input.shape]
        return [shape[0], *shape[1:3]] if self._channels_last else [shape[0], *shape[2:]]

    @property
    def _input(self) -> Any:
        return self.session.get_inputs()[0]

    @property
    def _channels_last(self) -> bool:
        return bool(self._input.shape[3] == 3)

    @property
    def batch(self) -> int | None:
        """The number of images that it must be given at once, if that is fixed."""
        return self._shape[0]

    def size(self, otherwise: tuple[int, int]) -> tuple[int, int]:
        """The height and width that it takes."""
        _, height, width = self._shape
        return height or otherwise[0], width or otherwise[1]

    def __call__(self, images: NDArray[Any]) -> NDArray[np.float32]:
        """The first output for (images, height, width, 3); a fixed batch is filled up."""
        count = len(images)
        if not self._channels_last:
            images = images.transpose(0, 3, 1, 2)
        batch = np.zeros((self.batch or count, *images.shape[1:]), _TYPES[self._input.type])
        batch[:count] = images
        try:
            output = self.session.run(None, {self._input.name: batch})[0]
        except Exception as error:  # ONNX Runtime's errors share no base class
            raise ModelError(f"{self.name} fails on input of {batch.shape}: {error}") from None
        return np.asarray(output[:count], np.float32)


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


def load(location: str, role: str) -> Model:
    """The ``embedder`` or ``detector`` at a path, an S3 URL or a Hugging Face repository."""
    require("onnxruntime")
    try:
        return _load(find_file(absolute(location)) or _download(location))
    except (ModelError, InputError) as error:
        raise ModelError(f"The {role} {location} {error} {_REMEDY[role]}") from None


@lru_cache(maxsize=8)
def _digest(file: File) -> str:
    return xxhash.xxh3_128_hexdigest(read_bytes(file.url))


@lru_cache(maxsize=4)
def _load(file: File) -> Model:
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    # Frames side by side use cores better than threads within one frame, and give the same result.
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 4
    available = onnxruntime.get_available_providers()
    devices = ("CUDA", "MIGraphX", "ROCM", "CPU")
    providers = [name for kind in devices if (name := f"{kind}ExecutionProvider") in available]
    # By path where possible, so that weights in a file beside it are found.
    content = file.url if Path(file.url).is_file() else read_bytes(file.url)
    try:
        session = onnxruntime.InferenceSession(content, options, providers)
    except Exception as error:
        raise ModelError(f"is not an ONNX model that can be loaded ({error}).") from None
    inputs = session.get_inputs()
    if len(inputs) != 1 or len(inputs[0].shape) != 4 or inputs[0].type not in _TYPES:
        found = ", ".join(f"{each.type} {each.shape}" for each in inputs)
        raise ModelError(f"must take one batch of images as floats, but takes {found}.")
    return Model(Path(file.url).name, _digest(file), session)


@lru_cache(maxsize=8)
def _download(location: str) -> File:
    """Fetch on first use only: later runs need no network, and the weights never change."""
    parts = _REPOSITORY.fullmatch(location)
    if not parts or (parts[2] and Path(location.partition("/")[0]).is_dir()):
        raise ModelError("is not a file.")
    require("huggingface_hub")
    import huggingface_hub as hub

    repository, name = parts[1], parts[2] or _PREFERRED.get(parts[1])
    try:
        if name is None:
            names = [n for n in hub.list_repo_files(repository) if n.endswith(".onnx")]
            if len(names) != 1:
                raise LookupError(f"name one of its ONNX files, as {repository}/FILE: {names}")
            name = names[0]
        cached = hub.try_to_load_from_cache(repository, name)
        path = cached if isinstance(cached, str) else hub.hf_hub_download(repository, name)
    except Exception as error:  # the hub's own errors, and those of whichever HTTP client it uses
        reason = str(error).partition("\n")[0] or type(error).__name__
        raise ModelError(f"is not a file, and could not be downloaded ({reason}).") from None
    return File(str(path), 0, 0, "")
