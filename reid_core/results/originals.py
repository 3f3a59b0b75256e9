"""The videos that a store's tracklets came from. A store keeps their locations, not their bytes."""

from collections.abc import Iterable
from typing import NamedTuple

from reid_core._support.errors import InputError
from reid_core._support.files import find_file
from reid_core.results.snapshot import Snapshot
from reid_core.runs.contents import Contents
from reid_core.store.migrations import migrate
from reid_core.vision.places import Mark, read_marks


class Original(NamedTuple):
    """Where a video is, and the places from which it can be read on."""

    url: str
    marks: list[Mark]


def original_videos(snapshot: Snapshot, origins: Iterable[int]) -> dict[int, Original]:
    """Each of these sources, whose file must still hold what the store read.

    On any other footage, a person's boxes would show a stranger.
    """
    sources = migrate(snapshot.manifest, snapshot.array_store).sources().loc[sorted(origins)]
    contents = Contents(snapshot.store.nodes)
    for url, content in zip(sources["url"], sources["content"], strict=True):
        if not (file := find_file(url)):
            raise InputError(f"The video {url} is gone. Put it back, or choose another period.")
        if contents.of_file(file) != content:
            raise InputError(
                f"The video {url} has changed since it was read. If it has only grown, add it to "
                "the store again. Otherwise put the original back, or choose another period."
            )
    return {
        origin: Original(url, read_marks(marks))
        for origin, url, marks in sources[["url", "marks"]].itertuples()
    }
