"""MOTChallenge files whose ids hold across the site."""

from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import NamedTuple

import numpy as np
import pandas as pd

from reid_core._support.errors import InputError
from reid_core._support.private import atomic_file
from reid_core.results.exports.writing import file_names, write_csv
from reid_core.results.snapshot import Snapshot
from reid_core.tracklets.people import IGNORED

_LINE = "%d,%d,%.2f,%.2f,%.2f,%.2f,%.4f,-1,-1,-1"


class Recording(NamedTuple):
    """One recording's boxes, as `_lines` gives them, and the name of its file less the suffix."""

    name: str
    camera: str
    source: str
    lines: pd.DataFrame


def recording_files(snapshot: Snapshot) -> pd.DataFrame:
    """By camera and origin, each recording's ``source``, and a ``file`` name less the suffix."""
    files = snapshot.rows.drop_duplicates(["camera", "origin"]).set_index(["camera", "origin"])
    several = files.index.get_level_values("camera").duplicated(keep=False)
    files["file"] = file_names(
        [
            f"{camera}-{PurePosixPath(source).stem}" if shared else camera
            for ((camera, _), source), shared in zip(files["source"].items(), several, strict=True)
        ]
    )
    return files[["source", "file"]]


def recordings(snapshot: Snapshot, rows: pd.DataFrame) -> Iterator[Recording]:
    """The exported boxes of some tracklets, by recording, as frames count within one.

    What is not a person is left out.
    """
    if not snapshot.manifest.embedder:  # A table's boxes have no frame numbers.
        return
    files = recording_files(snapshot)
    for recording, tracklets in _of_people(snapshot, rows).groupby(["camera", "origin"]):
        if len(lines := _lines(snapshot, tracklets)):
            source, name = files.loc[recording, ["source", "file"]]
            yield Recording(name, recording[0], source, lines)


def write_mot(snapshot: Snapshot, rows: pd.DataFrame, folder: str) -> int:
    """Write a file per recording. Returns the number of boxes."""
    listed = []
    for name, camera, source, lines in recordings(snapshot, rows):
        with atomic_file(f"{folder}/{name}.txt") as file:
            np.savetxt(file, lines, _LINE)
        listed.append((f"{name}.txt", camera, source, len(lines)))
    if len(_of_people(snapshot, rows)) and not listed:
        raise InputError(
            "These tracklets have no boxes, which only videos give. Export identities instead."
        )
    index = pd.DataFrame(listed, columns=["file", "camera", "source", "boxes"])
    with atomic_file(f"{folder}/index.csv") as file:
        write_csv([index], file)
    return int(index["boxes"].sum())


def _of_people(snapshot: Snapshot, rows: pd.DataFrame) -> pd.DataFrame:
    return rows[snapshot.judged["kind"].reindex(rows["identity"]).to_numpy() != IGNORED]


def _lines(snapshot: Snapshot, tracklets: pd.DataFrame) -> pd.DataFrame:
    """One box per frame and identity, as scorers demand: of two, the longer tracklet's."""
    boxes = snapshot.boxes(tracklets)
    lengths = [len(track) for track in boxes]
    columns = ["frame", "left", "top", "width", "height"]
    lines = pd.DataFrame(np.concatenate(boxes), columns=columns).assign(
        identity=np.repeat(tracklets["identity"].to_numpy(), lengths),
        confidence=np.repeat(tracklets["confidence"].to_numpy(), lengths),
        shortness=-np.repeat(lengths, lengths),
    )
    lines = lines.sort_values(["frame", "identity", "shortness"])
    lines = lines.drop_duplicates(["frame", "identity"])
    return lines[["frame", "identity", *columns[1:], "confidence"]]
