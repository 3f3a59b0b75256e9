"""Entering a batch in the working: which rows are new, which corrections, and which repeats.

A file that is overwritten with other tracklets takes nothing away. A row corrects an earlier one
only if it comes from the same file and is recognisably the same tracklet.
"""

import time

import numpy as np
import pandas as pd

from reid_core._support.types import Array
from reid_core.runs.ingest import Batch
from reid_core.runs.working_copy import NAME, WorkingCopy, moments, name_digests, on_site_clock
from reid_core.store.manifest import Manifest
from reid_core.tracklets.times import FIRST_DATE

_SEEN = ["digest", "camera", "start", "end", "clock", "split"]


def enter(batch: Batch, working: WorkingCopy, *, horizon: float, cutoff: float) -> tuple[int, int]:
    """Returns how many tracklets were added and how many corrected."""
    manifest, known = working.manifest, len(working.sources)
    sources, arrived, replaced = _record(batch, working.sources)
    working.part_sizes |= batch.part_sizes
    new = _placed(batch, arrived, manifest)
    reach = np.where(on_site_clock(new), 0, horizon)
    spans = pd.DataFrame({"first": new["moment"] - reach, "last": new["moment"] + reach})
    spans = spans.groupby(new["moment"] // 3600).agg({"first": "min", "last": "max"})
    working.load(pd.concat([spans, sources.loc[replaced, ["first", "last"]]]).to_numpy())

    # A file's versions form a family, named by its place.
    files = pd.DataFrame({"family": pd.factorize(sources["place"])[0]})
    files["reread"] = files.index.isin(arrived[arrived < known])
    files["same_file"] = files["reread"] | sources.duplicated(["place", "anchor"], keep=False)
    files["had_erasure"] = sources["erased"].groupby(files["family"]).transform("any")
    # What was erased from a recording must not come back in another cut.
    files["sealed"] = files["reread"] & sources["erased"]
    old, new = working.rows.join(files, on="origin"), new.join(files, on="origin")

    banned = working.banned()
    erased = new["digest"].isin(banned)
    earlier, recognised = _earlier_versions(new[~erased], old)
    fresh = ~new.index.isin(earlier.index)
    # Ids restart, so without a start an id counts only in a file that is evidently the same.
    suspects = new[fresh & new["had_erasure"] & (new["start"].notna() | new.index.isin(recognised))]
    erased |= new.index.isin(suspects.index[np.isin(name_digests(suspects), banned)])
    sources.loc[new["origin"][erased].unique(), "erased"] = True
    working.ban(new[erased])  # A correction may have given them other names.

    gone = old["reread"] & ~old["sealed"] & ~old.index.isin(earlier)
    working.vacated += old["moment"][gone & (old["identity"] >= 0)].tolist()
    fixes, corrected = _corrections(new.loc[earlier.index], old.loc[earlier.to_numpy()], working)
    working.drop(gone | old.index.isin(earlier))
    working.add(fixes)

    new = new[fresh & ~erased & ~new["sealed"] & (new["recorded"] >= cutoff)]
    new, relabelled = _without_repeats(new, working)
    working.add(new.assign(key=manifest.next_key + np.arange(len(new))))
    manifest.next_key += len(new)

    touched = np.union1d(arrived, replaced)
    held = working.rows.groupby("origin")["moment"].agg(["min", "max"])
    sources.loc[touched, ["first", "last"]] = held.reindex(touched).to_numpy()
    working.sources = sources
    return len(new), corrected + relabelled + int(gone.sum())


def _record(batch: Batch, known: pd.DataFrame) -> tuple[pd.DataFrame, Array, Array]:
    """The table of sources with the batch's in it, the rows of these, and those they replace."""
    names = ["content", "context", "place", "anchor", "tracks"]
    fresh = pd.DataFrame(
        {n: pd.array([getattr(a, n) for a in batch.arrivals], "str") for n in names}
    )
    # A file that was renamed is known by its new name from its first change on.
    renamed = known["content"].map({a.previous: a.place for a in batch.arrivals})
    known = known.assign(place=known["place"].where(renamed.isna(), renamed).astype("str"))
    overwritten = known["place"].isin(fresh["place"])
    replaced = (overwritten & ~known["revised"]) | known["content"].isin(fresh["content"])

    unseen = fresh[~fresh["content"].isin(known["content"])]
    unseen = unseen.assign(first=np.nan, last=np.nan, revised=False, erased=False)
    known = known.assign(revised=known["revised"] | overwritten)
    sources = pd.concat([known, unseen], ignore_index=True)
    arrived = pd.Index(sources["content"]).get_indexer(fresh["content"])
    sources.loc[arrived, names] = fresh.to_numpy()
    sources.loc[arrived, "revised"] = False
    return sources, arrived, np.flatnonzero(replaced)


def _placed(batch: Batch, arrived: Array, manifest: Manifest) -> pd.DataFrame:
    """The batch's rows as new rows of the table.

    A batch without times lies as far after the store's latest row as this run is after the last.
    """
    rows, now = batch.rows, time.time()
    latest = max((day.latest for day in manifest.days.values()), default=None)
    elsewhere = now if latest is None else latest + max(now - manifest.time, 0)
    names = pd.array([arrival.source.name for arrival in batch.arrivals], "str")
    return rows.assign(
        source=names.take(rows["arrival"].to_numpy()),
        origin=arrived[rows["arrival"]],
        moment=moments(rows, elsewhere),
        recorded=rows["start"].where(_has_date(rows), now),
        key=0,
        identity=-1,
        group=-1,
        confidence=np.float32("nan"),
    )


def _has_date(rows: pd.DataFrame) -> pd.Series:
    return rows["start"] >= FIRST_DATE


def _earlier_versions(new: pd.DataFrame, old: pd.DataFrame) -> tuple[pd.Series, pd.Index]:
    """For each new row that has one, the index of the old row that it takes the place of.

    Also returns the new rows whose file has evidently kept its ids.
    """
    pairs = pd.Series([], dtype=int)
    old = old[old["family"].isin(new["family"])]
    if old.empty:
        return pairs, new.index[new["same_file"]]

    def pair_off(among: pd.DataFrame, columns: list[str]) -> pd.Series:
        left = among[among["family"].isin(old["family"]) & ~among.index.isin(pairs.index)]
        return pd.concat([pairs, _pair(left, old[~old.index.isin(pairs)], ["family", *columns])])

    pairs = pair_off(new, _SEEN)
    pairs = pair_off(new, ["digest"])
    kept = new["tracklet"][pairs.index] == old["tracklet"][pairs.to_numpy()].to_numpy()
    kept = kept.groupby(new["family"]).all()
    same_ids = new["same_file"] | new["family"].isin(kept.index[kept])
    named = (new["tracklet"] != "") & ~new["sealed"] & (same_ids | on_site_clock(new))
    return pair_off(new[named], NAME), new.index[same_ids]


def _pair(left: pd.DataFrame, right: pd.DataFrame, columns: list[str]) -> pd.Series:
    """Pair rows that agree in some columns, one to one: the right index by the left index."""
    matched = _counted(left, columns).reset_index(names="left")
    matched = matched.merge(_counted(right, columns).reset_index(names="right"))
    return matched.set_index("left")["right"]


def _counted(rows: pd.DataFrame, columns: list[str], *within: str) -> pd.DataFrame:
    """Some columns, and how many rows before each agree with it in those and ``within``."""
    return rows[columns].assign(copy=rows.groupby([*columns, *within], dropna=False).cumcount())


def _corrections(
    fixes: pd.DataFrame, fixed: pd.DataFrame, working: WorkingCopy
) -> tuple[pd.DataFrame, int]:
    """The new rows under the old ones' keys, and how many say anything different."""
    fixed = fixed.set_axis(fixes.index)
    now, before = fixes[_SEEN], fixed[_SEEN]
    same = ((now == before) | (now.isna() & before.isna())).all(axis=1)
    # A source without labels of its own leaves those that a labels file gave.
    labelled = (fixes["label"] != "").groupby(fixes["origin"]).transform("any")
    label = fixes["label"].where(labelled, fixed["label"])
    working.vacated += fixed["moment"][~same & (fixed["identity"] >= 0)].tolist()
    unplaced = ~on_site_clock(fixes) & ~on_site_clock(fixed)
    fixes = fixes.assign(
        **fixed[["key", "identity", "confidence"]],
        label=label,
        group=fixed["group"].where(same, -1),
        moment=fixed["moment"].where(same | unplaced, fixes["moment"]),
        recorded=fixes["recorded"].where(_has_date(fixes) | _has_date(fixed), fixed["recorded"]),
    )
    noted = (label != fixed["label"]) | (fixes["distractor"] != fixed["distractor"])
    return fixes, int((~same | noted | (fixes["tracklet"] != fixed["tracklet"])).sum())


def _without_repeats(new: pd.DataFrame, working: WorkingCopy) -> tuple[pd.DataFrame, int]:
    """Drop the rows that another file has brought, but take their labels."""
    columns = ["digest", "camera", "start", "split"]
    twinned = new["digest"].duplicated(keep=False) | new["digest"].isin(working.rows["digest"])
    suspects = _counted(new[twinned], columns, "origin")
    new = new.drop(suspects.index[suspects.duplicated()])
    twins = _pair(
        new[twinned[new.index]],
        working.rows[working.rows["digest"].isin(suspects["digest"])],
        columns,
    )
    labels = new["label"][twins.index].set_axis(twins.to_numpy())
    labels = labels[(labels != "") & (labels != working.rows["label"][labels.index])]
    working.rows.loc[labels.index, "label"] = labels
    return new.drop(twins.index), len(labels)
