"""Keeping the site's clock of one kind: seconds from 0, or dates. The two lie decades apart."""

from collections.abc import Container

import pandas as pd

from reid_core.store.arrays import ArrayStore, Ref
from reid_core.store.manifest import DAY, Manifest
from reid_core.store.tables import TRACKLETS, to_frame
from reid_core.tracklets.plausibility import cameras_by_kind, in_seconds, two_clocks
from reid_core.tracklets.times import FIRST_DATE


def misfits(
    rows: pd.DataFrame, revisions: Container[int], manifest: Manifest, array_store: ArrayStore
) -> dict[int, str]:
    """The fault of each arrival whose times are of the other kind than the site's.

    ``rows`` are those of all arrivals, with the column ``arrival``. The site's kind is that of the
    store's latest day, or else dates. It may change if every camera changes at once, or if the
    arrival is among the ``revisions`` of sources that the store has.
    """
    counting, dated = cameras_by_kind(rows)
    stored_counting, stored_dated = set[str](), set[str]()
    if manifest.days and (counting or (dated and max(manifest.days) * DAY < FIRST_DATE)):
        latest = Ref(array_store, manifest.days[max(manifest.days)].table)
        stored_counting, stored_dated = cameras_by_kind(to_frame([latest], TRACKLETS))

    if stored_counting:
        newcomers, others = dated, counting | stored_counting
        is_misfit, fault = rows["start"] >= FIRST_DATE, two_clocks(others, newcomers)
    else:
        newcomers, others = counting, dated | stored_dated
        is_misfit, fault = in_seconds(rows), two_clocks(newcomers, others)
    if newcomers >= others:
        return {}
    arrivals = rows["arrival"][is_misfit & (rows["clock"] == "")].unique().tolist()
    may_change = revisions if stored_counting else ()
    return {arrival: fault for arrival in arrivals if arrival not in may_change}
