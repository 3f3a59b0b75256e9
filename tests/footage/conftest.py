"""Drawn scenes and tiny ONNX models, so that most tests need no real data."""

from fractions import Fraction
from types import SimpleNamespace

import av
import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper
from scipy import ndimage

from reid_core.readers.discovery import find_sources
from reid_core.readers.reading import read
from reid_core.settings import Settings
from reid_core.vision import tracking

WIDTH, HEIGHT, BACKGROUND = 320, 160, 20
CLOTHES = {
    "red": ((220, 60, 60), (90, 90, 230)),
    "green": ((60, 200, 80), (240, 240, 240)),
    "yellow": ((230, 220, 70), (150, 80, 160)),
}


def draw(people):
    """A frame with a 24 x 64 figure for each (clothes, left, top)."""
    frame = np.full((HEIGHT + 200, WIDTH + 200, 3), BACKGROUND, np.uint8)
    for clothes, left, top in people:
        x, y = int(left) + 100, int(top) + 100
        frame[y : y + 32, x : x + 24], frame[y + 32 : y + 64, x : x + 24] = CLOTHES[clothes]
    return np.ascontiguousarray(frame[100:-100, 100:-100])


def film(path, scene, frames=50, rate=25, times=None, options=None, rotation=0):
    """Encode ``scene(frame index)``; ``times`` are in milliseconds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w", options=options) as file:
        stream = file.add_stream("libx264", rate, {"preset": "ultrafast", "crf": "12"})
        stream.width, stream.height = (HEIGHT, WIDTH) if rotation else (WIDTH, HEIGHT)
        stream.codec_context.time_base = Fraction(1, 1000) if times else Fraction(1, rate)
        if rotation:
            stream.set_display_rotation(rotation)
        for index in range(frames):
            picture = np.ascontiguousarray(np.rot90(draw(scene(index)), -rotation // 90))
            frame = av.VideoFrame.from_ndarray(picture, "rgb24")
            frame.pts = times[index] if times else index
            file.mux(stream.encode(frame))
        file.mux(stream.encode())
    return path


class BlobDetector:
    """Finds the drawn figures exactly, in place of a network."""

    size = (HEIGHT, WIDTH)
    calls = 0

    def __init__(self, settings):
        pass

    def __call__(self, picture):
        BlobDetector.calls += 1
        blobs = ndimage.find_objects(ndimage.label(picture.max(axis=2) > 100)[0])
        boxes = [(x.start, y.start, x.stop, y.stop) for y, x in blobs if y.stop - y.start > 20]
        return np.reshape(boxes, (-1, 4)).astype(np.float32), np.full(len(boxes), 0.9, np.float32)


def save_model(path, nodes, shape, constants=(), kind=TensorProto.FLOAT):
    graph = helper.make_graph(
        nodes,
        "model",
        [helper.make_tensor_value_info("images", kind, shape)],
        [helper.make_tensor_value_info("output", kind, None)],
        [onnx.numpy_helper.from_array(value, name) for name, value in dict(constants).items()],
    )
    onnx.save(
        helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8), path
    )
    return str(path)


def read_all(*inputs, **settings):
    settings = Settings(**{"embedder": {"model": "lomo"}} | settings)
    return [read(source, settings) for source in find_sources(list(map(str, inputs)), settings)]


@pytest.fixture
def kit():
    return SimpleNamespace(draw=draw, film=film, save_model=save_model, read=read_all)


@pytest.fixture
def blobs(monkeypatch):
    monkeypatch.setattr(tracking, "Detector", BlobDetector)
    monkeypatch.setattr(BlobDetector, "calls", 0)
    return BlobDetector


@pytest.fixture(scope="session")
def real_models(models):
    return {
        "embedder": {"model": str(models / "osnet_x0_25_msmt17.onnx")},
        "detector": {"model": str(models / "yolox_nano.onnx")},
    }
