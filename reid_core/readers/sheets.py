"""Delimited text, as people and spreadsheets save it."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import IO

import numpy as np
import pandas as pd

from reid_core._support.errors import InputError
from reid_core.readers.columns import Vocabulary
from reid_core.tracklets.spelling import known, without_point

Row = tuple[int, list[str]]
"""A line's number, from 1, and its cells."""

SEPARATORS = ",;\t|"
TITLE_LINES = 30
"""A header is looked for this far down, which is further than any title reaches."""

_FIRST_BYTES = 2**16  # Holds a header of several thousand numbered columns.
_LONGEST_CELL = 2**24  # Holds a list of `limits.DIMENSIONS` numbers, however they are printed.
_TOTALS = {"total", "totals", "grand total", "sum"}
_TIME_OF_DAY = r"\d\d?:\d\d.*"
_THOUSANDS = r"[+-]?[1-9]\d{0,2}(?:[.,]\d{3})+"


def first_rows(stream: IO[bytes]) -> Iterator[list[str]]:
    """A rough split of the lines where a header may be, to tell what kind of file this is."""
    text = stream.read(_FIRST_BYTES).replace(b"\0", b"").decode(errors="replace")
    return (re.split(f"[{SEPARATORS}]", line) for line in text.splitlines()[:TITLE_LINES])


def read_rows(
    stream: IO[bytes], is_header: Callable[[list[str]], bool], needed: str
) -> Iterator[Row]:
    """The header, and then each row, padded to the header's length.

    The header is the first line that passes ``is_header``, which also shows the separator.
    ``needed`` says what it must name. Empty rows and repeats of the header are left out.
    """
    lines = io.TextIOWrapper(stream, encoding="utf-8-sig", newline="")
    line = 0
    csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_CELL))
    try:
        top = list(islice(lines, TITLE_LINES))
        above, separator = _find_header(top, is_header, needed)
        reader = csv.reader(
            chain(top[above:], lines), delimiter=separator, skipinitialspace=True, strict=True
        )
        headings = next(reader)
        width = len(headings)
        yield above + 1, headings
        for cells in reader:
            line = above + reader.line_num
            if cells == headings or not any(map(str.strip, cells)) or _is_remark(cells):
                continue
            if any(map(str.strip, cells[width:])):
                raise InputError(
                    f"Line {line} has {len(cells)} values, but the header has {width}. "
                    f"Put quotes around any value that holds a {separator!r}."
                )
            if cells[0].strip().lower() in _TOTALS:
                raise InputError(f"Line {line} looks like a row of totals. Remove it.")
            yield line, (cells + [""] * (width - len(cells)))[:width]
    except UnicodeDecodeError:
        raise InputError("It is not UTF-8 text. Save it with the encoding 'CSV UTF-8'.") from None
    except csv.Error as error:
        raise InputError(f"It is not CSV after line {line} ({error}). Check the quotes.") from None


def read_sheet(
    data: bytes, vocabulary: Vocabulary, needed: Sequence[str]
) -> tuple[pd.DataFrame, list[str]]:
    """A small file's known columns as text, indexed by line number, and its other headings."""

    def is_header(cells: list[str]) -> bool:
        return vocabulary.names_in(cells).issuperset(needed)

    rows = read_rows(io.BytesIO(data), is_header, ", ".join(needed))
    line, headings = next(rows)
    positions = vocabulary.match(headings)
    if missing := [name for name in needed if name not in positions]:
        raise InputError(f"Line {line} has no column '{missing[0]}'. Check its quotes.")
    chosen = ((line, [cells[position] for position in positions.values()]) for line, cells in rows)
    others = [text for at, text in enumerate(headings) if text and at not in positions.values()]
    return to_frame(chosen, list(positions)), others


def to_frame(rows: Iterable[Row], names: Sequence[str]) -> pd.DataFrame:
    """Text columns, indexed by line number, with each run of white space made one space."""
    cells = {line: [" ".join(cell.rstrip("\0").split()) for cell in row] for line, row in rows}
    return pd.DataFrame(list(cells.values()), list(cells), list(names), dtype="str")


def require_values(sheet: pd.DataFrame, *names: str) -> None:
    """Refuse an empty cell in any of these columns."""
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


def with_dates(times: pd.Series, dates: pd.Series) -> pd.Series:
    """The text ``times``, with each bare time of day put after its row's date."""
    return times.mask(times.str.fullmatch(_TIME_OF_DAY), dates + " " + times)


def numbers(column: pd.Series) -> pd.Series:
    """Floats from cells with a decimal point or comma; NaN where a cell is no plain number.

    >>> numbers(pd.Series(["1,5", "2"])).tolist(), numbers(pd.Series(["1,210", "980"])).tolist()
    ([1.5, 2.0], [nan, 980.0])
    """
    if column.dtype.kind in "fiu":
        return column.astype("float64")
    text = column.astype("str").str.normalize("NFKC").str.replace("\u2212", "-").str.strip()
    has_comma = text.str.contains(",", regex=False)
    separates_thousands = text[has_comma].str.fullmatch(_THOUSANDS).all() and not has_comma.all()
    text = text if separates_thousands else text.str.replace(",", ".")
    return pd.to_numeric(text, errors="coerce").astype("float64")


def require_numbers(column: pd.Series) -> pd.Series:
    """`numbers`, for a column whose cells may be missing but nothing else."""
    found = numbers(column)
    if (unread := ~np.isfinite(found) & (known(column) != "")).any():
        raise InputError(
            f"Line {unread.idxmax()} has the {column.name} {column[unread].iloc[0][:40]!r}. "
            "Write numbers as 1234.5, or leave the cell empty."
        )
    return found


def _is_remark(cells: list[str]) -> bool:
    return cells[0].startswith("# ") and not any(cells[1:])


def _find_header(
    top: list[str], is_header: Callable[[list[str]], bool], needed: str
) -> tuple[int, str]:
    """The number of lines above the header, and its separator."""
    for number, text in enumerate(top):
        for separator in sorted(SEPARATORS, key=text.count, reverse=True):
            if is_header(text.split(separator)):
                return number, separator
    first = next((text.strip() for text in top if text.strip()), None)
    if first is None:
        raise InputError("It is empty. Save it again.")
    raise InputError(
        f"It needs a header that names {needed}, separated by commas, semicolons or "
        f"tabs and saved as UTF-8; it begins with {first[:60]!r}."
    )
