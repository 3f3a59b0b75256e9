"""What `reidnet export` writes where."""

from pathlib import Path
from typing import NamedTuple

import pandas as pd
import pyarrow as pa

from reid_core._support.errors import InputError
from reid_core._support.files import absolute, suffix
from reid_core._support.private import atomic_file
from reid_core.results.corrections import corrections
from reid_core.results.exports import tables
from reid_core.results.exports.features import write_features
from reid_core.results.exports.mot import write_mot
from reid_core.results.exports.tables import fitted
from reid_core.results.exports.writing import write_csv, write_parquet
from reid_core.results.selection import Selection
from reid_core.results.snapshot import Snapshot
from reid_core.vision import models


def questions(snapshot: Snapshot, selection: Selection) -> pd.DataFrame:
    """What is most worth asking, best first."""
    from reid_core.results.questions import asking  # It brings Numba, which is slow to import.

    return asking.questions(snapshot, selection)


TABLES = tables.TABLES | {"corrections": corrections, "questions": questions}
# The endings that each kind of file may have. A folder gets the first.
_FORMATS = dict.fromkeys(TABLES, (".csv", ".parquet")) | {"features": (".npz", ".parquet", ".csv")}


class Exported(NamedTuple):
    """How many rows, or frames of video, were written, and to which file or folder."""

    rows: int
    path: str


def export(
    snapshot: Snapshot, what: str, output: str | Path, selection: Selection, *, blur: bool = True
) -> Exported:
    """Write a table, or some tracklets' features, boxes or video, to a file or into a folder."""
    kinds = [*_FORMATS, "mot", "video"]
    if what not in kinds:
        raise InputError(f"`what` must be one of {', '.join(kinds)}, not {what!r}.")
    is_folder = Path(absolute(output)).is_dir() or str(output).endswith("/")
    path = str(output)
    ending = "" if is_folder else suffix(path)
    if what == "video":
        return _export_video(snapshot, selection, path, ending, blur=blur)
    if what == "mot":
        if ending in (".txt", *_FORMATS["features"]):
            raise InputError(f"`what` mot writes a file per camera, so {path} must be a folder.")
        return Exported(write_mot(snapshot, fitted(snapshot, selection), path.rstrip("/")), path)
    if not ending:
        ending = _FORMATS[what][0]
        path = f"{path.rstrip('/')}/{what}{ending}"
    if ending not in _FORMATS[what]:
        raise InputError(
            f"Cannot write {what} as {path}. End `output` in {' or '.join(_FORMATS[what])}, "
            "or in / for a folder."
        )
    rows = fitted(snapshot, selection) if what == "features" else TABLES[what](snapshot, selection)
    with atomic_file(path) as file:
        if what == "features":
            write_features(snapshot, rows, file, ending)
        elif ending == ".csv":
            write_csv([rows], file)
        else:
            write_parquet([pa.Table.from_pandas(rows, preserve_index=False)], file)
    return Exported(len(rows), path)


def _export_video(
    snapshot: Snapshot, selection: Selection, path: str, ending: str, *, blur: bool
) -> Exported:
    if ending not in ("", ".mp4"):
        raise InputError(
            f"Cannot write video as {path}. End `output` in .mp4, or in / for a folder."
        )
    with models.explained():
        models.require("av")
    from reid_core.results.exports.video import write_video

    frames = write_video(snapshot, selection, path.rstrip("/"), one_file=bool(ending), blur=blur)
    return Exported(frames, path)
