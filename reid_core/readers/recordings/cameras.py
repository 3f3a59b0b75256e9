"""The cameras of guessed paths, which only all of a run's paths together can settle."""

import posixpath
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from dataclasses import replace
from typing import TypeVar

from reid_core.readers.recordings import doubts
from reid_core.readers.recordings.guessing import CHANNEL, Guess, nearest_name
from reid_core.readers.recordings.recording import Placement

Key = TypeVar("Key", bound=Hashable)
Guessed = tuple[Placement, Guess]

# Two of these in one camera's folder are its own files, and no further cameras.
_KINDS_OF_FILE = {"export", "backup", "copy", "download", "part", "segment", "chunk", "file", "sub"}


def name_cameras(placements: Sequence[Placement], known_cameras: Collection[str]) -> None:
    """Fill in the ``camera`` of each placement that has a guess, or else its ``fault``."""
    guessed = _without_hour_folders([(each, each.guess) for each in placements if each.guess])
    for folders, members in _grouped(guessed, lambda _, guess: "/".join(guess.folders)).items():
        has_several = not folders or _holds_several_cameras(folders, members, known_cameras)
        for placement, guess in members:
            camera = "/".join(filter(None, [folders, guess.label if has_several else ""]))
            placement.camera = camera or nearest_name(placement.recording.root.split("/"))
    by_camera = _grouped(guessed, lambda placement, _: placement.camera)
    for family in doubts.families({*by_camera, *known_cameras}):
        _refuse_events(family, by_camera)
    for members in by_camera.values():
        _refuse_merged_cameras(members)


def _grouped(
    guessed: Iterable[Guessed], key: Callable[[Placement, Guess], Key]
) -> dict[Key, list[Guessed]]:
    groups = defaultdict(list)
    for member in guessed:
        groups[key(*member)].append(member)
    return dict(groups)


def _without_hour_folders(guessed: Sequence[Guessed]) -> list[Guessed]:
    """Below a date or a camera, 09 is an hour if all such folders hold their own hour's files."""
    kept = []
    for members in _grouped(guessed, lambda _, guess: guess.folders[:-1]).values():
        are_hours = all(
            (guess.after_date or len(guess.folders) > 1)
            and guess.folders[-1].zfill(2) == guess.stamp.get("hour")
            for _, guess in members
        )
        for placement, guess in members:
            kept.append(
                (placement, replace(guess, folders=guess.folders[:-1]) if are_hours else guess)
            )
    return kept


def _holds_several_cameras(
    folders: str, members: Sequence[Guessed], known_cameras: Collection[str]
) -> bool:
    """Whether the labels in a folder's file names tell cameras apart, as ch01 and ch02 do."""
    starts = defaultdict(list)
    for placement, guess in members:
        if guess.label and guess.label.lower() not in _KINDS_OF_FILE:
            starts[guess.label].append(placement.start)
    if any(f"{folders}/{label}" in known_cameras for label in starts):
        return True
    if len(starts) < 2:
        return False
    channels = [CHANNEL.search(label) for label in starts]
    if all(channels) and not any(map(doubts.has_serial, starts)):
        return len({channel[0].lower() for channel in channels if channel}) > 1
    numbers = [segment[1] for label in starts if (segment := doubts.segment_of(label))]
    if len(numbers) == len(starts) >= 2 * len(set(numbers)) > 2:
        return True  # door_000 and door_001 lie beside yard_000 and yard_001.
    if not all(guess.has_date for _, guess in members if guess.label in starts):
        return False  # door/morning.mp4 and door/evening.mp4 are one camera's.
    are_words = not any(label.strip("()").isdigit() or doubts.has_serial(label) for label in starts)
    return (are_words and folders not in known_cameras) or doubts.side_by_side(starts)


def _refuse_events(family: list[str], by_camera: dict[str, list[Guessed]]) -> None:
    """Refuse a camera per file, hour or day. The store's own cameras only add to the evidence."""
    members = [member for camera in family for member in by_camera.get(camera, ())]
    starts = {name: [each.start for each, _ in by_camera.get(name, ())] for name in family}
    name_files = all(guess.label and each.camera.endswith(guess.label) for each, guess in members)
    if not members or not doubts.are_events(starts, name_files=name_files):
        return
    placement = members[0][0]
    recording = placement.recording
    if camera := doubts.likely_camera([placement.camera, *family]):
        pattern = doubts.suggest(recording.stem, camera)
    else:
        camera = posixpath.basename(recording.root)
        pattern = doubts.suggest(f"{camera}/{recording.stem}", camera)
    for placement, _ in members:
        placement.fault = (
            f"Its camera would be one of {len(family):,} such as '{family[0]}' and '{family[1]}', "
            "which look like files, hours or events. List it in a footage.csv, or say where the "
            f"camera is. This makes it '{camera}': --set footage.pattern='{pattern}'"
        )


def _refuse_merged_cameras(members: Sequence[Guessed]) -> None:
    """Refuse a camera whose files start at one moment, under names that go on differently."""
    named = [member for member in members if member[1].rest and member[0].dated]
    for together in _grouped(named, lambda placement, _: placement.start).values():
        rests = sorted({guess.rest for _, guess in together if guess.rest.isalpha()})
        if len(rests) < 2:
            continue
        placement, guess = together[0]
        pattern = doubts.suggest(placement.recording.stem, guess.rest)
        for placement, _ in named:
            placement.fault = (
                f"The camera '{placement.camera}' would have recorded '{rests[0]}' and "
                f"'{rests[1]}' at once. List it in a footage.csv, or if those are the cameras, "
                f"--set footage.pattern='{pattern}'"
            )
        return
