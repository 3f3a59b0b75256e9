"""Which tracks are people, where a track file has a class."""

from collections.abc import Sequence

import pandas as pd

from reid_core._support.errors import InputError
from reid_core._support.wording import counted, some_of
from reid_core.readers.columns import is_person
from reid_core.readers.tracks.layouts import BOX
from reid_core.tracklets.spelling import without_point

# COCO, which most detectors follow, numbers people 0. MOTChallenge and torchvision count from 1.
_PERSON_NUMBERS = ("0", "1")
_UPRIGHT = 1.5  # A walker's box is two to three times as tall as wide, and a vehicle's is not.


def keep_people(table: pd.DataFrame, names: Sequence[str] = ()) -> tuple[pd.DataFrame, list[str]]:
    """The lines of the tracks that are people, and a note on any others.

    ``table`` has its boxes as left, top, width and height. ``names`` are those of the classes 1,
    2 and so on, where CVAT's ``labels.txt`` gives them. A track has the class of most of its lines.
    """
    if "class" not in table:
        return table, []
    text = without_point(table["class"].astype("str").fillna("").str.strip())
    text = text.replace({str(number): name for number, name in enumerate(names, 1)})
    classes = text.groupby(table["tracklet"]).agg(lambda own: own.mode().iloc[0])
    present = set(classes) - {"", "-1"}
    people = set(filter(is_person, present))
    is_by_name = bool(people)
    people = people or set([number for number in _PERSON_NUMBERS if number in present][:1])
    others = classes[classes.isin(present - people)]
    if others.empty:
        return table, []
    listed = some_of(sorted(set(others)))
    _, _, width, height = (table[side] for side in BOX)
    is_other, is_upright = table["tracklet"].isin(others.index), height > _UPRIGHT * width
    keeps_walkers = is_by_name or is_upright[~is_other].mean() > 0.5
    if is_upright[is_other].mean() > 0.5 and not keeps_walkers:
        raise InputError(
            f"The boxes of class {listed} have a person's shape, but none is known to be people. "
            "Call that class 'person' under a header 'class', or remove the column."
        )
    kept = f", keeping class {' and '.join(sorted(people))} as people" if people else ""
    note = f"Left out {counted(len(others), 'track')} of class {listed}{kept}."
    return table[~is_other], [note]
