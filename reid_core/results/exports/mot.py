"""MOTChallenge files whose ids hold across the site."""

from pathlib import PurePosixPath

import numpy as np
import pandas as pd

from reid_core._support.errors import InputError
from reid_core.results.exports.writing import atomic_file, file_names, write_csv
from reid_core.results.snapshot import Snapshot

_LINE = "%d,%d,%.2f,%.2f,%.2f,%.2f,%.4f,-1,-1,-1"


def write_mot(snapshot: Snapshot, rows: pd.DataFrame, folder: str) -> int:
    """Write a file per recording, as frames count within one. Returns the number of boxes."""
    recordings = snapshot.rows.drop_duplicates(["camera", "origin"]).set_index(["camera", "origin"])
    several = recordings.index.get_level_values("camera").duplicated(keep=False)
    recordings["file"] = file_names(
        [
            f"{camera}-{PurePosixPath(source).stem}" if shared else camera
            for ((camera, _), source), shared in zip(
                recordings["source"].items(), several, strict=True
            )
        ]
    )
    listed = []
    for recording, tracklets in rows.groupby(["camera", "origin"]):
        if len(lines := _lines(snapshot, tracklets)):
            source, name = recordings.loc[recording, ["source", "file"]]
            with atomic_file(f"{folder}/{name}.txt") as file:
                np.savetxt(file, lines, _LINE)
            listed.append((f"{name}.txt", recording[0], source, len(lines)))
    if len(rows) and not listed:
        raise InputError(
            "These tracklets have no boxes, which only videos give. Use --what identities."
        )
    index = pd.DataFrame(listed, columns=["file", "camera", "source", "boxes"])
    with atomic_file(f"{folder}/index.csv") as file:
        write_csv([index], file)
    return int(index["boxes"].sum())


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
