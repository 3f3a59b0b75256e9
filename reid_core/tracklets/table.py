"""The tracklet table, which every input becomes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import xxhash
from numpy.typing import NDArray

from reid_core._support import limits
from reid_core._support.errors import InputError
from reid_core.tracklets import plausibility, pooling
from reid_core.tracklets.spelling import known, respell, without_point
from reid_core.tracklets.times import FURTHEST, to_seconds

COLUMNS = ("camera", "tracklet", "start", "end", "clock", "label", "distractor", "split")
BOX_COLUMNS = ("left", "top", "width", "height")
"""A ``box`` as four columns, in pixels."""
INPUT_COLUMNS = (*COLUMNS, *BOX_COLUMNS, "key", "video")
"""The columns of one value a row that `Tracklets.from_columns` reads."""
SPLITS = ("train", "query", "gallery")
UNEVEN = "The rows of 'features' differ in length; they must all agree."
_BLOCK = 4096
_THUMBNAIL_BYTES = 2**16


@dataclass(frozen=True)
class Tracklets:
    """One row per tracklet, in input order.

    Attributes
    ----------
    features : (rows, dimensions) float32, each row of unit length.
    rows : the columns ``camera``, ``tracklet``, ``clock``, ``label`` and ``split`` as text, empty
        where not given (an empty clock is the site's); ``start`` and ``end`` in seconds, NaN
        where not given; ``dated``, true where those count from 1970; and ``distractor``.
    thumbnails : one JPEG a row, empty for a row without.
    boxes : per row, (frames, 5) float32 of frame number from 1, left, top, width and height.
        The frames are evenly spaced in time, from the row's start to its end.
    notes : sentences for the user, on what was left out in reading it.
    """

    features: NDArray[np.float32]
    rows: pd.DataFrame
    thumbnails: Sequence[bytes] | None = None
    boxes: Sequence[NDArray[np.float32]] | None = None
    notes: Sequence[str] = ()

    def __len__(self) -> int:
        return len(self.features)

    @classmethod
    def from_columns(
        cls,
        columns: Mapping[str, Any],
        *,
        timezone: str = "UTC",
        check_sense: bool = False,
        keep: NDArray[np.bool_] | None = None,
    ) -> Self:
        """Validate the columns that ``docs/inputs.md`` lists, and pool each tracklet's frames.

        ``check_sense`` also refuses what `plausibility` finds, as suits a user's own table. Its
        times escape suspicion as ``timedelta64``, or if ``columns["unit_is_stated"]`` is true.
        ``keep`` is (rows,), and false for those to leave out once all have been validated.

        >>> table = Tracklets.from_columns(
        ...     {"features": [[3.0, 0], [3, 8]], "camera": [1, 1], "tracklet": [7, 7]}
        ... )
        >>> table.features
        array([[0.6, 0.8]], dtype=float32)
        """
        for name in ("features", "camera"):
            if columns.get(name) is None:
                raise InputError(f"'{name}' is missing; found {', '.join(columns) or 'nothing'}.")
        features = _checked_features(columns["features"])
        rows = checked_rows(columns, len(features), timezone)
        if check_sense:
            plausibility.check_one_clock(rows)
        if check_sense and not _has_stated_unit(columns):
            plausibility.check_unit(rows)
        if columns.get("thumbnail") is not None:
            rows["thumbnail"] = _checked_thumbnails(columns["thumbnail"], len(rows))
        rows["key"] = _export_keys(columns, len(rows))
        rows["video"] = _text(_column(columns, "video", len(rows)), "video")
        frame_boxes = _checked_boxes(columns, len(rows))
        if keep is not None:
            if (rows["tracklet"] == "").all():  # They still go by their places in the file.
                rows["tracklet"] = rows.index.astype("str")
            features, rows = features[keep], rows[keep].reset_index(drop=True)
            frame_boxes = None if frame_boxes is None else frame_boxes[keep]
        tracklet = pooling.tracklet_numbers(rows)
        rows = rows.drop(columns=["key", "video"])
        boxes = None
        if frame_boxes is not None:
            boxes = pooling.pool_boxes(frame_boxes, rows["start"].to_numpy(), tracklet)
        if tracklet.max(initial=-1) + 1 < len(rows):
            features = pooling.pool_features(features, tracklet)
            rows = pooling.pool_rows(rows, tracklet)
        thumbnails = rows.pop("thumbnail").fillna(b"").tolist() if "thumbnail" in rows else None
        features = unit_length(features)
        if check_sense:
            plausibility.check_looks(features, rows["camera"])
        return cls(features, rows, thumbnails, boxes)


def tracklet_text(rows: pd.DataFrame) -> pd.Series:
    """The user's id of each tracklet, or else its row in its source."""
    return rows["tracklet"].where(rows["tracklet"] != "", rows["position"].astype("str"))


def digests(features: NDArray[Any]) -> NDArray[Any]:
    """A 64-bit digest of each row."""
    rows = np.ascontiguousarray(features)
    return np.fromiter(map(xxhash.xxh3_64_intdigest, rows), np.uint64, len(rows))


def check_column(name: str, shape: tuple[int, ...], count: int) -> None:
    """Refuse a column that has not one value for each of ``count`` rows."""
    if shape not in ((count,), (count, 1)):
        raise InputError(
            f"'{name}' has shape {shape}, but 'features' has {count} rows. Give one value per row."
        )


def unit_length(features: NDArray[Any]) -> NDArray[np.float32]:
    """Scale each row to length one, whatever its own scale."""
    result = np.empty(features.shape, np.float32)
    for first in range(0, len(features), _BLOCK):
        block = features[first : first + _BLOCK].astype(np.float64)
        peak = np.abs(block).max(axis=1, keepdims=True)
        if not peak.all():
            raise InputError(
                f"Row {first + peak.argmin()} of 'features' (counting from 0) is all zeros, "
                "which describes nobody. Remove it or embed it again."
            )
        block /= peak
        block /= np.sqrt(np.einsum("ij,ij->i", block, block))[:, None]
        result[first : first + _BLOCK] = block
    return result


def _checked_features(values: Any) -> NDArray[Any]:
    try:
        features = np.asarray(values)
    except ValueError:
        raise InputError(UNEVEN) from None
    if features.ndim != 2 or features.dtype.kind not in "fiu" or features.shape[1] < 2:
        raise InputError(
            "'features' must be numbers, rows by two or more dimensions; "
            f"found {features.dtype} of shape {features.shape}."
        )
    limits.check_shape(*features.shape)
    for first in range(0, len(features), _BLOCK):
        finite = np.isfinite(features[first : first + _BLOCK]).all(axis=1)
        if not finite.all():
            raise InputError(
                f"Row {first + finite.argmin()} of 'features' (counting from 0) holds NaN or "
                "infinity. Remove it or embed it again."
            )
    return features


def checked_rows(columns: Mapping[str, Any], count: int, timezone: str) -> pd.DataFrame:
    """The ``count`` rows of a table without its features, in the form of `Tracklets.rows`."""
    given = {name: _column(columns, name, count) for name in COLUMNS}
    names = ("camera", "tracklet", "clock", "label", "split")
    rows = pd.DataFrame({name: _text(given[name], name) for name in names})
    rows["camera"] = respell(rows["camera"])
    rows["label"] = rows["label"].replace("-1", "")
    rows["tracklet"] = rows["tracklet"].replace("-1", "")
    rows["split"] = rows["split"].str.lower().replace("", "train")
    rows["start"], rows["dated"] = to_seconds(given["start"], timezone=timezone, name="start")
    end, end_dated = to_seconds(given["end"], timezone=timezone, name="end")
    rows["end"] = np.where(np.isnan(end), rows["start"], end)
    flags = _text(given["distractor"], "distractor").str.lower()
    rows["distractor"] = flags.isin(["1", "true", "yes"])
    faults = {
        "has no camera": rows["camera"] == "",
        f"has a split other than {', '.join(SPLITS)}": ~rows["split"].isin(SPLITS),
        "has an end but no start": rows["start"].isna() & rows["end"].notna(),
        "has one time in seconds and one as a date": ~np.isnan(end) & (rows["dated"] != end_dated),
        "ends before it starts": rows["end"] < rows["start"],
        "has a time centuries away (milliseconds or a placeholder, perhaps)": (
            rows[["start", "end"]].abs().max(axis=1) > FURTHEST
        ),
        "has a 'distractor' that is neither true nor false": (
            ~rows["distractor"] & ~flags.isin(["", "0", "false", "no"])
        ),
    }
    if count and rows["start"].min() > FURTHEST and not rows["dated"].any():
        raise InputError(
            f"Its times, such as {rows['start'].min():.0f}, lie centuries away as seconds, so they "
            "may be milliseconds. Head the columns start_ms and end_ms, or start_us or start_ns."
        )
    for fault, found in faults.items():
        if found.any():
            raise InputError(f"Row {found.argmax()} (counting from 0) {fault}. Correct that row.")
    limits.check(rows["camera"].nunique(), limits.CAMERAS, "cameras", "Use one store per site.")
    return rows


def _has_stated_unit(columns: Mapping[str, Any]) -> bool:
    kind = getattr(getattr(columns.get("start"), "dtype", None), "kind", "")
    return kind == "m" or bool(columns.get("unit_is_stated"))


def _export_keys(columns: Mapping[str, Any], count: int) -> pd.Series | str:
    """The ``key`` column of reidnet's own export, whose rows are whole tracklets; else nothing."""
    if columns.get("key") is None:
        return ""
    keys = _text(_column(columns, "key", count), "key")
    return keys if keys.str.fullmatch(r"t\d+").all() else ""


def _checked_boxes(columns: Mapping[str, Any], count: int) -> NDArray[np.float64] | None:
    """(rows, 4) left, top, width and height, with NaN where a row has none."""
    if columns.get("box") is not None:
        boxes = np.asarray(columns["box"])
        if boxes.shape != (count, 4) or boxes.dtype.kind not in "fiu":
            raise InputError(
                f"'box' is {boxes.dtype} of shape {boxes.shape}. Give each of the {count} rows "
                "four numbers: left, top, width and height."
            )
        return np.where(np.abs(boxes) < limits.PIXELS, boxes, np.nan).astype(np.float64)
    if any(columns.get(name) is None for name in BOX_COLUMNS):
        return None
    sides = (pd.to_numeric(_column(columns, name, count), "coerce") for name in BOX_COLUMNS)
    return np.column_stack([side.to_numpy(np.float64, na_value=np.nan) for side in sides])


def _checked_thumbnails(values: Any, count: int) -> pd.Series:
    # As objects, so that a list's bytes keep any zeros that they end in.
    values = values if isinstance(values, np.ndarray) else np.asarray(values, object)
    check_column("thumbnail", values.shape, count)
    images = [b"" if value is None else value for value in values.ravel().tolist()]
    for row, image in enumerate(images):
        fits = isinstance(image, bytes) and len(image) <= _THUMBNAIL_BYTES
        if not (fits and image[:2] in (b"", b"\xff\xd8")):
            raise InputError(
                f"Row {row} of 'thumbnail' (counting from 0) is not a JPEG of at most "
                f"{_THUMBNAIL_BYTES:,} bytes. Make it one, or leave it empty."
            )
    return pd.Series([image or None for image in images], dtype=object)


def _column(columns: Mapping[str, Any], name: str, count: int) -> pd.Series:
    values = columns.get(name)
    if values is None:
        return pd.Series(np.full(count, np.nan))
    check_column(name, np.shape(values), count)
    if isinstance(values, np.ndarray):
        if values.dtype.kind == "V":
            raise InputError(f"'{name}' holds records. Give one number or text per row.")
        values = values.astype(values.dtype.newbyteorder("="), copy=False)
    return pd.Series(np.ravel(values) if np.ndim(values) == 2 else values).reset_index(drop=True)


def _text(values: pd.Series, column: str) -> pd.Series:
    """Names as text: 3 and 3.0 are "3", "03" stays "03", and a missing one is empty."""
    if isinstance(values.dtype, np.dtype) and values.dtype.kind in "iu":
        return pd.Series(pd.array(pa.array(values).cast(pa.string()), dtype="str"))
    try:
        codes, distinct = pd.factorize(values)
        names = pd.Series([*map(_name, distinct.tolist()), ""], dtype="str")
    except (TypeError, UnicodeError):
        raise InputError(f"'{column}' must hold one number or UTF-8 text per row.") from None
    # Every row has a camera, so NA is a camera's name.
    names = names if column == "camera" else without_point(known(names))
    return pd.Series(names.array.take(codes))


def _name(value: object) -> str:
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return (value.decode() if isinstance(value, bytes) else str(value)).strip()
