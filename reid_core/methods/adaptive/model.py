"""The published model: what this fit learned, joined to what earlier fits knew better."""

from typing import NamedTuple

import numpy as np

from reid_core._support.types import Array, Arrays
from reid_core.algorithms.similarity.calibration import Calibration
from reid_core.algorithms.similarity.transit import Routes
from reid_core.methods.adaptive.camera_maps import Overview, Space
from reid_core.methods.adaptive.context import Context
from reid_core.methods.adaptive.terms.looks import Curves, Looks, Spread
from reid_core.methods.adaptive.terms.transit import Transit
from reid_core.methods.steps import Stored, as_record, job, joined

OUTWEIGHS = 4
"""A camera keeps its earlier map while that rests on this many times the rows of its new one."""
# Each fit that sees the camera multiplies those earlier rows by this, so that a re-aimed camera is
# learned again within a few fits. Both were chosen on simulated sites.
_FADE = 0.8
# A search is mostly for where else someone went, and lookalikes in the query's own camera share its
# light and background. They lose this much log-odds. Chosen on Market-1501's mAP, whose protocol
# rewards it, as it counts no hit in that camera.
OWN_CAMERA = 1.0


class SiteModel(NamedTuple):
    """The group ``cameras`` of a store's model. It holds aggregates only.

    The fields' names are the stored arrays' names, and must stay. Arrays by camera have one entry
    more than there are ``names``, for any unknown camera.

    Attributes
    ----------
    names, rows : the cameras, and how many rows each one's map rests on.
    means, maps : as in `Mapped`.
    basis, sampled : as in `Overview`.
    covariance : as in `Spread`.
    curve : the fields of the `Calibration` across cameras.
    table, knots, evidence : the `Routes`.
    takes_roots : as in `Overview`. A model of format 1 lacks it, and takes none.
    """

    names: Array
    rows: Array
    means: Array
    maps: Array
    basis: Array
    sampled: int
    covariance: Array
    curve: Array
    table: Array
    knots: Array
    evidence: Array
    takes_roots: bool = False

    def routes(self) -> Routes:
        """The transit evidence, between the cameras as `entries` numbers them."""
        return Routes(self.table, self.knots, self.evidence)

    def calibration(self) -> Calibration:
        """From scores to log-odds."""
        return Calibration(*self.curve.tolist())

    def entries(self, cameras: list[str]) -> Array:
        """Each camera's entry in the arrays, and then the entry for unknown cameras."""
        unknown = len(self.names)
        numbers = {name: number for number, name in enumerate(self.names.tolist())}
        return np.array([*(numbers.get(name, unknown) for name in cameras), unknown], np.int32)


def publish(context: Context, looks: Looks, transit: Transit) -> Stored[SiteModel]:
    """Store what the looks and the transit times have learned."""
    window, spread = context.window, looks.prepare_for_searches(transit.evidence())
    described = job(
        describe,
        window.cameras,
        np.diff(window.offsets),
        looks.overview,
        looks.space,
        spread,
        transit.routes,
        looks.curves,
        window.model.get("cameras"),
    )
    return context.steps.one("publish", described)


def describe(
    cameras: tuple[str, ...],
    rows_by_camera: Array,
    overview: Stored[Overview],
    space: Space,
    spread: Stored[Spread],
    stored_routes: Stored[Routes],
    curves: Curves,
    earlier: Arrays | None,
) -> SiteModel:
    """Gather a fit's parts into one model, with what the ``earlier`` model knew better."""
    site, maps = overview.read(), joined(space, "maps")
    routes = _for_one_curve(stored_routes.read(), curves)
    model = SiteModel(
        names=np.array(cameras),
        rows=np.append(rows_by_camera, rows_by_camera.sum()).astype(float),
        means=np.vstack([joined(space, "means"), site.centre]),
        maps=np.vstack([maps, maps.mean(axis=0, keepdims=True)]),
        basis=site.basis,
        sampled=site.sampled,
        covariance=spread.read().covariance,
        curve=np.array(curves.across._replace(clarity=max(curve.clarity for curve in curves))),
        table=routes.table,
        knots=routes.knots,
        evidence=routes.evidence,
        takes_roots=site.takes_roots,
    )
    return model if earlier is None else _with_memory(model, as_record(SiteModel, earlier))


def _for_one_curve(routes: Routes, curves: Curves) -> Routes:
    """Let the curve across cameras serve all pairs: a camera's own route makes up the rest."""
    cameras = np.arange(len(routes.table) - 1)
    own, table = routes.table[cameras, cameras], routes.table.copy()
    table[cameras, cameras] = len(routes.knots) + cameras
    shift = np.float32(curves.across.log_odds(np.array(curves.within.midpoint)) + OWN_CAMERA)
    knots = np.vstack([routes.knots, routes.knots[own]])
    return Routes(table, knots, np.vstack([routes.evidence, routes.evidence[own] - shift]))


def _with_memory(new: SiteModel, old: SiteModel) -> SiteModel:
    """Keep a camera's old map and routes while they rest on far more rows than its new ones."""
    names = sorted({*new.names.tolist(), *old.names.tolist()})
    in_new, in_old = new.entries(names), old.entries(names)
    is_present = np.append(in_new[:-1] < len(new.names), True)
    was_known = np.append(in_old[:-1] < len(old.names), True)
    new_rows = new.rows[in_new] * is_present
    old_rows = old.rows[in_old] * was_known * np.where(is_present, _FADE, 1)
    keeps_old = old_rows > OUTWEIGHS * new_rows

    # An old map is turned into the new basis, and leaves alone what the old basis lacked.
    turn = old.basis.T @ new.basis
    lacked = np.eye(len(turn), dtype=np.float32) - turn.T @ turn
    means, maps = new.means[in_new], new.maps[in_new]
    means[keeps_old] = old.means[in_old[keeps_old]] @ turn
    maps[keeps_old] = turn.T @ old.maps[in_old[keeps_old]] @ turn + lacked

    old_route = (keeps_old[:, None] | keeps_old) & was_known[:, None] & was_known
    table = np.where(
        old_route,
        old.table[np.ix_(in_old, in_old)] + len(new.knots),
        new.table[np.ix_(in_new, in_new)],
    )
    used, table = np.unique(table, return_inverse=True)
    if keeps_old[-1]:
        new = new._replace(covariance=turn.T @ old.covariance @ turn, curve=old.curve)
    return new._replace(
        names=np.array(names),
        rows=np.where(keeps_old, old_rows, new_rows),
        means=means,
        maps=maps,
        table=table.astype(np.int32),
        knots=np.vstack([new.knots, old.knots])[used],
        evidence=np.vstack([new.evidence, old.evidence])[used],
    )
