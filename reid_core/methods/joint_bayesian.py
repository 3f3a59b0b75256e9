"""Camera-pair Joint Bayesian, which learns from labels in a single pass."""

from collections.abc import Mapping
from itertools import combinations_with_replacement

import numpy as np
from scipy import sparse

from reid_core._support.errors import InputError
from reid_core._support.types import Array, Arrays
from reid_core.algorithms.matching.linkage import Rules, belonging, link
from reid_core.algorithms.similarity.joint_bayesian import calibrated
from reid_core.algorithms.similarity.transit import Sightings
from reid_core.methods import joint_bayesian_steps as steps
from reid_core.methods.base import Fit, Method, Model, Round, Window
from reid_core.methods.camera_pairs import batches, check_size
from reid_core.methods.runner import Runner
from reid_core.settings import Settings

_THRESHOLD = 0.15
"""Well under one half, since two rows that are not among each other's nearest count as 0."""


class JointBayesian(Method):
    """A global model and one per pair of cameras. A labelled row's identity is its label."""

    def __init__(self, window: Window, settings: Settings, runner: Runner) -> None:
        super().__init__(window, settings, runner)
        self.options = settings.joint_bayesian
        self.labels = np.full(0, -1) if window.labels is None else window.labels
        if not (self.labels >= 0).any():
            raise InputError(
                "joint-bayesian learns from labels, and the train rows have none. "
                "Use `method` adaptive, which needs none, or give `labels`."
            )
        if not _teaches(self.labels):
            raise InputError(
                "joint-bayesian needs labels for two people or more, one of them on two tracklets "
                "or more. Label more rows, or use `method` adaptive, which needs no labels."
            )
        pair_bytes = 8 * min(window.dimensions, self.options.dimensions) ** 2
        check_size(window, "joint-bayesian", pair_bytes)
        pairs = list(combinations_with_replacement(range(len(window.cameras)), 2))
        self.jobs = batches(window, pairs, pair_bytes)

    @classmethod
    def reads_labels(cls, settings: Settings) -> bool:
        """Always."""
        return True

    @classmethod
    def scorer(cls, model: Mapping[str, Arrays], settings: Settings) -> steps.PairModels:
        """A published model as a distance."""
        return steps.PairModels(model, settings)

    def cluster(self) -> None:
        """Reduce every camera by one PCA."""
        window = self.window
        job = {"all cameras": (window.views, len(window.camera), self.options.dimensions)}
        (self.pca,) = self.runner.map("pca", steps.fit_pca, job)
        jobs = {
            name: (view, self.pca) for name, view in zip(window.cameras, window.views, strict=True)
        }
        self.cameras = self.runner.map("reduce", steps.reduce_camera, jobs)

    def match(self) -> Model:
        """Fit the global model and those of the pairs."""
        return self._train(self.labels)

    def barrier(self, matches: Model) -> Round:
        """Count the models, and settle."""
        self.model = matches
        groups = self.scorer(matches, self.settings).pair_groups()
        figures: dict[str, float] = {
            "labelled": int((self.labels >= 0).sum()),
            "people": int(self.labels.max()) + 1,
            "pair models": sum(len(group["pairs"]) for group in groups),
        }
        return Round(figures, settled=True)

    def update(self) -> None:
        """One pass is all."""

    def result(self) -> Fit:
        """Link the unlabelled rows to the labelled people, or to each other."""
        window, labels = self.window, self.labels
        if (labels >= 0).all():
            return Fit(labels, np.ones(len(labels), np.float32), self.model)
        known, graph, reach = labels >= 0, self._probabilities(), steps.NEIGHBOURS
        people, firsts = np.unique(labels, return_index=True)
        start = np.where(known, firsts[np.searchsorted(people, labels)], np.arange(len(labels)))
        seen = Sightings.of(window.camera, window.start, window.end, window.clock)
        # With labels as marks that may span nothing, no two labelled people join.
        marks = np.where(known, labels, np.nan)
        rules = Rules(seen, np.eye(len(window.cameras), dtype=bool), marks, span=0)
        identity = link(graph, start, rules, threshold=_THRESHOLD, reach=reach)
        return Fit(identity, np.where(known, 1, belonging(graph, identity, reach)), self.model)

    def _train(self, labels: Array) -> Model:
        window, run = self.window, self.runner.map
        own = zip(self.cameras, np.split(labels, window.offsets[1:-1]), strict=True)
        moments = run("moments", steps.camera_moments, dict(zip(window.cameras, own, strict=True)))
        (whole,) = run("global model", steps.fit_global, {"all cameras": (moments, self.options)})
        jobs = {
            name: (pairs, {c: moments[c] for pair in pairs for c in pair}, whole, self.options)
            for name, pairs in self.jobs.items()
        }
        groups = run("pair models", steps.fit_pairs, jobs)
        return {
            "cameras": self.runner.put("cameras", {"names": np.array(window.cameras)}),
            "pca": self.pca,
            "global": whole,
            **{f"pairs-{number}": group for number, group in enumerate(groups)},
        }

    def _neighbours(self, model: Model, rows: Array) -> tuple[Array, Array]:
        """(2, links) from each of ``rows`` to its nearest among them, and what is known of each
        link: its distance, and whether it stays in one camera."""
        among = self.runner.put("among", {"rows": rows})
        jobs = {
            name: (own, self.cameras, among, model, self.settings)
            for own, name in enumerate(self.window.cameras)
        }
        found = self.runner.map("neighbours", steps.nearest_rows, jobs)
        links, distances = (np.hstack([part[n] for part in found]) for n in ("links", "distances"))
        return links, np.column_stack([distances, np.equal(*self.window.camera[links])])

    def _probabilities(self) -> sparse.csr_array:
        """For each row and its nearest, the probability that they show one person.

        A model overrates the people it was trained on. So the scores are calibrated on a third of
        the labelled people, under a model of the others, wherever there are enough of both.
        """
        labels, count = self.labels, len(self.labels)
        links, evidence = self._neighbours(self.model, np.arange(count))
        held, others = (np.where(side, labels, -1) for side in (labels % 3 == 0, labels % 3 > 0))
        if _teaches(held) and _teaches(others):
            known, examples = self._neighbours(self._train(others), np.flatnonzero(held >= 0))
        else:
            held = labels
            known, examples = self._neighbours(self.model, np.flatnonzero(held >= 0))
        # In the whole site a row meets more strangers, and any unlabelled rows of its own person.
        # How often a labelled row's nearest row is labelled too tells how many of those there are.
        choice = evidence[:, 0].reshape(count, -1).argmin(axis=1)
        nearest = links[1].reshape(count, -1)[np.arange(count), choice]
        complete = max((labels[nearest[labels >= 0]] >= 0).mean(), (labels >= 0).mean())
        same = np.equal(*labels[known])
        weights = np.where(same, 1 / complete, 1 / (held >= 0).mean())
        probability = calibrated(evidence, examples, same, weights)
        graph = sparse.csr_array((probability, links), shape=(count, count))
        return graph.maximum(graph.T)


def _teaches(labels: Array) -> bool:
    """Whether the labels show both a difference between people and a variation within one."""
    counts = np.unique(labels[labels >= 0], return_counts=True)[1]
    return len(counts) > 1 and bool(counts.max() > 1)
