"""The default method's rounds."""

from collections.abc import Callable, Mapping
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse

from reid_core.matching.linkage import link, support
from reid_core.matching.votes import votes
from reid_core.methods.adaptive import steps
from reid_core.methods.adaptive.history import openness
from reid_core.methods.adaptive.scorer import SiteScorer, audit, describe, weigh_sample
from reid_core.methods.base import Fit, Method, Round
from reid_core.observations import Array, Arrays
from reid_core.similarity.calibration import Calibration, calibrate
from reid_core.similarity.topology import Survey, gather
from reid_core.similarity.transit import KNOTS, Routes, Sightings
from reid_core.settings import Settings
from reid_core.store.shelf import Ref

_JOBS, _JOB_ROWS = 16, 1500
_SECOND_LOOK, _ROUNDS = 2, 4
_K, _P, _W, _LOW = 0.8, 1.5, 0.7, 0.2


class Adaptive(Method):
    """Calibrated probabilities of pairs, average linkage, and a site model learned from both."""

    windowed = True

    @classmethod
    def scorer(cls, model: Mapping[str, Arrays], settings: Settings) -> SiteScorer:
        return SiteScorer(model)

    def cluster(self) -> None:
        site, self.without = self.site, self.settings.adaptive.without
        count = len(site.camera)
        self.seen = Sightings.of(site.camera, site.start, site.end, site.clock)
        self.settled, opened = openness(site.known, site.moment)
        listed = self.settled == np.arange(count)
        rows = {**self.seen._asdict(), "known": site.known, "open": opened, "listed": listed}
        self.rows, self.opened = self.runner.put("rows", rows), opened
        self.identity, self.round = self.settled, 0
        self.routes = self.runner.put("routes", Routes.unknown(len(site.cameras) + 1)._asdict())

        cuts = np.unique(np.append(site.camera[_cuts(np.arange(count))], len(site.cameras)))
        self.batches = [range(first, stop) for first, stop in pairwise(cuts.tolist())]
        (self.survey,) = self._map("survey", steps.survey_site, [(site.views, site.offsets)])
        wanted = "normalisation" not in self.without
        views = [{camera: site.views[camera] for camera in batch} for batch in self.batches]
        jobs = [(some, self.survey, count, wanted) for some in views]
        self.whitened = self.spaces = self._map("cluster", steps.normalise, jobs)

    def match(self) -> sparse.csr_array:
        self.round += 1
        if self.round == 1:
            cuts = [*_cuts(np.flatnonzero(self.opened)).tolist(), len(self.opened)]
            crowding = "crowding" not in self.without
            jobs = [(self.spaces, self.rows, slice(*ends), crowding) for ends in pairwise(cuts)]
            self._keep(self._map("match", steps.shortlist, jobs))
        self._calibrate()
        shared = self.rows, self.crowd, self.routes, self.curves, self.belief if self.round > 1 else 1.0
        parts = self._map("weigh", steps.weigh, [(pairs, *shared) for pairs in self.pairs])
        ends, chance = (np.hstack([part[name] for part in parts]) for name in ("ends", "chance"))
        directed = sparse.csr_array((chance, tuple(ends)), shape=(len(self.opened),) * 2)
        return directed.maximum(directed.T)

    def barrier(self, matches: sparse.csr_array) -> Round:
        before, self.chances = self.identity, matches
        horizon = 3600 * self.settings.horizon_hours
        bar = 2 * self.settings.adaptive.strictness * _K * (matches.data @ matches.data / max(matches.data.sum(), 1e-9)) ** _P
        if "triplets" not in self.without:
            matches = matches.copy()
            matches.data += _W * (votes(matches, slice(0, len(before))) - matches.data)
        self.voted = matches
        self.identity = link(matches, max(bar, _LOW), self.seen, self.site.moment, horizon, self.settled)
        self.found = self.runner.put("identities", {"identity": self.identity})
        figures = {
            "identities": len(np.unique(self.identity)),
            "matches": np.count_nonzero(matches.data > 0.5) // 2,
            "changed": _changed(before, self.identity),
            "closure": _closure(matches),
        }
        return Round({name: float(value) for name, value in figures.items()}, self.round == _ROUNDS)

    def update(self) -> None:
        self._learn_routes()
        if self.round != _SECOND_LOOK:
            return
        if "camera-maps" not in self.without:
            self._align()
            jobs = [(self.spaces, pairs, "crowding" not in self.without) for pairs in self.pairs]
            self._keep(self._map("rescore", steps.rescore, jobs))
            self._calibrate()
        if "second-search" not in self.without:
            shared = self.crowd, self.routes, self.curve
            searches = [(self.spaces, self.rows, pairs, *shared) for pairs in self.pairs]
            self.pairs = self._map("search", steps.search_routes, searches)

    def result(self) -> Fit:
        self._learn_routes()
        if "camera-maps" not in self.without:
            self._align()
        (spread,) = self._map("audit", audit, [(self.spaces,)])
        jobs = [(self.spaces, spread, pairs, self.rows, self.routes) for pairs in self.pairs[:2]]
        curve = calibrate(sum(part["histogram"] for part in self._map("audit", weigh_sample, jobs)))[0]
        arguments = self.site.cameras, self.survey, self.spaces, spread, curve, len(self.identity)
        (model,) = self._map("describe", describe, [arguments])
        own, rival = support(self.chances, self.identity)
        alone = np.bincount(self.identity)[self.identity] == 1
        confidence = np.where(alone, 1 - rival, own / np.maximum(own + rival, 1e-9))
        return Fit(self.identity, confidence.astype(np.float32), {"cameras": model, "routes": self.routes})

    def _map(self, stage: str, step: Callable[..., Arrays], jobs: list[Any]) -> list[Ref]:
        named = {f"{step.__name__} {number + 1}": job for number, job in enumerate(jobs)}
        return self.runner.map(stage, step, named)

    def _keep(self, pairs: list[Ref]) -> None:
        measured = np.hstack([part["offset"] for part in pairs])
        offset = np.full(len(self.opened), measured.mean() if len(measured) else 0, np.float32)
        offset[np.flatnonzero(self.opened)[: len(measured)]] = measured
        self.pairs, self.crowd = pairs, self.runner.put("crowd", {"offset": offset})

    def _calibrate(self) -> None:
        jobs = [(pairs, self.rows, self.crowd, self.routes) for pairs in self.pairs]
        parts = self._map("calibrate", steps.tally, jobs)
        fits = [calibrate(kind) for kind in sum(part["histograms"] for part in parts)]
        if self.spaces is self.whitened:
            self.clear = np.array([clarity for _, clarity in fits])
        self.clarity = self.clear.max()
        self.curves = [fits[kind if self.clear[kind] >= 1 else self.clear.argmax()][0] for kind in (0, 1)]
        self.curve, self.fits = self.curves[0], fits
        self.belief = float(1 / (1 + np.exp(np.clip(8 * (1 - self.clarity), -30, 30))))

    def _align(self) -> None:
        offsets = self.site.offsets.tolist()
        spans = [slice(offsets[batch.start], offsets[batch.stop]) for batch in self.batches]
        jobs = [(self.whitened, own, self.rows, self.found, span) for own, span in enumerate(spans)]
        self.spaces = self._map("update", steps.align, jobs)

    def _learn_routes(self) -> None:
        if "times" in self.without:
            return
        pooled = Survey(self.seen, self.identity).pooled()
        jobs = [(self.rows, self.found, pooled, batch) for batch in self.batches]
        table = np.vstack([part["routes"] for part in self._map("update", steps.learn_routes, jobs)])
        pairs, knots, evidence = np.hsplit(table, [2, 2 + KNOTS])
        routes = gather(len(self.site.cameras), pooled, pairs.astype(int), knots, evidence)
        self.routes = self.runner.put("routes", routes._asdict())


def _cuts(rows: Array) -> Array:
    """The first of these rows in each job."""
    jobs = min(-(-len(rows) // _JOB_ROWS), max(_JOBS, len(rows) // 16_384))
    return rows[np.arange(jobs) * len(rows) // max(jobs, 1)]


def _changed(before: Array, after: Array) -> float:
    """The share of rows outside the largest part that their identity kept from the last round."""
    shared = sparse.csr_array((np.ones(len(after)), (after, before)))
    return float(1 - shared.max(axis=1).sum() / len(after))


def _closure(chances: sparse.csr_array) -> float:
    """Of two likely matches of one row, how often they match each other; on a sample of rows."""
    likely = (chances > 0.5).astype(np.float32)
    some = likely[:: max(likely.nnz // 20_000, 1)]
    paths = some @ likely
    return float(paths.multiply(some).sum() / max(paths.sum() - some.nnz, 1))
