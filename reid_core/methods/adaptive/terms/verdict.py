"""The verdict of the fit before, so that identities change only for a reason."""

from dataclasses import dataclass

import numpy as np

from reid_core._support.types import Array
from reid_core.methods.adaptive.context import Candidates, Rows
from reid_core.methods.adaptive.terms.base import Term
from reid_core.methods.steps import Stored

# Log-odds for a pair that shared an identity, and for one that did not. A split weighs less, since
# it may only mean that the sighting which connects the two had not arrived. Chosen on simulated
# sites fed in batches: larger values keep early mistakes, and smaller ones let identities flicker.
_WERE_TOGETHER = 4.0
_WERE_APART = -1.0
# A fit of so many rows counts half, as it had little to learn from. Chosen on `nlpr_mct3`, where
# the first minutes' mistakes otherwise stayed, and cost 5 points of IDF1.
_HALF_TRUSTED_ROWS = 200


@dataclass(frozen=True)
class VerdictEvidence:
    """Speaks of pairs whose rows both had an identity."""

    rows: Stored[Rows]

    def log_odds(self, pairs: Candidates) -> Array:
        """See `Evidence.log_odds`."""
        known = self.rows.read().known
        one, other = known[pairs.first], known[pairs.second]
        verdict = np.where(one == other, np.float32(_WERE_TOGETHER), np.float32(_WERE_APART))
        earlier_rows = np.count_nonzero(known >= 0)
        verdict *= earlier_rows / (earlier_rows + _HALF_TRUSTED_ROWS)
        return np.asarray(verdict * (np.minimum(one, other) >= 0))


class EarlierVerdict(Term):
    """It learns nothing: the store's identities are its model."""

    def evidence(self) -> VerdictEvidence | None:
        """None in a store's first fit."""
        if (self.context.rows.known < 0).all():
            return None
        return VerdictEvidence(self.context.stored_rows)
