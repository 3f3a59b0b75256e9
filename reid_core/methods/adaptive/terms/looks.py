"""Looks: how alike two rows are, as log-odds whose scale and prior come from the site itself."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from reid_core._support.types import Array
from reid_core.algorithms.similarity import calibration
from reid_core.algorithms.similarity.calibration import Calibration, Prior
from reid_core.algorithms.similarity.cameras import covariance, spread_over
from reid_core.algorithms.similarity.histogram import Histogram, histogram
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
_FEWEST_ROWS = 12  # of a camera whose own pairs are calibrated on
# Before the scores are seen, a row is expected to have so many matches of each kind.
_MATCHES_A_ROW = 2.0
# And so many of a kind that shows no sign of any, with a bell much like the other kind's.
_HIDDEN_MATCHES_A_ROW, _BORROWED_BELL_DOUBT = 0.02, 0.1


Counts = list[Stored[Histogram]]
"""What `count_pairs` found in each shortlist."""


class Curves(NamedTuple):
    """The calibrations for pairs across cameras and within one."""

    across: Calibration
    within: Calibration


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
        context.mark_copies(joined(self._normalised, "is_copy"))
        spans = job_spans(context.rows.is_open)
        self.shortlists = steps.map(
            "match", (job(candidates.shortlist, self.space, context.stored_rows, s) for s in spans)
        )
        self.crowding = self._gather_crowding()
        self.curves = Curves(Calibration(), Calibration())
        self._unaligned = self.shortlists, self.crowding

    def evidence(self) -> LooksEvidence:
        """The term under the latest maps and curves."""
        return LooksEvidence(self.context.stored_rows, self.crowding, self.curves)

    def clarity(self) -> float:
        """How plainly the scores show that somebody was seen twice; see `Calibration`."""
        return max(curve.clarity for curve in self.curves)

    def repeats(self) -> float:
        """How likely a further match in a camera is, against a first; see `rivals.compete`.

        That is a row's matches in its own camera, over its matches in each of the others.
        """
        across, within = self.curves
        if not within.pairs:
            return 1.0
        other_cameras = len(self.context.window.cameras) - 1
        return other_cameras * within.matches / max(across.matches, 1e-9)

    def calibrate(self, transit: TransitEvidence, *, assumes_matches: bool = False) -> None:
        """Fit the curves to the shortlists' scores, with transit times as a second witness.

        ``assumes_matches`` is as in `RoundPlan`.
        """
        steps, rows = self.context.steps, self.context.rows

        def count(shortlists: list[Stored[Shortlist]], offsets: Stored[Crowding]) -> Counts:
            jobs = (job(count_pairs, pairs, offsets, transit) for pairs in shortlists)
            return steps.map("calibrate", jobs)

        unaligned = count(*self._unaligned)
        is_aligned = self.crowding is not self._unaligned[1]
        aligned = count(self.shortlists, self.crowding) if is_aligned else []
        learned_from = int(np.count_nonzero(rows.is_open & ~rows.is_copy))
        fitting = job(fit_curves, unaligned, aligned, learned_from, assumes_matches)
        fitted = steps.one("calibrate", fitting).read()
        self.curves = Curves(*(Calibration(*curve) for curve in fitted.curves.tolist()))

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
            "update",
            (job(candidates.rescore, self.space, pairs, rows) for pairs in self.shortlists),
        )
        self.crowding = self._gather_crowding()

    def prepare_for_searches(self, transit: TransitEvidence) -> Stored[Spread]:
        """Switch to the crowding that a stored model can work out, and calibrate for that."""
        spread = self.context.steps.one(
            "publish", job(measure_spread, self.space, self.context.stored_rows)
        )
        self.crowding = Stored(Crowding, spread.ref)
        self.calibrate(transit)
        return spread

    def _gather_crowding(self) -> Stored[Crowding]:
        """The shortlists' offsets as one array. Settled rows get the mean."""
        searched, measured = joined(self.shortlists, "searched"), joined(self.shortlists, "offset")
        offset = np.full(self.context.count, measured.sum() / max(len(searched), 1), np.float32)
        offset[searched] = measured
        return self.context.steps.put(Crowding(offset * self.context.uses("crowding")))


class FittedCurves(NamedTuple):
    """(2, fields) the `Curves` as an array."""

    curves: Array


def count_pairs(
    stored: Stored[Shortlist], offsets: Stored[Crowding], transit: TransitEvidence
) -> Histogram:
    """A shortlist's histograms, across cameras and within one, stacked along a first axis."""
    pairs, camera = stored.read(), transit.rows.read().camera
    score = offsets.read().discounted(pairs.similarity, pairs.first, pairs.second)
    evidence = transit.log_odds(pairs.candidates())
    of_gap = evidence - transit.of_cameras_alone(pairs.candidates())
    within, counted = camera[pairs.first] == camera[pairs.second], pairs.weight > 0
    # Among others, a camera with few rows is hardly centred, and its bias would pass for matches.
    is_centred = np.bincount(camera) >= min(_FEWEST_ROWS, len(camera))
    counted &= ~within | is_centred[camera[pairs.first]]
    columns = pairs.first, score, pairs.weight, evidence, of_gap
    kinds = [histogram(*(c[kind & counted] for c in columns)) for kind in (~within, within)]
    return Histogram(*map(np.array, zip(*kinds, strict=True)))


def fit_curves(
    unaligned: Counts, aligned: Counts, rows: int, assumes_matches: bool
) -> FittedCurves:
    """Calibrate both kinds of pair on the ``unaligned`` scores, for use on any ``aligned`` ones.

    Unless it ``assumes_matches``, a kind with no sign of any is taken to have few. ``rows`` is how
    many were searched for.
    """
    kinds = _by_kind(unaligned)
    curves = [calibration.calibrate(kind, Prior(_MATCHES_A_ROW * rows / 2)) for kind in kinds]
    faint, clear = np.argsort([curve.clarity for curve in curves], kind="stable")
    if curves[faint].clarity < 1 <= curves[clear].clarity and not assumes_matches:
        prior = Prior(_HIDDEN_MATCHES_A_ROW * rows / 2)._replace(
            separation=curves[clear].separation,
            width=curves[clear].width,
            bell_doubt=_BORROWED_BELL_DOUBT,
        )
        curves[faint] = calibration.calibrate(kinds[faint], prior)
    if aligned:
        curves = list(map(calibration.carried_over, curves, kinds, _by_kind(aligned)))
    # A site of one camera has no pairs across cameras, but a later search may.
    lent = max(curves, key=lambda curve: curve.pairs)._replace(matches=0.0, pairs=0.0)
    return FittedCurves(np.array([curve if curve.pairs else lent for curve in curves]))


def _by_kind(counts: Counts) -> list[Histogram]:
    """The whole site's histograms, across cameras and within one."""
    sums = [np.sum(parts, axis=0) for parts in zip(*(c.read() for c in counts), strict=True)]
    across, within = (Histogram(*kind) for kind in zip(*sums, strict=True))
    # Within a camera, companions in one picture stand out as a match does. So its leads count only
    # where there is no other camera.
    return [across, within._replace(leads=within.leads * (not across.pairs.any()))]


def measure_spread(space: Space, rows: Stored[Rows]) -> Spread:
    """The covariance of a sample of the vectors, and every row's offset under it."""
    vectors = camera_maps.vectors_of(space)
    originals = np.flatnonzero(~rows.read().is_copy)
    spread = covariance(vectors[originals[spread_over(len(originals), _COVARIANCE_ROWS)]])
    return Spread(spread, crowding.from_covariance(vectors, spread))
