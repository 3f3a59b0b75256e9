"""A recording as it is found, and as it is placed."""

import math
import posixpath
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache

from reid_core._support.files import File
from reid_core.readers.listing import VIDEO_SUFFIXES, Listing
from reid_core.readers.recordings import footage_csv, sequences
from reid_core.readers.recordings.guessing import Guess


@dataclass(frozen=True)
class Recording:
    """A video, or a MOTChallenge sequence's folder.

    Attributes
    ----------
    root, name : the URL of the input folder that it was found in, and its path below that.
    stem : ``name`` without a video's suffix.
    files : the video, or a sequence's frames and then its ``seqinfo.ini``.
    lists : the URLs of the ``footage.csv`` files that may list it.
    truth : a sequence's own ``gt/gt.txt``.
    """

    url: str
    root: str
    name: str
    stem: str
    files: tuple[File, ...]
    lists: tuple[str, ...]
    truth: File | None = None

    @property
    def is_folder(self) -> bool:
        """Whether it is a sequence."""
        return self.name == self.stem


@dataclass
class Placement:
    """Where and when a recording was made, or else the ``fault`` that keeps it from being read.

    ``start`` is in seconds, since 1970 if ``dated``, and NaN if it is unknown. ``remark`` says
    where these came from. ``guess`` is kept for as long as the camera rests on it.
    """

    recording: Recording
    camera: str = ""
    start: float = math.nan
    dated: bool = False
    remark: str = ""
    fault: str = ""
    guess: Guess | None = field(default=None, repr=False)


def recordings_in(listings: Sequence[Listing]) -> list[Recording]:
    """The recordings of a run's inputs, each once."""
    lists_near = cache(footage_csv.lists_near)
    recordings: dict[str, Recording] = {}
    for listing in listings:
        if listing.sequences or listing.with_suffix(VIDEO_SUFFIXES):
            tables = listing.with_suffix({".csv"})
            inside = [file.url for name, file in tables.items() if footage_csv.is_footage_csv(name)]
            lists = tuple(dict.fromkeys([*lists_near(listing.root), *inside]))
            for recording in _in_listing(listing, lists):
                recordings.setdefault(recording.url, recording)
    return list(recordings.values())


def _in_listing(listing: Listing, lists: tuple[str, ...]) -> Iterator[Recording]:
    for name, file in listing.with_suffix(VIDEO_SUFFIXES).items():
        yield Recording(file.url, listing.root, name, name.rpartition(".")[0], (file,), lists)
    for folder, info in listing.sequences.items():
        if frames := sequences.frames_in(folder, listing.images):
            truth = listing.files.get(posixpath.join(folder, sequences.TRUTH))
            url = posixpath.dirname(info.url)
            yield Recording(url, listing.root, folder, folder, (*frames, info), lists, truth)
