"""Delimited text, as people and spreadsheets save it."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import IO

import pandas as pd

from reid_core._support.errors import InputError
from reid_core.tracklets.spelling import known, without_point

_SEPARATORS = ",;\t|"
_TITLE_LINES = 30
_LONGEST_CELL = 2**24
_SYNONYMS = {
    "cam": "camera",
    "cameras": "camera",
    "labels": "label",
    "starttime": "start",
    "endtime": "end",
    "track": "tracklet",
    "feature": "features",
    "embedding": "features",
    "embeddings": "features",
    "file": "path",
    "filename": "path",
    "filepath": "path",
}
_TOTALS = {"total", "totals", "grand total", "sum"}
_THOUSANDS = r"[+-]?[1-9]\d{0,2}(?:[.,]\d{3})+"


def column_name(heading: str) -> str:
    """The usual name of a column, however it is typed.

    >>> [column_name(text) for text in (" Camera ID", "track_id", "StartTime", "F 12")]
    ['camera', 'tracklet', 'start', 'f12']
    """
    name = re.sub(r"[\W_]+", "", heading.lower())
    name = re.sub(r"(?<=.{3})(id|name)$", "", name)
    return _SYNONYMS.get(name, name)


def column_names(headings: Sequence[str], read: Sequence[str]) -> list[str]:
    """The usual names of a header. Beside a ``camera``, a ``camera_name`` gets none.

    Nor do columns that share a name, unless it is numbered or to be ``read``, which is refused.
    """
    names = [column_name(heading) for heading in headings]
    typed = [heading.strip().lower() for heading in headings]
    exact = set(typed)
    names = ["" if n != t and n in exact else n for n, t in zip(names, typed, strict=True)]
    repeated = {name for name, count in Counter(names).items() if count > 1}
    if unclear := [name for name in repeated if name in read or name[-1:].isdigit()]:
        raise InputError(f"Two columns stand for '{min(unclear)}'. Remove or rename one.")
    return ["" if name in repeated else name for name in names]


def first_rows(stream: IO[bytes]) -> list[list[str]]:
    """The lines where a header may be, as column names, whatever their separator and encoding."""
    lines = stream.read(2**16).replace(b"\0", b"").decode(errors="replace").splitlines()
    return [[*map(column_name, re.split(f"[{_SEPARATORS}]", it))] for it in lines[:_TITLE_LINES]]


def read_rows(
    stream: IO[bytes], needed: Sequence[str], optional: Sequence[str]
) -> Iterator[tuple[int, list[str]]]:
    """The header's column names, then each row's cells, with their line numbers.

    The header is the first line that names the ``needed`` columns, which also shows the
    separator. Rows are padded to its length; empty ones and repeats of it are left out.
    """
    lines = io.TextIOWrapper(stream, encoding="utf-8-sig", newline="")
    line = 0
    csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_CELL))
    try:
        top = list(islice(lines, _TITLE_LINES))
        above, separator = _find_header(top, needed)
        reader = csv.reader(
            chain(top[above:], lines), delimiter=separator, skipinitialspace=True, strict=True
        )
        headings = next(reader)
        names = column_names(headings, [*needed, *optional])
        yield above + 1, names
        for cells in reader:
            line = above + reader.line_num
            if cells == headings or not any(map(str.strip, cells)) or _is_remark(cells):
                continue
            if any(map(str.strip, cells[len(names) :])):
                raise InputError(
                    f"Line {line} has {len(cells)} values, but the header has {len(names)}. "
                    f"Put quotes around any value that holds a {separator!r}."
                )
            if cells[0].strip().lower() in _TOTALS:
                raise InputError(f"Line {line} looks like a row of totals. Remove it.")
            yield line, (cells + [""] * (len(names) - len(cells)))[: len(names)]
    except UnicodeDecodeError:
        raise InputError("It is not UTF-8 text. Save it with the encoding 'CSV UTF-8'.") from None
    except csv.Error as error:
        raise InputError(f"It is not CSV after line {line} ({error}). Check the quotes.") from None


def read_sheet(data: bytes, needed: Sequence[str], optional: Sequence[str]) -> pd.DataFrame:
    """A small file as text columns, indexed by line number."""
    rows = read_rows(io.BytesIO(data), needed, optional)
    _, names = next(rows)
    return to_frame(rows, names)


def to_frame(rows: Iterable[tuple[int, list[str]]], names: Sequence[str]) -> pd.DataFrame:
    cells = {line: [" ".join(cell.split()) for cell in row] for line, row in rows}
    frame = pd.DataFrame(list(cells.values()), list(cells), list(names), dtype="str")
    return frame.loc[:, frame.columns != ""]


def require_values(sheet: pd.DataFrame, *names: str) -> None:
    for name in names:
        if (empty := sheet[name] == "").any():
            raise InputError(f"Line {empty.idxmax()} has no {name}. Fill it in or remove the line.")


def ids(column: pd.Series) -> pd.Series:
    """Names `without_point`, unless a spreadsheet has rounded them."""
    if (rounded := column.str.fullmatch(r"\d[.,]\d+[eE]\+\d+")).any():
        raise InputError(
            f"Line {rounded.idxmax()} has the {column.name} {column[rounded].iloc[0]}, which a "
            "spreadsheet may have rounded. Save that column as text."
        )
    return without_point(column)


def times(column: pd.Series, *, decimal_comma: bool = False) -> pd.Series:
    """Seconds or dates as `to_seconds` reads them, from cells that may have a decimal comma.

    ``decimal_comma`` says that other columns of the file have one.
    """
    column = known(column).str.replace("\u2212", "-")
    commas = column[column.str.fullmatch(r"[+-]?[\d.]*,[\d.,]*\d([eE][+-]?\d+)?")]
    points = column[column.str.fullmatch(r"[+-]?\d*\.\d+")]
    if decimal_comma or len(commas):
        grouped = commas.str.fullmatch(_THOUSANDS)
        doubtful = pd.concat([points, commas[commas.str.count("[.,]") > 1]])
        if not decimal_comma and (grouped.all() or len(points)):
            doubtful = commas
        if len(doubtful):
            raise InputError(
                f"Line {doubtful.index[0]} has the {column.name} {doubtful.iloc[0]}, whose mark "
                "may separate thousands or decimals. Write numbers as 1234.5."
            )
    return column.mask(column.index.isin(commas.index), column.str.replace(",", "."))


def _is_remark(cells: list[str]) -> bool:
    return cells[0].startswith("# ") and not any(cells[1:])


def _find_header(top: list[str], needed: Sequence[str]) -> tuple[int, str]:
    for number, text in enumerate(top):
        for separator in _SEPARATORS:
            if set(needed) <= {column_name(heading) for heading in text.split(separator)}:
                return number, separator
    first = next((text.strip() for text in top if text.strip()), None)
    if first is None:
        raise InputError("It is empty. Save it again.")
    raise InputError(
        f"It needs a header that names {', '.join(needed)}, separated by commas, semicolons or "
        f"tabs and saved as UTF-8; it begins with {first[:60]!r}."
    )
