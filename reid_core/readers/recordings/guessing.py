"""The camera and the time in a path that fits no pattern."""

import re
from dataclasses import dataclass

from reid_core.readers.recordings.stamps import DAY, MONTH, MONTH_NAME, YEAR, ZONE_NAME, Stamp

_ONE_OR_TWO = rf"(?:{DAY}|[1-9])"
_DATE = (
    rf"(?<!\d)(?:(?P<year>{YEAR})\D?(?P<month>{MONTH})\D?(?P<day>{DAY})"
    rf"|(?P<first>{_ONE_OR_TWO})(?:(?P<mark>[-._])(?P<then>{_ONE_OR_TWO})[-._]"
    rf"|[-._ ]?(?P<month_name>{MONTH_NAME})[-._ ]?)(?P<last>{YEAR}))"
)
_TIME = (
    r"(?P<hour>[01]\d|2[0-3]|\d(?=\D))\D?(?P<minute>[0-5]\d)"
    r"(?:\D?(?P<second>[0-5]\d)(?:s|\.(?P<fraction>\d{1,6})|(?P<milli>\d{3}))?)?(?!\d)"
    r"(?:[\W_]?(?P<half>[AP]M)(?![a-z]))?"
)
_ZONE = (
    r"(?:Z|UTC|GMT)(?![a-z+-])|(?:UTC|GMT)[+-]1?\d(?![\d:_])"
    r"|(?:UTC|GMT)?(?:\+[01]\d[:_-]?|-(?:0\d|1[0-2])[:_]?)(?:00|30|45)(?!\d|[:_.-][0-5]\d(?!\d))"
    rf"|{ZONE_NAME}(?![a-z\d+])|\+(?:0\d|1[0-4])(?!\d|[:_.-]\d)"
    # -05 and -05-00 could be serials, unless they go on as the ISO 8601 time before them does.
    r"|(?<=T\d\d:\d\d:\d\d)-(?:0\d|1[0-2])(?![\d:])"
    r"|(?<=T\d\d-\d\d-\d\d)-(?:0\d|1[0-2])-(?:00|30)(?!\d|-\d)"
)
_END = r" ?[-_~] ?[0-2]\d\D?[0-5]\d\D?[0-5]\d(?!\d)"
STAMP = re.compile(
    rf"{_DATE}(?P<joint>[\W_T]{{0,3}}|\Wat\W){_TIME}(?:[ _]?(?P<zone>{_ZONE})|(?P<end>{_END}))?",
    re.IGNORECASE,
)
"""A date and a time, and then perhaps a zone or the time of day at which the recording ends."""
DATE = re.compile(rf"{_DATE}(?!\d)", re.IGNORECASE)
UNIX = re.compile(
    r"(?<![\da-z])(?P<unix>1[2-9]\d{8})(?P<fraction>\d{3})?(?![\da-z])", re.IGNORECASE
)
CHANNEL = re.compile(r"(?<![a-z\d])(?:ch|chn|channel|cam|camera|c|d)[ _-]?\d{1,4}(?![a-z\d])", re.I)
"""A word that numbers a camera: ch01, Camera 2 or Hikvision's D03."""

_DATED_FOLDER = re.compile(rf"{YEAR}(?:\D?{MONTH}(?:\D?{DAY}.*)?)?|{DAY}\D{DAY}\D{YEAR}")
_UNPADDED_DATE = re.compile(rf"(?<!\d)({YEAR})([-/.])({MONTH}|[1-9])\2({_ONE_OR_TWO})(?!\d)")
_PAIR = re.compile(r"\d\d")
_MINUTE_AND_SECOND = re.compile(r"\d\d\D?\d\d")
_DIGITS_IN_DATE = 8
_LONGEST_CAMERA_NUMBER = 3  # After a date, a longer number is a time or a serial.
_PADDING = " _-.@"
_NAMELESS = re.compile(
    r"|rec|record|recording|video|vid|clip|output|capture"
    r"|(md)?alarm|motion|event|schedule|timing|manual|continuous|normal|person|human|vehicle",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Guess:
    """The parts of a path.

    Attributes
    ----------
    folders : those that give no date or hour, from the top.
    label : what the file's name has besides times, or "" if that names nothing.
    rest : whatever else it has, after the label.
    stamp : the time in the name, with that of its dated folders if need be. It has the part
        ``ambiguous`` if the day and the month cannot be told apart.
    after_date : how many of the ``folders`` lie below a dated one.
    has_date : whether it has a stamp, or at least a date in its name.
    """

    folders: tuple[str, ...]
    label: str
    rest: str
    stamp: Stamp
    after_date: int
    has_date: bool


def guess(path: list[str]) -> Guess:
    """Take a path apart, which is given as its folders and its name without a suffix.

    >>> found = guess(["site", "2024-01-31", "ch01_20240131090000"])
    >>> found.folders, found.label, found.stamp["hour"]
    (('site',), 'ch01', '09')
    """
    *above, name = _padded(path)
    is_dated = dated_folders(above, name)
    folders = tuple(folder for folder, dated in zip(above, is_dated, strict=True) if not dated)
    dates = [folder for folder, dated in zip(above, is_dated, strict=True) if dated]
    after_date = len(folders) - is_dated.index(True) if dates else 0

    pieces = DATE.sub("\0", UNIX.sub("\0", STAMP.sub("\0", name))).split("\0")
    stamp: Stamp = {}
    if match := STAMP.search(name):
        stamp = _stamp_of(match)
    elif match := UNIX.search(name):
        stamp = match.groupdict("")
    elif dates and (match := STAMP.search("/".join([*dates, name]))):
        pieces = ["", match.string[match.end() :].rpartition("/")[2]]
        # In a dated folder, 0001.mp4 is more likely the first file than a minute past midnight.
        stamp = _stamp_of(match) if match["second"] else {}

    label, *others = [text for piece in pieces if (text := piece.strip(_PADDING))] or [""]
    follows_date = bool(dates) or not pieces[0]
    is_serial = follows_date and label.isdigit() and len(label) > _LONGEST_CAMERA_NUMBER
    if is_serial or _NAMELESS.fullmatch(label):
        label = ""
    rest = "_".join(others)
    if not CHANNEL.search(label) and (channel := CHANNEL.search(rest)):
        label, rest = f"{label}_{channel[0]}".lstrip("_"), ""
    return Guess(folders, label, rest, stamp, after_date, has_date=len(pieces) > 1)


def dated_folders(folders: list[str], name: str = "") -> list[bool]:
    """Whether each folder above a file's ``name`` gives a date, a part of one, or an hour."""
    folders = _padded(folders)
    found, digits = [], 0
    for place, folder in enumerate(folders, 1):
        # Two digits after a whole date are an hour above a name such as 15.30, or else a camera.
        is_hour = digits == _DIGITS_IN_DATE and _MINUTE_AND_SECOND.fullmatch(name)
        continues = (0 < digits < _DIGITS_IN_DATE or is_hour) and _PAIR.fullmatch(folder)
        is_date = bool(continues or _DATED_FOLDER.fullmatch(folder))
        # 2001 is a camera's number, unless a month or a date of that year comes next.
        if is_date and len(folder) == 4:
            later = (n for n in folders[place:] if _DATED_FOLDER.fullmatch(n) or _PAIR.fullmatch(n))
            following = next(later, "")
            is_date = bool(_PAIR.fullmatch(following)) or folder in following
        found.append(is_date)
        digits += sum(map(str.isdigit, folder)) if is_date else 0
    return found


def nearest_name(folders: list[str]) -> str:
    """The last of some folders that is not a day's, for a recording whose path names no camera."""
    return next((name for name in reversed(folders) if name and not DATE.fullmatch(name)), "camera")


def _padded(parts: list[str]) -> list[str]:
    """A path's parts with two digits for each month and day, as in 2024/03/04 for 2024/3/4."""
    path = _UNPADDED_DATE.sub(
        lambda date: date[2].join([date[1], date[3].zfill(2), date[4].zfill(2)]), "/".join(parts)
    )
    return path.split("/") if parts else []


def _stamp_of(match: re.Match[str]) -> Stamp:
    stamp = match.groupdict("")
    stamp["fraction"] = stamp["fraction"] or stamp["milli"]
    if stamp["month_name"]:
        stamp.update(year=stamp["last"], month=stamp["month_name"], day=stamp["first"])
    elif stamp["last"]:
        stamp["year"] = stamp["last"]
        stamp.update(_day_and_month(stamp["first"], stamp["mark"], stamp["then"]))
    # Outside ISO 8601, 0900-0930 is more likely a start and an end, and -0000 a serial.
    if stamp["zone"].startswith("-") and stamp["joint"].upper() != "T":
        is_offset = stamp["second"] and stamp["zone"] != "-0000"
        stamp["zone"] = stamp["zone"] if is_offset else ""
    return stamp


def _day_and_month(first: str, mark: str, then: str) -> Stamp:
    """The order of a date whose year comes last. With dots, the day always comes first."""
    if int(first) > 12 or int(first) == int(then) or (mark == "." and int(then) <= 12):
        return {"day": first, "month": then}
    return {"day": then, "month": first} if int(then) > 12 else {"ambiguous": "yes"}
