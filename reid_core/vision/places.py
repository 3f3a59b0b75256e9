"""Places in a video. They travel between workers, and need no PyAV to be imported."""

import json
from collections.abc import Iterable
from typing import NamedTuple


class Mark(NamedTuple):
    """Where a group begins: all that is needed to read on from there.

    Attributes
    ----------
    number, time : those of the first frame that decoding from here gives. Frames are numbered
        from 1, and times are seconds after the first frame.
    position, timestamp : its first packet's offset in the file, and its ``pts``, where known.
    """

    number: int
    time: float
    position: int | None = None
    timestamp: int | None = None


class Section(NamedTuple):
    """So many seconds of a video, from one mark up to another. None is the file's own end.

    ``within`` are any marks between the two, at which it could have been divided further.
    """

    seconds: float
    start: Mark | None = None
    stop: Mark | None = None
    within: tuple[Mark, ...] = ()


def marks_in(sections: Iterable[Section]) -> tuple[Mark, ...]:
    """Every mark that some consecutive sections know, in order."""
    return tuple(mark for each in sections for mark in (each.start, *each.within) if mark)


def write_marks(marks: Iterable[Mark]) -> str:
    """Some marks as JSON, for a cell of a table."""
    return json.dumps(list(marks), separators=(",", ":"))


def read_marks(text: str) -> list[Mark]:
    """The reverse of `write_marks`. An empty cell has none."""
    return [Mark(*fields) for fields in json.loads(text or "[]")]
