"""The default method's accuracy, as the Markdown tables of docs/accuracy.md.

    python benchmarks/accuracy.py [DATA] [--only TABLE...] [--curve FILE.svg]

DATA holds market1501, nlpr_mct3 and two_cameras, and defaults to REIDNET_TEST_DATA. The exit status
is 1 if a figure is below its floor.
"""

import argparse
import os
import sys
from pathlib import Path
from typing import get_args

import numpy as np
import pandas as pd
from accuracy_sites import (
    crowd,
    market,
    office,
    seen_and_truth,
    subset,
    take,
    usual_recipes,
    without,
)
from observed import observed_fit

from reid_core.algorithms.retrieval.scoring import rank, score_identities
from reid_core.settings import Settings
from reid_core.settings.adaptive import Ingredient
from reid_core.simulation.site import simulate

FLOORS = {
    "new_site": (90, 67, 92, 87, 77),
    "new_site, no times": (73, 46, 77, 63, 56),
    "in_domain": (97, 88, 96.5, 95.5, 79),
    "in_domain, no times": (91.2, 77.4, 93.3, 89.5, 72),
    "nlpr_mct3": (None, None, None, None, 75),
}
SUBSETS = {
    "10 people": {"people": 10},
    "70 people": {"people": 70},
    "300 people": {},
    "2 cameras": {"cameras": 2},
    "3 cameras": {"cameras": 3},
    "One tracklet a person and camera": {"one_a_camera": True},
    "Half seen once": {"seen_once": 0.5},
}
SIMULATED = {
    "600 people, 6 cameras": {},
    "Noisy features": {"noise": 1.6},
    "32 dimensions": {"dimensions": 32},
    "2,048 dimensions": {"dimensions": 2048},
    "Half the corridors overlap": {"overlap": 0.5},
    "2,000 people, 30 cameras": {"people": 2000, "cameras": 30},
    "Office: 12 people, 3 cameras": {"people": 12, "cameras": 3, "visits": 25, "seen_once": 0},
}
missed = []


def fit(site, **options):
    """Each row's identity and confidence, and the fitted scorer. No label reaches the method."""
    settings = Settings(adaptive=options)
    estimator, method, found, _ = observed_fit(without(site, "label", "distractor"), settings)
    return estimator.labels_, estimator.confidence_, method.scorer(found.model, settings)


def scores(site, identity):
    return score_identities(identity, seen_and_truth(site)[1])


def f1(site, **options):
    return scores(site, fit(site, **options)[0])["f1"]


def retrieval(site, scorer, rerank=False):
    seen, truth = seen_and_truth(site)
    query, gallery = (np.flatnonzero(site["split"] == split) for split in ("query", "gallery"))
    measure = scorer.reranked if rerank else scorer.distances
    found = rank(measure(seen[query], seen[gallery]), truth[query], truth[gallery]).summary()
    return found["rank1"], found["map"]


def train(site):
    return take(site, site["split"] == "train")


def untimed(site):
    return without(site, "start", "end")


def sites(data):
    for name in ("new_site", "in_domain"):
        yield name, crowd(data, name)
        yield f"{name}, no times", untimed(crowd(data, name))
    yield "nlpr_mct3", office(data)


def floors(data):
    columns = "Rank-1", "mAP", "Re-ranked rank-1", "Re-ranked mAP", "F1"
    for name, site in sites(data):
        figures = [None] * 4
        if name != "nlpr_mct3":
            whole = market(data, name.split(",")[0])
            whole = whole if "start" in site else untimed(whole)
            scorer = fit(train(whole))[2]
            figures = [*retrieval(whole, scorer), *retrieval(whole, scorer, rerank=True)]
        found = scores(site, fit(site)[0])
        row = dict(zip(columns, [*figures, found["f1"]], strict=True))
        for column, floor in zip(columns, FLOORS[name], strict=True):
            if floor and row[column] < floor:
                missed.append(f"{name}: {column} is {row[column]:.1f}, below its floor of {floor}")
        yield name, row | {"Precision": found["precision"], "Recall": found["recall"]}


def recipes(data):
    for name, site in sites(data):
        if "start" in site:
            yield name, usual_recipes(site)


def subsets(data):
    """Means over five draws of 10 people, and over two of each other kind."""
    for features in ("new_site", "in_domain"):
        for name, options in SUBSETS.items():
            seeds = range(5 if options.get("people") == 10 else 2)
            draws = [subset(crowd(data, features), seed, **options) for seed in seeds]
            rows = [{"F1": f1(s), "No times": f1(untimed(s))} | usual_recipes(s) for s in draws]
            yield f"{features}: {name}", pd.DataFrame(rows).mean().to_dict()


def strangers(data):
    """With nobody seen twice: the percentage of tracklets lost to merging, over ten draws."""
    for features in ("new_site", "in_domain"):
        row = {}
        for people in (10, 30, 70, 300, 750):
            draws = (subset(crowd(data, features), s, people, seen_once=1) for s in range(10))
            row[f"{people} people"] = np.mean(
                [100 - 100 * len({*fit(s)[0]}) / people for s in draws]
            )
        yield features, row


def times(data):
    rng = np.random.default_rng(0)
    for name, site in {"new_site": crowd(data, "new_site"), "Simulated": simulated({})}.items():
        start, end = site["start"], site.get("end", site["start"])
        third = site["camera"] == np.unique(site["camera"])[2]
        shifts = {
            "As given": 0,
            "A clock 5 minutes off": 300 * third,
            "A clock an hour off": 3600 * third,
            "Half the rows timed": np.where(rng.random(len(start)) < 0.5, 0, np.nan),
            "None": np.nan,
        }
        row = {k: f1(site | {"start": start + by, "end": end + by}) for k, by in shifts.items()}
        moved = rng.permutation(len(start))
        yield name, row | {"Shuffled": f1(site | {"start": start[moved], "end": end[moved]})}


def simulated(options):
    site = simulate(**{"people": 600} | options)
    return site | {name: site[name].astype(np.int64) / 1000 for name in ("start", "end")}


def simulations(data):
    for name, options in SIMULATED.items():
        site = simulated(options)
        yield name, {"F1": f1(site), "No times": f1(untimed(site))} | usual_recipes(site)


def ablation(data):
    timed = crowd(data, "new_site")
    chosen = {"new_site": timed, "new_site, no times": untimed(timed), "nlpr_mct3": office(data)}
    chosen["cuhk03"] = dict(np.load(data / "two_cameras" / "cuhk03.npz"))
    for ingredient in (None, *get_args(Ingredient)):
        options = {"without": [ingredient] if ingredient else []}
        row = {name: f1(site, **options) for name, site in chosen.items()}
        yield f"Without {ingredient}" if ingredient else "Everything", row


def dial(data):
    for strictness in (0.2, 0.35, 0.5, 0.65, 0.8):
        site = crowd(data, "new_site")
        found = scores(site, fit(site, strictness=strictness)[0])
        yield (
            str(strictness),
            {name.capitalize(): found[name] for name in ("precision", "recall", "f1")},
        )


def reliability(data, curve=None):
    """A tracklet is right if its identity and its person each hold most of the other's rows."""
    lines = {}
    for name, site in sites(data):
        identity, confidence, _ = fit(site)
        rows = pd.DataFrame({"found": identity, "true": seen_and_truth(site)[1].person})
        both, found, true = (
            rows.groupby(keys).transform("size") for keys in (["found", "true"], "found", "true")
        )
        right = (2 * both > np.maximum(found, true)).to_numpy()
        order = np.argsort(confidence, kind="stable")
        if name != "nlpr_mct3":
            tenths = np.array_split(order, 10)
            lines[name] = [(confidence[tenth].mean(), right[tenth].mean()) for tenth in tenths]
        errors = {"Wrong, of all": ~right, "Of the surer half": ~right[order[len(order) // 2 :]]}
        row = {column: 100 * wrong.mean() for column, wrong in errors.items()}
        yield name, row | {"Expected from confidence": 100 - 100 * confidence.mean()}
    if curve:
        curve.write_text(draw(lines))


def draw(lines):
    def at(x, y):
        return f"{60 + 300 * x:.0f},{320 - 300 * y:.0f}"

    parts = ['<rect width="560" height="370" fill="white"/>']
    for tick in np.linspace(0, 1, 6):
        parts += [
            f'<path d="M{at(tick, 0)}L{at(tick, 1)}M{at(0, tick)}L{at(1, tick)}" stroke="#ddd"/>',
            f'<text transform="translate({at(tick - 0.03, -0.06)})">{tick:.1f}</text>',
            f'<text transform="translate({at(-0.09, tick - 0.015)})">{tick:.1f}</text>',
        ]
    parts += [
        f'<path d="M{at(0, 0)}L{at(1, 1)}" stroke="#888" stroke-dasharray="4"/>',
        '<text x="110" y="360">Mean confidence, by tenths of the rows</text>',
        '<text transform="translate(20,240) rotate(-90)">Share of tracklets right</text>',
    ]
    colours = "#0072b2", "#56b4e9", "#d55e00", "#e69f00"
    for number, ((name, points), colour) in enumerate(zip(lines.items(), colours, strict=True)):
        path = " ".join(at(*point) for point in points)
        parts += [
            f'<polyline points="{path}" fill="none" stroke="{colour}" stroke-width="2.5"/>',
            f'<text x="385" y="{40 + 22 * number}" fill="{colour}">{name}</text>',
        ]
    head = (
        '<svg xmlns="http://www.w3.org/2000/svg" width="560" height="370" font-family="sans-serif"'
    )
    return "\n".join([f'{head} font-size="13">', *parts, "</svg>\n"])


def show(name, rows):
    print(f"\n## {name}\n")
    for number, (title, row) in enumerate(rows):
        if not number:
            print("| |", " | ".join(row), "|\n|---|" + "--:|" * len(row))
        cells = ("" if value is None else f"{value:.1f}" for value in row.values())
        print(f"| {title} |", " | ".join(cells), "|", flush=True)


def main():
    every = floors, recipes, subsets, strangers, times, simulations, ablation, dial, reliability
    tables = {table.__name__: table for table in every}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", type=Path, default=os.environ.get("REIDNET_TEST_DATA"))
    parser.add_argument("--only", nargs="+", choices=tables, default=list(tables))
    parser.add_argument("--curve", type=Path, help="where to draw the reliability curve")
    options = parser.parse_args()
    if options.data is None:
        parser.error("name the data folder, or set REIDNET_TEST_DATA")
    for name in options.only:
        extra = [options.curve] if name == "reliability" else []
        show(name, tables[name](options.data.resolve(), *extra))
    sys.exit("\n".join(missed) or 0)


if __name__ == "__main__":
    main()
