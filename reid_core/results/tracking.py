"""Scoring boxes and their identities against ground truth, over all cameras at once.

The recordings are laid end to end as one sequence, so an identity is right only if it is the same
person in every camera. The metrics are those of the ``trackers`` package, which follows TrackEval.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from reid_core._support.errors import InputError, naming
from reid_core._support.files import absolute, find_file, list_folder, read_bytes
from reid_core._support.types import Array
from reid_core.readers.tracks.reading import read_tracks
from reid_core.results.exports.mot import Recording, recordings
from reid_core.results.exports.tables import fitted
from reid_core.results.snapshot import Snapshot
from reid_core.store.migrations import migrate
from reid_core.tracklets.people import IGNORED
from reid_core.vision.models import require

COLUMNS = ["frame", "identity", "left", "top", "width", "height"]
_LEAST_IOU = 0.5  # MOTChallenge's overlap for a box to count as found
_TRUTH_FILE = re.compile(r"(.*?)(/gt/gt|/gt)?\.(txt|csv)", re.IGNORECASE)


def score_boxes(sequences: Iterable[tuple[Array, Array]]) -> dict[str, float]:
    """Score each recording's ``(found, true)`` boxes, both (boxes, 6) with the `COLUMNS`.

    Returns the percentages ``idf1``, ``hota``, ``mota``, ``boxes_found`` (recall) and
    ``boxes_right`` (precision), and the counts ``boxes`` and ``true_boxes``.
    """
    require("trackers", extra="truth")
    from trackers import eval as reference

    true_ids, found_ids, overlaps = [], [], []
    for found, true in sequences:
        frames = np.union1d(found[:, 0], true[:, 0])
        for ours, theirs in zip(_by_frame(found, frames), _by_frame(true, frames), strict=True):
            true_ids.append(theirs[:, 1].astype(np.int64))
            found_ids.append(ours[:, 1].astype(np.int64))
            overlaps.append(reference.box_iou(theirs[:, 2:], ours[:, 2:], box_format="xywh"))
    true_boxes = sum(map(len, true_ids))
    if not true_boxes:
        raise InputError("The ground truth has no boxes, so there is nothing to score against.")
    identity = reference.compute_identity_metrics(true_ids, found_ids, overlaps, _LEAST_IOU)
    clear = reference.compute_clear_metrics(true_ids, found_ids, overlaps, _LEAST_IOU)
    hota = reference.compute_hota_metrics(true_ids, found_ids, overlaps)
    shares = {
        "idf1": identity["IDF1"],
        "hota": hota["HOTA"],
        "mota": clear["MOTA"],
        "boxes_found": clear["CLR_Re"],
        "boxes_right": clear["CLR_Pr"],
    }
    counts = {"boxes": sum(map(len, found_ids)), "true_boxes": true_boxes}
    return {name: 100 * float(share) for name, share in shares.items()} | counts


def score_against_files(snapshot: Snapshot, location: str | Path) -> dict[str, Any]:
    """Score what ``export --what mot`` gives against a folder of MOTChallenge files, or one file.

    Beside the scores of `score_boxes`, it lists the ``files`` that were used, the recordings
    ``without_truth`` and the ``unused_files``, which name no recording.
    """
    exported = list(recordings(snapshot, fitted(snapshot)))
    if not exported and (snapshot.judged["kind"] != IGNORED).any():
        raise InputError(
            "This store has no boxes to score against `truth`. Score it against labels instead: "
            "`reidnet run --store STORE --labels FILE`."
        )
    videos = [*exported, *_recordings_of_nobody(snapshot, exported)]
    with naming("`truth`"):
        files = _truth_files(absolute(location))
    chosen = _pair_up(videos, list(files))
    if not chosen:
        example = f", such as {videos[0].name}.txt" if videos else ""
        raise InputError(
            f"`truth` {location} has no file that is named as a video of this store. "
            f"Give a folder with a MOTChallenge file per video{example}."
        )

    def sequences() -> Iterator[tuple[Array, Array]]:
        for place, name in chosen.items():
            with naming(files[name]):
                true = read_tracks(read_bytes(files[name]))
            yield videos[place].lines.reindex(columns=COLUMNS).to_numpy(np.float64), true

    used = set(chosen.values())
    return score_boxes(sequences()) | {
        "files": sorted(used),
        "without_truth": [video.source for at, video in enumerate(videos) if at not in chosen],
        "unused_files": [name for name in files if name not in used and name.endswith(".txt")],
    }


def _by_frame(boxes: Array, frames: Array) -> list[Array]:
    """The boxes of each of some sorted frames, which include all of theirs."""
    boxes = boxes[np.argsort(boxes[:, 0], kind="stable")]
    return np.split(boxes, np.searchsorted(boxes[:, 0], frames))[1:]


def _recordings_of_nobody(snapshot: Snapshot, exported: list[Recording]) -> Iterator[Recording]:
    """The sources of which no box is exported. Their true boxes count, as missed."""
    sources = migrate(snapshot.manifest, snapshot.array_store).sources()
    rows = snapshot.rows
    with_boxes = rows["origin"][rows["source"].isin([each.source for each in exported])]
    rest = sources.drop(with_boxes.unique())
    for url in rest["url"][~rest["revised"] & (rest["url"] != "")].unique():
        path = PurePosixPath(url)
        yield Recording(path.stem, path.parent.name, path.name, rows[:0])


def _truth_files(url: str) -> dict[str, str]:
    """The URL of each file that may hold ground truth, by its path below ``url``."""
    if find_file(url):
        return {PurePosixPath(url).name: url}
    return {
        name: file.url for name, file in list_folder(url).items() if _TRUTH_FILE.fullmatch(name)
    }


def _pair_up(videos: list[Recording], files: list[str]) -> dict[int, str]:
    """The file of each video that has one: named as its export, its path, its name or its camera.

    A name that several videos share names none of them. One video and one file need no names.
    """
    if len(videos) == len(files) == 1:
        return {0: files[0]}
    by_name = {match[1].lower(): name for name in files if (match := _TRUTH_FILE.fullmatch(name))}
    names = []
    for video in videos:
        path = PurePosixPath(video.source)
        spellings = video.name, str(path.with_suffix("")), video.source, path.stem, video.camera
        names.append([name.lower() for name in spellings])
    owners = Counter(name for own in names for name in set(own))
    chosen = {}
    for place, own in enumerate(names):
        if matches := [by_name[name] for name in own if owners[name] == 1 and name in by_name]:
            chosen[place] = matches[0]
    return chosen
