"""A track file's text as named columns. A header decides them, or else `layouts` does."""

import io
import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from reid_core._support.errors import InputError, parsing
from reid_core.readers import boxes, sheets
from reid_core.readers.columns import BOX_FORMS, Vocabulary, box_form, is_person, plain
from reid_core.readers.tracks import layouts
from reid_core.readers.tracks.layouts import BOX, MOT

FORMAT = (
    "Each line is: frame, id, left, top, width, height. For any other order or form, put a header "
    "above them, such as frame,id,x1,y1,x2,y2."
)
_SIDES = dict.fromkeys(side for form in BOX_FORMS for side in form)
_MAYBE_CLASS = ("label", "name", "type", "objecttype")
_VOCABULARY = Vocabulary(
    ("frame", "tracklet", "class", "score", "camera", "path", "box", "corners", *_SIDES),
    also={
        "tracklet": "id personid pid identity globalid",
        "class": " ".join(_MAYBE_CLASS),
        "score": "notignored",
        "path": "source videoname",
    },
)
_TEXT_COLUMNS = ("class", "camera", "path")
_LINE_OF_DATA = re.compile(r"""[ \t"]*-?\d[\d.,]*"?(?:[,;\t| ]|$)""")
_LIST_MARKS = re.compile(r"[A-Za-z][\w.]*\(|[][(),;]")


@dataclass(frozen=True)
class Lines:
    """The lines of a track file.

    Attributes
    ----------
    table : indexed by line number. It has the numbers ``frame``, ``tracklet`` and the four of
        `BOX`, with NaN for a cell that is none. It may have ``score``, ``class``, and the
        ``camera`` or the ``path`` of the video that each line belongs to.
    form : which of the `BOX_FORMS` the boxes have, or None if the file does not say.
    remark : how the columns were understood, for the user.
    counts_from_zero : whether the header says so of the frames.
    """

    table: pd.DataFrame
    form: tuple[str, ...] | None = None
    remark: str = "Track files are empty."
    counts_from_zero: bool = False


def parse(data: bytes) -> Lines:
    """Read a track file, with or without a header."""
    with parsing("UTF-8 text"):
        lines = [line.rstrip() for line in io.StringIO(data.decode("utf-8-sig"), newline=None)]
    for number, line in enumerate(lines[: sheets.TITLE_LINES]):
        headings = [cell.strip(' "') for cell in re.split(_separator(line), line.lstrip("# "))]
        named = [cell for cell in headings if cell]
        if len(_VOCABULARY.names_in(headings)) > 1:
            return _under_header(headings, _cells(lines, number + 1, headings))
        # pandas numbers the columns that have no names.
        if len(named) >= len(MOT) and named == [*map(str, range(len(named)))]:
            return _by_layout(_cells(lines, number + 1, headings))
        if _LINE_OF_DATA.match(line) and len(headings) > 1:
            return _by_layout(_cells(lines, number, headings))
    if sum(map(bool, lines)) > 1:
        raise InputError(f"It holds no boxes. {FORMAT}")
    return Lines(pd.DataFrame(columns=list(MOT), dtype=np.float64))


def _separator(line: str) -> str:
    return re.escape(mark) if (mark := next((it for it in ";\t|," if it in line), "")) else r"\s+"


def _cells(lines: list[str], first: int, headings: list[str]) -> pd.DataFrame:
    """The lines from ``first`` on, as wide as the ``headings``, indexed by line number from 1."""
    header = lines[first - 1] if first else None
    kept = {
        number: line
        for number, line in enumerate(lines[first:], first + 1)
        if line.strip(",;\t| ") and not line.startswith("#") and line != header
    }
    width = max(len(headings), len(MOT))
    if not kept:
        return pd.DataFrame(columns=range(width), dtype=np.float64)
    separator = _separator(next(iter(kept.values())))
    mark = " " if separator == r"\s+" else separator[-1]
    # A first line of the full width lets later ones be shorter or longer.
    text = "\n".join([mark.join("0" * width), *kept.values()])
    with parsing("tracks"):
        cells = pd.read_csv(
            io.StringIO(text),
            sep=separator if mark == " " else mark,
            usecols=range(width),
            header=0,
            names=range(width),
            skipinitialspace=True,
            low_memory=False,
        )
    if len(cells) != len(kept):
        raise InputError(f"A quoted value runs over several lines. Check the quotes. {FORMAT}")
    return cells.set_axis(list(kept))


def _by_layout(cells: pd.DataFrame) -> Lines:
    table, remark = layouts.name_columns(cells)
    return Lines(table, boxes.CORNERS if remark in layouts.WITH_CORNERS else None, remark)


def _under_header(headings: list[str], cells: pd.DataFrame) -> Lines:
    """The lines as their header names them. A partial header must agree with MOT's order."""
    positions = _VOCABULARY.match(headings)
    usual = dict(zip(("frame", "tracklet", *boxes.SIZED), range(len(MOT)), strict=True))
    form: tuple[str, ...] | None = box_form(positions)
    is_whole = {"frame", "tracklet"} <= positions.keys()
    is_whole &= bool(form or positions.keys() & {"box", "corners"})
    if not is_whole:
        if any(
            usual.get(name) != at
            for name, at in positions.items()
            if at < len(MOT) or name in usual
        ):
            raise InputError(
                f"Its header has {', '.join(filter(None, headings))}, but a frame, an id and a "
                f"box are needed. Add or rename the {_missing(positions)}. {FORMAT}"
            )
        positions, form = positions | usual, boxes.SIZED  # Its other names stand in MOT's order.

    headings = headings + [""] * len(MOT)
    if "class" in positions and plain(headings[positions["class"]]) in _MAYBE_CLASS:
        values = cells[positions["class"]].dropna().astype("str").unique()
        if not any(map(is_person, values)):  # It may well say who each person is.
            del positions["class"]
    box_names = form or ("corners" if "corners" in positions else "box",)
    others = [name for name in ("frame", "tracklet", "score", *_TEXT_COLUMNS) if name in positions]
    table = cells[[positions[name] for name in others]].set_axis(others, axis=1)
    for name in set(others) - set(_TEXT_COLUMNS):
        table[name] = sheets.numbers(table[name])
    sides = cells[[positions[name] for name in box_names]]
    if not form:
        items = sides.iloc[:, 0].astype("str").fillna("").str.replace(_LIST_MARKS, " ", regex=True)
        sides = items.str.split(expand=True).reindex(columns=range(4))
    table[list(BOX)] = sides.apply(sheets.numbers).to_numpy(np.float64)

    # "x" may be a box's centre or its left edge, and tools use "bbox" for corners too.
    is_stated = is_whole and plain(headings[positions[box_names[0]]]) not in ("x", "box", "bbox")
    used = {name: headings[positions[name]] for name in (*others, *box_names)}
    meanings = [name if text in (name, "") else f"{text} as {name}" for name, text in used.items()]
    return Lines(
        table,
        (form or (boxes.CORNERS if "corners" in positions else boxes.SIZED)) if is_stated else None,
        f"Columns used of the tracks: {', '.join(meanings)}.",
        counts_from_zero=plain(used["frame"]).endswith(("index", "idx")),
    )


def _missing(positions: dict[str, int]) -> str:
    if "frame" not in positions:
        return "column 'frame' (supervision's CSVSink takes it as custom_data)"
    return "columns of the box" if "tracklet" in positions else "column 'id'"
