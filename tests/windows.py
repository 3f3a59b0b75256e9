"""A table as one window, to test a method by itself."""

from reid_core.methods.window import in_content_order, lay_out
from reid_core.tracklets.table import digests


def window_of(table, runner, *, labelled=False):
    """The window, and the table row behind each of its rows."""
    rows = in_content_order(
        table.rows.reset_index(drop=True).assign(
            digest=digests(table.features), identity=-1, moment=0.0
        )
    )
    views = [
        runner.put("view", {"features": table.features[own.index]})
        for _, own in rows.groupby("camera")
    ]
    site = lay_out(rows, views, dimensions=table.features.shape[1], labelled=labelled, model={})
    return site, rows.index.to_numpy()
