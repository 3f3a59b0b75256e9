"""CSV and TSV, plain or gzipped, with the features as one column of lists or as numbered ones."""

import gzip
import io
import re
from collections.abc import Mapping, Sequence
from typing import IO, Any

import numpy as np
import pandas as pd

from reid_core._support import limits
from reid_core._support.errors import InputError, parsing
from reid_core._support.types import Array
from reid_core.readers import sheets
from reid_core.readers.packed import Allowance
from reid_core.readers.tables.format import LIST_COLUMNS, Columns, stack
from reid_core.readers.tables.selection import SIDES, is_header
from reid_core.tracklets.spelling import known

# What NumPy and PyTorch print around numbers: "np.float32(", "tensor(", ", dtype=float32".
_WRAPPING = re.compile(r"[A-Za-z][\w.]*\(|(dtype|device|grad_fn)=[^,)]+")
_BRACKETS = str.maketrans("[](){},;", " " * 8)
# Vectors whose largest value lies outside this range need float64 until they are scaled.
_FLOAT32_RANGE = (1e-30, 1e30)
# A spreadsheet counts days from 1900, so 31 January 2024, 09:00:05 becomes 45322.37505787. Seconds
# are rarely written with so many digits, or span so little.
_DAY_COUNT = r"[45]\d{4}(\.\d+)?"
_DAY_COUNT_DIGITS = 12
_DAY_COUNT_SPAN = 100


class TextFile:
    """A `TableFile` that is read in one pass, so `load` can be called once."""

    headings: Sequence[str]

    def __init__(self, stream: IO[bytes]) -> None:
        self._rows = sheets.read_rows(stream, is_header, "camera")
        _, self.headings = next(self._rows)

    def load(self, features: Sequence[str], others: Mapping[str, str]) -> Columns:
        """Read the chosen columns."""
        position = {heading: at for at, heading in enumerate(self.headings)}
        of_features = [position[heading] for heading in features]
        of_others = [position[heading] for heading in others.values()]
        described, vectors, decimal_comma = [], [], False
        for line, cells in self._rows:
            described.append((line, [cells[at] for at in of_others]))
            values = [cells[at] for at in of_features]
            if len(values) == 1:
                values = _list_items(values[0])
            limits.check_shape(len(described), len(values))
            if features:
                vector, has_comma = _vector(values, line)
                vectors.append(vector[None])
                decimal_comma |= has_comma
        columns = _typed(sheets.to_frame(described, list(others)), decimal_comma)
        return {"features": stack(vectors), **columns} if features else columns


class GzippedTextFile(TextFile):
    """A `TableFile` for ``.csv.gz``."""

    def __init__(self, stream: IO[bytes]) -> None:
        super().__init__(gunzipped(stream))


def gunzipped(stream: IO[bytes]) -> IO[bytes]:
    """The unpacked bytes of a gzip stream, as far as its `Allowance` goes."""
    return io.BufferedReader(_Gunzipped(stream))


class _Gunzipped(io.RawIOBase):
    def __init__(self, stream: IO[bytes]) -> None:
        self._allowance = Allowance(stream)
        self._file = gzip.GzipFile(fileobj=stream)

    def readinto(self, buffer: Any) -> int:
        with parsing("gzip"):
            size = self._file.readinto(buffer)
        self._allowance.spend(size)
        return size

    def readable(self) -> bool:
        return True


def _list_items(cell: str) -> list[str]:
    """The items of a list, however Python has printed it.

    >>> _list_items("[np.float32(0.5), np.float32(-1.0)]"), _list_items("[[0.5 -1. ]]")
    (['0.5', '-1.0'], ['0.5', '-1.'])
    """
    return (_WRAPPING.sub(" ", cell) if "(" in cell else cell).translate(_BRACKETS).split()


def _vector(values: list[str], line: int) -> tuple[Array, bool]:
    """One row's features, and whether they are written with decimal commas."""
    try:
        vector, has_comma = np.array(values, np.float64), False
    except ValueError:
        vector = np.array([_number(value, line) for value in values])
        has_comma = any("," in value for value in values)
    peak = np.abs(vector).max(initial=0)
    if not 0 < peak < np.inf:
        raise InputError(
            f"The features on line {line} hold NaN, infinity or only zeros. "
            "Remove the line or embed it again."
        )
    smallest, largest = _FLOAT32_RANGE
    return vector.astype(np.float32 if smallest < peak < largest else np.float64), has_comma


def _number(text: str, line: int) -> float:
    if text.strip() in ("...", "\u2026"):
        raise InputError(
            f"The vector on line {line} was cut short with '...' when it was saved, so most of its "
            "numbers are lost. Save the table again, after "
            "table['features'] = [vector.tolist() for vector in vectors]"
        )
    try:
        return float(text.replace(",", ".").replace("\u2212", "-"))
    except ValueError:
        found = f"{text[:40]!r}" if text.strip() else "nothing"
        raise InputError(
            f"Line {line} has {found} where a feature should be. Give a number such as -0.25, "
            "or remove the line."
        ) from None


def _typed(sheet: pd.DataFrame, decimal_comma: bool) -> Columns:
    """Undo what saving as text has done to names, times and numbers."""
    columns: Columns = {}
    for name, column in sheet.items():
        if name in ("start", "end"):
            columns[name] = sheets.times(column, decimal_comma=decimal_comma)
        elif name in SIDES:
            columns[name] = sheets.require_numbers(column)
        elif name in LIST_COLUMNS:
            columns[name] = _boxes(column)
        elif name != "thumbnail":
            columns[name] = sheets.ids(column)
    if "camera" in sheet:
        sheets.require_values(sheet, "camera")
    if "start" in sheet:
        _refuse_day_counts(columns["start"])
    return columns


def _boxes(column: pd.Series) -> Array:
    """(rows, 4) from cells that are lists of four numbers, with NaN for an empty one."""
    lists = known(column).map(_list_items)
    if (uneven := ~lists.map(len).isin([0, 4])).any():
        raise InputError(
            f"Line {uneven.idxmax()} has a box that is not four numbers. Write it as "
            '"[10, 20, 30, 60]", or leave the cell empty.'
        )
    items = np.ravel([items or [""] * 4 for items in lists])
    cells = pd.Series(items, column.index.repeat(4), dtype="str", name="box")
    return np.asarray(sheets.require_numbers(cells)).reshape(-1, 4)


def _refuse_day_counts(starts: pd.Series) -> None:
    starts = starts[starts != ""]
    if starts.str.fullmatch(_DAY_COUNT).all() and starts.str.len().max() >= _DAY_COUNT_DIGITS:
        days = starts.astype(float)
        if days.max() - days.min() < _DAY_COUNT_SPAN:
            raise InputError(
                f"Line {starts.index[0]} has the start {starts.iloc[0]}, which may be a "
                "spreadsheet's count of days. Write times as 2024-01-31 09:00:00, or round seconds "
                "to three decimals."
            )
