"""Ground truth from a file, attached to tracklets."""

import posixpath
from pathlib import Path

import pandas as pd

from reid_core._support.errors import InputError, naming
from reid_core._support.files import absolute, find_file, read_bytes
from reid_core.readers import sheets
from reid_core.readers.columns import Vocabulary
from reid_core.tracklets.spelling import known
from reid_core.tracklets.table import tracklet_text

_TRACK = ["camera", "tracklet"]
_VOCABULARY = Vocabulary((*_TRACK, "label", "source"))


def read_labels(url: str | Path) -> pd.DataFrame:
    """The text columns ``camera``, ``tracklet``, ``label`` and, if the file has it, ``source``."""
    with naming(str(url)):
        if not (file := find_file(absolute(url))):
            raise InputError("There is no such file. Check the path given to --labels.")
        sheet, _ = sheets.read_sheet(read_bytes(file.url), _VOCABULARY, [*_TRACK, "label"])
        sheets.require_values(sheet, *_TRACK)
        labels = pd.DataFrame({name: sheets.ids(sheet[name]) for name in (*_TRACK, "label")})
        labels["label"] = known(labels["label"]).replace("-1", "")
        if "source" in sheet:
            labels["source"] = sheet["source"].str.replace("\\", "/").str.removeprefix("./")
        labels = labels.drop_duplicates()
        if (repeated := labels.drop(columns="label").duplicated()).any():
            row = labels[repeated].iloc[0]
            raise InputError(
                f"Line {row.name} gives track {row['tracklet']} of camera {row['camera']} a second "
                "label. If ids repeat between files, add a column 'source' with each file's name."
            )
    return labels.reset_index(drop=True)


def attach(rows: pd.DataFrame, labels: pd.DataFrame) -> pd.Series:
    """The ``label`` column of ``rows`` with the file's labels in place of its own.

    A label's ``source`` is a source's name, with or without its folders and suffix. Labels of
    tracks that ``rows`` lacks are passed over, as their footage may come later.
    """
    labels = labels.reindex(columns=[*_TRACK, "label", "source"], fill_value="").astype("str")
    named = rows.assign(tracklet=tracklet_text(rows)) if "position" in rows else rows
    found = named[[*_TRACK, "source"]].astype("str").reset_index(drop=True).reset_index(names="row")
    _refuse_near_misses(found, labels)
    pairs = found.merge(labels.reset_index(names="entry"), on=_TRACK, suffixes=("", "_given"))
    fit = [_fit(*names) for names in zip(pairs["source"], pairs["source_given"], strict=True)]
    pairs = pairs.assign(fit=pd.Series(fit, dtype=int)).query("fit > 0")
    for owner in ("row", "entry"):
        pairs = pairs[pairs["fit"] == pairs.groupby(owner)["fit"].transform("max")]
    if (repeated := pairs.groupby("entry")["source"].transform("nunique") > 1).any():
        clash = pairs[pairs["entry"] == pairs["entry"][repeated].iloc[0]]
        raise InputError(
            f"Track {clash['tracklet'].iloc[0]} of camera {clash['camera'].iloc[0]} is in "
            f"{' and '.join(clash['source'].unique()[:2])}. Say which one each label means, in a "
            "column 'source' of the labels file."
        )
    result = rows["label"].to_numpy(object, copy=True)
    result[pairs["row"].to_numpy()] = pairs["label"].to_numpy(object)
    return pd.Series(result, index=rows.index, dtype="str", name="label")


def _fit(source: str, given: str) -> int:
    """How closely a label names a source; 0 if it names another."""
    base = posixpath.basename(source)
    spellings = ["", posixpath.splitext(base)[0], base, posixpath.splitext(source)[0], source]
    return max((rank for rank, name in enumerate(spellings, 1) if name == given), default=0)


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
