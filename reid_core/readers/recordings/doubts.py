"""Whether names are those of cameras, and the pattern to suggest where they are not.

The test is time. Cameras record side by side, whereas hours, days and events follow each other.
The numbers here are set by judgement, on the names that recorders write.
"""

import math
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from reid_core.readers.recordings import guessing
from reid_core.readers.recordings.guessing import CHANNEL

Starts = Mapping[str, Sequence[float]]
"""The start of each recording, in seconds or NaN, by the name that it goes under."""

_TOGETHER = 60.0  # Seconds within which two cameras' files start, if they are exported together.
_FEWEST_EVENTS = 5  # Fewer numbered files, one after another, may well be a camera each.

_NUMBER = re.compile(r"(?<![a-z])[\da-f]*\d[\da-f]*(?![a-z])|\d+", re.IGNORECASE)
_ADDRESS = re.compile(r"(?<![\d.])\d{1,3}(\.\d{1,3}){3}(?![\d.])")
_SERIAL = re.compile(
    r"\d{5}|(?<![a-z])(?=[a-f]*\d+[a-f])[\da-f]{6,}(?![a-z])|\d\d?[-.:_h]\d\d?[-.:_m]\d\d"
    r"|(event|clip|seg|segment|part|chunk|out|output|rec|recording)[ _-]?\d{3}",
    re.IGNORECASE,
)
# ffmpeg and the like count a camera's files as door_000, door_001. View_001 is a camera.
_SEGMENT = re.compile(r"(?P<stem>.*[^\W\d_](?:\d{1,2}(?=[ _-]))?)[ _-]?(?P<number>0\d{2,}|00)")
_WORD_FOR_CAMERA = re.compile(r"(.*(cam|camera|view|cctv)|(.*[\W_])?(ch|chn|channel|c|d))", re.I)
_EVENT_FOLDER = re.compile(r"/(events?|clips?|recordings?)/\d{3,}$", re.IGNORECASE)
_SHORT_STAMP = re.compile(
    r"(?<!\d)(?P<short_year>\d\d)\D?(?P<month>0\d|1[0-2])\D?(?P<day>[0-3]\d)\D?"
    r"(?P<hour>[0-2]\d)\D?(?P<minute>[0-5]\d)\D?(?P<second>[0-5]\d)(?!\d)"
)
_DIRECTIVES = {
    "year": "%Y",
    "last": "%Y",
    "short_year": "%y",
    "unix": "%s",
    "zone": "%z",
    "half": "%p",
    "month": "%m",
    "then": "%m",
    "month_name": "%b",
    "day": "%d",
    "first": "%d",
    "hour": "%H",
    "minute": "%M",
    "second": "%S",
}


def has_serial(name: str) -> bool:
    """Whether a name holds something like a date, a time or a running number."""
    return bool(_SERIAL.search(CHANNEL.sub("", _ADDRESS.sub("", name))))


def segment_of(name: str) -> tuple[str, str] | None:
    """What a name such as door_007 numbers, and the number, unless that counts cameras."""
    match = _SEGMENT.fullmatch(name)
    if not match or _WORD_FOR_CAMERA.fullmatch(match["stem"]):
        return None
    return match["stem"], match["number"]


def side_by_side(starts: Starts) -> bool:
    """Whether at least half of the names have recordings while another one does."""
    timed = ([start for start in own if not math.isnan(start)] for own in starts.values())
    spans = sorted((min(own), max(own) + _TOGETHER) for own in timed if own)
    overlapping, latest, holder = set(), -math.inf, -1
    for number, (first, last) in enumerate(spans):
        if first < latest:
            overlapping |= {number, holder}
        if last > latest:
            latest, holder = last, number
    return 2 * len(overlapping) >= len(starts)


def families(cameras: Iterable[str]) -> list[list[str]]:
    """The groups of two or more names that differ only in their numbers."""
    by_shape = defaultdict(list)
    for camera in cameras:
        by_shape[_NUMBER.sub("#", camera)].append(camera)
    return [sorted(family) for family in by_shape.values() if len(family) > 1]


def are_events(starts: Starts, *, name_files: bool) -> bool:
    """Whether one of the `families` more likely numbers files, hours or days than cameras.

    ``name_files`` says that the names end in their files' own, and not in a folder's.
    """
    names = sorted(starts)
    differing = _differing_part(names)
    if has_serial(differing) or _EVENT_FOLDER.search(names[0]):
        is_suspect = True
    elif all(channels := [CHANNEL.search(name) for name in names]):
        # cam1_part1 and cam1_part2 name one camera twice.
        is_suspect = len({found.string[: found.end()] for found in channels if found}) < len(names)
    else:
        are_single = all(len(own) == 1 and not math.isnan(own[0]) for own in starts.values())
        are_segments = bool(segment_of(differing)) and all(len(own) < 2 for own in starts.values())
        is_suspect = (name_files and are_segments) or (are_single and len(names) >= _FEWEST_EVENTS)
    return is_suspect and not side_by_side(starts)


def _differing_part(names: Sequence[str]) -> str:
    """The first folder or file name in which some sorted names differ, as the first one has it."""
    pairs = zip(names[0].split("/"), names[-1].split("/"), strict=False)
    return next((first for first, last in pairs if first != last), "")


def likely_camera(names: Sequence[str]) -> str:
    """What in the first of some names is its camera: its channel, or what they all begin with.

    >>> likely_camera(["site/door_2735", "site/door_2801"]), likely_camera(["ch1_07", "ch2_08"])
    ('door', 'ch1')
    """
    if channel := CHANNEL.search(names[0]):
        return names[0][: channel.end()].rpartition("/")[2]
    if segment := segment_of(names[0]):
        return segment[0].rpartition("/")[2]
    shared = os.path.commonprefix([_EVENT_FOLDER.sub("", name) for name in names])  # noqa: RUF071
    shared = re.sub(r"(?:[\W_]+[a-fA-F]*\d[\da-fA-F]*)*[\W_]*$|\d+$", "", shared, count=1)
    return shared.rpartition("/")[2]


def suggest(path: str, camera: str) -> str:
    """A pattern for a path without its suffix, in which the text ``camera`` names the camera.

    >>> suggest("door_240131_090000_a7", "door")
    '{camera}_%y%m%d_%H%M%S_*'
    """
    spans: list[tuple[tuple[int, int], str]] = []
    for regex in (guessing.STAMP, guessing.UNIX, _SHORT_STAMP, guessing.DATE):
        if match := regex.search(path):
            found = match.groupdict()
            spans = [
                (match.span(part), text) for part, text in _DIRECTIVES.items() if found.get(part)
            ]
            break
    for match in re.finditer(re.escape(camera), path) if camera else ():
        if all(match.end() <= first or last <= match.start() for (first, last), _ in spans):
            spans.append((match.span(), "{camera}"))
            break
    pattern, done = "", 0
    for (first, last), text in sorted(spans):
        pattern += _wild(path[done:first]) + text
        done = last
    return re.sub(r"^(\*/)+", "", pattern + _wild(path[done:]))


def _wild(text: str) -> str:
    """The text with wildcards for its numbers and words. Separators and single marks stay."""
    if len(text) == 1 and text.isalpha():
        return text
    pieces = re.findall(r"[/ ._-]|[^/ ._-]+", text)
    return "".join(
        piece if piece in "/ ._-" else "{number}" if piece.isdecimal() else "*" for piece in pieces
    )
