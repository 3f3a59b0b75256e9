"""The columns of a track file that has no header.

In the right layout, a track's box overlaps its own box of the frame before. In a wrong one, what
stands in the id's place joins strangers.
"""

import numpy as np
import pandas as pd

from reid_core.readers import sheets

BOX = ("box_1", "box_2", "box_3", "box_4")
"""A box's four numbers, in whichever form the file has them."""
MOT = ("frame", "tracklet", *BOX)

KITTI = "Tracks are read as KITTI's: frame, id, class, three others, and the box's corners."
TOWN_CENTRE = "Tracks are read as Oxford Town Centre's: id, frame, two flags, head and body."
WITH_CORNERS = (KITTI, TOWN_CENTRE)
_AS_MOT = "Tracks are read as MOTChallenge's: frame, id, box."
_AS_AI_CITY = "Tracks are read as AI City's: camera, id, frame, box."
_WITH_INDEX = "Tracks are read as a row number, and then frame, id, box."
_LAYOUTS = {
    _AS_MOT: MOT,
    _AS_AI_CITY: ("camera", "tracklet", "frame", *BOX),
    _WITH_INDEX: ("index", *MOT),
    "Tracks are read as id, frame, box.": ("tracklet", "frame", *BOX),
}
_KITTI_COLUMNS = {0: "frame", 1: "tracklet", 2: "class", **dict(enumerate(BOX, 6))}
# The fourth column is 0 where the body's box is not valid.
_TOWN_CENTRE_COLUMNS = {0: "tracklet", 1: "frame", 3: "score", **dict(enumerate(BOX, 8))}

# Another layout must make boxes overlap this much more than MOTChallenge's does. At 5 frames a
# second or more the right one gives 0.5 to 0.95, and a wrong one about 0. Set by judgement.
_OVERLAP_MARGIN = 0.4
_LINES_JUDGED = 5_000
_STEADY_SHARE = (
    0.9  # A class stays the same in this share of a track's lines, and a place does not.
)
_MOST_CLASSES = 1_300  # LVIS, the largest common list, has 1,203.


def name_columns(cells: pd.DataFrame) -> tuple[pd.DataFrame, str]:
    """The table of `Lines`, from columns numbered from 0, and a sentence on their layout."""
    numbers = cells.apply(sheets.numbers).astype(np.float64)
    if len(cells) and cells.shape[1] > max(_KITTI_COLUMNS) and numbers[2].isna().all():
        table = numbers[list(_KITTI_COLUMNS)].rename(columns=_KITTI_COLUMNS)
        return table.assign(**{"class": cells[2]}), KITTI
    if _is_town_centre(numbers):
        return numbers[list(_TOWN_CENTRE_COLUMNS)].rename(columns=_TOWN_CENTRE_COLUMNS), TOWN_CENTRE
    tables = {
        remark: numbers.iloc[:, : len(names)].set_axis(names, axis=1)
        for remark, names in _LAYOUTS.items()
        if len(names) <= numbers.shape[1]
    }
    overlaps = {remark: _overlap(table[:_LINES_JUDGED]) for remark, table in tables.items()}
    overlaps[_AS_MOT] += _OVERLAP_MARGIN
    remark = max(overlaps, key=overlaps.__getitem__)
    table = tables[remark]
    if remark == _AS_AI_CITY:
        return table.assign(camera=cells[0]), remark
    return table.assign(**_score_and_class(numbers.iloc[:, table.shape[1] :], table)), remark


def is_steady(values: pd.Series, tracklet: pd.Series) -> bool:
    """Whether some values stay the same along each track, as a class does."""
    commonest = values.groupby(tracklet).value_counts().groupby(level=0).max()
    return bool(commonest.sum() >= _STEADY_SHARE * len(values))


def _is_town_centre(numbers: pd.DataFrame) -> bool:
    """Whether two flags stand where a box would begin, and the last four columns are corners."""
    if numbers.empty or numbers.shape[1] != max(_TOWN_CENTRE_COLUMNS) + 1:
        return False
    left, top, right, bottom = (numbers[column] for column in numbers.columns[-4:])
    are_corners = (right > left) & (bottom > top)
    return bool(numbers[[2, 3]].isin([0, 1]).all(axis=None) and are_corners.mean() > 0.5)


def _score_and_class(rest: pd.DataFrame, table: pd.DataFrame) -> dict[str, pd.Series]:
    """After the box come a score, and then a class or else a place on the ground."""
    columns = [rest[at] for at in rest] + [pd.Series(np.nan, rest.index)] * 4
    seventh, eighth, ninth, tenth = columns[:4]
    confirmed = table["tracklet"] >= 0

    def could_be_class(values: pd.Series) -> bool:
        are_whole = (values % 1 == 0) & values.between(0, _MOST_CLASSES)
        return bool(are_whole.all()) and is_steady(values[confirmed], table["tracklet"][confirmed])

    is_place = tenth.notna().all() and ninth.abs().max() > 2
    if could_be_class(eighth) and not is_place:
        return {"score": seventh, "class": eighth}
    has_room_for_class = tenth.isna().all() or seventh.max() > 1
    if could_be_class(seventh) and seventh.min() == 0 < seventh.max() and has_room_for_class:
        return {"class" if seventh.max() > 1 else "flag_or_class": seventh}
    return {"score": seventh}


def _overlap(table: pd.DataFrame) -> float:
    """The mean IoU of each box with its track's last one, or 0 if the layout cannot be right."""
    track = [name for name in ("camera", "tracklet") if name in table]
    table = table[table["tracklet"] >= 0].dropna().drop_duplicates().sort_values([*track, "frame"])
    is_possible = (
        (table[["frame", "tracklet"]] % 1 == 0).all(axis=None)
        and not table.duplicated([*track, "frame"]).any()
        and ("index" not in table or table["index"].is_unique)
    )
    if table.empty or not is_possible:
        return 0.0
    now, before = table[list(BOX)].to_numpy(), table.groupby(track)[list(BOX)].shift().to_numpy()
    far = np.minimum(now[:, :2] + now[:, 2:], before[:, :2] + before[:, 2:])
    shared = (far - np.maximum(now[:, :2], before[:, :2])).clip(0).prod(axis=1)
    union = now[:, 2:].prod(axis=1) + before[:, 2:].prod(axis=1) - shared
    return float(np.nansum(shared / np.where(union > 0, union, np.nan)) / len(table))
