"""Consistent cross-view matching (Wang, Panda, Liu, Wang and Roy-Chowdhury), Algorithm 1.

``docs/papers.md`` lists where this departs from the paper's text, and why.
"""

from collections.abc import Iterable, Mapping
from functools import cached_property, reduce
from itertools import combinations

import numpy as np

from reid_core._support import limits
from reid_core._support.errors import InputError
from reid_core._support.types import Array, Arrays
from reid_core.algorithms.blocks import Distances
from reid_core.algorithms.matching.identities import agreement, one_per_camera
from reid_core.algorithms.matching.triplets import Matches, consistent_matches, unconfirmable
from reid_core.algorithms.similarity.quadratic import Form, by_camera_pair
from reid_core.methods import ccm_steps
from reid_core.methods.base import Fit, Method, Round, Window
from reid_core.methods.camera_pairs import Pair, QuadraticScorer, batches, check_size, unstacked
from reid_core.methods.runner import Runner
from reid_core.settings import Settings
from reid_core.store.arrays import Ref
from reid_core.tracklets.observations import Observations


class ConsistentMatching(Method):
    """Match each two cameras' clusters, keep what third cameras confirm, learn, and repeat.

    Attributes
    ----------
    row_cluster : each row's cluster, numbered across the site.
    cluster_camera : each cluster's camera.
    assigned : (2, matches), the clusters that the latest round assigned to each other.
    matches : the consistent matches of that round.
    learned : for each job of pairs, its stored metrics, if it has any yet.
    """

    def __init__(self, window: Window, settings: Settings, runner: Runner) -> None:
        super().__init__(window, settings, runner)
        self.options = settings.ccm
        pair_bytes = 4 * window.dimensions**2
        check_size(window, "ccm", 0 if self.options.global_metric else pair_bytes)
        if window.labels is not None and (window.labels < 0).all():
            raise InputError(
                "ccm.clusters = labels needs labels, and the input has none. Unset it."
            )
        self.pairs = list(combinations(range(len(window.cameras)), 2))
        self.jobs = batches(window, self.pairs, pair_bytes)
        # Chance closes more triplets the more cameras there are. The paper's six and eight get 1.
        theta, cameras = self.options.theta, len(window.cameras)
        self.theta = max(cameras // 5, 1) if theta is None else min(theta, max(cameras - 2, 1))
        self.learned: dict[str, list[Ref]] = {name: [] for name in self.jobs}
        self.matches = Matches(*np.empty((3, 0), np.int64))
        self.round = 0

    @classmethod
    def reads_labels(cls, settings: Settings) -> bool:
        """Only where the labels are to be the clusters."""
        return settings.ccm.clusters == "labels"

    @classmethod
    def scorer(cls, model: Mapping[str, Arrays], settings: Settings) -> "PairMetrics":
        """A published model as a distance."""
        return PairMetrics(model, settings)

    def cluster(self) -> None:
        """Group each camera's rows by person (Eq. 1)."""
        window = self.window
        spans, jobs = map(slice, window.offsets, window.offsets[1:]), {}
        for name, view, rows in zip(window.cameras, window.views, spans, strict=True):
            times = window.start[rows], window.end[rows], window.clock[rows]
            labels = None if window.labels is None else window.labels[rows]
            jobs[name] = view, times, labels, self.options
        self.cameras = self.runner.map("cluster", ccm_steps.cluster_camera, jobs)
        sizes = np.array([camera["cluster"][-1] + 1 for camera in self.cameras])
        self._check_clusters(sizes)
        self.first_cluster = sizes.cumsum() - sizes
        self.cluster_camera = np.repeat(np.arange(len(sizes)), sizes)
        self.row_cluster = self.first_cluster[window.camera] + np.concatenate(
            [camera["cluster"][camera["order"].argsort()] for camera in self.cameras]
        )
        self.direct = unconfirmable(sizes, self.theta) | (not self.options.constraints)

    def match(self) -> list[Ref]:
        """Assign each two cameras' clusters to each other (Eq. 2 to 5)."""
        jobs = {
            name: (pairs, self._cameras_of(pairs), self.learned[name])
            for name, pairs in self.jobs.items()
        }
        return self.runner.map("match", ccm_steps.match_pairs, jobs)

    def barrier(self, matches: list[Ref]) -> Round:
        """Keep the matches that third cameras confirm (Eq. 6 to 9)."""
        self.round += 1
        self.assignments = matches
        found = np.vstack([np.empty((0, 4), np.int64), *(part["matches"] for part in matches)])
        self.assigned = (self.first_cluster[found[:, :2]] + found[:, 2:]).T
        left, right = self.assigned
        before = self._keys(self.matches.left, self.matches.right)
        self.matches = consistent_matches(left, right, self.cluster_camera, self.theta, self.direct)
        after = self._keys(self.matches.left, self.matches.right)
        changed = len(np.setxor1d(before, after)) / max(len(np.union1d(before, after)), 1)
        figures = {
            "clusters": len(self.cluster_camera),
            "assigned": len(left),
            "consistent": len(after),
            "changed": round(changed, 4),
        }
        settled = changed <= self.options.tolerance or self.round >= self.options.rounds
        return Round(figures, settled)

    def update(self) -> None:
        """Learn each pair's metric from its consistent matches (Eq. 10 and 11)."""
        ends = np.stack([self.matches.left, self.matches.right])
        camera = self.cluster_camera[ends]
        local, pair = ends - self.first_cluster[camera], camera[0] * len(self.cameras) + camera[1]
        order = np.argsort(pair, kind="stable")
        cuts = np.searchsorted(pair[order], [p * len(self.cameras) + q for p, q in self.pairs[1:]])
        matches = dict(zip(self.pairs, np.split(local[:, order], cuts, axis=1), strict=True))

        def job(pairs: list[Pair], earlier: list[Ref]) -> tuple[object, ...]:
            return {p: matches[p] for p in pairs}, self._cameras_of(pairs), earlier, self.options

        if self.options.global_metric:
            jobs = {"all cameras": job(self.pairs, self._metrics())}
            shared = self.runner.map("learn", ccm_steps.learn_metrics, jobs)
            self.learned = dict.fromkeys(self.jobs, shared)
        else:
            jobs = {name: job(pairs, self.learned[name]) for name, pairs in self.jobs.items()}
            metrics = self.runner.map("learn", ccm_steps.learn_metrics, jobs)
            self.learned = {name: [ref] for name, ref in zip(jobs, metrics, strict=True)}

    def result(self) -> Fit:
        """Identities from the consistent matches, and the metrics."""
        kept, metrics = self.matches, self._metrics()
        # By falling reliability; among equals, cheap assignments first and inferred matches last.
        cost = np.full(len(kept.left), np.inf)
        keys = self._keys(kept.left, kept.right), self._keys(*self.assigned)
        _, here, there = np.intersect1d(*keys, return_indices=True)
        cost[here] = np.concatenate([[], *(part["costs"] for part in self.assignments)])[there]
        order = np.lexsort((cost, -kept.reliability))
        of_cluster = one_per_camera(kept.left[order], kept.right[order], self.cluster_camera)
        identity = of_cluster[self.row_cluster]
        job = {"all cameras": (self.cameras, metrics)}
        model = {
            "cameras": self.runner.put("cameras", {"names": np.array(self.window.cameras)}),
            "average": self.runner.map("average", ccm_steps.average_metrics, job)[0],
            **{f"pairs-{number}": ref for number, ref in enumerate(metrics)},
        }
        confidence = agreement(identity, self.window.camera, self._nearest(of_cluster))
        return Fit(identity, confidence, model, tuple(self._notes()))

    def _nearest(self, of_cluster: Array) -> Array:
        """For each row and each other camera, the identity of the nearest cluster there."""
        table = np.full((len(self.row_cluster), len(self.cameras)), -1, np.int32)
        rows = [self.window.offsets[c] + camera["order"] for c, camera in enumerate(self.cameras)]
        for pairs, part in zip(self.jobs.values(), self.assignments, strict=True):
            rest = part["nearest"]
            for own, other in (side for pair in pairs for side in (pair, pair[::-1])):
                nearest, rest = np.split(rest, [len(rows[own])])
                table[rows[own], other] = of_cluster[self.first_cluster[other] + nearest]
        return table

    def _notes(self) -> Iterable[str]:
        if not self.pairs:
            yield "There is one camera, so each identity is one of its clusters."
        elif self.options.constraints:
            if self.theta < (self.options.theta or 0) and len(self.cameras) > 2:
                yield f"With {len(self.cameras)} cameras, ccm.theta was lowered to {self.theta}."
            if direct := np.triu(self.direct).sum():
                yield (
                    f"{direct} of {len(self.pairs)} camera pairs have too few third views to form "
                    "triplets, so their direct matches were kept unconfirmed."
                )
        if self.pairs and not len(self.matches.left):
            yield "No match was consistent, so no identity spans two cameras."

    def _check_clusters(self, sizes: Array) -> None:
        remedy = "Use other ccm.clusters, or `method` adaptive."
        what = f"clusters in camera {self.window.cameras[sizes.argmax()]}"
        limits.check(int(sizes.max()), limits.CCM_CLUSTERS_PER_CAMERA, what, remedy)
        if self.options.global_metric:
            what, remedy = "clusters under one metric", "Unset ccm.global_metric."
            limits.check(int(sizes.sum()), limits.CCM_CLUSTERS_PER_METRIC, what, remedy)

    def _cameras_of(self, pairs: list[Pair]) -> dict[int, Ref]:
        return {camera: self.cameras[camera] for pair in pairs for camera in pair}

    def _metrics(self) -> list[Ref]:
        return list({ref.key: ref for refs in self.learned.values() for ref in refs}.values())

    def _keys(self, left: Array, right: Array) -> Array:
        return left.astype(np.int64) * len(self.cluster_camera) + right


class PairMetrics(QuadraticScorer):
    """The learned metrics as one distance, in the way that ``ccm.test_distance`` names."""

    def distances(self, query: Observations, gallery: Observations) -> Distances:
        """See `Scorer.distances`."""
        kind = self.settings.ccm.test_distance
        if kind == "pair":
            return by_camera_pair(self._form, query, gallery)
        metrics = list(self._metrics.values()) if kind == "minimum" else []
        each = [
            Form(metric).distances(query.features, gallery.features)
            for metric in metrics or [self._average["mean"]]
        ]
        return lambda rows: reduce(np.minimum, (distances(rows) for distances in each))

    def _form(self, one: str, other: str) -> Form:
        pair = self.pair(one, other)
        if pair in self._metrics and (scale := self._average["scales"][pair]):
            return Form(self._metrics[pair], scale=float(scale))
        scale = self._average["mean_scales"][int(one == other)]
        return Form(self._average["mean"], scale=float(scale))

    @cached_property
    def _average(self) -> Arrays:
        return dict(self.model["average"])

    @cached_property
    def _metrics(self) -> dict[Pair, Array]:
        return unstacked(self.pair_groups(), "metrics")
