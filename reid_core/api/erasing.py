"""Erasing people, cameras or periods from a store."""

import time
from pathlib import Path
from typing import Annotated, Any

import pandas as pd

from reid_core._support.arguments import checked
from reid_core._support.errors import InputError
from reid_core._support.executors import Threads, Watch, logged
from reid_core.results.exports.tables import key_text, optional
from reid_core.runs import erasure
from reid_core.store.manifest import DAY
from reid_core.store.store import Store
from reid_core.tracklets.times import option_seconds


@checked
def forget(
    store: str | Path,
    *,
    identity: Annotated[int | None, "a whole number"] = None,
    camera: str | int | None = None,
    before: Any = None,
    dry_run: bool = False,
    progress: Watch = logged,
) -> pd.DataFrame:
    """Erase tracklets from every version of a store, for good. See ``docs/privacy.md``.

    Parameters
    ----------
    store : a path or an ``s3://`` URL.
    identity, camera, before : give one of them. It erases one person, all that a camera saw, or
        all that started before a time, given as seconds, ISO 8601 text or a datetime.
    dry_run : only return what would be erased.
    progress : is passed each stage's name, results and their number, and yields the results.

    Returns
    -------
    The ``key``, ``camera`` and ``identity`` of each erased tracklet.
    """
    if sum(choice is not None for choice in (identity, camera, before)) != 1:
        raise InputError("Choose what to forget: one of `identity`, `camera` and `before`.")
    rows = erasure.forget(
        store,
        identity=identity,
        camera=None if camera is None else str(camera),
        before=None if before is None else _seconds(before, Store(store)),
        dry_run=dry_run,
        execute=Threads(watch=progress),
    )
    rows = rows.assign(key=key_text(rows["key"]), identity=optional(rows["identity"]))
    return rows[["key", "camera", "identity"]].reset_index(drop=True)


def _seconds(before: Any, store: Store) -> float:
    timezone = store.published().settings["timezone"]
    seconds, dated = option_seconds(before, timezone=timezone, name="`before`")
    # A date and an hour run together, such as 2026030109, read as seconds in 2034.
    if not dated and seconds > time.time() + DAY:
        raise InputError(
            f"`before` {before} lies in the future. If that is meant, write it as 2036-03-01."
        )
    return seconds
