"""The workers' steps that learn each camera's map into one space, where cosines compare looks."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from reid_core._support.types import Array, Arrays
from reid_core.algorithms.retrieval.neighbours import runs
from reid_core.algorithms.similarity import cameras, copies
from reid_core.algorithms.similarity.cameras import covariance, spread_over, unit, whitening
from reid_core.methods.adaptive.context import Identities, Rows
from reid_core.methods.steps import Stored, shared

# Enough rows for a covariance in 256 dimensions. More cost time and changed nothing on Market-1501.
_SAMPLE_ROWS = 4096
# A camera's own statistics count as much as the site's once they rest on this many rows or people.
_PRIOR_ROWS = 30
# The same for how one person varies, which is learned from matches and so is less to be trusted.
_PRIOR_MATCHES = 500


class Overview(NamedTuple):
    """The whole site, from a sample of its rows.

    Attributes
    ----------
    takes_roots : whether features are `cameras.rooted` before all else.
    basis : (dimensions, rank) the orthonormal subspace that everything else lives in.
    sampled : how many rows the basis was learned from.
    centre, covariance : (rank,) the site's mean, and (rank, rank) the spread within a camera.
    sample, camera : (sample, rank) the rows, centred on their cameras and of unit length; and
        (sample,) those cameras. Copies are left out.
    radius : the `copies.radius` in the subspace.
    """

    takes_roots: bool
    basis: Array
    sampled: int
    centre: Array
    covariance: Array
    sample: Array
    camera: Array
    radius: float


class Mapped(NamedTuple):
    """Some cameras' maps, and their rows' ``vectors = unit((features @ basis - mean) @ map)``.

    Shapes: ``vectors`` (rows, rank), ``means`` (cameras, rank), ``maps`` (cameras, rank, rank).
    """

    vectors: Array
    means: Array
    maps: Array


class Normalised(NamedTuple):
    """`Mapped` before any identities are known, with the ``centred`` rows that `align` needs.

    ``is_copy`` is as in `Rows`.
    """

    vectors: Array
    means: Array
    maps: Array
    centred: Array
    is_copy: Array


Space = Sequence[Stored[Mapped]] | Sequence[Stored[Normalised]]
"""All cameras' maps and vectors, a batch of cameras to a record."""


class Variation(NamedTuple):
    """How one person differs between cameras: (rank, rank) the ``scatter`` of so many ``rows``."""

    scatter: Array
    rows: int


def vectors_of(space: Space) -> Array:
    """(rows, rank) every row's vector. The array is shared, and must not be changed."""
    return shared(space, "vectors")


def overview(views: Sequence[Arrays], offsets: Array, earlier: Arrays | None) -> Overview:
    """Describe the `Window`'s rows.

    The ``earlier`` model's basis stays if it saw as many. So that its maps stay of use, its choice
    of roots always does.
    """
    rows = spread_over(offsets[-1], _SAMPLE_ROWS)
    camera = np.searchsorted(offsets, rows, "right") - 1
    spans = {camera[span.start]: span for span in runs(camera, len(rows))}
    sample = np.vstack([views[c]["features"][rows[span] - offsets[c]] for c, span in spans.items()])
    takes_roots = bool(earlier.get("takes_roots")) if earlier else cameras.is_rectified(sample)
    sample = cameras.rooted(sample) if takes_roots else sample
    if earlier is not None and earlier["sampled"] >= len(rows):
        basis, sampled = earlier["basis"], int(earlier["sampled"])
    else:
        basis, sampled = cameras.leading_span(sample), len(rows)
    sample = sample @ basis
    radius = copies.radius(sample)
    is_copy = np.concatenate([copies.copies(sample[span], radius) for span in spans.values()])
    sample, camera = sample[~is_copy], camera[~is_copy]
    centre = cameras.mean(sample)
    sample -= centre
    for span in runs(camera, len(camera)):
        sample[span] -= sample[span].sum(axis=0) / (span.stop - span.start + cameras.FEWEST)
    spread = covariance(sample)
    return Overview(takes_roots, basis, sampled, centre, spread, unit(sample), camera, radius)


def normalise(
    views: Mapping[int, Arrays], surveyed: Stored[Overview], site_rows: int, enabled: bool
) -> Normalised:
    """Centre and whiten some cameras. Unless ``enabled``, only the site's mean is removed."""
    site = surveyed.read()
    vectors, means, maps, centred, is_copy = [], [], [], [], []
    for camera, view in views.items():
        features = cameras.rooted(view["features"]) if site.takes_roots else view["features"]
        rows = features @ site.basis - site.centre
        is_copy.append(copies.copies(rows, site.radius))
        originals = rows[~is_copy[-1]]
        bias = cameras.bias(originals, site.sample[site.camera != camera]) * enabled
        spread = _blended(originals - cameras.mean(originals), site.covariance, _PRIOR_ROWS)
        white = whitening(spread, site_rows) if enabled else np.eye(len(bias), dtype=np.float32)
        rows -= bias
        vectors.append(unit(rows @ white))
        means.append(site.centre + bias)
        maps.append(white)
        centred.append(rows)
    mapped = Mapped(np.vstack(vectors), np.array(means), np.array(maps))
    return Normalised(*mapped, np.vstack(centred), np.concatenate(is_copy))


def variation(
    normalised: Sequence[Stored[Normalised]],
    span: slice,
    rows: Stored[Rows],
    identities: Stored[Identities],
) -> Variation:
    """Compare a sample of the rows ``span`` with the same people as other cameras saw them."""
    centred, camera = shared(normalised, "centred"), rows.read().camera
    identity = identities.read().identity
    sample = spread_over(len(camera), 4 * _SAMPLE_ROWS)
    sample = sample[(span.start <= sample) & (sample < span.stop)]
    differences = [centred[:0]]
    for own in runs(camera[sample], len(camera)):
        matched, elsewhere = cameras.seen_elsewhere(centred, camera, identity, sample[own])
        differences.append(centred[matched] - elsewhere)
    residuals = np.vstack(differences)
    return Variation(residuals.T @ residuals, len(residuals))


def align(
    normalised: Sequence[Stored[Normalised]],
    batch: int,
    span: slice,
    rows: Stored[Rows],
    identities: Stored[Identities],
    site_variation: Stored[Variation],
) -> Mapped:
    """Learn the maps of ``normalised[batch]``, which has the rows ``span``, from identities.

    Each map removes its camera's remaining shift, damps the ways in which one person varies, and
    then turns each row towards the same person as other cameras saw them.
    """
    centred, camera = shared(normalised, "centred"), rows.read().camera
    identity, (scatter, summed) = identities.read().identity, site_variation.read()
    site_spread = scatter * (summed >= cameras.FEWEST) / max(summed, 1)
    site_white = whitening(site_spread, len(camera))
    first_means = normalised[batch].ref["means"]
    vectors, means, maps = [], [], []
    for own, mean in zip(runs(camera[span], len(camera)), first_means, strict=True):
        here = np.arange(span.start + own.start, span.start + own.stop)
        matched, elsewhere = cameras.seen_elsewhere(centred, camera, identity, here)
        residuals = centred[matched] - elsewhere
        people = len(np.unique(identity[matched]))
        shift = cameras.mean(residuals) * (people / (people + _PRIOR_ROWS))
        spread = _blended(residuals - shift, site_spread, max(len(matched), _PRIOR_MATCHES))
        white = whitening(spread, len(camera))
        sources = unit((centred[matched] - shift) @ white)
        camera_map = white @ cameras.correction(sources, unit(elsewhere @ site_white))
        vectors.append(unit((centred[here] - shift) @ camera_map))
        means.append(mean + shift)
        maps.append(camera_map)
    return Mapped(np.vstack(vectors), np.array(means), np.array(maps))


def _blended(rows: Array, prior: Array, prior_rows: int) -> Array:
    """The covariance of ``rows``, as if ``prior_rows`` more had the covariance ``prior``."""
    total = len(rows) * covariance(rows) + prior_rows * prior
    return np.asarray(total / (len(rows) + prior_rows))
