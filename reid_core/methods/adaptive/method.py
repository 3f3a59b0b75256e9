"""The default method: terms of evidence add up, linkage decides, and the terms learn from that."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from reid_core._support.types import Array, Arrays
from reid_core.algorithms.matching.linkage import confidence
from reid_core.algorithms.matching.votes import closure
from reid_core.methods.adaptive import (
    candidates,
    fragments,
    grouping,
    lessons,
    memory,
    model,
    weighing,
)
from reid_core.methods.adaptive.candidates import Shortlist
from reid_core.methods.adaptive.context import Candidates, Context, Identities, Rows
from reid_core.methods.adaptive.schedule import SCHEDULE
from reid_core.methods.adaptive.scorer import SiteScorer
from reid_core.methods.adaptive.terms import FURTHER_TERMS
from reid_core.methods.adaptive.terms.base import Evidence, Term
from reid_core.methods.adaptive.terms.looks import Looks
from reid_core.methods.adaptive.terms.position import Position
from reid_core.methods.adaptive.terms.transit import Transit
from reid_core.methods.adaptive.terms.verdict import VerdictEvidence
from reid_core.methods.adaptive.weighing import Matches
from reid_core.methods.base import Fit, Method, Round, Window
from reid_core.methods.runner import Runner
from reid_core.methods.steps import Stored, job
from reid_core.settings import Settings
from reid_core.store.arrays import Ref

_STEADY = 0.005  # a round that moves a smaller share of the rows has nothing left to teach
_NOBODY = "The tracklets show no sign that anyone was seen twice, so none were joined by looks."


@dataclass(frozen=True)
class _NoSignOfMatches:
    """Stands in for looks and transit times where the scores show no matches.

    Rows that shared an identity stay together, and all others are unlikely to be one person.
    """

    rows: Stored[Rows]

    def log_odds(self, pairs: Candidates) -> Array:
        known = self.rows.read().known
        together = (known[pairs.first] == known[pairs.second]) & (known[pairs.first] >= 0)
        return np.where(together, 0, candidates.UNLIKELY)


class Adaptive(Method):
    """``log-odds = looks + transit + further terms``, over the rounds of the `SCHEDULE`.

    Attributes
    ----------
    looks, transit, terms : the two terms that find candidates, and all of them.
    route_candidates : for each of the looks' shortlists, the further pairs that transit finds.
    apart : (cameras, cameras) which the latest round took never to see one person at once.
    remembered : the earlier model's evidence, on a day that is too quiet to learn from.
    round : the place in the schedule, from 0.
    identities, support : the latest round's result, and the matrix that it was linked from.
    """

    windowed = True
    looks: Looks
    apart: Array

    def __init__(self, window: Window, settings: Settings, runner: Runner) -> None:
        super().__init__(window, settings, runner)
        self.context = Context(window, settings, runner)
        self.steps = self.context.steps
        self.transit = Transit(self.context)
        self.position = Position(self.context)
        self.further_terms = [self.position, *(term(self.context) for term in FURTHER_TERMS)]
        self.route_candidates: list[Stored[Candidates]] = []
        self.remembered: memory.RememberedEvidence | None = None
        self.round = 0
        self.identities = self.steps.put(Identities(self.context.stand_in))
        self.support = sparse.csr_array((self.context.count,) * 2, dtype=np.float32)

    @property
    def terms(self) -> list[Term]:
        """Every term of the log-odds."""
        return [self.looks, self.transit, *self.further_terms]

    @classmethod
    def scorer(cls, model: Mapping[str, Arrays], settings: Settings) -> SiteScorer:
        """A published model as a score for any two tracklets."""
        return SiteScorer(model, settings.scoring)

    def cluster(self) -> None:
        """Normalise each camera, shortlist each row's nearest, and calibrate their scores."""
        self.looks = Looks(self.context)
        self.looks.calibrate(self.transit.evidence(), assumes_matches=True)

    def match(self) -> Matches:
        """Add up the terms for every candidate pair."""
        return self._weigh(self._evidence())

    def barrier(self, matches: Matches) -> Round:
        """Group the rows into identities."""
        plan, before = SCHEDULE[self.round], self.identities.read().identity
        apart = self.apart = self.position.apart(self.transit.routes.read().apart())
        support = self._supported(matches)
        identity = grouping.group(
            self.context, support, matches.rulings, apart, cautious=plan.cautious
        )
        self.support = support.with_votes
        self.identities = self.steps.put(Identities(identity))
        changed = _share_changed(before, identity)
        figures = {
            "identities": float(len(np.unique(identity))),
            "matches": float(np.count_nonzero(matches.probability.data > 0.5) // 2),
            "changed": changed,
            "closure": closure(matches.probability),
        }
        is_last = self.round == len(SCHEDULE) - 1
        is_steady = plan.may_stop and changed < _STEADY
        return Round(figures, settled=is_last or is_steady or not self._expects_matches())

    def update(self) -> None:
        """Let every term learn from the identities, and prepare the next round."""
        self.round += 1
        plan = SCHEDULE[self.round]
        self._learn(aligns_cameras=plan.aligns_cameras)
        self.looks.calibrate(self.transit.evidence())
        self.remembered = memory.remembered(self.context, self.looks.clarity())
        self.position.locate(self.identities, self.looks.space)
        if plan.searches_routes and self.context.uses("second-search"):
            self.route_candidates = self._search_routes()

    def result(self) -> Fit:
        """The last round's identities, and a model learned from them."""
        has_matches, sureness = self._expects_matches(), self._confidence()
        self._learn(aligns_cameras=has_matches)
        groups = {"cameras": self._site_model()}
        for term in self.terms:
            groups |= term.model()

        identity, moved = fragments.attach(
            self.position, self.identities, self.looks.space, self.apart
        )
        sureness = np.where(np.isnan(moved), sureness, moved)
        sureness[~self.context.rows.is_open] = np.nan
        has_evidence = has_matches or self.remembered or self.context.count == 1
        return Fit(identity, sureness, groups, () if has_evidence else (_NOBODY,))

    def _confidence(self) -> Array:
        """(rows,) how far the evidence bears out each row's identity.

        The earlier verdict is left out, as a mistake is no likelier right for having been kept.
        The fainter the sign of matches, the less any probability is to be believed: by half where
        there is none.
        """
        evidence, support = self._evidence(), self.support
        afresh = [each for each in evidence if not isinstance(each, VerdictEvidence)]
        if len(afresh) < len(evidence):
            support = self._supported(self._weigh(afresh)).with_votes
        clarity = self.remembered.clarity if self.remembered else self.looks.clarity()
        belief = 1 - 0.5 / max(clarity, 1)
        identity = self.identities.read().identity
        return belief * confidence(support, identity, self.context.rows.is_listed)

    def _supported(self, matches: Matches) -> grouping.Support:
        repeats = self.looks.repeats() if self._expects_matches() else 1.0
        return grouping.supported(self.context, matches, repeats)

    def _weigh(self, evidence: list[Evidence]) -> Matches:
        lists: list[list[Stored[Shortlist] | Stored[Candidates]]] = [
            [shortlist, *self.route_candidates[number : number + 1]]
            for number, shortlist in enumerate(self.looks.shortlists)
        ]
        found = self.steps.map("match", (job(weighing.weigh, own, evidence) for own in lists))
        proposals = [pairs for term in self.terms for pairs in term.proposals()]
        proposed = self.steps.map(
            "match",
            (job(weighing.weigh_proposed, self.looks.space, p, evidence) for p in proposals),
        )
        return weighing.gather(
            [part.read() for part in found],
            [part.read() for part in proposed],
            self.context.stand_in,
        )

    def _site_model(self) -> Ref:
        """A quiet day has taught nothing, and leaves the earlier model as it is."""
        if self.remembered:
            return self.context.window.model["cameras"]
        return model.publish(self.context, self.looks, self.transit).ref

    def _learn(self, *, aligns_cameras: bool) -> None:
        identities = lessons.corrected(self.context, self.identities, self.support)
        for term in self.terms:
            term.learn(identities)
        if aligns_cameras and self.context.uses("camera-maps"):
            self.looks.align_cameras(self.context.without_copies(identities))

    def _expects_matches(self) -> bool:
        """Whether the window's own looks and transit times are to be believed."""
        shows_matches = self.looks.clarity() >= 1 and not self.remembered
        return SCHEDULE[self.round].assumes_matches or shows_matches

    def _evidence(self) -> list[Evidence]:
        if self._expects_matches():
            evidence = [term.evidence() for term in self.terms]
        else:
            stand_in = self.remembered or _NoSignOfMatches(self.context.stored_rows)
            evidence = [stand_in, *(term.evidence() for term in self.further_terms)]
        return [each for each in evidence if each is not None]

    def _search_routes(self) -> list[Stored[Candidates]]:
        looks, rows, routes = self.looks, self.context.stored_rows, self.transit.routes
        curve = looks.curves.across
        jobs = (
            job(candidates.search_routes, looks.space, own, rows, looks.crowding, routes, curve)
            for own in looks.shortlists
        )
        return self.steps.map("update", jobs)


def _share_changed(before: Array, after: Array) -> float:
    """The share of rows that left the bulk of their identity, through a merge or a split."""
    shared = sparse.csr_array((np.ones(len(before)), (after, before)))
    return float(1 - min(shared.max(axis=0).sum(), shared.max(axis=1).sum()) / len(before))
