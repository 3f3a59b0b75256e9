"""Learning from a person's corrections, so that mistakes of the same kind go too.

The terms learn from each round's identities. Made to obey the answers, those hold matches that the
method could not find, and so show it how a camera distorts looks, or how long a route takes.

The answers are no term of the log-odds. As a ruling, "same" would join two rows and leave the rest
of their identities apart. A run binds the method's result to them instead.
"""

import numpy as np
from scipy import sparse

from reid_core._support.types import Array
from reid_core.algorithms.matching.binding import bind
from reid_core.methods.adaptive.context import Context, Identities
from reid_core.methods.steps import Stored
from reid_core.tracklets.observations import Observations


def corrected(
    context: Context, identities: Stored[Identities], support: sparse.csr_array
) -> Stored[Identities]:
    """A round's identities as the window's answers leave them. ``support`` is what was linked."""
    window = context.window
    if not any(map(len, window.answers)):
        return identities

    def measure(some: Array, others: Array) -> Array:
        return np.asarray(-support[some][:, others].toarray())

    no_features = np.empty((context.count, 0))
    seen = Observations(
        no_features, window.cameras, window.camera, window.start, window.end, window.clock
    )
    group = bind(identities.read().identity, window.answers, seen, measure)
    first_row = np.unique(group, return_index=True)[1]
    return context.steps.put(Identities(first_row[group]))
