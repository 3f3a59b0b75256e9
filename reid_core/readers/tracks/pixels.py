"""A track file's boxes in its video's pixels, and whether they can be that video's."""

import numpy as np
import pandas as pd

from reid_core._support.errors import InputError
from reid_core._support.types import Array
from reid_core._support.wording import counted
from reid_core.readers import boxes
from reid_core.readers.boxes import CENTRED, CORNERS, SIZED

Size = tuple[int, int]
"""A frame's width and height in pixels."""

_LARGEST_SHARE = 1.5  # A box may stick out of the frame, but no person is this few pixels tall.
_EDGE = 0.02  # A box that reaches this share of the frame past an edge still counts as within.
_NEARLY_ALL = 0.98
_HEADERS = "frame,id,left,top,w,h or frame,id,cx,cy,w,h or frame,id,x1,y1,x2,y2"


def to_pixels(
    numbers: Array, form: tuple[str, ...] | None, size: Size | None
) -> tuple[Array, list[str]]:
    """(boxes, 4) left, top, width and height in pixels, and a note if that took a judgement.

    ``numbers`` is (boxes, 4) in the given ``form``, or in an unknown one if that is None. They are
    pixels, or shares of the frame if all are small. ``size`` is None if the video is not at hand.
    """
    if not len(numbers):
        return numbers, []
    are_shares = np.abs(numbers).max() <= _LARGEST_SHARE
    if are_shares:
        if size is None:
            raise InputError("Its boxes are shares of the frame. Give them in pixels.")
        numbers = numbers * np.tile(size, 2)
    if form:
        return boxes.to_sized(numbers, form), []
    form = _form_of_shares(numbers, size) if are_shares and size else _form_of_pixels(numbers, size)
    unit = "shares of the frame" if are_shares else "pixels"
    note = (
        f"Its boxes are read as {', '.join(form)} in {unit}, since only so do they fit the frame."
    )
    return boxes.to_sized(numbers, form), [note] if are_shares or form != SIZED else []


def check_inside(sized: Array, tracklet: pd.Series, size: Size) -> list[str]:
    """Refuse tracks that are mostly outside the frame, and note it if a few are."""
    far = np.minimum(sized[:, :2] + sized[:, 2:], size)
    is_visible = (far - sized[:, :2].clip(0) >= 1).all(axis=1)
    seen = pd.Series(is_visible, tracklet.index).groupby(tracklet).any()
    unseen = int((~seen).sum())
    is_too_large = (sized[:, 2:] > np.multiply(size, 2)).any(axis=1)
    if 2 * unseen > len(seen) or 2 * is_too_large.sum() > len(sized):
        right, bottom = (sized[:, :2] + sized[:, 2:]).max(axis=0)
        raise InputError(
            f"Its tracks lie mostly outside the frame, which is {size[0]} x {size[1]}: its boxes "
            f"reach {right:.0f} x {bottom:.0f}. Track this very video at this size, or name the "
            f"columns in a header: {_HEADERS}."
        )
    return [f"Left out {counted(unseen, 'track')} that never entered the frame."] if unseen else []


def _share_within(numbers: Array, form: tuple[str, ...], size: Size) -> float:
    """The share of the boxes that have an area and lie within the frame, if read in this form."""
    sized = boxes.to_sized(numbers, form) / np.tile(size, 2)
    near, extent = sized[:, :2], sized[:, 2:]
    return float(
        ((near >= -_EDGE) & (extent > 0) & (near + extent <= 1 + _EDGE)).all(axis=1).mean()
    )


def _form_of_pixels(numbers: Array, size: Size | None) -> tuple[str, ...]:
    """MOTChallenge's form, unless the boxes plainly have another."""
    if boxes.move_like_corners(numbers):
        return CORNERS
    if size and len(numbers) and _share_within(numbers, SIZED, size) < 0.5:
        is_varied = len(np.unique(numbers, axis=0)) >= boxes.FEWEST_BOXES
        could_be = boxes.could_be_corners(numbers)
        if could_be and _share_within(numbers, CORNERS, size) >= (0.8 if is_varied else 1):
            return CORNERS
    return SIZED


def _form_of_shares(numbers: Array, size: Size) -> tuple[str, ...]:
    """Shares have no usual form, so just one must fit the frame."""
    if boxes.move_like_corners(numbers):
        return CORNERS
    within = {form: _share_within(numbers, form, size) for form in (CENTRED, SIZED, CORNERS)}
    best = max(within.values())
    fitting = [form for form, share in within.items() if share >= max(best - 1e-9, _NEARLY_ALL)]
    if len(fitting) != 1:
        raise InputError(
            "Its boxes are shares of the frame, and could begin with their centre or their "
            f"corner. Name the columns in a header: {_HEADERS}."
        )
    return fitting[0]
