"""Which of a table's columns are read, and as what."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from reid_core._support import limits
from reid_core._support.errors import InputError
from reid_core.readers.columns import BOX_FORMS, Vocabulary, box_form, plain
from reid_core.tracklets.table import COLUMNS

SIDES = frozenset(side for form in BOX_FORMS for side in form)
_NAMES = (
    "features",
    *COLUMNS,
    "date",
    "thumbnail",
    "key",
    "video",
    "path",
    "id",
    "frame",
    "class",
    "box",
    "corners",
    *sorted(SIDES),
)
VOCABULARY = Vocabulary(_NAMES)

# Evaluation scripts save each split's arrays apart: query_f and gallery_cam, or qf and g_pids.
_SPLIT_PREFIXES = {"train": "train", "query": "query|q", "gallery": "gallery|g"}
_IN_SPLIT = Vocabulary(("features", "camera", "label", "tracklet", "path"), also={"features": "f"})

_NUMBERED = re.compile(r"(\D*)(\d{1,6})")
_NUMBERED_BOXES = ("box", "bbox", "bboxx", "bboxy", "boxx", "boxy")
_HEADINGS_SHOWN = 12


@dataclass(frozen=True)
class Selection:
    """The headings of the features, and of each other column that is used.

    ``split`` is that of all its rows, where a file keeps each split's columns apart.
    """

    features: Sequence[str]
    others: dict[str, str]
    split: str = ""


def is_header(cells: Sequence[str]) -> bool:
    """Whether a line names a camera, or else features and the images that they describe."""
    names = VOCABULARY.names_in(cells)
    return "camera" in names or bool(names & {"path", "video"} and feature_headings(cells))


def feature_headings(headings: Sequence[str]) -> list[str]:
    """One column of vectors, or else the longest run of numbered columns such as f0, f1, ..."""
    if "features" in VOCABULARY.names_in(headings):
        return [headings[Vocabulary(["features"]).match(headings)["features"]]]
    runs = defaultdict(list)
    for heading in headings:
        if numbered := _NUMBERED.fullmatch(plain(heading)):
            runs[numbered[1]].append((int(numbered[2]), heading))
    corners = ("x", "y") if "x" in runs and "y" in runs else ()
    for prefix in (*corners, *_NUMBERED_BOXES):
        runs.pop(prefix, None)
    run = max(map(sorted, runs.values()), key=len, default=[])
    return [heading for _, heading in run] if len(run) >= 2 and run[0][0] <= 1 else []


def select(headings: Sequence[str]) -> list[Selection]:
    """One selection for a plain table, or one for each split that has columns of its own."""
    if features := feature_headings(headings):
        limits.check_shape(0, len(features))
        if len({*map(plain, features)}) < len(features):
            raise InputError("Two columns stand for one feature. Remove or rename one.")
        taken = set(features)
        selections = [Selection(features, others_of([h for h in headings if h not in taken]))]
    else:
        selections = [each for split in _SPLIT_PREFIXES if (each := _of_split(headings, split))]
    found = ", ".join(headings[:_HEADINGS_SHOWN]) or "nothing"
    if not selections:
        raise InputError(
            "It has no features. Give a column 'features' of lists, or numbered columns "
            f"f0, f1, ...; found {found}."
        )
    for selection in selections:
        if not selection.others.keys() & {"camera", "path"}:
            raise InputError(f"'camera' is missing; found {found}. Give each row's camera.")
    return selections


def others_of(headings: Sequence[str]) -> dict[str, str]:
    """The heading of each column that is used, of those that are not features."""
    chosen = {name: headings[at] for name, at in VOCABULARY.match(headings).items()}
    unused = set(SIDES) if chosen.keys() & {"box", "corners"} else set(SIDES) - {*box_form(chosen)}
    if "box" in chosen:
        unused.add("corners")
    if "tracklet" in chosen:
        unused.add("id")
    elif {"id", "frame"} <= chosen.keys():  # Beside a frame, as in a track file, it is a track's.
        chosen["tracklet"] = chosen.pop("id")
    if not chosen.keys() & {"tracklet", "id"}:
        unused.add("video")
    # In a table of frames, a path may name each one's video.
    if "camera" in chosen and ("video" in chosen or not {"tracklet", "frame"} <= chosen.keys()):
        unused.add("path")
    unused.add("frame")
    return {name: heading for name, heading in chosen.items() if name not in unused}


def describe(selections: Sequence[Selection], headings: Sequence[str]) -> str:
    """Which columns are used as what, and which are not, as a sentence for the user."""
    meanings, used = [], set()
    for selection in selections:
        first, last = selection.features[0], selection.features[-1]
        chosen = {"features": first if first == last else f"{first} to {last}", **selection.others}
        meanings += [name if text == name else f"{text} as {name}" for name, text in chosen.items()]
        used |= {*selection.features, *selection.others.values()}
    unused = [heading for heading in headings if heading.strip() and heading not in used]
    remark = f"Columns used: {', '.join(meanings)}."
    return f"{remark} Not used: {', '.join(unused[:_HEADINGS_SHOWN])}." if unused else remark


def _of_split(headings: Sequence[str], split: str) -> Selection | None:
    prefix = re.compile(rf"({_SPLIT_PREFIXES[split]})(?P<rest>.+)")
    found = [(match["rest"], each) for each in headings if (match := prefix.fullmatch(plain(each)))]
    positions = _IN_SPLIT.match([rest for rest, _ in found])
    chosen = {name: found[at][1] for name, at in positions.items()}
    if "camera" in chosen:
        chosen.pop("path", None)
    return Selection([chosen.pop("features")], chosen, split) if "features" in chosen else None
