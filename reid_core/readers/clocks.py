"""Which camera made a recording, and when it began."""

import math
import posixpath
import re

from reid_core._support.errors import InputError
from reid_core.tracklets.times import to_seconds

_YEAR, _MONTH, _DAY = r"(?:19[7-9]|20\d)\d", r"(?:0[1-9]|1[0-2])", r"(?:[0-2]\d|3[01])"
_DATE = (
    rf"(?<!\d)(?:(?P<year>{_YEAR})\D?(?P<month>{_MONTH})\D?(?P<day>{_DAY})"
    rf"|(?P<year_last>{_DAY}[-._]{_DAY}[-._]{_YEAR}))"
)
_STAMP = re.compile(
    _DATE + r"(?P<joint>[\W_T]{0,3}|\Wat\W)(?P<hour>[01]\d|2[0-3]|\d(?=\D))\D?(?P<minute>[0-5]\d)"
    r"(?:\D?(?P<second>[0-5]\d)(?:s|(?P<fraction>\.\d{1,6}|\d{3}))?)?(?!\d)"
    r"(?:\W?(?P<half>[AP]M)(?![a-z]))?"
    r"(?:[ _]?(?P<zone>(?:Z|UTC|GMT)(?![a-z+-])|(?:UTC|GMT)?[+-][01]\d:?(?:00|30|45)(?!\d)))?",
    re.IGNORECASE,
)
_UNIX = re.compile(r"(?<![\da-z])(1[2-9]\d{8})(\d{3})?(?![\da-z])", re.IGNORECASE)
_DATED_FOLDER = re.compile(rf"{_YEAR}(?:\D?{_MONTH}(?:\D?{_DAY}.*)?)?|{_DAY}\D{_DAY}\D{_YEAR}")
_NAMELESS = {"", "rec", "record", "recording", "video", "vid", "clip", "output", "capture"}


def camera_from(path: str, folder: str) -> str:
    """The folders of ``path`` less any dates; else its name less any time; else ``folder``.

    >>> camera_from("lobby/2024-01-31/0900.mp4", "inbox"), camera_from("01_20240131090000.ts", "x")
    ('lobby', '01')
    """
    cameras, dates, stem = _parts(path)
    rest = _UNIX.sub("\0", _STAMP.sub("\0", stem)).split("\0")
    name = next((text for part in rest if (text := part.strip(" _-.@"))), "")
    if dates and len(rest) == 1 and (stamp := _STAMP.search("/".join([*dates, stem]))):
        name = stamp.string[stamp.end() :].rpartition("/")[2].strip(" _-.@")
    follows_date = dates or (len(rest) > 1 and not rest[0])
    if follows_date and name.isdigit() and len(name) > 3:  # a time or a serial
        name = ""
    return "/".join(cameras) or (folder if name.lower() in _NAMELESS else name)


def start_from(path: str, timezone: str) -> float:
    """The time in a recording's name, with its dated folders if need be; NaN if there is none.

    >>> start_from("lobby/1970-01-02/00.00.10.mp4", "UTC")
    86410.0
    """
    _, dates, stem = _parts(path)
    stamp = _STAMP.search(stem)
    if stamp is None:
        if unix := _UNIX.search(stem):
            return float(f"{unix[1]}.{unix[2] or 0}")
        stamp = _STAMP.search("/".join([*dates, stem]))
        # In a dated folder, 0001.mp4 is more likely the first file than a minute past midnight.
        if stamp is None or not stamp["second"]:
            return math.nan
    part = stamp.groupdict("")
    date = part["year_last"].replace("_", "-") or "{year}-{month}-{day}".format(**part)
    zone = part["zone"].upper()
    # Outside ISO 8601, "-0930" is more likely when the recording ends.
    if zone.startswith("-") and part["joint"].upper() != "T":
        zone = ""
    seconds = f"{part['second'] or '00'}.{part['fraction'].lstrip('.') or 0}"
    text = f"{date} {part['hour']}:{part['minute']}:{seconds} {part['half']} {zone}"
    try:
        return float(to_seconds([text], timezone=timezone, name="name")[0][0])
    except InputError as error:
        raise InputError(f"Its {error} Rename it, or list it in a footage.csv.") from None


def _parts(path: str) -> tuple[list[str], list[str], str]:
    """The folders that name a camera, those that give a date or an hour, and the file's stem."""
    *folders, name = path.split("/")
    cameras: list[str] = []
    dates: list[str] = []
    for place, folder in enumerate(folders, 1):
        digits = len(re.sub(r"\D", "", "".join(dates)))
        # Two digits after a whole date are an hour above a name such as 15.30, or else a camera.
        wanted = 0 < digits < 8 or (digits == 8 and re.fullmatch(r"\d\d\D?\d\d\.\w+", name))
        is_date = bool(_DATED_FOLDER.fullmatch(folder) or (wanted and _is_pair(folder)))
        # 2001 is a camera's number, unless a month or a date of that year comes next.
        if is_date and len(folder) == 4:
            later = (n for n in folders[place:] if _DATED_FOLDER.fullmatch(n) or _is_pair(n))
            is_date = _is_pair(following := next(later, "")) or folder in following
        (dates if is_date else cameras).append(folder)
    return cameras, dates, posixpath.splitext(name)[0]


def _is_pair(folder: str) -> bool:
    return len(folder) == 2 and folder.isdecimal()
