"""Write small simulated stores with the installed release, and archive them with their inputs.

Run it once for each release, in that release's environment, and keep the archive for good:

    python write.py 0.1.0.tar.xz

It uses only the command line, so that any release can run it.
"""

import shutil
import subprocess
import sys
from pathlib import Path

import av
import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from reid_core import simulate

FOLDER = Path("/tmp/site")
"""Stores remember their inputs' paths. The tests replace this folder with their own."""
COLOURS = {1: (220, 60, 60), 2: (60, 200, 80), 3: (60, 80, 230)}


def reidnet(*arguments):
    command = [sys.executable, "-c", "from reid_flows.cli import main; main()"]
    subprocess.run([*command, *map(str, arguments)], check=True, cwd=FOLDER)


def film(name, frames):
    """Three figures that walk in one after another, and their track file."""
    lines = []
    with av.open(str(FOLDER / f"{name}.mkv"), "w") as file:
        stream = file.add_stream("ffv1", 5)
        stream.width, stream.height, stream.pix_fmt = 128, 128, "bgr0"
        for frame in range(1, frames + 1):
            picture = np.full((128, 128, 3), 20, np.uint8)
            for track, colour in COLOURS.items():
                if 0 <= (age := frame - 10 * track + 9) < 16:
                    left, top = 6 * age, 40 * track - 38
                    picture[top : top + 38, left : left + 16] = colour
                    picture[top : top + age, left : left + 16] = 240
                    lines.append(f"{frame},{track},{left},{top},16,38\n")
            file.mux(stream.encode(av.VideoFrame.from_ndarray(picture, "rgb24")))
        file.mux(stream.encode())
    (FOLDER / f"{name}.txt").write_text("".join(lines))


def save_model(name, size, nodes, constants=()):
    images = helper.make_tensor_value_info("images", TensorProto.FLOAT, [1, 3, *size])
    output = helper.make_tensor_value_info("output", TensorProto.FLOAT, None)
    tensors = [numpy_helper.from_array(value, key) for key, value in dict(constants).items()]
    graph = helper.make_graph(nodes, name, [images], [output], tensors)
    opsets = [helper.make_opsetid("", 13)]
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=8), FOLDER / name)


def save_models():
    """An embedder of four stripes' colours, and a detector that always finds one box."""
    stripes = {"kernel_shape": [8, 16], "strides": [8, 16]}
    pooling = helper.make_node("AveragePool", ["images"], ["stripes"], **stripes)
    flattening = helper.make_node("Flatten", ["stripes"], ["output"])
    save_model("embedder.onnx", (32, 16), [pooling, flattening])
    grid = np.zeros((1, 84, 6), np.float32)
    grid[0, 19] = 0.5, 0.5, 0.7, 1.5, 1, 0.9
    copy = helper.make_node("Identity", ["grid"], ["output"])
    save_model("detector.onnx", (64, 64), [copy], {"grid": grid})


def write_stores():
    (FOLDER / "tables").mkdir(parents=True)
    for day in (0, 1):
        np.savez(FOLDER / f"tables/day{day}.npz", **simulate(30, 3, dimensions=16, day=day))
        reidnet("run", "tables", "--store", "tables.zarr", "--in-process")
    shutil.copytree(FOLDER / "tables.zarr", FOLDER / "erased.zarr")
    reidnet("forget", "erased.zarr", "--identity", 2)
    for method in ("ccm", "joint-bayesian"):
        reidnet("run", "tables", "--store", f"{method}.zarr", "--in-process", "--method", method)

    save_models()
    film("door", 22)
    film("door-grown", 40)
    video = "door.mkv", "--in-process", "--embedder", "embedder.onnx"
    reidnet("run", *video, "--store", "tracked.zarr", "--tracks", "door.txt")
    shutil.copytree(FOLDER / "tracked.zarr", FOLDER / "tracked-erased.zarr")
    reidnet("forget", "tracked-erased.zarr", "--identity", 2)
    detector = "--detector", "detector.onnx", "--set", "footage.drop_still=false"
    reidnet("run", *video, "--store", "detected.zarr", *detector)
    for store in sorted(FOLDER.glob("*.zarr")):
        reidnet("export", store, "--output", store.with_suffix(".csv"))


if __name__ == "__main__":
    write_stores()
    shutil.make_archive(sys.argv[1].removesuffix(".tar.xz"), "xztar", FOLDER)
    shutil.rmtree(FOLDER)
