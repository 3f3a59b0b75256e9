"""Entering a batch in the working copy, by the changes that reconciling finds."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from reid_core._support.types import Array
from reid_core.runs import timeline, tombstones
from reid_core.runs.ingest import Batch
from reid_core.runs.plan import Plan
from reid_core.runs.reconcile import Changes, Sightings, reconcile, waves
from reid_core.runs.sources import register
from reid_core.runs.working_copy import WorkingCopy
from reid_core.store import parts
from reid_core.store.tables import first_digests

_MATCHED_ON = ["digest", "camera", "start", "end", "clock", "split"]
"""A row is matched again if one of these changes."""
_NOTED = ["tracklet", "label", "distractor"]
_HOUR = 3600


@dataclass(frozen=True)
class Entered:
    """How many tracklets a batch added and corrected.

    ``too_old`` counts, by camera, those left out for being past their retention. ``misdated``
    counts those whose date cannot be true, and whose age therefore counts from this run.
    """

    added: int = 0
    corrected: int = 0
    too_old: dict[str, int] = field(default_factory=dict)
    misdated: dict[str, int] = field(default_factory=dict)


def enter(batch: Batch, working: WorkingCopy, plan: Plan) -> Entered:
    """Add the batch's further tracklets, apply its corrections, and drop its repeats."""
    registered = register(working.sources, batch.arrivals, batch.rows, plan.inventory.is_gone)
    working.sources = registered.sources
    working.part_sizes |= batch.part_sizes
    new = _as_table_rows(batch, registered.origins, working)
    working.load(_spans_near(new, plan.settings.horizon_hours * _HOUR))
    working.load(working.sources.loc[registered.versions["old"], ["first", "last"]].to_numpy())

    entry = _Entry(working, plan.cutoff)
    boxes = [parts.RAGGED["boxes"]] * len(new)
    if batch.has_boxes:
        boxes = parts.gather_ragged(parts.locate(working.runner.array_store, new), "boxes")
    sightings = Sightings.of(new, batch.looks, boxes)
    wave = waves(sightings)
    wave_of_origin = pd.Series(wave).groupby(new["origin"]).first()
    # A source that is now empty has no rows to place it by, but may still take some away.
    version_wave = registered.versions["new"].map(wave_of_origin).fillna(0)
    for number in range(wave.max(initial=0) + 1):
        chosen = np.flatnonzero(wave == number)
        rows = new.take(chosen).reset_index(drop=True)
        entry.take_in(rows, sightings.take(chosen), registered.versions[version_wave == number])
    return entry.summary()


class _Entry:
    """Applies one wave of sources after another to a working copy, and keeps count."""

    def __init__(self, working: WorkingCopy, cutoff: float) -> None:
        self.working = working
        self.cutoff = cutoff
        self.footage = bool(working.manifest.embedder)
        self.first_new_key = working.manifest.next_key
        self.corrected_keys: set[int] = set()
        self.too_old: list[pd.Series] = []

    def take_in(self, new: pd.DataFrame, sightings: Sightings, versions: pd.DataFrame) -> None:
        """Reconcile the rows ``new``, which are also given as ``sightings``, and apply that."""
        working = self.working
        revisable = _of_earlier_versions(working.rows, working.sources, versions)
        stored = working.rows[revisable | _simultaneous(working.rows, new)]
        old = working.sightings(stored).followed_by(working.tombstones())
        revisable = np.pad(revisable[stored.index], (0, len(old) - len(stored)))
        changes = reconcile(old, sightings, versions, revisable, footage=self.footage)

        barred = np.union1d(changes.barred, self._barred_by_hash(old, new, changes, versions))
        working.bury(sightings.take(barred))  # They may have grown, or come under other names.
        self._take_labels(stored.iloc[changes.repeated["old"]], new.iloc[changes.repeated["new"]])
        replaced = stored.iloc[changes.replaced["old"]]
        replacements = self._replacements(replaced, new.iloc[changes.replaced["new"]])
        removed = stored.iloc[changes.removed]
        self.corrected_keys.update(removed["key"])
        working.vacate(removed.index)
        working.replace(replaced.index.append(removed.index), replacements)
        working.add(self._young_enough(new.iloc[np.setdiff1d(changes.added, barred)]))

        # A source answers for the rows that it repeats too: a correction in it reaches them.
        repeated = stored["moment"].iloc[changes.repeated["old"]]
        moment = new["moment"].copy()
        moment.iloc[changes.repeated["new"]] = repeated.to_numpy()
        moment[replacements.index] = replacements["moment"]
        spans = moment.groupby(new["origin"]).agg(["min", "max"])
        working.sources.loc[spans.index, ["first", "last"]] = spans.to_numpy()
        working.sources.loc[spans.index, "first_digest"] = first_digests(new)
        working.sources.loc[spans.index, "erased_by_hash"] = False

    def summary(self) -> Entered:
        """The counts of all waves."""
        rows = self.working.rows
        added = rows[rows["key"] >= self.first_new_key]
        misdated = added[timeline.is_dated(added) & ~timeline.tells_its_age(added)]
        return Entered(
            added=len(added),
            corrected=sum(key < self.first_new_key for key in self.corrected_keys),
            too_old=pd.concat(self.too_old).value_counts().sort_index().to_dict(),
            misdated=misdated["camera"].value_counts().sort_index().to_dict(),
        )

    def _barred_by_hash(
        self, old: Sightings, new: pd.DataFrame, changes: Changes, versions: pd.DataFrame
    ) -> Array:
        if not (key := self.working.manifest.erased):
            return changes.barred[:0]
        pairs = pd.concat([changes.replaced, changes.repeated])
        sharing = {"old": old.rows["origin"][pairs["old"]], "new": new["origin"][pairs["new"]]}
        related = pd.concat([versions, pd.DataFrame({k: v.array for k, v in sharing.items()})])
        barred = tombstones.barred_by_hash(
            self.working.group(key)["digest"],
            np.flatnonzero(self.working.sources["erased_by_hash"]),
            old,
            new.iloc[changes.added],
            related.drop_duplicates(ignore_index=True),
            footage=self.footage,
        )
        return np.asarray(changes.added[barred])

    def _take_labels(self, stored: pd.DataFrame, repeats: pd.DataFrame) -> None:
        labels = repeats["label"].set_axis(stored.index)
        labels = labels[(labels != "") & (labels != stored["label"])]
        self.working.assign(labels.index, label=labels)
        self.corrected_keys.update(stored["key"][labels.index])

    def _replacements(self, stored: pd.DataFrame, new: pd.DataFrame) -> pd.DataFrame:
        """The new rows under the stored ones' keys, to be matched again if that could matter."""
        before = stored.set_axis(new.index)
        # A source without labels of its own leaves those that a labels file gave.
        has_labels = (new["label"] != "").groupby(new["origin"]).transform("any")
        new = new.assign(label=new["label"].where(has_labels, before["label"]))
        unmoved = _equal(new[_MATCHED_ON], before[_MATCHED_ON])
        self.working.vacate(stored.index[~unmoved])
        self.corrected_keys.update(before["key"][~unmoved | ~_equal(new[_NOTED], before[_NOTED])])
        never_timed = ~timeline.on_site_clock(new) & ~timeline.on_site_clock(before)
        return new.assign(
            **before[["key", "identity", "confidence"]],
            group=before["group"].where(unmoved, -1),
            moment=before["moment"].where(unmoved | never_timed, new["moment"]),
            recorded=new["recorded"].where(timeline.tells_its_age(new), before["recorded"]),
        )

    def _young_enough(self, added: pd.DataFrame) -> pd.DataFrame:
        """Leave out what is past its retention, and note it, in case that is raised."""
        too_old = added[added["recorded"] < self.cutoff]
        self.too_old.append(too_old["camera"])
        self.working.withhold(too_old)
        return added.drop(too_old.index)


def _as_table_rows(batch: Batch, origins: Array, working: WorkingCopy) -> pd.DataFrame:
    """The batch's rows with all the columns of a working copy, as yet with no key or identity."""
    rows, arrival = batch.rows, batch.rows["arrival"].to_numpy()
    names = pd.array([each.source.name for each in batch.arrivals], "str")
    added = working.sources["added"].to_numpy()[origins[arrival]]
    return rows.assign(
        source=names.take(arrival),
        origin=origins[arrival],
        moment=timeline.moments(rows, timeline.untimed_moment(working.manifest)),
        recorded=rows["start"].where(timeline.tells_its_age(rows), added),
        key=0,
        identity=-1,
        group=-1,
        confidence=np.float32("nan"),
    )


def _spans_near(new: pd.DataFrame, horizon: float) -> Array:
    """(spans, 2) the moments at which stored rows could be the same tracklets as new ones."""
    reach = np.where(timeline.on_site_clock(new), _HOUR, horizon)
    spans = pd.DataFrame({"first": new["moment"] - reach, "last": new["moment"] + reach})
    by_hour = spans.groupby(new["moment"] // _HOUR)
    return np.asarray(by_hour.agg({"first": "min", "last": "max"}))


def _of_earlier_versions(
    rows: pd.DataFrame, sources: pd.DataFrame, versions: pd.DataFrame
) -> Array:
    """Whether each stored row came from a replaced source, or lies among those that it repeated."""
    spans = sources.loc[versions["old"], ["first", "last"]].dropna().sort_values("first")
    latest = np.append(-np.inf, spans["last"].cummax())
    is_among = rows["moment"] <= latest[np.searchsorted(spans["first"], rows["moment"], "right")]
    return np.asarray(is_among | rows["origin"].isin(versions["old"]))


def _simultaneous(rows: pd.DataFrame, new: pd.DataFrame) -> Array:
    """Whether each stored row's camera has new rows around its time, or like it with none."""
    by_camera = new.groupby("camera")
    first = rows["camera"].map(by_camera["start"].min()).astype(float)
    last = rows["camera"].map(by_camera["end"].max()).astype(float)
    overlaps = (rows["end"] >= first - 1) & (rows["start"] <= last + 1)
    untimed = rows["start"].isna() & rows["camera"].isin(new["camera"][new["start"].isna()])
    return np.asarray(overlaps | untimed)


def _equal(one: pd.DataFrame, other: pd.DataFrame) -> pd.Series:
    return ((one == other) | (one.isna() & other.isna())).all(axis=1)
