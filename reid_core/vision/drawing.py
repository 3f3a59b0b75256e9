"""Drawing boxes and ids on a frame, and blurring everything but some people."""

from collections.abc import Sequence
from colorsys import hsv_to_rgb
from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from reid_core._support.types import Array
from reid_core.vision.frames import Frame, Pixels

# Blurring keeps this many cells along the frame's longer side. Even someone as tall as the frame
# is left with a face of only three cells.
_BLUR_CELLS = 32
_HEAD_SHARE = 0.25  # of a box's height, generously
_TEXT_LINES = 36  # would fill the frame's height
_SMALLEST_TEXT = 11  # pixels
_GOLDEN_TURN = 0.618  # gives consecutive identities unlike hues


class Person(NamedTuple):
    """A box's left, top, width and height in the upright frame, and whether it is to be shown."""

    box: Array
    identity: int
    shown: bool


def annotate(frame: Frame, people: Sequence[Person], caption: str, *, blur: bool) -> Pixels:
    """The frame as RGB with square pixels, the boxes of those who are shown, and a caption.

    If ``blur``, all the rest of it is blurred. Blurring the others' boxes alone would leave anyone
    whom the detector missed, or who was erased from the store.
    """
    stretch = frame.geometry.pixel_aspect
    picture = frame.picture((round(frame.size[0] * stretch), frame.size[1]))
    people = [each._replace(box=each.box * [stretch, 1, stretch, 1]) for each in people]
    image = Image.fromarray(_blurred(picture, people) if blur else picture)
    pen, size = ImageDraw.Draw(image), max(image.height // _TEXT_LINES, _SMALLEST_TEXT)
    for (left, top, width, height), identity, _ in (each for each in people if each.shown):
        colour = tuple(
            round(255 * part) for part in hsv_to_rgb(identity * _GOLDEN_TURN % 1, 0.7, 1)
        )
        pen.rectangle((left, top, left + width, top + height), None, colour, max(size // 10, 1))
        label = _label(str(identity), size, colour, "black")
        image.paste(label, (max(round(left), 0), max(round(top) - label.height, 0)))
    label = _label(caption, size, "black", "white")
    image.paste(label, (0, image.height - label.height))
    return np.asarray(image)


def _blurred(picture: Pixels, people: Sequence[Person]) -> Pixels:
    size = picture.shape[1::-1]
    cells = [max(round(_BLUR_CELLS * side / max(size)), 1) for side in size]
    blurred = cv2.resize(cv2.resize(picture, cells, interpolation=cv2.INTER_AREA), size)
    sharp = np.zeros(picture.shape[:2], np.uint8)
    # From the back to the front, as whoever is nearer has their feet lower in the frame.
    for person in sorted(people, key=lambda each: each.box[1] + each.box[3]):
        sharp[_area(person.box)] = person.shown
    for person in people:
        if not person.shown:  # Even from behind, a face may show over a shoulder.
            sharp[_area(person.box * [1, 1, 1, _HEAD_SHARE])] = False
    return np.asarray(cv2.copyTo(np.ascontiguousarray(picture), sharp, blurred))


def _area(box: Array) -> tuple[slice, slice]:
    left, top, right, bottom = np.r_[box[:2], box[:2] + box[2:]].clip(0).round().astype(int)
    return slice(top, bottom), slice(left, right)


@lru_cache(maxsize=256)
def _label(text: str, size: int, background: str | tuple[int, ...], ink: str) -> Image.Image:
    font, margin = ImageFont.load_default(size), size // 5
    label = Image.new("RGB", (round(font.getlength(text)) + 2 * margin, size + margin), background)
    ImageDraw.Draw(label).text((margin, 0), text, ink, font)
    return label
