"""The workers' steps that learn about cameras: their maps, and the routes between them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from reid_core._support.types import Array, Arrays
from reid_core.algorithms.retrieval.neighbours import runs
from reid_core.algorithms.similarity import cameras
from reid_core.algorithms.similarity.cameras import covariance, spread_over, unit, whitening
from reid_core.algorithms.similarity.topology import Traffic
from reid_core.algorithms.similarity.transit import CELLS, KNOTS
from reid_core.methods.adaptive import stored
from reid_core.store.arrays import Ref, concatenated

_SAMPLE = 4096
_BORROWED_ROWS = 30


def overview(views: Sequence[Arrays], offsets: Array, before: Arrays | None) -> Arrays:
    """From a sample of all rows: the subspace to work in, and the site's centre and covariance.

    The subspace of the model ``before`` stays unless this sample is the larger.
    """
    rows = spread_over(offsets[-1], _SAMPLE)
    camera = np.searchsorted(offsets, rows, "right") - 1
    spans = {camera[span.start]: span for span in runs(camera, len(rows))}
    sample = np.vstack([views[c]["features"][rows[span] - offsets[c]] for c, span in spans.items()])
    if before is not None and before["sampled"] >= len(rows):
        subspace = {name: before[name] for name in ("basis", "sampled")}
    else:
        subspace = {"basis": cameras.leading_span(sample), "sampled": np.array(len(rows))}
    sample = sample @ subspace["basis"]
    centre = cameras.mean(sample)
    sample -= centre
    for span in spans.values():
        sample[span] -= sample[span].sum(axis=0) / (span.stop - span.start + cameras.FEWEST)
    figures = {"centre": centre, "covariance": covariance(sample)}
    return subspace | figures | {"sample": unit(sample), "camera": camera}


def normalise(views: dict[int, Arrays], site: Arrays, count: int, wanted: bool) -> Arrays:
    """Centre and whiten some cameras of a site of ``count`` rows."""
    parts = []
    for camera, view in views.items():
        rows = view["features"] @ site["basis"] - site["centre"]
        bias = cameras.bias(rows, site["sample"][site["camera"] != camera]) * wanted
        spread = _blend(rows - cameras.mean(rows), site["covariance"], _BORROWED_ROWS)
        white = whitening(spread, count) if wanted else np.eye(len(bias), dtype=np.float32)
        rows -= bias
        parts.append((rows, unit(rows @ white), [site["centre"] + bias], [white]))
    return _columns(("centred", "vectors", "means", "maps"), parts)


def variation(normalised: list[Ref], span: slice, rows: Arrays, found: Arrays) -> Arrays:
    """How one person's rows differ from camera to camera, summed over a sample of ``span``."""
    centred, camera = concatenated(normalised, "centred"), rows["camera"]
    sample = spread_over(len(camera), 4 * _SAMPLE)
    sample = sample[(span.start <= sample) & (sample < span.stop)]
    differences = [centred[:0]]
    for own in runs(camera[sample], len(camera)):
        matched, elsewhere = cameras.seen_elsewhere(centred, camera, found["identity"], sample[own])
        differences.append(centred[matched] - elsewhere)
    residuals = np.vstack(differences)
    return {"scatter": residuals.T @ residuals, "rows": np.array([len(residuals)])}


def align(
    normalised: list[Ref], part: int, span: slice, rows: Arrays, found: Arrays, site: Arrays
) -> Arrays:
    """Learn the maps of ``normalised[part]``, which has the rows ``span``, from identities.

    Each removes its camera's remaining shift, damps the ways in which one person varies, and then
    turns each row towards the same person as other cameras saw them.
    """
    centred, camera = concatenated(normalised, "centred"), rows["camera"]
    common, parts = whitening(site["covariance"], len(camera)), []
    for own, mean in zip(runs(camera[span], len(camera)), normalised[part]["means"], strict=True):
        here = np.arange(span.start + own.start, span.start + own.stop)
        matched, elsewhere = cameras.seen_elsewhere(centred, camera, found["identity"], here)
        residuals = centred[matched] - elsewhere
        people = len(np.unique(found["identity"][matched]))
        shift = cameras.mean(residuals) * (people / (people + _BORROWED_ROWS))
        spread = _blend(residuals - shift, site["covariance"], max(len(matched), 500))
        white = whitening(spread, len(camera))
        sources = unit((centred[matched] - shift) @ white)
        turn = white @ cameras.correction(sources, unit(elsewhere @ common))
        parts.append((unit((centred[here] - shift) @ turn), [mean + shift], [turn]))
    return _columns(("vectors", "means", "maps"), parts)


def learn_routes(rows: Arrays, found: Arrays, pooled: Array, sources: range) -> Arrays:
    """A row for each used route from some cameras: its two cameras, its knots and its evidence."""
    site = Traffic(stored.sightings(rows), found["identity"])
    routes = [
        np.concatenate([[camera, other], knots, evidence])
        for camera in sources
        for other, knots, evidence in site.routes_from(camera, pooled)
    ]
    return {"routes": np.array(routes, np.float32).reshape(-1, 2 + KNOTS + CELLS)}


def _blend(rows: Array, site: Array, borrowed: int) -> Array:
    return np.asarray((len(rows) * covariance(rows) + borrowed * site) / (len(rows) + borrowed))


def _columns(names: tuple[str, ...], parts: list[Any]) -> Arrays:
    return dict(zip(names, map(np.concatenate, zip(*parts, strict=True)), strict=True))
