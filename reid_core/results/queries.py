"""Reading a search's queries as users give them: tracklets' names, cameras and times."""

import re
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from reid_core._support.errors import InputError
from reid_core._support.types import Array
from reid_core.results.exports.time_formats import readable
from reid_core.results.selection import check_cameras
from reid_core.results.snapshot import Snapshot
from reid_core.tracklets.table import tracklet_text
from reid_core.tracklets.times import to_seconds

_KEY = re.compile(r"t([1-9]\d{0,17})")  # More digits would not fit 64 bits.
_SLACK_SECONDS = 1  # Users copy times that were shown to the second.
_CANDIDATES_NAMED = 8  # in a message


def cameras_and_times(snapshot: Snapshot, camera: Any, at: Any, count: int) -> tuple[Array, Array]:
    """Where and when each of ``count`` queries was seen, from one value for all or one for each.

    Returns (count,) names, empty where unknown, and (count,) seconds, NaN where unknown.
    """
    if any(np.asarray(value, object).shape not in ((), (count,)) for value in (camera, at)):
        raise InputError(f"Give one `camera` and one `at`, or one for each of {count} queries.")
    cameras = pd.Series(np.broadcast_to(np.asarray(camera, object), count))
    names = cameras.astype("str").fillna("").to_numpy(object)
    if camera is not None:
        check_cameras(set(names) - {""}, snapshot)
    seconds = np.full(count, np.nan)
    if at is not None:
        times = pd.Series(at if np.asarray(at, object).ndim else [at])
        seconds[:] = to_seconds(times, timezone=snapshot.settings.timezone, name="`at`")[0]
    return names, seconds


class TrackletIndex:
    """Finds a store's tracklets by their keys, or by the ids that the user gave them."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        self._keys = pd.Index(snapshot.rows["key"])

    def locate(self, names: Sequence[object], camera: Any = None, at: Any = None) -> Array:
        """The (names,) positions in `Snapshot.rows`. ``camera`` and ``at`` choose among repeats."""
        texts = [str(name).strip() for name in names]
        keys = [int(found[1]) if (found := _KEY.fullmatch(text)) else 0 for text in texts]
        rows = self._keys.get_indexer(keys)
        cameras, seconds = cameras_and_times(self._snapshot, camera, at, len(rows))
        # A key given alone needs no more looking.
        unsettled = (rows < 0) | (cameras != "") | ~np.isnan(seconds)
        for query in np.flatnonzero(unsettled):
            rows[query] = self._only(texts[query], rows[query], cameras[query], seconds[query])
        return np.asarray(rows)

    def _only(self, name: str, row_with_key: int, camera: str, seconds: float) -> int:
        """The one row that has this id or key, and was seen there and then."""
        positions = np.flatnonzero(self._ids == name)
        if row_with_key >= 0:
            positions = np.union1d(positions, [row_with_key])
        named = self._snapshot.rows.iloc[positions]
        if named.empty:
            raise InputError(
                f"This store has no tracklet {name}. Give a key such as t{self._keys[0]}, or your "
                "own id; `reidnet export` lists both."
            )
        fitting = named[named["camera"] == camera] if camera else named
        if not np.isnan(seconds):
            had_begun = fitting["start"] - _SLACK_SECONDS <= seconds
            fitting = fitting[had_begun & (seconds <= fitting["end"] + _SLACK_SECONDS)]
        if len(fitting) == 1:
            return int(fitting.index[0])
        if fitting.empty:
            fault = f"`camera` and `at` say where the query was seen, and {name} was not seen there"
        else:
            fault = f"{len(fitting):,} tracklets have the id {name}"
        choices = self._choices(named if fitting.empty else fitting)
        raise InputError(f"{fault}. Give one of these keys alone: {choices}.")

    def _choices(self, rows: pd.DataFrame) -> str:
        first = rows[:_CANDIDATES_NAMED]
        first = first.assign(when=readable(first, self._snapshot.settings.timezone))
        choices = [
            f"t{row.key} ({', '.join(filter(None, (row.camera, row.when, row.source)))})"
            for row in first.itertuples()
        ]
        if more := len(rows) - len(first):
            choices.append(f"and {more:,} more")
        return "; ".join(choices)

    @cached_property
    def _ids(self) -> pd.Series:
        return tracklet_text(self._snapshot.rows)
