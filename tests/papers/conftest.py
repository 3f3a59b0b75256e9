from dataclasses import dataclass

import numpy as np
import pytest

from reid_core import pipeline
from reid_core.evaluation import evaluate
from reid_core.methods import method_named
from reid_core.methods.site import observe, site_of
from reid_core.runner import Runner, Threads
from reid_core.settings import Settings
from reid_core.tracklets import Tracklets


@dataclass
class Fitted:
    """A method fitted on the train rows of some columns, with its results in input order."""

    columns: dict
    settings: Settings
    workers: int

    def __post_init__(self):
        table = Tracklets.from_columns(self.columns)
        train = np.flatnonzero(table.rows["split"] == "train")
        kind, runner = method_named(self.settings.method), Runner(execute=Threads(self.workers))
        site, order = site_of(
            Tracklets(table.features[train], table.rows.iloc[train]),
            runner,
            labelled=kind.reads_labels(self.settings),
        )
        self.method = kind(site, self.settings, runner)
        self.fit, self.rounds = pipeline.fit(self.method)
        self.identity, self.confidence = np.full(len(table), -1), np.zeros(len(table))
        self.order = train[order]
        self.identity[self.order] = self.fit.identity
        self.confidence[self.order] = self.fit.confidence
        self.seen, self.rows = observe(table.features, table.rows), table.rows
        self.scorer = kind.scorer(self.fit.model, self.settings)

    def scores(self, **options):
        rows = self.rows.assign(identity=self.identity)
        return evaluate(self.seen, rows, self.scorer, self.settings, **options)

    def distances(self):
        return self.scorer.distances(self.seen, self.seen)(slice(0, len(self.seen)))

    def contradictions(self):
        """How many pairs of rows share an identity although one camera saw them together."""
        seen = self.seen
        shared = np.minimum.outer(seen.end, seen.end) - np.maximum.outer(seen.start, seen.start)
        alike = [np.equal.outer(x, x) for x in (seen.camera, seen.clock, self.identity)]
        return np.triu((shared > 1) & np.all(alike, axis=0), 1).sum()


@pytest.fixture(scope="session")
def fit():
    def fitted(columns, method, workers=1, **options):
        settings = Settings(method=method, **{method.replace("-", "_"): options})
        return Fitted(columns, settings, workers)

    return fitted


@pytest.fixture(scope="session")
def crowd():
    """Simulated columns in which every camera sees every person ``each`` times."""

    def columns(people=20, cameras=4, each=3, dimensions=16, noise=0.25, seed=0):
        random = np.random.default_rng(seed)
        label, camera, _ = np.indices((people, cameras, each)).reshape(3, -1)
        looks, bias = (random.normal(size=(count, dimensions)) for count in (people, cameras))
        variation = noise * random.normal(size=(len(label), dimensions))
        features = looks[label] + noise * bias[camera] + variation
        return {"features": features, "camera": camera, "label": label}

    return columns
