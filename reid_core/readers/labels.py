"""Ground truth from a file, attached to tracklets."""

import posixpath
from pathlib import Path

import numpy as np
import pandas as pd

from reid_core._support.errors import InputError, naming
from reid_core._support.files import absolute, find_file, read_bytes
from reid_core.readers import sheets
from reid_core.readers.columns import Vocabulary
from reid_core.tracklets.pooling import LONGEST_PAUSE
from reid_core.tracklets.spelling import known, respell
from reid_core.tracklets.table import tracklet_text
from reid_core.tracklets.times import to_seconds

_TRACK = ["camera", "tracklet"]
_VOCABULARY = Vocabulary(
    (*_TRACK, "label", "source", "start"),
    also={"tracklet": "id", "label": "identity name", "source": "video file filename path"},
)


def read_labels(url: str | Path) -> pd.DataFrame:
    """The text columns ``camera``, ``tracklet`` and ``label``, and any ``source`` and ``start``."""
    with naming(str(url)):
        if not (file := find_file(absolute(url))):
            raise InputError("There is no such file. Check the path given as `labels`.")
        sheet, _ = sheets.read_sheet(read_bytes(file.url), _VOCABULARY, [*_TRACK, "label"])
        sheets.require_values(sheet, *_TRACK)
        labels = sheet.assign(**{name: sheets.ids(sheet[name]) for name in (*_TRACK, "label")})
        labels["camera"] = respell(labels["camera"])
        labels["label"] = known(labels["label"]).replace("-1", "")
        if "source" in labels:
            labels["source"] = labels["source"].str.replace("\\", "/").str.removeprefix("./")
        labels = labels.drop_duplicates()
        if (repeated := labels.drop(columns="label").duplicated()).any():
            row = labels[repeated].iloc[0]
            raise InputError(
                f"Line {row.name} gives track {row['tracklet']} of camera {row['camera']} a second "
                "label. If ids repeat, add a column 'source' with each file's name, or 'start' "
                "with each tracklet's time."
            )
    return labels.reset_index(drop=True)


def attach(rows: pd.DataFrame, labels: pd.DataFrame, timezone: str = "UTC") -> pd.Series:
    """The ``label`` column of ``rows`` with the file's labels in place of its own."""
    return relabelled(rows, pair(rows, labels, timezone))


def relabelled(rows: pd.DataFrame, pairs: pd.DataFrame) -> pd.Series:
    """`attach`, given the result of `pair`."""
    result = rows["label"].to_numpy(object, copy=True)
    result[pairs["row"].to_numpy()] = pairs["label"].to_numpy(object)
    return pd.Series(result, index=rows.index, dtype="str", name="label")


def pair(rows: pd.DataFrame, labels: pd.DataFrame, timezone: str) -> pd.DataFrame:
    """Each labelled tracklet's position ``row``, its line's position ``entry``, and its ``label``.

    A line's ``source`` is a source's name, with or without its folders and suffix. Its ``start``
    is any time within the tracklet, and counts only where an id repeats. A line that could mean
    several tracklets is refused.
    """
    given = labels.reindex(columns=[*_TRACK, "label", "source", "start"], fill_value="")
    given = given.astype("str").reset_index(drop=True).reset_index(names="entry")
    named = rows.assign(tracklet=tracklet_text(rows)) if "position" in rows else rows
    found = named.reindex(columns=[*_TRACK, "source", "start", "end"])
    found = found.astype(dict.fromkeys([*_TRACK, "source"], "str"))
    found = found.reset_index(drop=True).reset_index(names="row")
    given["camera"] = respell(given["camera"], found["camera"].unique())
    _refuse_near_misses(found, given)

    pairs = found.merge(given, on=_TRACK, suffixes=("", "_given"))
    fit = [_fit(*names) for names in zip(pairs["source"], pairs["source_given"], strict=True)]
    pairs = _best(pairs.assign(fit=pd.Series(fit, dtype=int)).query("fit > 0"), "fit")
    pairs = _by_time(pairs, timezone)
    _refuse_repeated_ids(pairs)
    return pairs[["row", "entry", "label"]]


def _fit(source: str, given: str) -> int:
    """How closely a label names a source; 0 if it names another."""
    base = posixpath.basename(source)
    spellings = ["", posixpath.splitext(base)[0], base, posixpath.splitext(source)[0], source]
    if given.endswith(f"/{source}"):  # It is the whole path, from above the input.
        return len(spellings)
    return max((rank for rank, name in enumerate(spellings, 1) if name == given), default=0)


def _best(pairs: pd.DataFrame, score: str) -> pd.DataFrame:
    """The pairs with the highest score of their row, and of those, of their line."""
    for owner in ("row", "entry"):
        pairs = pairs[pairs[score] == pairs.groupby(owner)[score].transform("max")]
    return pairs


def _by_time(pairs: pd.DataFrame, timezone: str) -> pd.DataFrame:
    """Where lines or tracklets share an id, keep the pairs whose times agree."""
    is_shared = pairs["row"].duplicated(keep=False) | pairs["entry"].duplicated(keep=False)
    is_timed = is_shared & (pairs["start_given"] != "") & pairs["start"].notna()
    if not is_timed.any():
        return pairs
    timed = pairs[is_timed]
    text = sheets.times(timed["start_given"].rename("start"))
    with naming("The labels"):
        time, _ = to_seconds(text, timezone=timezone, name="start")
    distance = np.maximum(timed["start"] - time, time - timed["end"]).clip(0)
    near = timed.assign(nearness=-distance)[distance <= LONGEST_PAUSE / 2]
    return pd.concat([pairs[~is_timed], _best(near, "nearness")])


def _refuse_repeated_ids(pairs: pd.DataFrame) -> None:
    """A query that is also in the gallery is one tracklet in two rows, and is no repeat."""
    tracklets = pairs.drop_duplicates(["entry", "source", "start"])
    clashes = tracklets[tracklets["entry"].duplicated(keep=False)]
    if clashes.empty:
        clashes = pairs[pairs.groupby("row")["label"].transform("nunique") > 1]
        if len(clashes):
            raise InputError(
                f"The labels give track {clashes['tracklet'].iloc[0]} of camera "
                f"{clashes['camera'].iloc[0]} two labels, and no time tells them apart. Keep one."
            )
        return
    clash = clashes[clashes["entry"] == clashes["entry"].iloc[0]]
    track = f"Track {clash['tracklet'].iloc[0]} of camera {clash['camera'].iloc[0]}"
    sources = clash["source"].unique()
    if len(sources) > 1:
        raise InputError(
            f"{track} is in {' and '.join(sources[:2])}. Say which one each label means, in a "
            "column 'source' of the labels file."
        )
    raise InputError(
        f"{track} is {len(clash)} tracklets in {sources[0]}, since the tracker used that id again. "
        "Say which one each label means, in a column 'start' of the labels file."
    )


def _loose(names: pd.Series) -> pd.Series:
    plain = names.str.normalize("NFKC").str.lower().str.replace(r"[ .,']", "", regex=True)
    return plain.str.lstrip("0")


def _refuse_near_misses(rows: pd.DataFrame, labels: pd.DataFrame) -> None:
    """A spreadsheet turns 01 into 1, after which the label would silently match nothing."""

    def unmatched(these: pd.DataFrame, those: pd.DataFrame) -> pd.DataFrame:
        pairs = these[_TRACK].merge(those[_TRACK].drop_duplicates(), how="left", indicator=True)
        alone = pairs[pairs["_merge"] == "left_only"]
        loose = {f"loose_{name}": _loose(alone[name]) for name in _TRACK}
        return alone[_TRACK].assign(**loose)

    loose = ["loose_camera", "loose_tracklet"]
    near = unmatched(labels, rows).merge(unmatched(rows, labels), on=loose, suffixes=("", "_ours"))
    # A site may have both a camera 01 and a camera 1.
    near = near[(near["camera"] == near["camera_ours"]) | ~near["camera"].isin(rows["camera"])]
    if len(near):
        row = near.iloc[0]
        raise InputError(
            f"The labels name camera {row['camera']}, track {row['tracklet']}, but the input has "
            f"camera {row['camera_ours']}, track {row['tracklet_ours']}. Spell them alike; a "
            "spreadsheet drops leading zeros unless the column is text."
        )
