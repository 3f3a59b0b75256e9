"""Fitting one map between two cameras' floors and clocks, to pairs of paths.

Lengths are in box heights. The numbers were chosen on `wildtrack`, `epfl_lab` and `epfl_terrace`.
"""

import numpy as np

from reid_core._support.types import Array
from reid_core.algorithms.position import homography
from reid_core.algorithms.position.overlap import STEP, TAILS, FloorMap, PathPairs, TwoViews
from reid_core.algorithms.similarity.cameras import spread_over

FEWEST_MATCHES = 3
"""Two straight paths fit almost any homography, so a third is the first that can bear one out."""

# The search. Larger numbers find a map among more wrong matches, and take longer in proportion.
_REACH = 12  # seconds tried on each side of the likeliest clock offset
_TRIALS, _TRIALS_IN_SYNC = 32, 128  # homographies an offset, and for clocks that agree, as most do
_SCORED_MATCHES, _DRAWN_MATCHES, _MOMENTS_EACH = 48, 4, 4
_FIRST_NOISE = 0.06  # loose, as the offset is only known to half a second

# The refinement.
_FITTED_PAIRS = 256  # nine numbers need no more, which bounds the cost
_ITERATIONS = 4
_NUDGE, _NUDGE_SECONDS = 1e-6, 0.25  # for derivatives; in time, wide enough to average out jitter
_DAMPING = 1e-3  # holds still what the data leaves free, such as the homography's scale
_MEDIAN_SQUARE = 1.657  # the median squared length of a 2-D t-distribution with `TAILS` of 4
_LEAST_NOISE = 0.01  # about a pixel: no detector is better, whatever a few matches suggest


def search(views: TwoViews, matches: PathPairs) -> FloorMap | None:
    """A rough map by random sampling (RANSAC), from matches of which many may be wrong.

    At each clock offset it draws homographies through a few matches. The one with the most
    evidence from all of them wins.
    """
    if len(matches.here) < FEWEST_MATCHES:
        return None
    random = np.random.default_rng(0)
    best, best_score = None, 0.0
    for offset in _offsets_to_try(views, matches).tolist():
        at_once = np.flatnonzero(views.shared_time(matches, offset)[1] >= STEP)
        if len(at_once) < FEWEST_MATCHES:
            continue
        scored = matches.take(at_once[spread_over(len(at_once), _SCORED_MATCHES)])
        moments = views.moments(scored, offset, _MOMENTS_EACH)
        here, there = views.spots(scored, moments, offset)
        by_match = np.arange(len(moments.pair)).reshape(-1, _MOMENTS_EACH)

        trials = _TRIALS if offset else _TRIALS_IN_SYNC
        drawn = random.random((trials, len(by_match))).argsort(axis=1)[:, :_DRAWN_MATCHES]
        spots = by_match[drawn].reshape(trials, -1)
        matrices = homography.through(here.take(spots), there.take(spots))

        log_ratio = views.log_ratio(FloorMap(matrices, offset, _FIRST_NOISE), here, there)
        evidence = (log_ratio * moments.weight)[:, by_match].sum(axis=2)
        scores = evidence.clip(min=0).mean(axis=1) * len(at_once)
        if scores.max() > best_score:
            best = FloorMap(matrices[scores.argmax()], offset, _FIRST_NOISE)
            best_score = scores.max()
    return best


def refine(views: TwoViews, floor: FloorMap, pairs: PathPairs) -> FloorMap:
    """The nearby homography, offset and noise under which the pairs are likeliest.

    These are Gauss-Newton steps, reweighted for the errors' t-distribution. The homography moves
    in standardised coordinates, where its nine numbers are of one size.
    """
    pairs = pairs.take(spread_over(len(pairs.here), _FITTED_PAIRS))
    moments = views.moments(pairs, floor.offset)
    here, there = views.spots(pairs, moments, floor.offset)
    into, out_of = homography.standardising(here), homography.standardising(there)
    back = np.linalg.inv(out_of)

    def errors(matrix: Array, offset: float) -> Array:
        spots = views.there.at(pairs.there[moments.pair], moments.seconds + offset)
        return homography.misfit(back @ matrix @ into, here, spots).both

    matrix, offset = out_of @ floor.homography @ np.linalg.inv(into), floor.offset
    matrix /= np.linalg.norm(matrix)
    for _ in range(_ITERATIONS):
        error = errors(matrix, offset)
        by_matrix = (errors(matrix + _NUDGE * np.eye(9).reshape(9, 3, 3), offset) - error) / _NUDGE
        by_offset = errors(matrix, offset + _NUDGE_SECONDS) - errors(
            matrix, offset - _NUDGE_SECONDS
        )
        jacobian = np.vstack([by_matrix, by_offset / (2 * _NUDGE_SECONDS)])

        squared = np.square(error).reshape(2, -1).sum(axis=0)
        noise = max(np.sqrt(np.median(squared) / _MEDIAN_SQUARE), _LEAST_NOISE)
        weighted = jacobian * np.tile(moments.weight / (1 + squared / (TAILS * noise**2)), 2)
        normal = weighted @ jacobian.T + _DAMPING * np.eye(10)
        step = np.linalg.lstsq(normal, weighted @ error)[0]
        matrix, offset = matrix - step[:9].reshape(3, 3), offset - step[9]
    return FloorMap(back @ matrix @ into, float(offset), float(noise))


def _offsets_to_try(views: TwoViews, matches: PathPairs) -> Array:
    """No offset, and whole seconds around the one at which the most matches are in view at once."""
    least = views.there.start[matches.there] - views.here.end[matches.here]
    most = views.there.end[matches.there] - views.here.start[matches.here]
    middle = (least + most) / 2
    at_once = np.searchsorted(np.sort(least), middle, "right")
    at_once -= np.searchsorted(np.sort(most), middle)
    peak = np.round(np.quantile(middle[at_once == at_once.max()], 0.5, method="nearest"))
    return np.union1d(peak + np.arange(-_REACH, _REACH + 1), [0.0])
