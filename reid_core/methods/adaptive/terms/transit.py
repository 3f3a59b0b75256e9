"""Transit times: which cameras follow each other, and after how many seconds."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from reid_core._support.types import Array
from reid_core.algorithms.similarity import transit
from reid_core.algorithms.similarity.topology import Traffic, gather
from reid_core.algorithms.similarity.transit import CELLS, KNOTS, Routes
from reid_core.methods.adaptive.context import Candidates, Context, Identities, Rows
from reid_core.methods.adaptive.terms.base import Term
from reid_core.methods.steps import Stored, job, joined


@dataclass(frozen=True)
class TransitEvidence:
    """The likelihood ratio of each pair's two cameras and signed time gap."""

    rows: Stored[Rows]
    routes: Stored[Routes]

    def log_odds(self, pairs: Candidates) -> Array:
        """See `Evidence.log_odds`."""
        seen = self.rows.read().sightings()
        return transit.evidence(self.routes.read(), seen, pairs.first, seen, pairs.second)

    def of_cameras_alone(self, pairs: Candidates) -> Array:
        """(pairs,) the log-odds that the pairs would get if their gaps were unknown."""
        camera, routes = self.rows.read().camera, self.routes.read()
        untimed = routes.evidence[:, -1][routes.table]
        return np.asarray(untimed[camera[pairs.first], camera[pairs.second]])


class Transit(Term):
    """Its ``routes`` are stored with the camera maps, since searches need both; see `model`."""

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.routes = context.steps.put(Routes.unknown(len(context.window.cameras) + 1))

    def evidence(self) -> TransitEvidence:
        """Zero for every pair until there are identities to learn from."""
        return TransitEvidence(self.context.stored_rows, self.routes)

    def learn(self, identities: Stored[Identities]) -> None:
        """Learn one curve for the whole site here, and each route's own on the workers."""
        context, steps = self.context, self.context.steps
        if not context.uses("times"):
            return
        rows, identities = context.stored_rows, context.without_copies(identities)
        pooled = Traffic(context.rows.sightings(), identities.read().identity).pooled()
        if pooled is None:
            unknown = np.full(context.count, np.nan)
            rows = steps.put(context.rows._replace(start=unknown, end=unknown))
            pooled = np.ones(CELLS)
        jobs = (job(learn_routes, rows, identities, pooled, b) for b in context.camera_batches)
        parts = steps.map("update", jobs)
        used = UsedRoutes(*(joined(parts, field) for field in UsedRoutes._fields))
        cameras = len(context.window.cameras)
        self.routes = steps.put(gather(cameras, pooled, used.cameras, used.knots, used.evidence))


class UsedRoutes(NamedTuple):
    """Some routes: (routes, 2) their ``cameras``, and ``knots`` and ``evidence`` as in `Routes`."""

    cameras: Array
    knots: Array
    evidence: Array


def learn_routes(
    rows: Stored[Rows], identities: Stored[Identities], pooled: Array, sources: range
) -> UsedRoutes:
    """The routes that people took from the cameras ``sources``, around the ``pooled`` curve."""
    traffic = Traffic(rows.read().sightings(), identities.read().identity)
    cameras, knots, evidence = [], [], []
    for camera in sources:
        for other, own_knots, own_evidence in traffic.routes_from(camera, pooled):
            cameras.append((camera, other))
            knots.append(own_knots)
            evidence.append(own_evidence)
    return UsedRoutes(
        np.array(cameras, np.int64).reshape(-1, 2),
        np.array(knots, np.float32).reshape(-1, KNOTS),
        np.array(evidence, np.float32).reshape(-1, CELLS),
    )
