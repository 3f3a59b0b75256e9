"""Giving a store's tracklets the labels of a file, if that file can be meant for them.

Two trackers both count their ids from 1, so one's labels also fit many of the other's tracklets.
What gives that away is that the two sets of ids differ, and that a label then says nothing about
looks. This check decides no identity.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from reid_core._support.errors import InputError
from reid_core._support.types import Array
from reid_core._support.wording import counted, some_of
from reid_core.readers.labels import pair, relabelled
from reid_core.runs.working_copy import WorkingCopy
from reid_core.tracklets.spelling import respell

_ROWS_JUDGED = 1000
_FEWEST_PAIRS = 20
# The chance that two tracklets of one label look more alike than two of different labels. It is 0.5
# for labels at random. Eight public tables give 0.75 to 0.95 with their own labels, and 0.48 to
# 0.60 with those of neighbouring ids. The limit lies low, to leave room for weaker features.
_LEAST_AGREEMENT = 0.58


@dataclass(frozen=True)
class Labelled:
    """How many earlier tracklets got another label, and notes on the lines that were not used."""

    corrected: int
    notes: list[str]


def relabel(
    working: WorkingCopy, labels: pd.DataFrame, first_new_key: int, timezone: str
) -> Labelled:
    """Attach the labels. Lines for other cameras and tracks are passed over, as those may come."""
    working.load()
    rows = working.rows
    labels = labels.assign(camera=respell(labels["camera"], rows["camera"].unique()))
    pairs = pair(rows, labels, timezone)
    unused = labels.drop(index=pairs["entry"].unique())
    if len(rows) and len(labels):
        _check_meant_for(working, labels, pairs)
    after = relabelled(rows, pairs)
    working.assign(rows.index, label=after)
    corrected = int(((rows["label"] != after) & (rows["key"] < first_new_key)).sum())
    return Labelled(corrected, _notes(unused, len(labels), set(rows["camera"].unique())))


def agreement(looks: Array, labels: Array, cameras: Array) -> float:
    """The chance that two tracklets of one label look more alike than two of different labels.

    ``looks`` is (rows, dimensions). Each camera's mean look is taken out first, since a tracker's
    labels follow cameras as looks do. It is NaN if too few pairs share a label, or too few do not.
    """
    looks = looks - pd.DataFrame(looks).groupby(cameras).transform("mean").to_numpy()
    looks /= np.linalg.norm(looks, axis=1, keepdims=True).clip(1e-12)
    first, second = np.triu_indices(len(looks), 1)
    same = labels[first] == labels[second]
    if min(same.sum(), (~same).sum()) < _FEWEST_PAIRS:
        return np.nan
    similarity = (looks @ looks.T)[first, second]
    strangers = np.sort(similarity[~same])
    return float(np.searchsorted(strangers, similarity[same]).mean() / len(strangers))


def _check_meant_for(working: WorkingCopy, labels: pd.DataFrame, pairs: pd.DataFrame) -> None:
    rows = working.rows
    lines = labels["camera"].isin(rows["camera"].unique()).sum()
    if not lines:
        raise InputError(
            f"The labels name the cameras {some_of(sorted(set(labels['camera'])), 5)}, but the "
            f"store has {some_of(sorted(rows['camera'].unique()), 5)}. Spell them alike."
        )
    tracklets = rows["camera"].isin(labels["camera"].unique()).sum()
    used, labelled = pairs["entry"].nunique(), pairs["row"].nunique()
    if used == lines and labelled == tracklets:
        return
    finding = f"{used:,} of {counted(lines, 'line')} fit one of {counted(tracklets, 'tracklet')}"
    if 2 * used >= lines or 2 * labelled >= tracklets:
        if not _agreement_of(working, pairs) < _LEAST_AGREEMENT:
            return
        finding += ", and those of one label look no more alike than strangers"
    raise InputError(
        f"The labels seem to name another tracker's ids: {finding}. Give that tracker's files "
        "with --tracks, or label the ids in this store's own export."
    )


def _agreement_of(working: WorkingCopy, pairs: pd.DataFrame) -> float:
    """`agreement` on a sample that keeps each label's tracklets together."""
    known = pairs[pairs["label"] != ""]
    most_of_one = _ROWS_JUDGED // 20
    sample = known.groupby("label").head(most_of_one).sort_values("label")[:_ROWS_JUDGED]
    if sample.empty:
        return np.nan
    rows = working.rows.iloc[sample["row"]]
    labels = pd.factorize(sample["label"])[0]
    return agreement(working.sightings(rows).looks, labels, rows["camera"].to_numpy())


def _notes(unused: pd.DataFrame, lines: int, cameras: set[str]) -> list[str]:
    elsewhere = unused[~unused["camera"].isin(cameras)]
    unmatched = unused.drop(elsewhere.index)
    tracks = [f"{row.tracklet} of {row.camera}" for row in unmatched.itertuples()]
    reasons = (
        (elsewhere, f"camera that the store lacks: {some_of(sorted(set(elsewhere['camera'])))}"),
        (unmatched, f"track that the store lacks: {some_of(tracks, 3)}"),
    )
    return [
        f"Labels: passed over {len(own):,} of {counted(lines, 'line')}, for a {reason}."
        for own, reason in reasons
        if len(own)
    ]
