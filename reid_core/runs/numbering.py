"""Stable ids: each group takes the id that most of it had, and no id is given twice."""

import pandas as pd

from reid_core.runs.working_copy import WorkingCopy


def number_groups(working: WorkingCopy) -> None:
    """Turn the groups that this run made into identities."""
    rows, manifest = working.rows, working.manifest
    refitted = rows["group"] >= manifest.next_identity
    made = rows.loc[refitted, ["group", "identity", "moment"]]
    free = (made["identity"] >= 0) & ~made["identity"].isin(rows["identity"][~refitted])
    overlap = made[free].groupby(["identity", "group"]).size()

    ids: dict[int, int] = {}
    taken = set()
    for identity, group in overlap.sort_values(ascending=False, kind="stable").index.tolist():
        if group not in ids and identity not in taken:
            ids[group] = identity
            taken.add(identity)

    arrival = made.groupby("group")["moment"].min().drop(list(ids)).sort_values(kind="stable")
    first = manifest.next_identity
    manifest.next_identity += len(arrival)
    ids.update(zip(arrival.index, range(first, manifest.next_identity), strict=True))
    rows.loc[refitted, "identity"] = made["group"].map(pd.Series(ids, dtype="int64"))
    rows["group"] = rows["identity"]
