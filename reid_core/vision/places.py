"""Places in a video. They travel between workers, and need no PyAV to be imported."""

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
    """So many seconds of a video, from one mark up to another. None is the file's own end."""

    seconds: float
    start: Mark | None = None
    stop: Mark | None = None
