"""A fit through `Reidentifier`, as users run it, that also hands back the method's insides."""

from typing import NamedTuple
from unittest.mock import patch

import numpy as np

from reid_core import Reidentifier
from reid_core.methods import loop
from reid_core.methods.base import Fit, Method
from reid_core.tracklets.table import Tracklets, digests


class Observed(NamedTuple):
    """The ``estimator``; the last window's ``method`` and ``fit``; and its rows' ``order``."""

    estimator: Reidentifier
    method: Method
    fit: Fit
    order: np.ndarray


def observed_fit(columns, settings, kind=None):
    """Fit a dict of columns. ``kind`` is a subclass of the method, to run in its place."""
    windows, fit = [], loop.fit

    def recording(method):
        if kind is not None:
            method = kind(method.window, method.settings, method.runner)
        found, rounds = fit(method)
        windows.append((method, found))
        return found, rounds

    estimator = Reidentifier(settings.method, settings=settings.model_dump(exclude_defaults=True))
    times = {name: columns.get(name) for name in ("start", "end", "clock")}
    with patch.object(loop, "fit", recording):
        estimator.fit(columns["features"], columns.get("label"), camera=columns["camera"], **times)
    method, found = windows[-1]
    return Observed(estimator, method, found, input_rows(columns, method.window))


def input_rows(columns, window):
    """The input row behind each of a window's rows, known by its camera, start and features."""
    table = Tracklets.from_columns(
        {name: columns.get(name) for name in ("features", "camera", "start", "end", "clock")}
    )

    def keys(cameras, starts, features):
        return zip(cameras, np.nan_to_num(starts), digests(features), strict=True)

    given = keys(table.rows["camera"], table.rows["start"], table.features)
    row_of = {key: row for row, key in enumerate(given)}
    features = np.vstack([view["features"] for view in window.views])
    cameras = np.array(window.cameras)[window.camera]
    return np.array([row_of[key] for key in keys(cameras, window.start, features)])
