"""Looks: how alike two rows are, as log-odds whose scale and prior come from the site itself."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from reid_core._support.types import Array
from reid_core.algorithms.similarity import calibration
from reid_core.algorithms.similarity.calibration import HISTOGRAM, Calibration, Curves
from reid_core.algorithms.similarity.cameras import covariance
from reid_core.methods.adaptive import camera_maps, candidates
from reid_core.methods.adaptive.camera_maps import Space, Variation
from reid_core.methods.adaptive.candidates import Shortlist
from reid_core.methods.adaptive.context import Candidates, Context, Identities, Rows, job_spans
from reid_core.methods.adaptive.terms import crowding
from reid_core.methods.adaptive.terms.base import Term
from reid_core.methods.adaptive.terms.crowding import Crowding
from reid_core.methods.adaptive.terms.transit import TransitEvidence
from reid_core.methods.steps import Stored, job, joined

_COVARIANCE_ROWS = 16_384


@dataclass(frozen=True)
class LooksEvidence:
    """``slope * (similarity - crowding - midpoint)``. This term holds the prior odds of a match."""

    rows: Stored[Rows]
    crowding: Stored[Crowding]
    curves: Curves

    def log_odds(self, pairs: Candidates) -> Array:
        """See `Evidence.log_odds`."""
        score = self.crowding.read().discounted(pairs.similarity, pairs.first, pairs.second)
        camera, (across, within) = self.rows.read().camera, self.curves
        one_camera = camera[pairs.first] == camera[pairs.second]
        return np.where(one_camera, within.log_odds(score), across.log_odds(score))


class Spread(NamedTuple):
    """(rank, rank) the ``covariance`` of all vectors, and (rows,) the `Crowding` that it gives."""

    covariance: Array
    offset: Array


class Looks(Term):
    """Making one normalises the cameras, and shortlists each row's nearest.

    Attributes
    ----------
    overview, space : the subspace, and each camera's map into it.
    shortlists, crowding : each open row's candidates, and each row's offset, in that space.
    curves : from scores to log-odds.
    """

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        window, steps = context.window, context.steps
        earlier = window.model.get("cameras")
        self.overview = steps.one(
            "cluster", job(camera_maps.overview, window.views, window.offsets, earlier)
        )
        enabled = context.uses("normalisation")
        batches = ({c: window.views[c] for c in batch} for batch in context.camera_batches)
        self._normalised = steps.map(
            "cluster",
            (job(camera_maps.normalise, b, self.overview, context.count, enabled) for b in batches),
        )
        self.space: Space = self._normalised
        spans = job_spans(context.rows.is_open)
        self.shortlists = steps.map(
            "match", (job(candidates.shortlist, self.space, context.stored_rows, s) for s in spans)
        )
        self.crowding = self._gather_crowding()
        self.curves = Curves(Calibration(), Calibration())
        self._unaligned_curves: Curves | None = None

    def evidence(self) -> LooksEvidence:
        """The term under the latest maps and curves."""
        return LooksEvidence(self.context.stored_rows, self.crowding, self.curves.completed())

    def show_matches(self) -> bool:
        """Whether the scores give any sign that somebody was seen twice."""
        return max(curve.clarity for curve in self.curves) >= 1

    def calibrate(self, transit: TransitEvidence) -> None:
        """Fit the curves to the shortlists' scores, with transit times as a second witness."""
        steps, count = self.context.steps, self.context.count
        tallies = steps.map(
            "calibrate", (job(tally, pairs, self.crowding, transit) for pairs in self.shortlists)
        )
        earlier = self._unaligned_curves or (None, None)
        across, within = steps.map(
            "calibrate", (job(fit_curve, tallies, count, kind, earlier[kind]) for kind in (0, 1))
        )
        self.curves = Curves(across.read(), within.read())

    def align_cameras(self, identities: Stored[Identities]) -> None:
        """Learn each camera's map from identities, and score the shortlists again."""
        context, steps, rows = self.context, self.context.steps, self.context.stored_rows
        offsets, normalised = context.window.offsets.tolist(), self._normalised
        spans = [slice(offsets[b.start], offsets[b.stop]) for b in context.camera_batches]
        jobs = (job(camera_maps.variation, normalised, span, rows, identities) for span in spans)
        parts = [part.read() for part in steps.map("update", jobs)]
        scatter = np.sum([part.scatter for part in parts], axis=0)
        variation = steps.put(Variation(scatter, sum(part.rows for part in parts)))
        self.space = steps.map(
            "update",
            (
                job(camera_maps.align, normalised, batch, span, rows, identities, variation)
                for batch, span in enumerate(spans)
            ),
        )
        self.shortlists = steps.map(
            "update", (job(candidates.rescore, self.space, pairs) for pairs in self.shortlists)
        )
        self.crowding = self._gather_crowding()
        self._unaligned_curves = self.curves

    def prepare_for_searches(self, transit: TransitEvidence) -> Stored[Spread]:
        """Switch to the crowding that a stored model can work out, and calibrate for that."""
        spread = self.context.steps.one("publish", job(measure_spread, self.space))
        self.crowding = Stored(Crowding, spread.ref)
        self._unaligned_curves = self.curves
        self.calibrate(transit)
        return spread

    def _gather_crowding(self) -> Stored[Crowding]:
        """The shortlists' offsets as one array. Settled rows get the mean."""
        searched, measured = joined(self.shortlists, "searched"), joined(self.shortlists, "offset")
        offset = np.full(self.context.count, measured.sum() / max(len(searched), 1), np.float32)
        offset[searched] = measured
        return self.context.steps.put(Crowding(offset * self.context.uses("crowding")))


class Tally(NamedTuple):
    """Two `calibration.histogram`, across cameras and within one: their ``cells`` not empty."""

    cells: Array
    sums: Array


def tally(stored: Stored[Shortlist], offsets: Stored[Crowding], transit: TransitEvidence) -> Tally:
    """Count a shortlist's pairs by score and transit evidence."""
    pairs, camera = stored.read(), transit.rows.read().camera
    score = offsets.read().discounted(pairs.similarity, pairs.first, pairs.second)
    timed = transit.log_odds(pairs.candidates())
    untimed = transit.of_cameras_alone(pairs.candidates())
    within = camera[pairs.first] == camera[pairs.second]
    histograms = [
        calibration.histogram(score[kind], timed[kind], untimed[kind], pairs.weight[kind])
        for kind in (~within, within)
    ]
    sums = np.ravel(histograms)
    cells = np.flatnonzero(sums).astype(np.int32)
    return Tally(cells, sums[cells])


def fit_curve(
    tallies: Sequence[Stored[Tally]], rows: int, kind: int, earlier: Calibration | None
) -> Calibration:
    """Calibrate the pairs across cameras (``kind`` 0) or those within one (1)."""
    histograms = np.zeros((2, *HISTOGRAM), np.float32)
    for part in tallies:
        cells, sums = part.read()
        histograms.reshape(-1)[cells] += sums
    return calibration.calibrate(histograms[kind], rows, earlier)


def measure_spread(space: Space) -> Spread:
    """The covariance of a sample of the vectors, and every row's offset under it."""
    vectors = camera_maps.vectors_of(space)
    spread = covariance(vectors[:: len(vectors) // _COVARIANCE_ROWS + 1])
    return Spread(spread, crowding.from_covariance(vectors, spread))
