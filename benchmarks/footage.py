"""From raw video to identities: accuracy, and speed.py's cases for cost, a peer and memory.

    python benchmarks/footage.py [--data FOLDER]

It prints the accuracy figures of docs/footage.md. docs/benchmarks.md says what the folder holds.
"""

import argparse
import json
import os
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from pathlib import Path

import av
import footage_peer
import numpy as np
from footage_peer import bot_sort, byte_track
from measure import watch
from recordings import encode, splice
from sites import reidnet, video_figures
from threadpoolctl import threadpool_limits

from reid_core.readers.discovery import find_sources
from reid_core.readers.reading import read
from reid_core.readers.tracks.reading import read_tracks
from reid_core.results.tracking import score_boxes
from reid_core.settings import Settings

DETECTORS = {"NanoDet": "object_detection_nanodet_2022nov.onnx", "YOLOX-Nano": "yolox_nano.onnx"}
EMBEDDER = "osnet_x0_25_msmt17.onnx"
STREET = "single_views/footage/adl_rundle_6.mp4"
VIDEOS = {
    "epfl_terrace": ("epfl_terrace/footage", "epfl_terrace/gt"),
    "nlpr_mct3": ("nlpr_mct3/footage", "nlpr_mct3/gt"),
    "pets09": ("pets09/view1.mp4", "pets09/gt.txt"),
    **{
        name: (f"single_views/footage/{name}.mp4", f"single_views/gt/{name}.txt")
        for name in ("adl_rundle_6", "tud_stadtmitte", "pets_wide")
    },
}
CORE_SECONDS_A_NIGHT = 2 * 8 * 3600
REPEATS = 3


def models(data, detector="YOLOX-Nano"):
    folder = data.parent / "models"
    return {"detector": str(folder / DETECTORS[detector]), "embedder": str(folder / EMBEDDER)}


def options(data, detector="YOLOX-Nano"):
    return [*(f"--{role}={path}" for role, path in models(data, detector).items()), "--in-process"]


def raw_video(data, folder, name, detector):
    store, (footage, truth) = folder / f"{name}-{detector}", VIDEOS[name]
    reidnet("run", data / footage, "--store", store, *options(data, detector))
    return video_figures(store, data / truth)


def supplied_tracks(data, folder, crops=8):
    nlpr, store = data / "nlpr_mct3", folder / f"tracks-{crops}"
    inputs = nlpr / "footage", "--tracks", nlpr / "tracks", "--labels", nlpr / "labels.csv"
    reidnet("run", *inputs, "--store", store, "--set", f"footage.crops={crops}", *options(data))
    scores = json.loads(reidnet("evaluate", store, "--json"))
    return {"F1": scores["identities"]["f1"], "Euclidean mAP": scores["baseline"]["map"]}


def lomo(data, folder):
    archive, store = data / "market1501/images_subset.zip", folder / "lomo"
    reidnet("run", archive, "--embedder=lomo", "--method=ccm", "--store", store, "--in-process")
    scores = json.loads(reidnet("evaluate", store, "--json"))
    parts = ("baseline", "retrieval")
    return {f"{part} {name}": scores[part][name] for part in parts for name in ("rank1", "map")}


def accuracy(data):
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for name in VIDEOS:
            for detector in DETECTORS:
                yield f"{name}, {detector}", raw_video(data, folder, name, detector)
        for crops in (1, 3, 8, 32):
            yield f"nlpr_mct3, supplied tracks, {crops} crops", supplied_tracks(data, folder, crops)
        yield "Market subset, LOMO and ccm", lomo(data, folder)


def day(data, folder, idle):
    """The street for a tenth of the time, amid simulated empty footage, and its ground truth."""
    empty = data / f"single_views/idle/{idle}.mp4"
    half = [empty] * round(4.5 * seconds(data / STREET) / seconds(empty))
    counts = splice([*half, data / STREET, *half], path := folder / f"{idle}.mp4")
    truth = read_tracks((data / VIDEOS["adl_rundle_6"][1]).read_bytes())
    truth[:, 0] += sum(counts[: len(half)])
    return path, truth


def seconds(path):
    with av.open(str(path)) as file:
        return file.duration / av.time_base


def decoding_cost(path):
    """The CPU seconds that PyAV takes to decode every frame, on one thread."""
    began = time.process_time()
    with av.open(str(path)) as file:
        file.streams.video[0].codec_context.thread_count = 1
        for _ in file.decode(video=0):
            pass
    return time.process_time() - began


def tracklet_boxes(path, paths):
    """Read a video as a run does, on one thread."""
    settings = Settings(**{role: {"model": model} for role, model in paths.items()})
    [source] = find_sources([str(path)], settings)
    return read(source, settings).boxes


def track_scores(boxes, truth):
    """With each track as an identity of its own."""
    found = np.vstack([np.insert(own, 1, n, axis=1) for n, own in enumerate(boxes)])
    scores = score_boxes([(found.astype(float), truth)])
    return {"IDF1": scores["idf1"], "boxes found": scores["boxes_found"]}


def cost(path, truth, paths):
    """The least of a few runs on each side, taken in turn, since other work only ever adds time."""
    decoding = spent = np.inf
    for _ in range(REPEATS):
        decoding = min(decoding, decoding_cost(path))
        began = time.process_time()
        with threadpool_limits(1):
            boxes = tracklet_boxes(path, paths)
        spent = min(spent, time.process_time() - began)
    return {
        "times decoding": spent / decoding,
        "ms a second": 1000 * spent / seconds(path),
        "ms a second besides decoding": 1000 * (spent - decoding) / seconds(path),
        "cameras a night": CORE_SECONDS_A_NIGHT / (spent / seconds(path) * 24 * 3600),
        **track_scores(boxes, truth),
    }


def video_cost(data):
    """CPU time to read 1080p. REIDNET_EMBEDDER may name a further embedder to time."""
    choices = {name: models(data, name) for name in DETECTORS}
    if embedder := os.environ.get("REIDNET_EMBEDDER"):
        choices[f"NanoDet, {Path(embedder).stem}"] = choices["NanoDet"] | {"embedder": embedder}
    with tempfile.TemporaryDirectory() as scratch:
        footage = {
            "busy": (data / STREET, _truth(data, "adl_rundle_6")),
            "day": day(data, Path(scratch), "variable_rate"),
            "day, constant rate": day(data, Path(scratch), "constant_rate"),
        }
        for choice, paths in choices.items():
            tracklet_boxes(data / STREET, paths)  # Start-up is left aside.
            for name, (path, truth) in footage.items():
                yield f"{name}: {choice}", cost(path, truth, paths)


def video_formats(data):
    """The same day in codecs and sizes that nothing was tuned on, and people who are small."""
    paths = models(data)
    tracklet_boxes(data / STREET, paths)
    formats = {
        "H.265, B-frames, 1080p": (
            "libx265",
            1080,
            {"preset": "ultrafast", "x265-params": "log-level=0"},
        ),
        "H.264, B-frames, 720p": ("libx264", 720, {"crf": "28"}),
    }
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for name, (codec, height, settings) in formats.items():
            (copy := folder / name / "single_views/idle").mkdir(parents=True)
            (copy.parent / "footage").mkdir()
            (copy.parent / "gt").symlink_to(data / "single_views/gt")
            for clip in (STREET, "single_views/idle/variable_rate.mp4"):
                encode(data / clip, folder / name / clip, codec, height, settings)
            path, truth = day(folder / name, folder, "variable_rate")
            truth[:, 2:] *= height / 1080
            yield name, cost(path, truth, paths)
    for name in ("pets09", "pets_wide"):
        yield name, cost(data / VIDEOS[name][0], _truth(data, name), paths)


def video(data):
    """Two cameras' days at once, a core each, beside the usual loop, and BoxMOT if installed."""
    paths = models(data)
    detector, embedder = (footage_peer.session(paths[role]) for role in ("detector", "embedder"))
    sides = {
        "reidnet": lambda path: tracklet_boxes(path, paths),
        "ByteTrack": lambda path: footage_peer.read(path, detector, byte_track(embedder)),
    }
    if find_spec("boxmot"):
        sides["BoxMOT"] = lambda path: footage_peer.read(path, detector, bot_sort(embedder))
    with tempfile.TemporaryDirectory() as scratch:
        path, truth = day(data, Path(scratch), "variable_rate")
        for name, side in sides.items():
            side(data / VIDEOS["tud_stadtmitte"][0])
            wall, cpu = time.perf_counter(), time.process_time()
            with threadpool_limits(1), ThreadPoolExecutor(2) as pool:
                boxes, _ = pool.map(side, [path, path])
            spent = {
                "seconds": time.perf_counter() - wall,
                "cpu seconds": time.process_time() - cpu,
            }
            yield name, spent | track_scores(boxes, truth)


def video_memory(data):
    """A whole run on the day, and on that day ten times over in one file."""
    command = Path(sys.executable).with_name("reidnet"), "run", *options(data), "--set=workers=1"
    with tempfile.TemporaryDirectory() as scratch:
        path, _ = day(data, Path(scratch), "variable_rate")
        for repeats in (1, 10):
            splice([path] * repeats, long := path.with_stem(f"view-{repeats}"))
            yield f"day x {repeats}", watch(*command, long, "--store", long.with_suffix(".zarr"))


def _truth(data, name):
    return read_tracks((data / VIDEOS[name][1]).read_bytes())


CASES = video, video_cost, video_formats, video_memory

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=os.environ.get("REIDNET_TEST_DATA"))
    arguments = parser.parse_args()
    if arguments.data is None:
        parser.error("give --data or set REIDNET_TEST_DATA")
    for name, figures in accuracy(arguments.data.resolve()):
        print(f"{name}:", ", ".join(f"{k} {round(v, 1)}" for k, v in figures.items()), flush=True)
