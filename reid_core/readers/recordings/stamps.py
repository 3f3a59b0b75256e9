"""A time as a file's path spells it, turned into seconds."""

import math
import re
from collections.abc import Mapping
from datetime import datetime, timedelta
from datetime import timezone as fixed_zone
from zoneinfo import ZoneInfo

from reid_core._support.errors import InputError

YEAR, MONTH, DAY = r"(?:19[7-9]|20\d)\d", r"(?:0[1-9]|1[0-2])", r"(?:0[1-9]|[12]\d|3[01])"

Stamp = Mapping[str, str]
"""The parts of a time, as text: ``year``, ``month``, ``day``, ``hour``, ``minute``, ``second``,
``fraction``, ``half`` (am or pm) and ``zone``. Or ``unix`` and its ``fraction``. Any may be absent.
"""

MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
MONTH_NAME = f"(?a:(?:{'|'.join(MONTHS)})[a-z]{{0,6}})"

_HOURS_AHEAD = {
    "Z": 0, "UTC": 0, "GMT": 0, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "SAST": 2, "MSK": 3,
    "EST": -5, "EDT": -4, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7, "HST": -10,
    "AKST": -9, "AKDT": -8, "SGT": 8, "HKT": 8, "JST": 9, "KST": 9, "NZST": 12, "NZDT": 13,
    "AWST": 8, "ACST": 9.5, "ACDT": 10.5, "AEST": 10, "AEDT": 11,
}  # fmt: skip
_OF_SEVERAL_ZONES = ("AST", "BST", "CST", "IST")
ZONE_NAME = f"(?-i:{'|'.join([*_HOURS_AHEAD, *_OF_SEVERAL_ZONES])})"
"""A zone's abbreviation. It must be in capitals, lest it be a word of a camera's name."""
_OFFSET = re.compile(r"([+-])(\d\d?)\D?(\d\d)?$")
_NEEDED = ("year", "month", "day", "hour", "minute")


def seconds_of(stamp: Stamp, timezone: str) -> float:
    """Seconds since 1970, or NaN if it stops short of a minute. ``timezone`` is the default zone.

    >>> seconds_of(dict(year="70", month="Jan", day="1", hour="1", minute="02"), "Europe/Paris")
    120.0
    """
    fraction = stamp.get("fraction") or "0"
    if unix := stamp.get("unix"):
        return float(f"{unix}.{fraction}")
    if not all(map(stamp.get, _NEEDED)):
        return math.nan
    year, day, hour, minute = (int(stamp[part]) for part in _NEEDED if part != "month")
    if year < 100:  # Two digits mean 1970 to 2069.
        year += 1900 if year >= 70 else 2000
    month = stamp["month"].lower()
    if (half := stamp.get("half")) and hour <= 12:
        hour = hour % 12 + (12 if half.lower() == "pm" else 0)
    second, microsecond = int(stamp.get("second") or 0), int(fraction[:6].ljust(6, "0"))
    month_number = int(month) if month.isdecimal() else MONTHS.index(month[:3]) + 1
    try:
        moment = datetime(year, month_number, day, hour, minute, second, microsecond)
    except ValueError:
        raise InputError(
            f"Its name has the date {year}-{month}-{day:02}, which is in no calendar. "
            "Rename it, or list it in a footage.csv."
        ) from None
    moment = _in_zone(moment, stamp.get("zone", "").upper(), timezone)
    if moment.utcoffset() != moment.replace(fold=1).utcoffset():
        raise InputError(
            f"Its name has the time {moment:%Y-%m-%d %H:%M:%S}, which daylight saving in "
            f"{timezone} repeats or skips. List it in a footage.csv with its offset from UTC, as "
            "in 2024-10-27T02:30:00+01:00."
        )
    return moment.timestamp()


def _in_zone(moment: datetime, zone: str, default: str) -> datetime:
    """A time in a zone such as "Z", "EDT", "GMT+1", "-0500" or "+01_00", or the default for ""."""
    if offset := _OFFSET.search(zone):
        ahead = timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0))
        return moment.replace(tzinfo=fixed_zone(-ahead if offset[1] == "-" else ahead))
    local = moment.replace(tzinfo=ZoneInfo(default))
    if not zone:
        return local
    # The site's own zone comes first: PST is another zone in Manila than in Seattle.
    for each in (local, local.replace(fold=1)):
        if each.tzname() == zone:
            return moment.replace(tzinfo=fixed_zone(each.utcoffset() or timedelta()))
    if zone not in _HOURS_AHEAD:
        raise InputError(
            f"Its name has the zone {zone}, which could mean several, and which {default} is not "
            "in at that time. Set timezone to the recorder's, or list it in a footage.csv."
        )
    return moment.replace(tzinfo=fixed_zone(timedelta(hours=_HOURS_AHEAD[zone])))
