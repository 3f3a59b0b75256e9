"""Each camera's boxes as paths, for the terms that ask where people were."""

import numpy as np

from reid_core.algorithms.position.paths import Paths
from reid_core.methods.adaptive.context import Context, Rows
from reid_core.methods.steps import Stored, job
from reid_core.store.parts import BoxView


def paths_by_camera(context: Context) -> dict[int, Stored[Paths]]:
    """`trace` each camera that has boxes. A job runs only once, so any term may ask."""
    window, rows = context.window, context.stored_rows
    boxed = [camera for camera, view in enumerate(window.boxes) if view.exist()]
    jobs = (job(trace, window.boxes[c], rows, int(window.offsets[c])) for c in boxed)
    return dict(zip(boxed, context.steps.map("cluster", jobs), strict=True))


def trace(view: BoxView, stored_rows: Stored[Rows], first_row: int) -> Paths:
    """The paths of one camera's open rows."""
    boxes, rows = view.read(), stored_rows.read()
    row = first_row + np.arange(len(boxes))
    return Paths.of(boxes, np.where(rows.is_open[row], rows.start[row], np.nan), row)
