"""Patterns that say where a path has its camera and its time: ``{camera}/%Y%m%d_%H%M%S``."""

import re
from dataclasses import dataclass

from reid_core._support.errors import InputError
from reid_core.readers.recordings.stamps import DAY, MONTH, MONTH_NAME, YEAR, ZONE_NAME, Stamp

_UNPADDED = r"(?<!\d)\d(?!\d)"
_OFFSET = r"(?:utc|gmt)?[+-](?:[01]\d|\d)(?:[:_-]?(?:00|30|45))?"
_FIELDS = {
    "{camera}": ("camera", r"[^/]+?"),
    "%Y": ("year", YEAR),
    "%y": ("year", r"\d\d"),
    "%m": ("month", rf"{MONTH}|{_UNPADDED}"),
    "%b": ("month", MONTH_NAME),
    "%d": ("day", rf"{DAY}|{_UNPADDED}"),
    "%H": ("hour", rf"[01]\d|2[0-3]|{_UNPADDED}"),
    "%I": ("hour", rf"0\d|1[0-2]|{_UNPADDED}"),
    "%M": ("minute", r"[0-5]\d"),
    "%S": ("second", r"[0-5]\d"),
    "%f": ("fraction", r"\d{1,9}"),
    "%p": ("half", r"[ap]m"),
    "%z": ("zone", rf"{_OFFSET}|z|utc|gmt|{ZONE_NAME}|(?-i:[A-Z]{{2,4}}T)"),
    "%s": ("unix", r"\d{10}"),
}
_WILDCARDS = {
    "*": r"[^/]*?",
    "?": r"[^/]",
    "#": r"\d",
    "{number}": r"\d+",
    "{utc}": "",
    "%%": "%",
    " ": r"\s?",
}
_TOKEN = re.compile(r"%.?|\{[^{}]*\}|.", re.DOTALL)


@dataclass(frozen=True)
class Fit:
    """What a pattern finds in a path. ``camera`` is "" if the pattern has none."""

    camera: str
    stamp: Stamp


class Pattern:
    """Matches the last folders and the name of a path, less its suffix, in any letter case.

    >>> fit = Pattern("{camera}/*_%s").fit(["data", "lobby", "clip_1706688000"])
    >>> fit.camera, fit.stamp
    ('lobby', {'unix': '1706688000'})
    """

    def __init__(self, text: str) -> None:
        self.text = text
        self.depth = text.count("/") + 1
        tokens = _TOKEN.findall(text)
        self._parts = [_FIELDS[token][0] for token in tokens if token in _FIELDS]
        self._regex = re.compile("".join(map(_as_regex, tokens)), re.IGNORECASE)
        _check_whole({*self._parts}, tokens)

    def fit(self, path: list[str]) -> Fit | None:
        """What it finds in a path's parts. Of a time's field that comes twice, the last counts."""
        if not (match := self._regex.fullmatch("/".join(path[-self.depth :]))):
            return None
        found = list(zip(self._parts, match.groups(), strict=True))
        cameras = dict.fromkeys(text.strip() for part, text in found if part == "camera")
        stamp = {part: text for part, text in found if part != "camera"}
        return Fit("/".join(cameras), stamp | {"zone": "UTC"} if "{utc}" in self.text else stamp)


def _as_regex(token: str) -> str:
    if token in _FIELDS:
        return f"({_FIELDS[token][1]})"
    if token in _WILDCARDS:
        return _WILDCARDS[token]
    if len(token) > 1 or token == "%":
        raise InputError(
            f"footage.pattern has {token}, which means nothing. Its fields are "
            f"{' '.join(_FIELDS)}, {{utc}}, {{number}}, #, ? and *."
        )
    return re.escape(token)


def _check_whole(parts: set[str], tokens: list[str]) -> None:
    """Refuse a time of day that could not be placed, since it would be dropped unseen."""
    if "%I" in tokens and "half" not in parts:
        raise InputError("footage.pattern has %I, so it needs %p for am or pm. Add it, or use %H.")
    needed = {"year": "%Y", "month": "%m", "day": "%d", "hour": "%H", "minute": "%M"}
    missing = [token for part, token in needed.items() if part not in parts]
    if missing and parts & {"minute", "second"} and "unix" not in parts:
        raise InputError(
            f"footage.pattern has a time of day, but no {' or '.join(missing)}. Add the whole "
            "date and time, or give the starts in a footage.csv."
        )
