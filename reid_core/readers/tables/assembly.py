"""From the columns that a file has to those of the tracklet table."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from reid_core._support.errors import InputError
from reid_core.readers import boxes, datasets, sheets
from reid_core.readers.columns import box_form, unit_of
from reid_core.readers.listing import VIDEO_SUFFIXES
from reid_core.readers.tables.format import Columns, stack
from reid_core.tracklets.table import check_column


def assemble(columns: Columns, headings: Mapping[str, str]) -> Columns:
    """The columns that `Tracklets.from_columns` takes. ``headings`` are their names in the file."""
    columns = dict(columns)
    if "features" in columns:
        columns["features"] = _without_single_axes(columns["features"])
    if "path" in columns:
        paths = as_text(columns.pop("path"))
        if "camera" not in columns:
            columns = _from_image_names(paths) | columns
        elif paths.str.lower().str.endswith(tuple(VIDEO_SUFFIXES)).any():
            columns["video"] = paths
    for name in columns.keys() & {"start", "end"}:
        if unit := unit_of(headings.get(name, "")):
            columns["unit_is_stated"] = True
        if unit not in (None, 1):
            columns[name] = _numbers(columns[name], name) / unit
    if "date" in columns:
        columns |= _with_dates(columns, as_text(columns.pop("date")))
    return _with_box(columns, headings)


def join_splits(splits: Mapping[str, Columns]) -> Columns:
    """One table, from the columns of each split."""
    frames = []
    for split, columns in splits.items():
        count = len(np.atleast_1d(columns["features" if "features" in columns else "camera"]))
        others = {name: values for name, values in columns.items() if name != "features"}
        for name, values in others.items():
            check_column(f"{split}'s {name}", np.shape(values), count)
        flat = {name: np.ravel(values).tolist() for name, values in others.items()}
        frames.append(pd.DataFrame(flat).assign(split=split))
    rows = pd.concat(frames, ignore_index=True)
    if "label" in rows:
        is_zero = rows["label"].isin([0, "0"])
        rows["distractor"] = is_zero & datasets.zero_is_distractors(rows["split"][is_zero])
    features = [np.atleast_1d(each["features"]) for each in splits.values() if "features" in each]
    return {"features": stack(features), **rows} if features else dict(rows.items())


def _without_single_axes(features: np.ndarray) -> np.ndarray:
    """A network's last pooling layer leaves (rows, dimensions, 1, 1)."""
    longer = [size for size in features.shape[1:] if size != 1]
    return features.reshape(len(features), longer[0]) if len(longer) == 1 else features


def as_text(values: ArrayLike) -> pd.Series:
    """A column of any type as text, which is empty for a missing value."""
    items = np.ravel(values).tolist()
    decoded = [item.decode(errors="replace") if isinstance(item, bytes) else item for item in items]
    return pd.Series(decoded, dtype=object).astype("str").fillna("").str.strip()


def _numbers(values: ArrayLike, name: str) -> pd.Series:
    text = as_text(values).replace("", "nan")
    try:
        return text.astype(np.float64)
    except ValueError:
        raise InputError(f"'{name}' is headed with a unit, but is not all numbers.") from None


def _from_image_names(paths: pd.Series) -> Columns:
    described = [datasets.parse(path.replace("\\", "/")) for path in paths]
    images = [image for image in described if image]
    if len(images) < len(paths):
        raise InputError(
            f"'camera' is missing, and the name {paths[described.index(None)][:60]!r} does not "
            "give one as 0002_c1s1_000451_03.jpg would. Add a column 'camera'."
        )
    rows = pd.DataFrame(images)
    is_zero = rows["label"] == "0"
    distractor = is_zero & (rows["split"] == "gallery")
    rows["distractor"] = distractor & datasets.zero_is_distractors(rows["split"][is_zero])
    return dict(rows[["camera", "tracklet", "label", "split", "distractor"]].items())


def _with_dates(columns: Columns, dates: pd.Series) -> Columns:
    """The times of day among ``start`` and ``end``, with the date before them."""
    joined = {}
    for name in columns.keys() & {"start", "end"}:
        times = as_text(columns[name])
        if len(dates) == len(times) and times.str.contains(":").any():
            joined[name] = sheets.with_dates(times, dates)
    return joined


def _with_box(columns: Columns, headings: Mapping[str, str]) -> Columns:
    """Make one (rows, 4) ``box`` of left, top, width and height from any form of box."""
    if form := box_form(columns):
        sides = [pd.to_numeric(np.ravel(columns.pop(side)), errors="coerce") for side in form]
        return columns | {"box": boxes.to_sized(np.column_stack(sides), form)}
    for name in columns.keys() & {"box", "corners"}:
        found = np.asarray(columns[name])
        if found.shape[1:] == (4,) and found.dtype.kind in "fiu":
            # Tools use "bbox" for both forms.
            whole = found[np.isfinite(found).all(axis=1)].astype(np.float64)
            are_corners = name == "corners" or boxes.move_like_corners(whole)
            columns["box"] = boxes.to_sized(found, boxes.CORNERS if are_corners else boxes.SIZED)
        elif headings[name] != "box":
            del columns[name]
    return columns
