"""The table of each camera's latest videos. A video of nobody leaves no other trace."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd

from reid_core._support.errors import FetchError, InputError
from reid_core.methods.runner import Runner
from reid_core.readers.videos import Video
from reid_core.runs.sources import Arrival
from reid_core.store.arrays import ArrayStore, Ref
from reid_core.store.manifest import DAY, Manifest
from reid_core.store.tables import Schema, to_arrays, to_frame

FOOTAGE: Schema = {
    "content": "str",  # as in `tables.SOURCES`
    "camera": "str",
    "timed": "bool",  # whether its times are on the site's clock, or else count from its start
    "start": "float64",
    "end": "float64",
    "picture_end": "float64",  # when it last showed a picture; NaN if it is blank throughout
}

_KEPT_SECONDS = 2 * DAY  # The checks compare a camera's latest day with the one before.
_VIDEOS_A_STEP = 64  # Each takes some 30 ms.


def stored_footage(manifest: Manifest, array_store: ArrayStore) -> pd.DataFrame:
    """A version's table, with the columns of `FOOTAGE`."""
    return to_frame([Ref(array_store, manifest.footage)] if manifest.footage else [], FOOTAGE)


def record_footage(
    manifest: Manifest, base: Manifest, arrivals: Sequence[Arrival], runner: Runner
) -> None:
    """Bring the table of ``manifest``, the version after ``base``, up to date.

    A camera whose tracklets have all been erased leaves the table, and the videos among the
    ``arrivals`` enter it.
    """
    old = stored_footage(manifest, runner.array_store)
    new = _probe_all(arrivals, runner)
    erased = old["camera"].isin(base.cameras.keys() - manifest.cameras.keys())
    # Of the videos that have no place in time, only the latest run's are known to be recent.
    outdated = ~old["timed"] & old["camera"].isin(new["camera"])
    read_again = old["content"].isin(new["content"])
    table = pd.concat([old[~(erased | outdated | read_again)], new])
    latest = table.groupby(["camera", "timed"])["end"].transform("max")
    table = table[table["end"] >= latest - _KEPT_SECONDS].sort_values(["camera", "end", "content"])
    manifest.footage = runner.put("footage", to_arrays(table, FOOTAGE)).key if len(table) else None


def _probe_all(arrivals: Sequence[Arrival], runner: Runner) -> pd.DataFrame:
    videos = [(each.content, each.source) for each in arrivals if isinstance(each.source, Video)]
    calls = {
        f"from {first + 1}": partial(_probe_some, videos[first : first + _VIDEOS_A_STEP])
        for first in range(0, len(videos), _VIDEOS_A_STEP)
    }
    rows = [row for rows in runner.execute("check", calls) for row in rows] if calls else []
    return pd.DataFrame(rows, columns=[*FOOTAGE]).astype(dict(FOOTAGE))


def _probe_some(videos: Sequence[tuple[str, Video]]) -> list[tuple[object, ...]]:
    from reid_core.vision.probing import probe

    rows: list[tuple[object, ...]] = []
    for content, video in videos:
        try:
            with video.open() as stream:
                extent = probe(stream)
        except (FetchError, InputError):  # The recorder has moved or replaced it since it was read.
            continue
        camera, start = video.context.camera, video.context.start
        times = (start or 0) + np.array([0, extent.seconds, extent.picture_seconds])
        rows.append((content, camera, start is not None, *times))
    return rows
