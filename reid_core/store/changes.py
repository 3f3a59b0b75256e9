"""Tables of changes to identities, with the columns of `tables.CHANGES`."""

import numpy as np
import pandas as pd


def identity_changes(before: pd.DataFrame, after: pd.DataFrame) -> pd.DataFrame:
    """The tracklets whose identity is no longer the same, and why."""
    old = before["identity"].to_numpy()
    new = after.set_index("key")["identity"].reindex(before["key"], fill_value=-1).to_numpy()
    change = np.select(
        [new < 0, ~np.isin(new, old), ~np.isin(old, after["identity"])],
        ["removed", "split", "merged"],
        "moved",
    )
    changes = pd.DataFrame({"key": before["key"].to_numpy(), "old": old, "new": new})
    return changes.assign(change=change)[old != new].sort_values("key")


def after_changes(rows: pd.DataFrame, changes: pd.DataFrame) -> pd.DataFrame:
    """Some rows, each with the identity that the last of the changes gave it."""
    if changes.empty:
        return rows
    last = changes.drop_duplicates("key", keep="last")
    change = pd.Index(last["key"]).get_indexer(rows["key"])
    new = last["new"].to_numpy()[change]
    return rows.assign(identity=np.where(change < 0, rows["identity"], new))
