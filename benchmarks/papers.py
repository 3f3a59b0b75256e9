"""Both papers' experiments on any labelled input, as Markdown tables.

    python benchmarks/papers.py INPUT... [--only EXPERIMENT...]

INPUT is anything that ``reidnet run`` reads and that carries labels. Models are fitted on the train
rows, and scored on query against gallery. An input without queries gives up half its people to be
the gallery, whose first row of each person and camera also serves as a query.
"""

import argparse
import tomllib
from functools import cached_property
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
from observed import input_rows, observed_fit

from reid_core._support.cpus import cores
from reid_core._support.errors import InputError
from reid_core.algorithms.retrieval.scoring import rank, score_identities
from reid_core.algorithms.similarity import projection
from reid_core.methods import method_named
from reid_core.methods.ccm import ConsistentMatching
from reid_core.methods.window import observe
from reid_core.readers.discovery import find_sources
from reid_core.readers.reading import read
from reid_core.results.evaluation import Euclidean, curves, truth_of
from reid_core.settings import Settings
from reid_core.tracklets.table import Tracklets

PAPER = tomllib.loads((Path(__file__).parent.parent / "examples/paper.toml").read_text())["ccm"]
EQUATION_1 = {"clusters": "first-neighbour"}  # The experiments start from the paper's clusters.
RANKS = {"rank1": "Rank-1", "rank5": "Rank-5", "rank10": "Rank-10", "map": "mAP"}


def load(inputs):
    settings = Settings()
    tables = [read(source, settings, cores()) for source in find_sources(inputs, settings)]
    features = np.vstack([table.features for table in tables])
    rows = pd.concat([table.rows for table in tables], ignore_index=True)
    labelled = (rows["label"] != "") & ~rows["distractor"]
    if not labelled.any():
        raise InputError("The input has no labels. Give it a 'label' column.")
    if not (rows["split"] == "query").any():
        held = labelled & (pd.factorize(rows["label"], sort=True)[0] % 2 == 1)
        asking = held & ~rows.duplicated(["label", "camera"])
        rows = rows.assign(split=np.where(held, "gallery", "train"))
        rows = pd.concat([rows, rows[asking].assign(split="query")], ignore_index=True)
        features = np.vstack([features, features[asking]])
    if not (rows["label"][rows["split"] == "train"] != "").any():
        raise InputError("The input has no labelled train rows to fit on.")
    if features.shape[1] > projection.WIDEST:
        train = features[rows["split"] == "train"]
        sample = train[:: len(train) // projection.SAMPLE + 1]
        features = projection.project(features, projection.fit_projection(sample))
    return Tracklets(features, rows)


class Study:
    """One input, and the fits that several experiments share."""

    def __init__(self, table):
        self.rows, self.seen = table.rows, observe(table.features, table.rows)
        self.truth = truth_of(self.seen, table.rows)
        splits = ("train", "query", "gallery")
        self.train, *self.sides = (np.flatnonzero(table.rows["split"] == s) for s in splits)
        self.rankings = {}
        names = "camera", "start", "end", "clock", "label"
        self.columns = {name: self.rows[name].to_numpy()[self.train] for name in names}
        self.columns["features"] = table.features[self.train]

    def fit(self, settings, kind=None):
        """The `Observed` fit of the train rows."""
        return observed_fit(self.columns, settings, kind)

    def truth_of(self, window):
        return self.truth[self.train[input_rows(self.columns, window)]]

    def ranking(self, scorer, rerank=False, own_camera=True):
        measure = scorer.reranked if rerank else scorer.distances
        distances = measure(*(self.seen[rows] for rows in self.sides))
        query, gallery = (self.truth[rows] for rows in self.sides)

        def elsewhere(rows):
            return np.where(query.camera[rows, None] == gallery.camera, np.inf, distances(rows))

        scores = rank(distances if own_camera else elsewhere, query, gallery).summary()
        return {title: scores[name] for name, title in RANKS.items()}

    def scores(self, method, fit):
        identities = score_identities(fit.identity, self.truth_of(method.window))
        ranking = self.ranking(method.scorer(fit.model, method.settings))
        return ranking | {"Identity F1": identities["f1"] if identities else np.nan}

    def ccm(self, **options):
        settings = Settings(method="ccm", ccm=EQUATION_1 | options)
        if settings.ccm not in self.rankings:
            _, method, fit, _ = self.fit(settings)
            self.rankings[settings.ccm] = self.scores(method, fit)
        return self.rankings[settings.ccm]

    @cached_property
    def ccm_model(self):
        return self.fit(Settings(method="ccm", ccm=EQUATION_1)).fit.model

    @cached_property
    def first_matches(self):
        """Per camera pair, from true clusters: the counts of true, assigned and kept matches."""
        options = {"clusters": "labels", "rounds": 1}
        method = self.fit(Settings(method="ccm", ccm=options)).method
        person, camera = np.empty_like(method.cluster_camera), method.cluster_camera
        person[method.row_cluster] = self.truth_of(method.window).person
        people = [set(person[camera == c]) - {-1} for c in range(len(method.window.cameras))]
        kinds = {"Assigned": method.assigned, "Kept": (method.matches.left, method.matches.right)}
        counts = {}
        for p, q in combinations(range(len(people)), 2):
            row = {"Shared people": len(people[p] & people[q])}
            for kind, (left, right) in kinds.items():
                own = (camera[left] == p) & (camera[right] == q)
                own &= (person[left] >= 0) & (person[right] >= 0)
                row |= {
                    kind: own.sum(),
                    f"{kind}, right": (person[left] == person[right])[own].sum(),
                }
            counts[f"{method.window.cameras[p]} ~ {method.window.cameras[q]}"] = row
        return counts

    @cached_property
    def bayesian_model(self):
        return self.fit(Settings(method="joint-bayesian")).fit.model

    def bayesian(self, alpha):
        settings = Settings(joint_bayesian={"alpha": alpha})
        return method_named("joint-bayesian").scorer(self.bayesian_model, settings)


def clusters(study):
    """Clusters within a camera (first paper, Table I)"""
    kinds = ("dbscan", "hdbscan", "first-neighbour", "likely-neighbour", "labels", "none")
    return {f"`{kind}`": study.ccm(clusters=kind) for kind in kinds}


def precision(study):
    """First-round matches between true clusters (Table II)"""
    total = pd.DataFrame(study.first_matches).sum(axis=1)
    return {
        title: {
            "Precision": 100 * total[f"{kind}, right"] / total[kind],
            "Recall": 100 * total[f"{kind}, right"] / total["Shared people"],
            "F1": 200 * total[f"{kind}, right"] / (total[kind] + total["Shared people"]),
        }
        for title, kind in {"Without constraints": "Assigned", "With constraints": "Kept"}.items()
    }


def matches(study):
    """Those matches by camera pair (Fig. 4)"""
    return study.first_matches


def theta(study):
    """The reliability threshold (Table III)"""
    return {f"theta = {value}": study.ccm(theta=value) for value in range(3)}


def ablation(study):
    """What each part adds (Tables IV and VII)"""
    return {
        "Euclidean distance": study.ranking(Euclidean(Settings())),
        "Matching without constraints": study.ccm(constraints=False),
        "With constraints, one global metric": study.ccm(global_metric=True),
        "With constraints, a metric per pair": study.ccm(),
        "The same, re-ranked": study.ranking(
            ConsistentMatching.scorer(study.ccm_model, Settings()), rerank=True
        ),
    }


def rounds(study):
    """Accuracy by round (Fig. 5)"""
    table = {}

    class Watched(ConsistentMatching):
        def barrier(self, matches):
            found = super().barrier(matches)
            figures = {"Matches": found.figures["consistent"]}
            figures["Changed, %"] = 100 * found.figures["changed"]
            table[f"Round {self.round}"] = study.scores(self, self.result()) | figures
            return found

    study.fit(Settings(method="ccm", ccm=EQUATION_1 | {"rounds": 7, "tolerance": 0}), Watched)
    return table


def departures(study):
    """The other defaults, with the paper's choices put back"""

    def ranked_by(kind):
        settings = Settings(ccm={"test_distance": kind})
        return study.ranking(ConsistentMatching.scorer(study.ccm_model, settings))

    return {
        "Eq. 1's clusters": study.ccm(),
        '`test_distance = "mean"`': ranked_by("mean"),
        '`test_distance = "minimum"`': ranked_by("minimum"),
        '`margin = "matches"`': study.ccm(margin="matches"),
        '`learn_from = "closest"`': study.ccm(learn_from="closest"),
        "`pull = 0`": study.ccm(pull=0),
        "`examples/paper.toml`, in as many rounds": study.ccm(
            **PAPER | {"rounds": Settings().ccm.rounds}
        ),
    }


def methods(study):
    """Joint Bayesian and re-ranking (second paper, Table 1)"""
    scorers = {
        "Euclidean distance": Euclidean(Settings()),
        "Global Joint Bayesian": study.bayesian(1),
        "Joint Bayesian per pair": study.bayesian(0),
    }
    return {
        name + ", re-ranked" * rerank: study.ranking(scorer, rerank)
        for name, scorer in scorers.items()
        for rerank in (False, True)
    }


def alpha(study):
    """The global model's share (second paper, Fig. 5)"""
    return {f"alpha = {n / 5:g}": study.ranking(study.bayesian(n / 5)) for n in range(6)}


def cameras(study):
    """Rank-1 by query and gallery camera: Euclidean / per pair (second paper, Fig. 4)"""
    before, after = (
        curves(study.seen, study.rows, scorer, Settings(), most_queries=None).rank1
        for scorer in (Euclidean(Settings()), study.bayesian(0))
    )
    return {
        f"From {query}": {
            f"To {gallery}": f"{before[p, q]:.0f} / {after[p, q]:.0f}".replace("nan / nan", "")
            for q, gallery in enumerate(study.seen.cameras)
        }
        for p, query in enumerate(study.seen.cameras)
    }


def elsewhere(study):
    """With the query's own camera left out of the gallery"""
    scorers = {
        "Euclidean distance": Euclidean(Settings()),
        "`ccm`": ConsistentMatching.scorer(study.ccm_model, Settings()),
        "Global Joint Bayesian": study.bayesian(1),
        "Joint Bayesian per pair": study.bayesian(0),
    }
    return {name: study.ranking(scorer, own_camera=False) for name, scorer in scorers.items()}


EXPERIMENTS = [
    *(precision, matches, ablation, theta, clusters, rounds, departures),
    *(methods, alpha, cameras, elsewhere),
]


def markdown(table):
    def cell(value):
        return f"{value:.1f}" if isinstance(value, float) else str(value)

    columns = list(dict.fromkeys(column for row in table.values() for column in row))
    lines = [["", *columns], ["---"] * (len(columns) + 1)]
    lines += [[name, *(cell(row.get(c, "")) for c in columns)] for name, row in table.items()]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def main():
    names = [experiment.__name__ for experiment in EXPERIMENTS]
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("inputs", nargs="+", metavar="INPUT")
    parser.add_argument("--only", nargs="+", choices=names, default=names)
    arguments = parser.parse_args()
    try:
        study = Study(load(arguments.inputs))
        for experiment in EXPERIMENTS:
            if experiment.__name__ in arguments.only:
                print(f"## {experiment.__doc__}\n\n{markdown(experiment(study))}\n", flush=True)
    except InputError as error:
        parser.error(str(error))


if __name__ == "__main__":
    main()
