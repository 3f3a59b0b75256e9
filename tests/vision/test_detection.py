"""Each kind of detector, as a few nodes with known answers and as the real network."""

import numpy as np
import onnx
import pytest
from onnx.helper import make_node
from PIL import Image

from reid_core.readers.tracks.reading import read_tracks
from reid_core.settings.footage import DetectorSettings
from reid_core.vision import models
from reid_core.vision.boxes import overlaps
from reid_core.vision.decoding import decode
from reid_core.vision.detection import Detector

MEAN_COLOUR = [make_node("GlobalAveragePool", ["images"], ["output"])]
CELLS = 8 * 8 + 4 * 4 + 2 * 2
PICTURE = np.zeros((48, 64, 3), np.uint8)


def answering(kit, path, *outputs, names=None):
    """A detector of 64 x 64 pixels that always gives these outputs."""
    constants = {f"c{n}": np.float32(output)[None] for n, output in enumerate(outputs)}
    nodes = [make_node("Identity", [name], [f"{name}_out"]) for name in constants]
    kit.save_model(path, nodes, [1, 3, 64, 64], constants, outputs=[n.output[0] for n in nodes])
    model = onnx.load(path)
    onnx.helper.set_model_props(model, {"names": str(dict(enumerate(names)))} if names else {})
    onnx.save(model, path)
    return Detector(DetectorSettings(model=str(path)))


@pytest.mark.parametrize(
    ("name", "red_channel"), [("yolox.onnx", 2), ("object_detection_yolox_2022nov.onnx", 0)]
)
def test_yolox_grids_are_decoded_and_colours_ordered(tmp_path, kit, name, red_channel):
    raw = np.zeros((1, 8 * 8 + 4 * 4 + 2 * 2, 7), np.float32)
    raw[0, 2 * 8 + 3] = 0.5, 0.5, np.log(2), np.log(4), 0.9, 1, 0  # stride 8, row 2, column 3
    raw[0, 64 + 4 + 1] = 0.75, 0.3, 0, np.log(2), 0.8, 1, 0  # the same person at stride 16
    raw[0, 80 + 3] = 0.5, 0.5, 0, 0, 0.9, 0, 1  # no person
    nodes = [
        make_node("Gather", ["images", "channel"], ["plane"], axis=1),
        make_node("ReduceMin", ["plane"], ["lowest"], keepdims=0),
        make_node("Sign", ["lowest"], ["seen"]),
        make_node("Mul", ["raw", "seen"], ["output"]),
    ]
    constants = {"raw": raw, "channel": np.array(red_channel)}
    (folder := tmp_path / "object_detection_yolox").mkdir()
    path = kit.save_model(folder / name, nodes, [1, 3, 64, 64], constants)
    detector = Detector(DetectorSettings(model=path))
    boxes, scores = detector(np.asarray(Image.new("RGB", (64, 48), "red")))
    np.testing.assert_allclose(boxes, [[20, 4, 36, 36]], atol=1e-4)
    np.testing.assert_allclose(scores, [0.9])
    assert not len(detector(np.asarray(Image.new("RGB", (64, 48), "blue")))[0])


def test_another_kind_of_detector_is_refused(tmp_path, kit):
    path = kit.save_model(tmp_path / "m.onnx", MEAN_COLOUR, [1, 3, 64, 64])
    with pytest.raises(models.ModelError, match=r"returns \(3, 1, 1\) for a frame"):
        Detector(DetectorSettings(model=path))


def test_decoded_yolox(tmp_path, kit):
    rows = np.tile([32.0, 32, 8, 8, 0, 0, 0], (CELLS, 1))
    rows[5] = 28, 20, 16, 32, 0.9, 1, 0
    boxes, scores = answering(kit, tmp_path / "m.onnx", rows)(PICTURE)
    np.testing.assert_allclose(np.c_[boxes, scores], [[20, 4, 36, 36, 0.9]], atol=1e-4)


def test_nanodet(tmp_path, kit):
    classes = [np.zeros((cells, 80)) for cells in (64, 16, 4)]
    sides = [np.zeros((cells, 4, 8)) for cells in (64, 16, 4)]
    classes[1][4 + 2, 0] = 1  # stride 16, row 1, column 2: its centre is (39.5, 23.5)
    classes[0][0, 1] = 1  # no person
    sides[1][4 + 2, [0, 1, 2, 2, 3], [1, 1, 0, 1, 2]] = 50
    outputs = [*classes, *(each.reshape(-1, 32) for each in sides)]
    boxes, scores = answering(kit, tmp_path / "m.onnx", *outputs)(PICTURE)
    np.testing.assert_allclose(np.c_[boxes, scores], [[23.5, 7.5, 47.5, 55.5, 1]], atol=1e-4)


@pytest.mark.parametrize(
    ("count", "person", "dog", "transposed"),
    [
        (CELLS, [28, 20, 16, 32, 0, 0.9], [50, 50, 8, 8, 0.9, 0], True),
        (3 * CELLS, [28, 20, 16, 32, 0.9, 0, 1], [50, 50, 8, 8, 0.9, 1, 0], False),
        (300, [20, 4, 36, 36, 0.9, 1], [40, 40, 60, 60, 0.9, 0], False),
    ],
)
def test_ultralytics_layouts_and_class_names(tmp_path, kit, count, person, dog, transposed):
    rows = np.zeros((count, len(person)))
    rows[:2] = dog, person
    output, path = rows.T if transposed else rows, tmp_path / "m.onnx"
    boxes, scores = answering(kit, path, output, names=["dog", "person"])(PICTURE)
    np.testing.assert_allclose(np.c_[boxes, scores], [[20, 4, 36, 36, 0.9]], atol=1e-4)
    with pytest.raises(models.ModelError, match="no class named person"):
        answering(kit, tmp_path / "pets.onnx", output, names=["dog", "cat"])


@pytest.mark.parametrize("name", ["yolox_nano", "object_detection_nanodet_2022nov", "yolov8n_int8"])
def test_real_detectors_find_the_labelled_people(data, name):
    detector = Detector(DetectorSettings(model=str(data.parent / f"models/{name}.onnx")))
    with open(data / "pets09/view1.mp4", "rb") as stream:
        frame = next(decode(stream))
    zoom = detector.size[1] / frame.size[0]
    boxes, scores = detector(frame.picture((detector.size[1], round(frame.size[1] * zoom))))
    truth = read_tracks((data / "pets09/gt.txt").read_bytes())
    people = truth[truth[:, 0] == 1, 2:]
    people[:, 2:] += people[:, :2]
    assert (overlaps(people, boxes[scores > 0.3] / zoom).max(axis=1) > 0.5).all()
    assert (scores > 0.5).sum() <= len(people) + 1


@pytest.mark.parametrize("name", ["yolox_nano", "object_detection_nanodet_2022nov"])
def test_a_resized_network_agrees_with_the_original_away_from_the_cut(data, name):
    model = models.load(str(data.parent / f"models/{name}.onnx"), "detector")
    image = np.zeros((1, 416, 416, 3), np.float32)
    image[0, :100] = np.random.default_rng(0).uniform(0, 2, (100, 416, 3))
    whole, cut = model(image)[0][0], model.resized((384, 416))(image[:, :384])[0][0]
    assert len(cut) / len(whole) == pytest.approx(384 / 416)
    np.testing.assert_allclose(cut[:52, 4:], whole[:52, 4:], atol=0.02)
