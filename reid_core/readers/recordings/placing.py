"""Give each recording its camera and its start.

Each comes from the first of these that gives it: a ``footage.csv``, the setting
``footage.pattern``, the table of `recorders`, and `guessing`. A guess that cannot be right is a
fault of the recording, whose message shows a pattern to use.
"""

import math
import unicodedata
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import cache

import pandas as pd

from reid_core._support.errors import InputError
from reid_core.readers.recordings import doubts, footage_csv, guessing
from reid_core.readers.recordings.cameras import name_cameras
from reid_core.readers.recordings.footage_csv import Entry
from reid_core.readers.recordings.guessing import Guess
from reid_core.readers.recordings.patterns import Fit, Pattern
from reid_core.readers.recordings.recorders import RECORDERS
from reid_core.readers.recordings.recording import Placement, Recording
from reid_core.readers.recordings.stamps import seconds_of
from reid_core.settings import Settings
from reid_core.tracklets.spelling import respell


def place(
    recordings: Sequence[Recording], settings: Settings, known_cameras: Collection[str]
) -> list[Placement]:
    """Each recording's placement. ``known_cameras`` are those that the store already has."""
    urls = sorted({url for recording in recordings for url in recording.lists}, key=len)
    lists = {url: footage_csv.read_entries(url, settings.timezone) for url in urls}
    entries = [entry for listed in lists.values() for entry in listed]
    by_url = {_loose(entry.url): entry for entry in entries} | {e.url: e for e in entries}
    misspelt = cache(lambda url: footage_csv.misspelt(lists[url]))
    own = [Pattern(text.strip()) for text in (settings.footage.pattern or "").split("|") if text]

    placements = []
    for recording in recordings:
        entry = by_url.get(recording.url) or by_url.get(_loose(recording.url))
        try:
            placement = _place_one(recording, entry, own, settings.timezone)
            if not entry and math.isnan(placement.start):
                _refuse_misspelt(recording.lists, misspelt)
        except InputError as error:
            placement = Placement(recording, fault=str(error))
        placements.append(placement)
    name_cameras([each for each in placements if each.guess], known_cameras)
    cameras = respell(pd.Series([each.camera for each in placements], dtype="str"), known_cameras)
    for placement, camera in zip(placements, cameras.tolist(), strict=True):
        placement.camera = camera
    return placements


def _loose(url: str) -> str:
    """Windows ignores letter case, and macOS changes the Unicode form."""
    return unicodedata.normalize("NFC", url).lower()


def _place_one(
    recording: Recording, entry: Entry | None, own: Sequence[Pattern], timezone: str
) -> Placement:
    """All that does not depend on the other recordings."""
    listed_camera = entry.camera if entry else ""
    has_listed_start = entry is not None and not math.isnan(entry.start)
    if entry and listed_camera and has_listed_start:
        remark = "Cameras and starts come from footage.csv."
        return Placement(recording, entry.camera, entry.start, entry.dated, remark)

    placement = _from_path(recording, own, timezone, needs_start=not has_listed_start)
    if listed_camera:
        placement.camera, placement.guess = listed_camera, None
        placement.remark = "Cameras come from footage.csv, and starts from the paths."
    elif entry and has_listed_start:
        placement.start, placement.dated = entry.start, entry.dated
        placement.remark = "Starts come from footage.csv, and cameras from the paths."
    return placement


def _from_path(
    recording: Recording, own: Sequence[Pattern], timezone: str, *, needs_start: bool
) -> Placement:
    """Its camera and start: by the user's ``own`` patterns, or else a recorder's or a guess."""
    below = recording.stem.split("/")
    whole = [*recording.root.split("/"), *below]
    fits = ((pattern, fit) for pattern in own or RECORDERS if (fit := pattern.fit(whole)))
    if found := next(fits, None):
        pattern, fit = found
        stamp = fit.stamp
        if own:
            camera = fit.camera or _camera_above(whole, len(below), pattern, fit)
            placement = Placement(recording, camera, remark="Paths are read by footage.pattern.")
        else:
            remark = f"Paths are read by the patterns for {RECORDERS[pattern]}."
            camera = _camera_above(whole, len(below), pattern, fit)
            placement = Placement(recording, camera, remark=remark)
    elif own:
        raise InputError(
            "Its path, less the suffix, does not end as footage.pattern says. Correct the "
            "pattern, add another after a |, or list this file in a footage.csv."
        )
    else:
        guess = _guess(whole, len(below))
        stamp = guess.stamp
        placement = Placement(recording, remark="Cameras and starts are taken from the paths.")
        if recording.is_folder and not stamp:  # A sequence is a camera of its own.
            placement.camera = recording.name
        else:
            placement.guess = guess
    if needs_start:
        if "ambiguous" in stamp:
            pattern_text = doubts.suggest(
                recording.stem, guess.label or "".join(guess.folders[-1:])
            )
            raise InputError(
                "The date in its path could have the day or the month first. List it in a "
                f"footage.csv, or if the day does, --set footage.pattern='{pattern_text}'"
            )
        placement.start = seconds_of(stamp, timezone)
        placement.dated = not math.isnan(placement.start)
    return placement


def _guess(whole: list[str], below_root: int) -> Guess:
    """An input that is itself a day's folder may give the date that its files' names lack."""
    guess = guessing.guess(whole[-below_root:])
    if not guess.stamp and guessing.DATE.fullmatch(whole[-below_root - 1]):
        dated = guessing.guess(whole[-below_root - 1 :])
        return dated if dated.stamp else guess
    return guess


def _camera_above(whole: list[str], below_root: int, pattern: Pattern, fit: Fit) -> str:
    """A pattern's camera, after the input's folders above it. With neither, the nearest folder."""
    inside = whole[-below_root : -pattern.depth]
    is_dated = guessing.dated_folders(inside)
    folders = [folder for folder, dated in zip(inside, is_dated, strict=True) if not dated]
    camera = "/".join(filter(None, [*folders, fit.camera]))
    return camera or guessing.nearest_name(whole[: -max(below_root, pattern.depth)])


def _refuse_misspelt(lists: Iterable[str], misspelt: Callable[[str], Entry | None]) -> None:
    for url in lists:
        if wrong := misspelt(url):
            raise InputError(
                f"It is not in {url}, which lists {wrong.url}, a file that is not there. "
                "Correct that path, or give this file a line."
            )
