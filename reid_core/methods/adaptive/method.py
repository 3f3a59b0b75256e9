"""The default method's rounds."""

from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse

from reid_core._support.types import Array, Arrays
from reid_core.algorithms.matching.linkage import Rules, confidence, link
from reid_core.algorithms.matching.votes import closure
from reid_core.algorithms.similarity.calibration import Calibration, both_curves
from reid_core.algorithms.similarity.cameras import FEWEST
from reid_core.algorithms.similarity.topology import Traffic, gather
from reid_core.algorithms.similarity.transit import CELLS, KNOTS, Routes, Sightings
from reid_core.methods.adaptive import camera_steps, history, model, pair_steps, stored
from reid_core.methods.adaptive.scorer import SiteScorer
from reid_core.methods.base import Fit, Method, Round
from reid_core.settings import Settings
from reid_core.store.arrays import Ref

_SECOND_LOOK, _ROUNDS = 2, 4
_STEADY = 0.005
_IN_BULK = 0.55
_VOTES = np.float32(0.7)
_NOBODY = "The tracklets show no sign that anyone was seen twice, so none were joined."


class Adaptive(Method):
    """Calibrated probabilities of pairs, average linkage, and a site model learned from both.

    Round 1 goes by looks, and round 2 adds the transit times that this revealed. The rounds after
    use learned camera maps, and the further candidates that maps and times find.
    """

    windowed = True
    shortlists: list[Ref]
    scores: list[Ref]
    crowd: Ref
    curves: list[Calibration]

    @classmethod
    def scorer(cls, model: Mapping[str, Arrays], settings: Settings) -> SiteScorer:
        return SiteScorer(model, settings.scoring)

    def cluster(self) -> None:
        site, count = self.site, len(self.site.camera)
        self.without = self.settings.adaptive.without
        self.seen = Sightings.of(site.camera, site.start, site.end, site.clock)
        self.settled, self.open = history.openness(site.known, site.moment)
        self.listed = self.settled == np.arange(count)
        flags = {"known": site.known, "open": self.open, "listed": self.listed}
        self.rows = self.runner.put("rows", self.seen._asdict() | flags)
        self.routes = self.runner.put("routes", Routes.unknown(len(site.cameras) + 1)._asdict())
        self.identity, self.round = self.settled, 0
        self.unaligned: Sequence[Calibration | None] = [None, None]
        self.further: list[Ref] = []

        firsts = [site.camera[span.start] for span in _spans(np.ones(count, bool))]
        cuts = np.unique([*firsts, len(site.cameras)]).tolist()
        self.batches = [range(first, stop) for first, stop in pairwise(cuts)]
        job = site.views, site.offsets, site.model.get("cameras")
        (self.overview,) = self._map("cluster", camera_steps.overview, [job])
        shared = self.overview, count, "normalisation" not in self.without
        jobs = [({c: site.views[c] for c in batch}, *shared) for batch in self.batches]
        self.normalised = self.spaces = self._map("cluster", camera_steps.normalise, jobs)

    def match(self) -> sparse.csr_array:
        self.round += 1
        if self.round == 1:
            jobs = [(self.spaces, self.rows, span) for span in _spans(self.open)]
            self.shortlists = self._map("match", pair_steps.shortlist, jobs)
            self._take_scores(self.shortlists)
        if self.round != _SECOND_LOOK + 1:
            self._calibrate()
        # Round 1 supposes that there are matches, to give the times a chance to show them.
        self.believed = self.round == 1 or max(curve.clarity for curve in self.curves) >= 1
        shared = self.rows, self.crowd, self.routes, both_curves(*self.curves), self.believed
        lists = [[scored] for scored in zip(self.shortlists, self.scores, strict=True)]
        for own, further in zip(lists, self.further, strict=False):
            own.append((further, further))
        parts = self._map("match", pair_steps.weigh, [(own, *shared) for own in lists])
        ends, chance = (np.hstack([part[name] for part in parts]) for name in ("ends", "chance"))
        directed = sparse.csr_array((chance, tuple(ends)), shape=(len(self.open),) * 2)
        return directed.maximum(directed.T)

    def barrier(self, matches: sparse.csr_array) -> Round:
        self.chances = matches if "triplets" in self.without else self._voted(matches)
        before, apart = self.identity, stored.routes(self.routes).apart()
        rules = Rules(self.seen, apart, self.site.moment, 3600 * self.settings.horizon_hours)
        bar = self._bar(matches)
        self.identity = link(self.chances, self.settled, rules, bar=bar, in_bulk=_IN_BULK)
        self.found = self.runner.put("identities", {"identity": self.identity})
        kept = sparse.csr_array((np.ones(len(before)), (self.identity, before)))
        changed = 1 - min(kept.max(axis=0).sum(), kept.max(axis=1).sum()) / len(before)
        figures = {
            "identities": len(np.unique(self.identity)),
            "matches": np.count_nonzero(matches.data > 0.5) // 2,
            "changed": changed,
            "closure": closure(matches),
        }
        steady = self.round > _SECOND_LOOK and changed < _STEADY
        settled = steady or not self.believed or self.round == _ROUNDS
        return Round({name: float(value) for name, value in figures.items()}, bool(settled))

    def update(self) -> None:
        self._learn_routes()
        if self.round != _SECOND_LOOK:
            return
        if "camera-maps" not in self.without:
            self._align()
            self.unaligned = self.curves
            jobs = [(self.spaces, pairs) for pairs in self.shortlists]
            self._take_scores(self._map("update", pair_steps.rescore, jobs))
        self._calibrate()
        if "second-search" not in self.without:
            shared = self.rows, self.crowd, self.routes, both_curves(*self.curves)[0]
            searches = [(self.spaces, pairs, *shared) for pairs in self.shortlists]
            self.further = self._map("update", pair_steps.search_routes, searches)

    def result(self) -> Fit:
        self._learn_routes()
        if "camera-maps" not in self.without and self.believed:
            self._align()
        # The model cannot know the crowd around a row, so its offsets and curves are its own.
        (self.crowd,) = self._map("publish", model.spread, [(self.spaces,)])
        jobs = [(self.spaces, pairs) for pairs in self.shortlists]
        self.scores = self._map("publish", pair_steps.rescore, jobs)
        self.unaligned = self.curves
        self._calibrate()
        site = self.site
        learned = self.overview, self.spaces, self.crowd, self.routes, both_curves(*self.curves)
        job = site.cameras, np.diff(site.offsets), *learned, dict(site.model)
        (described,) = self._map("publish", model.describe, [job])
        notes = () if self.believed or len(self.open) == 1 else (_NOBODY,)
        sure = confidence(self.chances, self.identity, self.listed)
        sure[~self.open] = np.nan
        return Fit(self.identity, sure, {"cameras": described}, notes)

    def _map(self, stage: str, step: Callable[..., Arrays], jobs: Sequence[Any]) -> list[Ref]:
        named = {f"{step.__name__} {number + 1}": job for number, job in enumerate(jobs)}
        return self.runner.map(stage, step, named)

    def _take_scores(self, scores: list[Ref]) -> None:
        """Take up the shortlists' scores, and each row's offset. Settled rows get the mean."""
        asked, measured = (stored.joined(scores, name) for name in ("asked", "offset"))
        offset = np.full(len(self.open), measured.sum() / max(len(asked), 1), np.float32)
        offset[asked] = measured
        self.crowd = self.runner.put("crowd", {"offset": offset * ("crowding" not in self.without)})
        self.scores = scores

    def _calibrate(self) -> None:
        lists = zip(self.shortlists, self.scores, strict=True)
        jobs = [(*scored, self.rows, self.crowd, self.routes) for scored in lists]
        tallies = self._map("calibrate", pair_steps.tally, jobs)
        fits = [(tallies, len(self.open), *kind) for kind in enumerate(self.unaligned)]
        self.curves = [*map(stored.curve, self._map("calibrate", pair_steps.fit_curve, fits))]

    def _bar(self, matches: sparse.csr_array) -> float:
        """The probability at which two rows join, from the new rows' pairs if there are any."""
        new = np.flatnonzero(self.site.known < 0)
        fresh = matches[new] if 0 < len(new) < len(self.open) else matches
        chance = fresh.data.astype(float)
        # F1 is best served by a bar that falls with the probability of a typical true match.
        typical = np.square(chance).sum() / max(chance.sum(), 1e-9)
        bar = float(np.clip(0.88 * typical**2.5, 0.36, 0.8))
        if self.round <= _SECOND_LOOK:
            # Where there are few people, one wrong merge would mislead the maps for good.
            share = chance.sum() / np.prod(fresh.shape)
            bar = max(bar, 0.7 * share / (share + 0.005))
        strictness = self.settings.adaptive.strictness
        return float(bar * strictness / (bar * strictness + (1 - bar) * (1 - strictness)))

    def _voted(self, matches: sparse.csr_array) -> sparse.csr_array:
        parts = {name: getattr(matches, name) for name in ("data", "indices", "indptr")}
        graph = self.runner.put("matches", parts)
        jobs = [(graph, span) for span in _spans(np.ones(len(self.open), bool))]
        votes = stored.joined(self._map("barrier", pair_steps.vote, jobs), "votes")
        blend = matches.data + _VOTES * (votes - matches.data)
        return sparse.csr_array((blend, matches.indices, matches.indptr), matches.shape)

    def _align(self) -> None:
        shared, offsets = (self.rows, self.found), self.site.offsets.tolist()
        spans = [slice(offsets[batch.start], offsets[batch.stop]) for batch in self.batches]
        sums = self._map(
            "update", camera_steps.variation, [(self.normalised, s, *shared) for s in spans]
        )
        count = int(stored.joined(sums, "rows").sum())
        spread = sum(part["scatter"] for part in sums) * (count >= FEWEST) / max(count, 1)
        site = self.runner.put("variation", {"covariance": np.asarray(spread)})
        jobs = [(self.normalised, *part, *shared, site) for part in enumerate(spans)]
        self.spaces = self._map("update", camera_steps.align, jobs)

    def _learn_routes(self) -> None:
        if "times" in self.without:
            return
        rows, pooled = self.rows, Traffic(self.seen, self.identity).pooled()
        if pooled is None:
            blank = np.full(len(self.open), np.nan)
            rows = self.runner.put("rows", Sightings(self.seen.camera, blank, blank)._asdict())
            pooled = np.ones(CELLS)
        jobs = [(rows, self.found, pooled, batch) for batch in self.batches]
        table = stored.joined(self._map("update", camera_steps.learn_routes, jobs), "routes")
        pairs, knots, evidence = np.hsplit(table, [2, 2 + KNOTS])
        routes = gather(len(self.site.cameras), pooled, pairs.astype(int), knots, evidence)
        self.routes = self.runner.put("routes", routes._asdict())


def _spans(chosen: Array) -> list[slice]:
    """Runs of rows with equal shares of the chosen ones: a job each, whatever the workers."""
    rows = np.flatnonzero(chosen)
    jobs = 1 if len(rows) < 1000 else 4 * max(min(len(rows) // 6000, 4), len(rows) // 50_000, 1)
    cuts = [0, *rows[np.arange(1, jobs) * len(rows) // jobs].tolist(), len(chosen)]
    return [slice(first, stop) for first, stop in pairwise(cuts)]
