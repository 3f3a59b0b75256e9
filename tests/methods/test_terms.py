"""A new term of evidence, added as the manual's recipe says."""

from dataclasses import dataclass

import numpy as np
import pytest

from reid_core import Reidentifier
from reid_core.algorithms.similarity.topology import Traffic
from reid_core.algorithms.similarity.transit import CELLS, Sightings
from reid_core.methods.adaptive import method
from reid_core.methods.adaptive.context import Pairs
from reid_core.methods.adaptive.terms.base import Term


@dataclass(frozen=True)
class AboutOnePair:
    rows: tuple
    value: float

    def log_odds(self, pairs):
        return np.where(
            np.isin(pairs.first, self.rows) & np.isin(pairs.second, self.rows), self.value, 0
        )


def term_about(starts, value):
    """A term that knows about the two rows with these starts."""

    class Witness(Term):
        def __init__(self, context):
            super().__init__(context)
            self.rows = np.flatnonzero(np.isin(context.window.start, starts))

        def evidence(self):
            return AboutOnePair(tuple(self.rows), value)

        def proposals(self):
            both_ways = self.context.steps.put(Pairs(self.rows, self.rows[::-1]))
            return [both_ways, both_ways]

    return Witness


@pytest.mark.parametrize(
    ("other", "value", "joined"),
    [(1, 0, True), (1, -np.inf, False), (12, 0, False), (12, np.inf, True)],
)
def test_a_ruling_holds_for_whole_identities(monkeypatch, crowd, other, value, joined):
    columns = crowd(dimensions=64)
    start = np.random.default_rng(0).permutation(len(columns["camera"])).astype(float)
    monkeypatch.setattr(method, "FURTHER_TERMS", (term_about(start[[0, other]], value),))
    found = Reidentifier().fit_predict(columns["features"], camera=columns["camera"], start=start)
    assert (found[0] == found[other]) == joined
    untouched = columns["label"] > 1
    assert len(set(found[untouched])) == 18


@pytest.mark.parametrize(("matched", "counts_against"), [(0.7, False), (0.15, True)])
def test_a_camera_that_is_only_hard_to_match_gets_no_worse_odds(matched, counts_against):
    """Everyone passed six cameras, but the last one's rows were matched only in part."""
    people = 200
    camera, identity = np.divmod(np.arange(6 * people), people)
    missed = (camera == 5) & (identity >= matched * people)
    identity = np.where(missed, people + identity, identity)
    unknown = np.full(len(camera), np.nan)
    routes = Traffic(Sightings(camera, unknown, unknown), identity).routes_from(0, np.ones(CELLS))
    evidence = {other: cells[-1] for other, _, cells in routes}
    assert (evidence.get(5, -np.inf) < evidence[1] - 0.1) == counts_against
