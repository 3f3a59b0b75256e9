"""Distances of the form x'Ax + y'Ay - 2x'Gy, with matrices that may depend on the cameras."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from reid_core._support.types import Array
from reid_core.algorithms.blocks import Distances, blocks
from reid_core.tracklets.observations import Observations


@dataclass(frozen=True)
class Form:
    """``scale * form + shift``, with A ``own`` and G ``cross``. By default, G is A."""

    own: Array
    cross: Array | None = None
    scale: float = 1.0
    shift: float = 0.0

    def lengths(self, rows: Array) -> Array:
        """Each row's x'Ax."""
        lengths = np.empty(len(rows), rows.dtype)
        for part in blocks(len(rows), len(self.own), 4096):
            lengths[part] = self.scale * np.vecdot(rows[part] @ self.own, rows[part])
        return lengths

    def terms(self, rows: Array) -> tuple[Array, Array]:
        """Each row's x'Ax, with the shift, and -2Gx."""
        mapped = rows @ self.own
        lengths = self.scale * np.vecdot(mapped, rows) + self.shift
        return lengths, -2 * self.scale * (mapped if self.cross is None else rows @ self.cross)

    def distances(self, query: Array, gallery: Array) -> Distances:
        """The form between each row of ``query`` and each of ``gallery``."""
        theirs = self.lengths(gallery)

        def distances(rows: slice) -> Array:
            ours, mapped = self.terms(query[rows])
            block: Array = mapped @ gallery.T
            block += ours[:, None]
            block += theirs
            return block

        return distances


def by_camera_pair(
    form: Callable[[str, str], Form], query: Observations, gallery: Observations
) -> Distances:
    """Compare each two rows under the form of their two cameras."""
    order = np.argsort(gallery.camera, kind="stable")
    in_order = bool((np.diff(order) > 0).all())
    features, place = gallery.features if in_order else gallery.features[order], np.argsort(order)
    spans = {
        gallery.cameras[camera]: slice(first, first + count)
        for camera, first, count in zip(
            *np.unique(gallery.camera[order], return_index=True, return_counts=True), strict=True
        )
    }
    present, camera = np.unique(query.camera, return_inverse=True)
    forms = [{name: form(query.cameras[own], name) for name in spans} for own in present]
    theirs = np.empty((len(present), len(gallery)), np.float32)
    for own, row in enumerate(forms):
        for name, span in spans.items():
            theirs[own, span] = row[name].lengths(features[span])

    def distances(rows: slice) -> Array:
        asked, owners = query.features[rows], camera[rows]
        groups = [(own, np.flatnonzero(owners == own)) for own in np.unique(owners)]
        block: Array = theirs[owners]
        ours, mapped = np.empty(len(asked), np.float32), np.empty_like(asked)
        for name, span in spans.items():
            for own, group in groups:
                ours[group], mapped[group] = forms[own][name].terms(asked[group])
            block[:, span] += mapped @ features[span].T
            block[:, span] += ours[:, None]
        return block if in_order else block.take(place, axis=1)

    return distances
