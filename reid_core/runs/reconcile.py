"""Entering a batch in the ledger: which rows are new, which corrections, and which repeats.

A file that is overwritten with other tracklets takes nothing away. A row corrects an earlier one
only if it comes from the same file and is recognisably the same tracklet.
"""

import time

import numpy as np
import pandas as pd

from reid_core.observations import Array
from reid_core.runs.ingest import Batch
from reid_core.runs.ledger import Ledger
from reid_core.store.manifest import Manifest

FIRST_DATE = 3e8
"""Seconds from here on (1979) are dates; fewer are counted from the start of a recording."""

_SEEN = ["digest", "camera", "start", "end", "clock", "split"]


def enter(batch: Batch, ledger: Ledger, *, horizon: float, cutoff: float) -> tuple[int, int]:
    """Returns how many tracklets were added and how many corrected."""
    manifest, known = ledger.manifest, ledger.sources
    sources, arrived = _record(batch, known)
    new = _placed(batch, arrived, manifest)
    new = new[(new["recorded"] >= cutoff) & ~new["digest"].isin(ledger.barred())]
    ledger.part_sizes |= batch.part_sizes

    # A file's versions form a family, named by its place.
    family = pd.factorize(sources["place"])[0]
    kin = sources[np.isin(family, family[arrived])]
    reach = np.where(_on_site_clock(new), 0, horizon)
    spans = pd.DataFrame({"first": new["moment"] - reach, "last": new["moment"] + reach})
    spans = spans.groupby(new["moment"] // 3600).agg({"first": "min", "last": "max"})
    ledger.load(pd.concat([spans, kin[["first", "last"]]]).to_numpy())
    old = ledger.rows.assign(family=family[ledger.rows["origin"]])
    new = new.assign(family=family[new["origin"]])

    # What was erased from a recording must not come back in another cut.
    reread = arrived[arrived < len(known)]
    sealed = reread[sources["erased"].to_numpy()[reread]]
    earlier = _earlier_versions(new, old[old["origin"].isin(kin.index)], sources, reread, sealed)
    fixes, fixed = new.loc[earlier.index], old.loc[earlier.to_numpy()]
    new = new.drop(earlier.index)
    new = new[~new["origin"].isin(sealed)]
    gone = old["origin"].isin(np.setdiff1d(reread, sealed)) & ~old.index.isin(fixed.index)
    ledger.vacated += old["moment"][gone & (old["identity"] >= 0)].tolist()
    fixes, corrected = _corrections(fixes, fixed, ledger)
    ledger.drop(gone | old.index.isin(fixed.index))
    ledger.add(fixes)

    new, relabelled = _without_repeats(new, ledger)
    keys = manifest.next_key + np.arange(len(new))
    manifest.next_key += len(new)
    ledger.add(new.assign(key=keys))

    held = ledger.rows[ledger.rows["origin"].isin(arrived)].groupby("origin")["moment"]
    sources.loc[arrived, ["first", "last"]] = held.agg(["min", "max"]).reindex(arrived).to_numpy()
    ledger.sources = sources
    return len(new), corrected + relabelled + int(gone.sum())


def _record(batch: Batch, known: pd.DataFrame) -> tuple[pd.DataFrame, Array]:
    """The table of sources with the batch's in it, and the row of each of these."""
    names = ["content", "context", "place", "anchor"]
    fresh = pd.DataFrame(
        {n: pd.array([getattr(a, n) for a in batch.arrivals], "str") for n in names}
    )
    unseen = fresh[~fresh["content"].isin(known["content"])]
    unseen = unseen.assign(first=np.nan, last=np.nan, revised=False, erased=False)
    sources = pd.concat([known, unseen], ignore_index=True)
    arrived = pd.Index(sources["content"]).get_indexer(fresh["content"])
    sources.loc[arrived, names] = fresh.to_numpy()
    sources["revised"] |= sources["place"].isin(fresh["place"])
    sources.loc[arrived, "revised"] = False
    return sources, arrived


def _placed(batch: Batch, arrived: Array, manifest: Manifest) -> pd.DataFrame:
    """The batch's rows as new rows of the table.

    A row without a time on the site's clock lies amid its source's or its batch's timed rows. If
    there are none, it lies as far after the store's latest row as this run is after the last.
    """
    rows, now = batch.rows, time.time()
    timed = rows["start"].where(_on_site_clock(rows))
    latest = max((day.latest for day in manifest.days.values()), default=None)
    elsewhere = now if latest is None else latest + max(now - manifest.time, 0)
    moment = timed.fillna(timed.groupby(rows["arrival"]).transform("median"))
    moment = moment.fillna(timed.median() if timed.notna().any() else elsewhere)
    names = pd.array([arrival.source.name for arrival in batch.arrivals], "str")
    return rows.assign(
        source=names.take(rows["arrival"].to_numpy()),
        origin=arrived[rows["arrival"]],
        moment=moment,
        recorded=timed.where(timed >= FIRST_DATE, now),
        key=0,
        identity=-1,
        group=-1,
        confidence=np.float32("nan"),
    )


def _on_site_clock(rows: pd.DataFrame) -> pd.Series:
    return rows["start"].notna() & (rows["clock"] == "")


def _earlier_versions(
    new: pd.DataFrame, old: pd.DataFrame, sources: pd.DataFrame, reread: Array, sealed: Array
) -> pd.Series:
    """For each new row that has one, the index of the old row that it takes the place of."""
    pairs = pd.Series([], dtype=int)
    new = new[new["family"].isin(old["family"])]

    def pair_off(among: pd.DataFrame, columns: list[str]) -> pd.Series:
        left, right = among[~among.index.isin(pairs.index)], old[~old.index.isin(pairs)]
        return pd.concat([pairs, _pair(left, right, ["family", *columns])])

    pairs = pair_off(new, _SEEN)
    pairs = pair_off(new, ["digest"])
    # Ids restart, so an id alone says little unless the file is evidently the same one.
    anchors = sources["anchor"].to_numpy()
    same_file = (
        new["family"].isin(new["family"][pairs.index])
        | new["origin"].isin(reread)
        | pd.Series(anchors[new["origin"]], new.index).isin(anchors[old["origin"].unique()])
    )
    named = (new["tracklet"] != "") & ~new["origin"].isin(sealed)
    return pair_off(
        new[named & (same_file | _on_site_clock(new))], ["camera", "tracklet", "start", "split"]
    )


def _pair(left: pd.DataFrame, right: pd.DataFrame, columns: list[str]) -> pd.Series:
    """Pair rows that agree in some columns, one to one: the right index by the left index."""
    matched = _counted(left, columns).reset_index(names="left")
    matched = matched.merge(_counted(right, columns).reset_index(names="right"))
    return matched.set_index("left")["right"]


def _counted(rows: pd.DataFrame, columns: list[str], *within: str) -> pd.DataFrame:
    """Some columns, and how many rows before each agree with it in those and ``within``."""
    return rows[columns].assign(copy=rows.groupby([*columns, *within], dropna=False).cumcount())


def _corrections(
    fixes: pd.DataFrame, fixed: pd.DataFrame, ledger: Ledger
) -> tuple[pd.DataFrame, int]:
    """The new rows under the old ones' keys, and how many say anything different."""
    fixed = fixed.set_axis(fixes.index)
    same = ((fixes[_SEEN] == fixed[_SEEN]) | (fixes[_SEEN].isna() & fixed[_SEEN].isna())).all(
        axis=1
    )
    # A source without labels of its own leaves those that a labels file gave.
    labelled = (fixes["label"] != "").groupby(fixes["origin"]).transform("any")
    label = fixes["label"].where(labelled, fixed["label"])
    ledger.vacated += fixed["moment"][~same & (fixed["identity"] >= 0)].tolist()
    unplaced = ~_on_site_clock(fixes) & ~_on_site_clock(fixed)
    fixes = fixes.assign(
        **fixed[["key", "identity", "confidence"]],
        label=label,
        group=fixed["group"].where(same, -1),
        **{
            name: fixed[name].where(same | unplaced, fixes[name]) for name in ("moment", "recorded")
        },
    )
    noted = (label != fixed["label"]) | (fixes["distractor"] != fixed["distractor"])
    return fixes, int((~same | noted | (fixes["tracklet"] != fixed["tracklet"])).sum())


def _without_repeats(new: pd.DataFrame, ledger: Ledger) -> tuple[pd.DataFrame, int]:
    """Drop the rows that another file has brought, but take their labels."""
    columns = ["digest", "camera", "start", "split"]
    twinned = new["digest"].duplicated(keep=False) | new["digest"].isin(ledger.rows["digest"])
    suspects = _counted(new[twinned], columns, "origin")
    new = new.drop(suspects.index[suspects.duplicated()])
    twins = _pair(
        new[twinned[new.index]],
        ledger.rows[ledger.rows["digest"].isin(suspects["digest"])],
        columns,
    )
    labels = new["label"][twins.index].set_axis(twins.to_numpy())
    labels = labels[(labels != "") & (labels != ledger.rows["label"][labels.index])]
    ledger.rows.loc[labels.index, "label"] = labels
    return new.drop(twins.index), len(labels)
