"""Stable ids: each group takes the id that most of it had, and no id is given twice."""

import pandas as pd

from reid_core.runs.working_copy import WorkingCopy


def number_groups(working: WorkingCopy) -> None:
    """Turn the groups that this run made into identities."""
    rows, manifest = working.rows, working.manifest
    # A run numbers its groups from the next unused id, so they are told from untouched ones.
    is_refitted = rows["group"] >= manifest.next_identity
    refitted = rows.loc[is_refitted, ["group", "identity", "moment"]]
    ids = _inherited_ids(refitted, in_use=rows["identity"][~is_refitted])

    first_seen = refitted.groupby("group")["moment"].min().drop(list(ids))
    newcomers = first_seen.sort_values(kind="stable").index
    first_id = manifest.next_identity
    manifest.next_identity += len(newcomers)
    ids.update(zip(newcomers, range(first_id, manifest.next_identity), strict=True))

    identity = refitted["group"].map(pd.Series(ids, dtype="int64"))
    working.assign(refitted.index, identity=identity, group=identity)


def _inherited_ids(refitted: pd.DataFrame, in_use: pd.Series) -> dict[int, int]:
    """By group, the earlier id that it takes over. The largest overlaps are served first."""
    is_free = (refitted["identity"] >= 0) & ~refitted["identity"].isin(in_use)
    overlaps = refitted[is_free].groupby(["identity", "group"]).size()
    ids: dict[int, int] = {}
    taken = set()
    for identity, group in overlaps.sort_values(ascending=False, kind="stable").index.tolist():
        if group not in ids and identity not in taken:
            ids[group] = identity
            taken.add(identity)
    return ids
