"""From raw video to identities: accuracy, and speed.py's cases for speed and memory.

    python benchmarks/footage.py [--data FOLDER]

The folder holds nlpr_mct3, pets09 and market1501, and has a folder ``models`` beside it with
osnet_x0_25_msmt17.onnx and yolox_nano.onnx.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import av
import numpy as np
import pandas as pd
from measure import watch
from PIL import Image
from supervision import Detections
from threadpoolctl import threadpool_limits
from trackers import ByteTrackTracker
from trackers.eval import evaluate_mot_sequence

from reid_core import Reidentifier
from reid_core._support.cpus import cores
from reid_core.algorithms.retrieval.scoring import Truth, score_identities
from reid_core.readers.discovery import find_sources
from reid_core.readers.reading import read
from reid_core.results.snapshot import Snapshot
from reid_core.settings import Settings
from reid_core.vision.boxes import areas, clipped
from reid_core.vision.detection import Detector
from reid_core.vision.embedding import Embedder

REIDNET = Path(sys.executable).with_name("reidnet")
BOX = ["left", "top", "width", "height"]


def models(data):
    folder = data.parent / "models"
    return {
        "embedder": str(folder / "osnet_x0_25_msmt17.onnx"),
        "detector": str(folder / "yolox_nano.onnx"),
    }


def reidnet(*arguments):
    return subprocess.run([REIDNET, *arguments], check=True, capture_output=True, text=True).stdout


def run(data, store, *arguments):
    options = [f"--{role}={path}" for role, path in models(data).items()]
    reidnet("run", *options, *arguments, "--store", store, "--in-process")
    return Snapshot(store)


def score_by_overlap(data, cameras, boxes, identity):
    """Cross-camera scores on nlpr_mct3, whose labelled boxes name each tracklet's person.

    A tracklet is the person whose boxes it overlaps (IoU 0.5) most often, if that is in at least
    30% of its frames. The others are left out, as some visible people have no labelled box.
    """
    labels = pd.read_csv(data / "nlpr_mct3/labels.csv")
    truth = pd.concat(
        pd.read_csv(path, names=["frame", "track", *BOX], usecols=range(6)).assign(camera=path.stem)
        for path in (data / "nlpr_mct3/tracks").iterdir()
    ).merge(labels)
    cameras, lengths = np.asarray(cameras), np.array([len(each) for each in boxes])
    ours = pd.DataFrame(np.concatenate(boxes), columns=["frame", *BOX]).astype({"frame": int})
    ours = ours.assign(row=np.repeat(range(len(boxes)), lengths), camera=cameras.repeat(lengths))
    pairs = ours.merge(truth, on=["camera", "frame"], suffixes=("", "_true"))
    a, b = pairs[BOX].to_numpy(), pairs[[f"{name}_true" for name in BOX]].to_numpy()
    far = np.minimum(a[:, :2] + a[:, 2:], b[:, :2] + b[:, 2:])
    shared = areas(np.hstack([np.maximum(a[:, :2], b[:, :2]), far]))
    hits = pairs[shared >= 0.5 * (a[:, 2:].prod(1) + b[:, 2:].prod(1) - shared)]
    votes = hits.value_counts(["row", "label"]).reset_index().drop_duplicates("row")
    votes = votes[votes["count"] >= 0.3 * lengths[votes["row"]]]
    rows = votes["row"].to_numpy()
    known = Truth(votes["label"].to_numpy(), pd.factorize(cameras[rows])[0])
    found = len(hits.drop_duplicates(["camera", "frame", "track"])) / len(truth)
    scores = score_identities(np.asarray(identity)[rows], known)
    return scores | {"tracklets": len(boxes), "scored": len(rows), "boxes found": 100 * found}


def raw_video(data, folder):
    site = run(data, folder / "raw", data / "nlpr_mct3/footage")
    rows = site.rows
    return score_by_overlap(data, rows["camera"], site.boxes(rows), rows["identity"])


def supplied_tracks(data, folder):
    nlpr, store = data / "nlpr_mct3", folder / "tracks"
    run(data, store, nlpr / "footage", "--tracks", nlpr / "tracks", "--labels", nlpr / "labels.csv")
    return json.loads(reidnet("evaluate", store, "--json"))["identities"]


def pets(data, folder, *options):
    """Scored by the ``trackers`` package, on the exported MOTChallenge file.

    The ground truth gives people a new id each time they come back into view, so recognising them
    counts as an error. "By visit" renumbers an identity after two seconds out of view, as it does.
    """
    store = Path(tempfile.mkdtemp(dir=folder)) / "store"
    site = run(data, store, data / "pets09/view1.mp4", *options)
    reidnet("export", store, "--what", "mot", "--output", store.parent / "mot")
    ours, truth, visits = (
        store.parent / name for name in ("mot/view1.txt", "gt.txt", "visits.txt")
    )
    # The scorer would take this file's world coordinates for classes.
    labelled = pd.read_csv(data / "pets09/gt.txt", header=None, usecols=range(7))
    labelled = labelled[labelled[6] == 1].assign(kind=1, visible=1)
    labelled.to_csv(truth, header=False, index=False)
    lines = pd.read_csv(ours, header=None).sort_values([1, 0])
    lines[1] = ((lines[1].diff() != 0) | (lines[0].diff() > 2 * 7)).cumsum()
    lines.to_csv(visits, header=False, index=False)
    result = evaluate_mot_sequence(truth, ours, ["CLEAR", "Identity"])
    by_visit = evaluate_mot_sequence(truth, visits, ["Identity"]).Identity.IDF1
    scores = {"idf1": result.Identity.IDF1, "idf1 by visit": by_visit, "mota": result.CLEAR.MOTA}
    counts = {"tracklets": len(site.rows), "identities": site.rows["identity"].nunique()}
    return {name: 100 * float(value) for name, value in scores.items()} | counts


def lomo(data, folder):
    archive, store = data / "market1501/images_subset.zip", folder / "lomo"
    run(data, store, archive, "--embedder=lomo", "--method=ccm")
    scores = json.loads(reidnet("evaluate", store, "--json"))
    parts = ("baseline", "retrieval")
    return {f"{part} {name}": scores[part][name] for part in parts for name in ("rank1", "map")}


def accuracy(data):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        yield "nlpr_mct3, raw video", raw_video(data, folder)
        yield "nlpr_mct3, supplied tracks", supplied_tracks(data, folder)
        yield "pets09", pets(data, folder)
        yield "pets09, no splitting", pets(data, folder, "--set", "footage.split=false")
        yield "Market subset, LOMO and ccm", lomo(data, folder)


def plain_loop(source, settings):
    """Detect, track and embed in every frame, with the product's own wrappers of the models."""
    detector, embedder = Detector(settings.detector), Embedder(settings.embedder)
    vectors, boxes = defaultdict(list), defaultdict(list)
    with av.open(source.url) as file:
        video = file.streams.video[0]
        rate, size = float(video.average_rate), (video.width, video.height)
        zoom = min(detector.size[1] / size[0], detector.size[0] / size[1])
        tracker = ByteTrackTracker(frame_rate=rate)
        for number, frame in enumerate(file.decode(video), 1):
            small = frame.reformat(round(size[0] * zoom), round(size[1] * zoom), "rgb24")
            corners, scores = detector(small.to_ndarray())
            found = tracker.update(Detections(clipped(corners / zoom, *size), confidence=scores))
            found = found[(found.tracker_id >= 0) & (found.box_area > 4)]
            picture = Image.fromarray(frame.to_ndarray(format="rgb24")) if len(found) else None
            for track, box in zip(found.tracker_id, found.xyxy, strict=True):
                vectors[track].append(embedder([embedder.resize(picture.crop(box.tolist()))])[0])
                boxes[track].append([number, *box[:2], *(box[2:] - box[:2])])
    times = np.array([(each[0][0], each[-1][0]) for each in boxes.values()]) / rate
    rows = pd.DataFrame(times + source.context.start, columns=["start", "end"])
    features = np.array([np.mean(each, axis=0) for each in vectors.values()])
    return features, rows.assign(camera=source.context.camera), list(boxes.values())


def product(source, settings):
    table = read(source, settings, threads=cores())
    return table.features, table.rows, table.boxes


def video(data):
    """Both read nlpr_mct3's three videos at once on all cores, and get the same matching."""
    settings = Settings(**{role: {"model": path} for role, path in models(data).items()})
    sources = find_sources([str(data / "nlpr_mct3/footage")], settings)
    for name, reader in (("reidnet", product), ("plain loop", plain_loop)):
        wall, cpu = time.perf_counter(), time.process_time()
        with threadpool_limits(1), ThreadPoolExecutor(len(sources)) as pool:
            results = list(pool.map(reader, sources, [settings] * len(sources)))
        spent = {"seconds": time.perf_counter() - wall, "cpu seconds": time.process_time() - cpu}
        features, rows, boxes = zip(*results, strict=True)
        rows, boxes = pd.concat(rows, ignore_index=True), [b for each in boxes for b in each]
        identity = Reidentifier().fit_predict(
            np.vstack(features), **rows[["camera", "start", "end"]]
        )
        yield name, spent | score_by_overlap(data, rows["camera"], boxes, identity)


def video_memory(data):
    """A whole run on pets09's video, and on that video ten times over."""
    options = [f"--{role}={path}" for role, path in models(data).items()]
    for repeats in (1, 10):
        with tempfile.TemporaryDirectory() as folder:
            _repeat(data / "pets09/view1.mp4", f"{folder}/view.mp4", repeats)
            command = [REIDNET, "run", folder, "--store", f"{folder}/s", "--in-process", *options]
            yield f"pets09 x {repeats}", watch(*command)


def _repeat(video, target, repeats):
    with av.open(target, "w") as output:
        for turn in range(repeats):
            with av.open(str(video)) as file:
                stream = file.streams.video[0]
                if not turn:
                    copy = output.add_stream_from_template(stream)
                for packet in file.demux(stream):
                    if packet.dts is not None:
                        packet.pts += turn * stream.duration
                        packet.dts += turn * stream.duration
                        packet.stream = copy
                        output.mux(packet)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=os.environ.get("REIDNET_TEST_DATA"))
    arguments = parser.parse_args()
    if arguments.data is None:
        parser.error("give --data or set REIDNET_TEST_DATA")
    for name, figures in accuracy(arguments.data.resolve()):
        print(f"{name}:", ", ".join(f"{k} {round(v, 1)}" for k, v in figures.items()), flush=True)
