"""How well each camera matches the others, measured without labels."""

from functools import partial

import numpy as np
import pandas as pd

from reid_core._support.types import Array
from reid_core.algorithms.blocks import map_blocks
from reid_core.methods.base import Scorer
from reid_core.results.snapshot import Snapshot
from reid_core.tracklets.observations import Observations

SAMPLE = 10_000
_TRIPLETS = 1_500
_ENOUGH = 10


def health(snapshot: Snapshot, rows: pd.DataFrame) -> pd.DataFrame:
    """A row per camera, those with a ``fault`` first.

    ``matched`` is the share of its tracklets whose identity another camera saw too.
    """
    matched = rows.groupby("identity")["camera"].transform("nunique") > 1
    cameras = rows.assign(matched=matched).groupby("camera")
    table = cameras.agg(
        tracklets=("key", "size"), people=("identity", "nunique"), matched=("matched", "mean")
    )
    table["closure"] = np.nan
    if snapshot.model and len(table) > 2:
        sample = _latest_identities(rows)
        table["closure"] = share_closed(
            snapshot.observations(sample), sample["identity"], snapshot.scorer
        )
    enough = table["tracklets"] >= _ENOUGH
    faults = {
        "Matches nothing": (table["matched"] == 0) & (len(table) > 1),
        "Matches little": enough & (table["matched"] < table["matched"].median() / 2),
        "Matches disagree": enough & (table["closure"] < table["closure"].median() / 3),
    }
    table["fault"] = np.select(list(faults.values()), list(faults), "")
    return table.reset_index().sort_values("fault", key=lambda fault: fault == "", kind="stable")


def share_closed(seen: Observations, identity: pd.Series, scorer: Scorer) -> pd.Series:
    """Per camera, the share of triplets that close.

    A tracklet's nearest in another camera is b, and its nearest in a third is c. The triplet
    closes if b's own nearest in that third camera has c's identity.
    """
    each = max(_TRIPLETS // len(seen.cameras), 2 * _ENOUGH)
    shuffled = pd.Series(seen.camera).sample(frac=1, random_state=0)
    a = shuffled.groupby(shuffled).head(each).index.to_numpy()
    measure = partial(scorer.distances, gallery=seen)

    def nearest_two(some: slice) -> Array:
        distances, camera, found = from_a(some), seen.camera[a[some]], []
        for _ in range(2):
            distances[seen.camera == camera[:, None]] = np.inf
            found.append(distances.argmin(axis=1))
            camera = seen.camera[found[-1]]
        return np.array(found)

    def nearest_beside_c(some: slice) -> Array:
        beside = seen.camera == seen.camera[c[some], None]
        return np.asarray(np.where(beside, from_b(some), np.inf).argmin(axis=1))

    from_a = measure(seen[a])
    b, c = np.hstack(map_blocks(nearest_two, len(a), len(seen)))
    from_b = measure(seen[b])
    again = np.hstack(map_blocks(nearest_beside_c, len(a), len(seen)))
    closed = pd.Series(identity.to_numpy()[again] == identity.to_numpy()[c])
    return closed.groupby(np.array(seen.cameras)[seen.camera[a]]).mean()


def _latest_identities(rows: pd.DataFrame) -> pd.DataFrame:
    """At most `SAMPLE` rows: whole identities, from the latest that each camera saw."""
    age = rows.groupby("camera")["moment"].rank(method="first", ascending=False)
    turn = age.groupby(rows["identity"]).transform("min")
    return rows.assign(turn=turn).nsmallest(SAMPLE, ["turn", "identity"])
