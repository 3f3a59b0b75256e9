"""``footage.csv``: a list of recordings, each with its camera and its start."""

import posixpath
from contextlib import suppress
from dataclasses import dataclass

import pandas as pd

from reid_core._support.errors import InputError, naming
from reid_core._support.files import find_file, read_bytes
from reid_core.readers import sheets
from reid_core.readers.columns import Vocabulary
from reid_core.tracklets.times import FURTHEST, to_seconds

NAME = "footage.csv"
_VOCABULARY = Vocabulary(("path", "camera", "start", "date"), also={"path": "recording clip name"})
# A spreadsheet counts days from 1900. These are its numbers for 1970 and 2100.
_DAY_COUNTS = (25_569, 73_050)


@dataclass(frozen=True)
class Entry:
    """What a ``footage.csv`` says of one recording. An empty camera and NaN say nothing.

    ``start`` is in seconds, since 1970 if ``dated``.
    """

    url: str
    camera: str
    start: float
    dated: bool


def is_footage_csv(path: str) -> bool:
    """Whether a path is that of a list of recordings."""
    return posixpath.basename(path).lower() == NAME


def lists_near(folder: str) -> list[str]:
    """The URLs of the ``footage.csv`` in the folder above, and in the folder itself."""
    found = []
    for place in (posixpath.dirname(folder), folder):
        with suppress(PermissionError):
            if not place.endswith(":") and (file := find_file(f"{place}/{NAME}")):
                found.append(file.url)
    return found


def read_entries(url: str, timezone: str) -> list[Entry]:
    """The lines of a ``footage.csv``, whose paths count from its own folder."""
    with naming(url):
        sheet = _read_sheet(read_bytes(url))
        starts, dated = to_seconds(sheet["start"], timezone=timezone, name="start")
        sizes = pd.Series(starts, sheet.index).abs()
        if not dated and (doubtful := sizes.between(*_DAY_COUNTS) | (sizes > FURTHEST)).any():
            line = doubtful.idxmax()
            raise InputError(
                f"Line {line} has the start {sheet['start'][line]}, which may be a spreadsheet's "
                "count of days, or milliseconds. Write it as 2024-01-31 09:00:00."
            )
        cameras = sheets.ids(sheet["camera"])
    urls = [_url_of(path, posixpath.dirname(url)) for path in sheet["path"]]
    return [Entry(*line, dated) for line in zip(urls, cameras, starts.tolist(), strict=True)]


def misspelt(entries: list[Entry]) -> Entry | None:
    """An entry whose file is not there."""
    with suppress(PermissionError):
        return next((entry for entry in entries if not find_file(entry.url)), None)
    return None


def _read_sheet(data: bytes) -> pd.DataFrame:
    """The text columns ``path``, ``camera`` and ``start``, indexed by line number."""
    sheet, unused = sheets.read_sheet(data, _VOCABULARY, ["path"])
    missing = [name for name in ("camera", "start") if name not in sheet]
    if missing and unused:
        raise InputError(
            f"It has no column '{missing[0]}', but has {', '.join(unused)}. Rename that column, "
            "or add an empty one."
        )
    sheet = sheet.reindex(columns=["path", "camera", "start", "date"], fill_value="").astype("str")
    sheets.require_values(sheet, "path")
    sheet["path"] = sheet["path"].str.replace("\\", "/")
    sheet["start"] = sheets.with_dates(sheets.times(sheet["start"]), sheet.pop("date"))
    sheet = sheet.drop_duplicates()
    if (repeated := sheet["path"].duplicated()).any():
        line = repeated.idxmax()
        raise InputError(f"Line {line} lists {sheet['path'][line]} again. Keep one of the two.")
    return sheet


def _url_of(path: str, folder: str) -> str:
    if "://" in path or path.startswith("/"):
        return path
    scheme, mark, rest = folder.rpartition("://")
    return scheme + mark + posixpath.normpath(f"{rest}/{path}")
