"""How much of a store's error goes when its questions are answered from the labels.

    python benchmarks/questions.py [SITE...] [--data FOLDER] [--stores FOLDER] [--refit]

It prints the table of docs/review.md, and exits with 1 if a figure misses its floor. --stores is
as for sites.py. With --refit, the store is fitted again after each batch of answers.
"""

import argparse
import json
import os
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from sites import Bench, head_count, market_train, reidnet
from trackers.eval import box_iou

from reid_core.results.evaluation import identity_scores
from reid_core.results.snapshot import Snapshot

NOBODY = ""
VIDEOS = {"nlpr_mct3": 14, "epfl_terrace": 9}


def answer(store, labels, count, refit):
    """Answer the best questions through the command line, from ``labels`` by key."""
    sheet = store.parent / "questions.csv"
    reidnet("export", store, "--what", "questions", "--output", sheet)
    asked = pd.read_csv(sheet)[:count]
    first, second = (asked[side].map(labels) for side in ("first", "second"))
    asked["answer"] = np.select([first == NOBODY, first == second], ["ignore", "same"], "different")
    asked.to_csv(sheet, index=False)
    reidnet("correct", store, "--file", sheet)
    if refit:
        reidnet("run", "--store", store, "--refit", "--in-process")


def by_key(rows, labels):
    return dict(zip("t" + rows["key"].astype(str), labels, strict=True))


def f1(store):
    snapshot = Snapshot(store)
    return identity_scores(snapshot.rows, snapshot.settings)["f1"]


def market(bench, refit, *, times):
    """200 questions in batches of 50 must remove a quarter of the error."""
    folder = Path(tempfile.mkdtemp(dir=bench.scratch))
    columns = {name: v for name, v in market_train(bench).items() if times or name != "start"}
    np.savez(folder / "site.npz", **columns)
    reidnet("run", folder / "site.npz", "--store", store := folder / "site.zarr", "--in-process")
    rows, scores = Snapshot(store).rows, [f1(store)]
    for _ in range(4):
        answer(store, by_key(rows, rows["label"]), 50, refit)
        scores.append(f1(store))
    removed = (scores[-1] - scores[0]) / (100 - scores[0])
    steps = ", ".join(f"{score:.1f}" for score in scores)
    return f"F1 {steps} | {removed:.0%} of the error gone | 25%", removed >= 0.25


def true_people(snapshot, truth):
    """Each tracklet's person: whose true boxes it overlaps most often, if a fifth of its own do."""
    tables = {path.stem: np.loadtxt(path, delimiter=",") for path in truth.glob("*.txt")}
    for camera, boxes in zip(snapshot.rows["camera"], snapshot.boxes(snapshot.rows), strict=True):
        hits = []
        for frame, *box in boxes:
            true = tables[camera][tables[camera][:, 0] == frame]
            overlaps = box_iou(np.array([box]), true[:, 2:6], box_format="xywh")[0]
            if overlaps.max(initial=0) > 0.3:
                hits.append(str(int(true[overlaps.argmax(), 1])))
        yield max(sorted(set(hits)), key=hits.count) if len(hits) > len(boxes) / 5 else NOBODY


def video(bench, refit, name, batch):
    """20 questions must bring the head count within one."""
    if not (bench.video_stores / f"{name}.zarr").exists():
        bench.video(name, f"{name}/footage", f"{name}/gt")
    store = Path(tempfile.mkdtemp(dir=bench.scratch)) / "site.zarr"
    shutil.copytree(bench.video_stores / f"{name}.zarr", store)
    reidnet("run", "--store", store, "--refit", "--in-process")
    snapshot, truth = Snapshot(store), bench.data / name / "gt"
    labels = by_key(snapshot.rows, true_people(snapshot, truth))

    def figures():
        scores = json.loads(reidnet("evaluate", store, "--json", "--truth", truth))
        return head_count(store), scores["tracking"]["idf1"]

    before = figures()
    for _ in range(20 // batch):
        answer(store, labels, batch, refit)
    after = figures()
    line = f"IDF1 {before[1]:.1f}, {after[1]:.1f} | {before[0]} people, then {after[0]}"
    return f"{line} | {VIDEOS[name]} ± 1", abs(after[0] - VIDEOS[name]) <= 1


SITES = {
    "market": lambda bench, refit: market(bench, refit, times=True),
    "market-no-times": lambda bench, refit: market(bench, refit, times=False),
    **{
        f"{name}-by-{batch}": lambda bench, refit, n=name, b=batch: video(bench, refit, n, b)
        for name in VIDEOS
        for batch in (1, 20)
    },
}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("sites", nargs="*", default=list(SITES), help=", ".join(SITES))
    parser.add_argument("--data", type=Path, default=os.environ.get("REIDNET_TEST_DATA"))
    parser.add_argument("--stores", type=Path)
    parser.add_argument("--refit", action="store_true")
    options = parser.parse_args()
    print("| Site | Before and after | Result | Floor |\n|---|---|---|---|")
    holds = []
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(options.data, Path(scratch), options.stores or Path(scratch))
        for name in options.sites:
            line, held = SITES[name](bench, options.refit)
            print(f"| `{name}` | {line} |", flush=True)
            holds.append(held)
    sys.exit(not all(holds))


if __name__ == "__main__":
    main()
