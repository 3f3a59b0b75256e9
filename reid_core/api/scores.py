"""The scores of ``reidnet evaluate``, from arrays. All are percentages."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from reid_core._support.errors import InputError
from reid_core._support.types import Array
from reid_core.algorithms.retrieval import scoring
from reid_core.results.evaluation import with_pairs_to_count
from reid_core.results.tracking import COLUMNS, score_boxes


def score_identities(
    identity: ArrayLike, label: ArrayLike, camera: ArrayLike | None = None
) -> dict[str, float] | None:
    """Score a grouping of tracklets by the pairs that it joins.

    Parameters
    ----------
    identity : (rows,) the groups to score, such as a `Reidentifier`'s ``labels_``.
    label : (rows,) the true people. A row with -1, None or an empty label is left out.
    camera : (rows,) with two cameras or more, only pairs from different cameras count.

    Returns
    -------
    ``precision``, ``recall`` and ``f1``, and how many identities were ``found`` and are ``true``.
    None if the labels hold no pair to find.

    Examples
    --------
    >>> score_identities([0, 0, 0, 1], ["ann", "ann", "bob", "bob"])["recall"]
    50.0
    """
    rows = np.size(identity)
    groups = _column("identity", identity, rows)
    cameras = _column("camera", np.zeros(rows) if camera is None else camera, rows)
    truth = _truth(_column("label", label, rows), cameras)
    return scoring.score_identities(pd.factorize(groups)[0], truth)


def score_retrieval(
    distances: ArrayLike,
    *,
    query_label: ArrayLike,
    query_camera: ArrayLike,
    gallery_label: ArrayLike,
    gallery_camera: ArrayLike,
    trapezoid: bool = False,
) -> dict[str, float] | None:
    """Score rankings by Market-1501's protocol: a hit is the query's person in another camera.

    Parameters
    ----------
    distances : (queries, gallery), smaller meaning closer.
    query_label, query_camera : (queries,). A label of -1, None or empty is unknown, and left out.
    gallery_label, gallery_camera : (gallery,).
    trapezoid : whether average precision is that of the official Market-1501 and MARS scripts.

    Returns
    -------
    ``rank1``, ``rank5``, ``rank10``, ``rank20``, ``map`` and ``minp``, and how many ``queries``
    were scored and ``skipped``. None if no query has anyone to find.

    Examples
    --------
    >>> query = {"query_label": [7], "query_camera": [1]}
    >>> score_retrieval([[0.1, 0.2]], **query, gallery_label=[8, 7], gallery_camera=[2, 2])["map"]
    50.0
    """
    matrix = np.asarray(distances)
    if matrix.ndim != 2 or matrix.dtype.kind not in "fiu" or np.isnan(matrix).any():
        raise InputError("'distances' must be a queries x gallery matrix of numbers, with no NaN.")
    queries, gallery = matrix.shape
    labels = [
        _column("query_label", query_label, queries),
        _column("gallery_label", gallery_label, gallery),
    ]
    cameras = [
        _column("query_camera", query_camera, queries),
        _column("gallery_camera", gallery_camera, gallery),
    ]
    truth = _truth(np.concatenate(labels), np.concatenate(cameras))
    precision = np.result_type(matrix, np.float32)
    ranking = scoring.rank(
        lambda rows: matrix[rows].astype(precision),
        truth[:queries],
        truth[queries:],
        trapezoid=trapezoid,
    )
    return ranking.summary()


def score_tracks(
    found: Mapping[Any, ArrayLike], truth: Mapping[Any, ArrayLike]
) -> dict[str, float]:
    """Score boxes with site-wide identities, over all cameras at once. Needs ``reidnet[video]``.

    Parameters
    ----------
    found, truth : by the name of each recording, its boxes as in a MOTChallenge file: a row of
        frame, identity, left, top, width and height. A recording that one side lacks is empty.

    Returns
    -------
    ``idf1``, ``hota``, ``mota``, ``boxes_found`` and ``boxes_right``, at an IoU of 0.5 (HOTA
    averages over many), and the numbers of ``boxes`` and ``true_boxes``.

    Examples
    --------
    One person passes two cameras, and is taken for two:

    >>> box = [10, 10, 20, 50]
    >>> truth = {"door": [[1, 7, *box]], "hall": [[1, 7, *box]]}
    >>> score_tracks({"door": [[1, 1, *box]], "hall": [[1, 2, *box]]}, truth)["idf1"]
    50.0
    """
    return score_boxes(
        (_boxes("found", found, name), _boxes("truth", truth, name)) for name in {**truth, **found}
    )


def _column(name: str, values: ArrayLike, rows: int) -> Array:
    column = np.asarray(values, object)
    if column.shape != (rows,):
        raise InputError(f"'{name}' has the shape {column.shape}. Give {rows} values, one a row.")
    return column


def _truth(label: Array, camera: Array) -> scoring.Truth:
    labels = pd.Series(label)
    person = pd.factorize(labels.mask(labels.isin([-1, "-1", ""])))[0]
    cameras = pd.factorize(camera, use_na_sentinel=False)[0]
    return with_pairs_to_count(scoring.Truth(person, cameras))


def _boxes(side: str, recordings: Mapping[Any, ArrayLike], name: Any) -> Array:
    boxes = np.asarray(recordings.get(name, ()), np.float64)
    if not boxes.size:
        return np.empty((0, len(COLUMNS)))
    boxes = np.atleast_2d(boxes)[:, : len(COLUMNS)]
    if boxes.shape[1:] != (len(COLUMNS),) or not np.isfinite(boxes).all():
        raise InputError(f"Each row of {side}[{name!r}] must be: {', '.join(COLUMNS)}.")
    if len(np.unique(boxes[:, :2], axis=0)) < len(boxes):
        raise InputError(f"{side}[{name!r}] gives an identity two boxes in one frame. Keep one.")
    return boxes
