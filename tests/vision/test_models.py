import colorsys
import hashlib
import http.server
import os
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
from onnx import TensorProto
from onnx.helper import make_node
from PIL import Image
from scipy import ndimage

from reid_core._support.errors import InputError
from reid_core._support.files import File
from reid_core.readers.crop_folders import CropFolder, FolderContext
from reid_core.readers.reading import prepare, read
from reid_core.settings import Settings
from reid_core.settings.footage import EmbedderSettings
from reid_core.settings.loading import overrides
from reid_core.vision import hub, models
from reid_core.vision.embedders import lomo
from reid_core.vision.embedding import Embedder

MEAN_COLOUR = [make_node("GlobalAveragePool", ["images"], ["output"])]
CROPS = CropFolder(
    "a",
    "a",
    (File("a", 0, 0, ""),),
    FolderContext(crops=8, thumbnails=True, camera="1", tracklet="1"),
)


def unit(values):
    return np.asarray(values) / np.linalg.norm(values)


@pytest.mark.parametrize(
    ("shape", "kind"),
    [
        ([1, 3, 64, 32], TensorProto.FLOAT),
        ([4, 3, 64, 32], TensorProto.FLOAT),
        (["n", 3, "h", "w"], TensorProto.FLOAT),
        (["n", 3, 64, 32], TensorProto.FLOAT16),
        (["n", 64, 32, 3], TensorProto.FLOAT),
    ],
)
def test_any_batch_size_layout_and_precision(tmp_path, kit, shape, kind):
    axes = [1, 2] if shape[3] == 3 else [2, 3]
    nodes = [make_node("ReduceMean", ["images"], ["output"], axes=axes)]
    embedder = Embedder(
        EmbedderSettings(model=kit.save_model(tmp_path / "m.onnx", nodes, shape, kind=kind))
    )
    colours = np.random.default_rng(0).integers(0, 256, (11, 3))
    crops = [embedder.resize(Image.new("RGB", (9, 30), tuple(colour))) for colour in colours]
    expected = [unit((c / 255 - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)) for c in colours]
    np.testing.assert_allclose(embedder(crops), expected, atol=2e-3)


def test_preprocessing_is_applied_and_recorded_but_the_path_is_not(tmp_path, kit):
    path = kit.save_model(tmp_path / "m.onnx", MEAN_COLOUR, [1, 3, 64, 32])
    caffe = {"model": path, "colour": "bgr", "scale": 1, "mean": (5, 0, 0), "deviation": (1, 1, 2)}
    embedder = Embedder(EmbedderSettings(**caffe))
    [vector] = embedder([embedder.resize(Image.new("RGB", (9, 30), (10, 20, 70)))])
    np.testing.assert_allclose(vector, unit([65, 20, 5]), atol=1e-6)
    moved = str(shutil.copy(path, tmp_path / "moved.onnx"))
    other = kit.save_model(tmp_path / "other.onnx", MEAN_COLOUR, [2, 3, 64, 32])
    choices = [{"model": path}, {"model": moved}, {"model": other}, caffe]
    first, *others = (prepare(Settings(embedder=choice), [CROPS]) for choice in choices)
    assert [record == first for record in others] == [True, False, False]


MEAN, DEVIATION = np.float32([123.675, 116.28, 103.53]), np.float32([58.395, 57.12, 57.375])


@pytest.mark.parametrize(
    ("steps", "kind", "colour", "scale"),
    [
        ([("Sub", MEAN), ("Div", DEVIATION)], TensorProto.FLOAT, "rgb", 1),
        ([("Sub", MEAN), ("Div", DEVIATION)], TensorProto.UINT8, "rgb", 1),
        ([("Sub", MEAN / 255), ("Div", DEVIATION / 255)], TensorProto.FLOAT, "rgb", 255),
        ([("Mul", 1 / DEVIATION), ("Add", -MEAN / DEVIATION)], TensorProto.FLOAT, "rgb", 1),
        ([("Gather", None), ("Sub", MEAN), ("Div", DEVIATION)], TensorProto.FLOAT, "bgr", 1),
        (
            [("Sub", MEAN[::-1]), ("Gather", None), ("Div", DEVIATION)],
            TensorProto.FLOAT,
            "bgr",
            1,
        ),
    ],
)
def test_an_embedder_that_normalises_inside_gives_the_same_vectors(
    tmp_path, kit, caplog, steps, kind, colour, scale
):
    nodes, constants = [make_node("Cast", ["images"], ["x0"], to=TensorProto.FLOAT)], {}
    for n, (operation, values) in enumerate(steps):
        reverses = operation == "Gather"
        constants[f"c{n}"] = np.array([2, 1, 0]) if reverses else values.reshape(3, 1, 1)
        axis = {"axis": 1} if reverses else {}
        nodes.append(make_node(operation, [f"x{n}", f"c{n}"], [f"x{n + 1}"], **axis))
    nodes.append(make_node("GlobalAveragePool", [f"x{len(steps)}"], ["output"]))
    path = kit.save_model(tmp_path / "m.onnx", nodes, [1, 3, 64, 32], constants, kind)
    embedder = Embedder(EmbedderSettings(model=path))
    [vector] = embedder([embedder.resize(Image.new("RGB", (9, 30), (10, 90, 200)))])
    np.testing.assert_allclose(vector, unit(([10, 90, 200] - MEAN) / DEVIATION), atol=1e-5)
    record = embedder.record()
    assert (record["colour"], record["scale"], record["mean"]) == (colour, scale, [0, 0, 0])
    assert f"It is given {colour.upper()} from 0 to {255 // scale}." in caplog.text


def test_of_several_outputs_the_pooled_one_is_taken(tmp_path, kit):
    nodes = [make_node("Identity", ["images"], ["maps"]), *MEAN_COLOUR]
    path = kit.save_model(tmp_path / "m.onnx", nodes, [1, 3, 64, 32], outputs=["maps", "output"])
    assert Embedder(EmbedderSettings(model=path)).record()["dimensions"] == 3


@pytest.mark.parametrize("content", [None, b"not a model"])
def test_a_bad_model_is_the_users_error_but_no_files_fault(tmp_path, content):
    if content:
        (tmp_path / "m.onnx").write_bytes(content)
    settings = Settings(embedder={"model": str(tmp_path / "m.onnx")})
    with pytest.raises(InputError, match=r"m\.onnx is not .* --embedder lomo"):
        prepare(settings, [CROPS])
    with pytest.raises(models.ModelError):
        read(CROPS, settings)


def test_a_model_in_nobodys_home_folder_is_no_file():
    settings = Settings(**overrides(assignments=["embedder.model=~models/x.onnx"]))
    with pytest.raises(InputError, match="is not a file"):
        prepare(settings, [CROPS])


def test_without_the_video_extra_lomo_still_works(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(InputError, match=r"reidnet\[video\]"):
        prepare(Settings(), [CROPS])
    assert prepare(Settings(embedder={"model": "lomo"}), [CROPS])["dimensions"] == 26960


def test_a_model_is_downloaded_once_and_a_failure_gives_the_remedy(tmp_path, kit):
    model = Path(kit.save_model(tmp_path / "m.onnx", MEAN_COLOUR, [1, 3, 64, 32])).read_bytes()
    requests = []

    class Hub(http.server.BaseHTTPRequestHandler):
        def do_HEAD(self):
            requests.append((self.command, self.path))
            self.send_response(200 if self.path == "/some/reid/resolve/main/m.onnx" else 404)
            for header in {
                "X-Repo-Commit": "a" * 40,
                "ETag": '"b"',
                "Content-Length": len(model),
            }.items():
                self.send_header(*header)
            self.end_headers()

        def do_GET(self):
            self.do_HEAD()
            self.wfile.write(model)

    script = (
        "from reid_core.vision import models\n"
        "print(models.load('some/reid/m.onnx', 'embedder').digest)\n"
        "models.load('opencv/person_reid_youtureid', 'embedder')"
    )
    with http.server.HTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        hub = {"HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}", "HF_HOME": str(tmp_path)}
        env = {key: value for key, value in os.environ.items() if not key.startswith("HF_")} | hub
        for _ in range(2):
            run = subprocess.run(
                [sys.executable, "-c", script], env=env, capture_output=True, text=True
            )
            assert run.stdout.strip() == models.identify(str(tmp_path / "m.onnx"))
            assert "--embedder FILE, or use --embedder lomo" in run.stderr
        server.shutdown()
    assert [method for method, path in requests if "some/reid" in path].count("GET") == 1


@pytest.mark.slow
def test_downloading_from_the_real_hub():
    """The model is for text, so being refused for its inputs shows that it arrived and loaded."""
    with pytest.raises(models.ModelError) as error:
        models.load("Xenova/all-MiniLM-L6-v2/onnx/model.onnx", "embedder")
    if "could not be downloaded" in str(error.value):
        pytest.skip("the hub cannot be reached")
    assert "must take one batch of images" in str(error.value)


def test_a_pinned_model_must_have_its_hash(tmp_path, monkeypatch):
    (path := tmp_path / "m.onnx").write_bytes(b"weights")
    monkeypatch.setattr("huggingface_hub.try_to_load_from_cache", lambda *_: str(path))
    monkeypatch.setitem(
        hub.RELEASES, "a/b", hub.Release("m.onnx", hashlib.sha256(b"weights").hexdigest())
    )
    assert hub.download("a/b") == path
    for default in (Settings().detector.model, Settings().embedder.model, "a/b/m.onnx"):
        path.write_bytes(b"other weights")
        with pytest.raises(hub.HubError, match="its SHA-256 is"):
            hub.download(default)


def test_the_default_detector_is_the_one_that_is_measured(data):
    release = hub.RELEASES[Settings().detector.model]
    content = (data.parent / "models" / release.name).read_bytes()
    assert hashlib.sha256(content).hexdigest() == release.sha256


def test_a_repository_without_an_onnx_file_is_told_so(monkeypatch):
    monkeypatch.setattr("huggingface_hub.list_repo_files", lambda _: ["model.safetensors"])
    with pytest.raises(models.ModelError, match="some/weights has no ONNX file"):
        models.load("some/weights", "embedder")


def naive_lomo(image):
    """The paper's description, pixel by pixel and window by window."""
    light = image + 1.0
    ratio = np.log(light)
    for sigma in (5, 20):
        blur = {"sigma": (sigma, sigma, 0), "mode": "constant", "truncate": 7}
        weight = ndimage.gaussian_filter(np.ones_like(light), **blur)
        ratio -= np.log(ndimage.gaussian_filter(light, **blur) / weight) / 2
    colour = np.clip(0.5 + (ratio - ratio.mean()) / (4 * ratio.std()), 0, 1)

    def hsv(picture, y, x):
        h, s, v = (min(int(8 * value), 7) for value in colorsys.rgb_to_hsv(*picture[y, x]))
        return 64 * h + 8 * s + v

    def siltp(radius):
        def code(picture, y, x):
            total, (height, width) = 0, picture.shape
            for down, right in ((0, radius), (-radius, 0), (0, -radius), (radius, 0)):
                other = picture[
                    min(max(y + down, 0), height - 1), min(max(x + right, 0), width - 1)
                ]
                digit = 2 if other > 1.3 * picture[y, x] else int(other < 0.7 * picture[y, x])
                total = 3 * total + digit
            return total

        return code

    grey, blocks = image @ [0.299, 0.587, 0.114], []
    for picture, code, bins in ((colour, hsv, 512), (grey, siltp(3), 81), (grey, siltp(5), 81)):
        rows = []
        for _ in range(3):
            height, width = picture.shape[:2]
            codes = np.array([[code(picture, y, x) for x in range(width)] for y in range(height)])
            for top in range(0, height - 9, 5):
                windows = [codes[top : top + 10, x : x + 10] for x in range(0, width - 9, 5)]
                rows.append(np.max([np.bincount(w.ravel(), minlength=bins) for w in windows], 0))
            picture = sum(picture[y::2, x::2] for y in (0, 1) for x in (0, 1)) / 4
        blocks.append(unit(np.log1p(np.ravel(rows))))
    return np.concatenate(blocks)


def test_lomo_matches_a_naive_transcription():
    noise = np.random.default_rng(0).normal(size=(2, 128, 48, 3))
    images = (128 + 400 * ndimage.gaussian_filter(noise, (0, 2, 2, 0))).clip(0, 255).astype("u1")
    ours = lomo.describe(images)
    assert ours.shape == (2, 26960)
    # Rounding may put the odd pixel into a neighbouring bin.
    assert (np.abs(ours[1] - naive_lomo(images[1])) > 1e-4).sum() < 20
    assert np.isfinite(lomo.describe(np.zeros((1, 128, 48, 3), np.uint8))).all()
