"""Accuracy and head counts on public sites, each through a store and the ``reidnet`` command.

    python benchmarks/sites.py [SITE...] [--data FOLDER] [--stores FOLDER] [--flow]

It prints the table of docs/sites.md, and exits with 1 if a figure misses its floor. With --stores,
the stores of videos are kept there, so that later runs only match them again. Empty that folder
after a change to detection, tracking or embedding.
"""

import argparse
import io
import json
import os
import sys
import tempfile
from collections.abc import Callable
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from minutes import cut_into_minutes

from reid_core.results.snapshot import Snapshot
from reid_flows.cli import app

HEADER = "| Site | Measure | Figure | Floor | Target |\n|---|---|--:|--:|--:|"


@dataclass(frozen=True)
class Bench:
    """Where the data lies and the stores go, and the options that choose how runs are run."""

    data: Path
    scratch: Path
    video_stores: Path
    runner: tuple[str, ...] = ("--in-process",)

    def columns(self, name):
        with np.load(self.data / f"{name}.npz") as file:
            return dict(file)

    def table(self, columns, *options, rerank=False):
        """The figures of a tracklet table, in a new store."""
        folder = Path(tempfile.mkdtemp(dir=self.scratch))
        np.savez(folder / "site.npz", **columns)
        store = folder / "site.zarr"
        reidnet("run", folder / "site.npz", "--store", store, *options, *self.runner)
        scores = json.loads(reidnet("evaluate", store, "--json"))
        figures = {
            "F1": scores["identities"]["f1"],
            "People": head_count(store),
            "Rank-1": scores["retrieval"]["rank1"],
            "mAP": scores["retrieval"]["map"],
        }
        if rerank:
            reranked = json.loads(reidnet("evaluate", store, "--json", "--rerank"))
            figures["Re-ranked mAP"] = reranked["retrieval"]["map"]
        return figures

    def video(self, name, footage, truth):
        """The figures of raw video."""
        store = self.video_stores / f"{name}.zarr"
        if store.exists():
            reidnet("run", "--refit", "--store", store, *self.runner)
        else:
            self.add_footage(self.data / footage, store)
        return video_figures(store, self.data / truth)

    def add_footage(self, footage, store):
        """Read footage with YOLOX-Nano and OSNet."""
        models = self.data.parent / "models"
        options = ["--detector", models / "yolox_nano.onnx"]
        options += ["--embedder", models / "osnet_x0_25_msmt17.onnx"]
        reidnet("run", footage, *options, "--store", store, *self.runner)


def video_figures(store, truth):
    scores = json.loads(reidnet("evaluate", store, "--json", "--truth", truth))["tracking"]
    return {
        "IDF1": scores["idf1"],
        "HOTA": scores["hota"],
        "Boxes found": scores["boxes_found"],
        "People": head_count(store),
    }


def reidnet(*arguments):
    """What the command prints. It runs in this process, which saves the imports."""
    with redirect_stdout(io.StringIO()) as printed, redirect_stderr(io.StringIO()):
        app([str(argument) for argument in arguments], standalone_mode=False)
    return printed.getvalue()


def head_count(store):
    return json.loads(reidnet("status", store, "--json"))["people"]


def seconds_in_two_rooms(store):
    """For how long identities were in two cameras at once, counting only more than a second."""
    rows = Snapshot(store).rows[["identity", "camera", "start", "end"]]
    pairs = rows.merge(rows, on="identity").query("camera_x < camera_y")
    shared = pairs[["end_x", "end_y"]].min(axis=1) - pairs[["start_x", "start_y"]].max(axis=1)
    return shared[shared > 1].sum()


def table(name, *options, without=(), rerank=False):
    """A site that is one of the tracklet tables, less some columns."""

    def figures(bench):
        columns = {key: values for key, values in bench.columns(name).items() if key not in without}
        return bench.table(columns, *options, rerank=rerank)

    return figures


def video(name, footage=None, truth=None):
    """A site that is raw video."""
    return lambda bench: bench.video(name, footage or f"{name}/footage", truth or f"{name}/gt")


def office_by_the_minute(bench):
    """The office as one-minute files, with a run after each minute."""
    folder = Path(tempfile.mkdtemp(dir=bench.scratch))
    store, in_two_rooms = folder / "site.zarr", []
    for footage in cut_into_minutes(bench.data / "nlpr_mct3", folder):
        bench.add_footage(footage, store)
        in_two_rooms.append(seconds_in_two_rooms(store))
    cut, whole = video_figures(store, folder / "truth"), video("nlpr_mct3")(bench)
    return cut | {
        "IDF1 lost to the cuts": whole["IDF1"] - cut["IDF1"],
        "People gained or lost": abs(whole["People"] - cut["People"]),
        "Seconds in two rooms": max(in_two_rooms),
    }


def market_train(bench):
    """Market's train rows, with features of unit length."""
    site = bench.columns("market1501/new_site")
    train = site["split"] == "train"
    columns = {name: site[name][train] for name in ("features", "camera", "start", "label")}
    features = columns["features"].astype(np.float32)
    return columns | {"features": features / np.linalg.norm(features, axis=1, keepdims=True)}


def noisy(features, share, random):
    """Unit features, each moved in a random direction by a share of its length."""
    noise = random.normal(size=features.shape) / np.sqrt(features.shape[1])
    return (features + share * noise).astype(np.float32)


def repeated_object(bench):
    """60 of Market's people, alone and with 300 unlabelled sightings of one thing in one camera."""
    random, site = np.random.default_rng(0), market_train(bench)
    chosen = np.isin(site["label"], random.choice(np.unique(site["label"]), 60, replace=False))
    people = {name: values[chosen] for name, values in site.items()}
    thing = site["features"][random.choice(np.flatnonzero(~chosen))]
    sightings = {
        "features": noisy(np.tile(thing, (300, 1)), 0.1, random),
        "camera": np.full(300, people["camera"][0]),
        "start": random.uniform(people["start"].min(), people["start"].max(), 300),
        "label": np.full(300, -1),
    }
    both = {name: np.concatenate([people[name], sightings[name]]) for name in people}
    alone, with_thing = bench.table(people)["F1"], bench.table(both)["F1"]
    return {"F1": with_thing, "F1 lost to the object": alone - with_thing}


def slight_noise(bench):
    """Five draws of noise of 0.1% on Market's features."""
    random, site = np.random.default_rng(0), market_train(bench)
    draws = [site | {"features": noisy(site["features"], 0.001, random)} for _ in range(5)]
    return {"Spread of F1": np.ptp([bench.table(draw)["F1"] for draw in draws])}


class Range(NamedTuple):
    """The figures that pass."""

    least: float = -np.inf
    most: float = np.inf

    def __contains__(self, figure):
        return self.least <= figure <= self.most

    def __str__(self):
        if np.isinf(self.most):
            return "" if np.isinf(self.least) else f"{self.least:g}"
        if np.isinf(self.least):
            return f"at most {self.most:g}"
        return f"{self.most:g}" if self.least == self.most else f"{self.least:g} to {self.most:g}"


def at_least(floor=-np.inf, target=-np.inf):
    return Range(floor), Range(target)


def at_most(floor, target=np.inf):
    return Range(most=floor), Range(most=target)


def within(people, *shares):
    return tuple(Range(np.ceil(people * (1 - s)), np.floor(people * (1 + s))) for s in shares)


class Site(NamedTuple):
    """How a site is measured, each measure's floor and target, and how many people it has."""

    figures: Callable[[Bench], dict[str, float]]
    goals: dict[str, tuple[Range, Range]]
    people: int | None = None


CCM = "--method", "ccm"
SITES = {
    "wildtrack": Site(
        table("walks/wildtrack"),
        {"F1": at_least(90, 97), "People": within(313, 0.15, 0.05)},
        people=313,
    ),
    "wildtrack_no_boxes": Site(table("walks/wildtrack", without=["box"]), {"F1": at_least(50, 70)}),
    "epfl_lab": Site(
        table("walks/epfl_lab"),
        {"F1": at_least(95, 99), "People": (Range(5, 7), Range(6, 6))},
        people=6,
    ),
    "nlpr_mct2": Site(
        table("walks/nlpr_mct2"),
        {"F1": at_least(60, 80), "People": within(255, 0.15, 0.05)},
        people=255,
    ),
    "epfl_terrace": Site(
        video("epfl_terrace"),
        {"IDF1": at_least(79, 86), "HOTA": at_least(), "People": (Range(8, 11), Range(9, 9))},
        people=9,
    ),
    "nlpr_mct3": Site(
        video("nlpr_mct3"),
        {"IDF1": at_least(78, 84), "HOTA": at_least(), "People": (Range(12, 17), Range(14, 14))},
        people=14,
    ),
    "nlpr_mct3_minutes": Site(
        office_by_the_minute,
        {
            "IDF1 lost to the cuts": at_most(2),
            "People gained or lost": at_most(1),
            "Seconds in two rooms": at_most(0),
        },
    ),
    "tud_stadtmitte": Site(
        video("tud_stadtmitte", "single_views/footage/tud_stadtmitte.mp4", "single_views/gt"),
        {"Boxes found": at_least(85, 92)},
    ),
    "cuhk03": Site(table("two_cameras/cuhk03"), {"F1": at_least(48, 60)}),
    "ilids": Site(table("two_cameras/ilids"), {"F1": at_least(20, 30)}),
    "pku": Site(table("two_cameras/pku"), {"F1": at_least(93, 98)}),
    "new_site": Site(
        table("market1501/new_site", rerank=True),
        {
            "F1": at_least(80, 90),
            "People": within(751, 0.2, 0.05),
            "Rank-1": at_least(90),
            "mAP": at_least(67),
            "Re-ranked mAP": at_least(87),
        },
        people=751,
    ),
    "new_site_no_times": Site(
        table("market1501/new_site", without=["start"]), {"F1": at_least(56), "mAP": at_least(46)}
    ),
    "new_site_noise": Site(slight_noise, {"Spread of F1": at_most(1.5)}),
    "repeated_object": Site(
        repeated_object, {"F1": at_least(), "F1 lost to the object": at_most(3, 1)}
    ),
    "ccm_new_site": Site(table("market1501/new_site", *CCM), {"F1": at_least(45, 60)}),
    "ccm_pku": Site(table("two_cameras/pku", *CCM), {"F1": at_least(75, 95)}),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sites", nargs="*", metavar="SITE", help=f"of: {', '.join(SITES)}")
    parser.add_argument("--data", type=Path, default=os.environ.get("REIDNET_TEST_DATA"))
    parser.add_argument("--stores", type=Path, help="keep the stores of videos here")
    parser.add_argument("--flow", action="store_true", help="run on Prefect and Dask")
    arguments = parser.parse_args()
    if arguments.data is None:
        parser.error("give --data or set REIDNET_TEST_DATA")
    if unknown := set(arguments.sites) - set(SITES):
        parser.error(f"there is no site {unknown.pop()}; there are: {', '.join(SITES)}")

    print(HEADER)
    missed = []
    with tempfile.TemporaryDirectory() as scratch:
        folders = arguments.data.resolve(), Path(scratch), arguments.stores or Path(scratch)
        bench = Bench(*folders, runner=() if arguments.flow else ("--in-process",))
        for name in arguments.sites or SITES:
            figures = SITES[name].figures(bench)
            for measure, (floor, target) in SITES[name].goals.items():
                figure = f"{figures[measure]:.{0 if measure.startswith('People') else 1}f}"
                print(f"| `{name}` | {measure} | {figure} | {floor} | {target} |", flush=True)
                if figures[measure] not in floor:
                    missed.append(f"{name} ({measure})")
    if missed:
        sys.exit(f"These miss their floor: {', '.join(missed)}.")


if __name__ == "__main__":
    main()
