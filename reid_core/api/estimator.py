"""Arrays in, identities out: a store run on arrays in memory."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClusterMixin

from reid_core._support.errors import InputError
from reid_core._support.executors import Threads
from reid_core.methods.runner import Runner
from reid_core.runs.match import Matcher
from reid_core.runs.numbering import number_groups
from reid_core.runs.timeline import moments
from reid_core.runs.working_copy import WorkingCopy
from reid_core.settings.loading import resolve
from reid_core.store.manifest import Manifest
from reid_core.tracklets.table import Tracklets, digests


class Reidentifier(ClusterMixin, BaseEstimator):  # type: ignore[misc]
    """Gives tracklets site-wide identities, as ``reidnet run`` would, with nothing on disk.

    Parameters
    ----------
    method : "adaptive", "ccm" or "joint-bayesian".
    workers : how many threads to use; by default, one per core. Results do not depend on it.
    settings : any others, nested as in a settings file: ``{"ccm": {"rounds": 3}}``.

    Attributes
    ----------
    labels_ : (rows,) each row's identity, numbered from 0 in order of arrival.
    confidence_ : (rows,) how sure that is, from 0 to 1.
    rounds_ : a data frame with each round's figures.
    notes_ : what the method has to say, such as a fallback that it took.
    n_features_in_ : the number of dimensions.

    Examples
    --------
    >>> from reid_core import Reidentifier, simulate
    >>> site = simulate(people=40, cameras=3)
    >>> model = Reidentifier().fit(site["features"], camera=site["camera"], start=site["start"])
    >>> model.labels_.shape == site["camera"].shape
    True
    """

    def __init__(
        self,
        method: str = "adaptive",
        *,
        workers: int | None = None,
        settings: Mapping[str, Any] | None = None,
    ) -> None:
        self.method = method
        self.workers = workers
        self.settings = settings

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike | None = None,
        *,
        camera: ArrayLike,
        start: ArrayLike | None = None,
        end: ArrayLike | None = None,
        clock: ArrayLike | None = None,
    ) -> Self:
        """Find who is who.

        Parameters
        ----------
        X : (rows, dimensions) features of any scale, one row per tracklet.
        y : (rows,) true identities, -1 where unknown. Only "joint-bayesian" reads them.
        camera : (rows,) integers or names.
        start, end : (rows,) seconds, ``datetime64`` or ISO 8601 text. They help a great deal.
        clock : (rows,) names, where not all times compare.
        """
        others = self.settings or {}
        if others.get("method", self.method) != self.method:
            raise InputError("Give the method as Reidentifier(method=...), not among the settings.")
        own = {"method": self.method} | ({} if self.workers is None else {"workers": self.workers})
        settings = resolve(others, own)
        columns = {"camera": camera, "start": start, "end": end, "clock": clock, "label": y}
        table = Tracklets.from_columns(
            {"features": X, **columns}, timezone=settings.timezone, check_sense=True
        )
        if not len(table):
            raise InputError("'features' has no rows. Give at least one tracklet.")
        working = _working_copy(table, Runner(execute=Threads(settings.workers)))
        Matcher(working, settings, discard=lambda keys: None).match()
        number_groups(working)

        self.labels_: NDArray[np.int64] = working.rows["identity"].to_numpy(np.int64) - 1
        self.confidence_: NDArray[np.float32] = working.rows["confidence"].to_numpy(copy=True)
        self.rounds_: pd.DataFrame = pd.DataFrame(working.manifest.rounds)
        self.notes_: list[str] = working.manifest.notes
        self.n_features_in_: int = table.features.shape[1]
        return self

    def fit_predict(
        self, X: ArrayLike, y: ArrayLike | None = None, **columns: Any
    ) -> NDArray[np.int64]:
        """Call `fit` and return ``labels_``."""
        return self.fit(X, y, **columns).labels_


def _working_copy(table: Tracklets, runner: Runner) -> WorkingCopy:
    """A new store's working copy that holds the table, with a part per camera."""
    cameras = table.rows.groupby("camera")
    keys = {
        name: runner.put("part", {"features": table.features[members]}).key
        for name, members in cameras.indices.items()
    }
    rows = table.rows.assign(
        part=table.rows["camera"].map(keys),
        offset=cameras.cumcount(),
        digest=digests(table.features),
        moment=moments(table.rows.assign(arrival=0)),
        key=np.arange(1, len(table) + 1),
        identity=-1,
        group=-1,
        confidence=np.float32("nan"),
    )
    return WorkingCopy(Manifest(dimensions=table.features.shape[1]), runner, rows)
