"""A quiet day has too few rows to learn from, so the model of the days before judges it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from reid_core._support.types import Array, Arrays
from reid_core.algorithms.retrieval.neighbours import Points
from reid_core.algorithms.similarity.calibration import Calibration
from reid_core.methods.adaptive.context import Candidates, Context, Rows
from reid_core.methods.adaptive.model import OUTWEIGHS, OWN_CAMERA
from reid_core.methods.adaptive.scorer import SiteScorer
from reid_core.methods.steps import Stored, job
from reid_core.settings.scoring import ScoringSettings
from reid_core.tracklets.observations import Observations

# On days drawn from Market-1501, the earlier model did better than a new one up to this many rows.
_QUIET_ROWS = 100
_FEWEST_ROWS = 10  # or the prior alone would join the rows of a day that has two or three


class Recalled(NamedTuple):
    """The window's rows as the earlier model sees them: `Points`, with its camera numbers."""

    vectors: Array
    offset: Array
    camera: Array


@dataclass(frozen=True)
class RememberedEvidence:
    """Stands in for looks and transit times.

    ``shift`` suits the prior odds to a smaller day. ``clarity`` is the model's own.
    """

    model: Arrays
    recalled: Stored[Recalled]
    rows: Stored[Rows]
    shift: float
    clarity: float

    def log_odds(self, pairs: Candidates) -> Array:
        """See `Evidence.log_odds`."""
        vectors, offset, camera = self.recalled.read()
        points = Points(vectors, offset, self.rows.read().sightings()._replace(camera=camera))
        as_a_search = _scorer(self.model).log_odds(points, pairs.first, points, pairs.second)
        own = self.rows.read().camera
        one_camera = own[pairs.first] == own[pairs.second]
        return np.asarray(as_a_search + OWN_CAMERA * one_camera + self.shift)


def remembered(context: Context, clarity: float) -> RememberedEvidence | None:
    """The earlier model's evidence, if it knows better than scores of this ``clarity``."""
    window, count = context.window, context.count
    if (model := window.model.get("cameras")) is None:
        return None
    curve, learned_from = Calibration(*model["curve"].tolist()), model["rows"][-1]
    is_quiet = count < min(_QUIET_ROWS, learned_from / OUTWEIGHS)
    if curve.clarity < 1 or (clarity >= 1 and not is_quiet):
        return None
    recalled = context.steps.one("match", job(recall, model, window.cameras, window.views))
    # Among fewer people, any two rows are likelier to be one: each is taken to have a match.
    share_then = max(curve.matches / max(curve.pairs, 1), 1 / learned_from)
    shift = max(-np.log(share_then * max(count, _FEWEST_ROWS)), 0)
    return RememberedEvidence(model, recalled, context.stored_rows, float(shift), curve.clarity)


def recall(model: Arrays, cameras: tuple[str, ...], views: Sequence[Arrays]) -> Recalled:
    """Map the window's rows as the earlier model would, a camera at a time."""
    scorer, parts = _scorer(model), []
    for name, view in zip(cameras, views, strict=True):
        features = view["features"]
        zeros = np.zeros(len(features), np.int32)
        points = scorer.points(Observations(features, (name,), zeros, zeros, zeros, zeros))
        parts.append((points.vectors, points.offset, points.seen.camera))
    return Recalled(*map(np.concatenate, zip(*parts, strict=True)))


def _scorer(model: Arrays) -> SiteScorer:
    return SiteScorer({"cameras": model}, ScoringSettings())
