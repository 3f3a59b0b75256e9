"""Drawn people, which stand in for the pictures that simulated people lack."""

import io
from colorsys import hsv_to_rgb
from typing import TypeAlias

import numpy as np
import pandas as pd
from PIL import Image, ImageDraw, ImageOps

from reid_core._support.types import Array, Arrays

Colour: TypeAlias = tuple[int, ...]

_ALIKE = 0.55
_SKIN = ("#f3d2b8", "#e2b08c", "#c68a62", "#97603e", "#684029")
_HAIR = ("#241c18", "#4b3020", "#8a5a2b", "#d2a95c", "#a9a9ad")
_TROUSERS = ("#27344f", "#2c2c31", "#4a6a94", "#6b6f76", "#b8a27c", "#5b4636", "#45573f")


def draw_people(site: Arrays) -> Array:
    """A JPEG for each row of a simulated site. Clothes follow the person, and walls the camera."""
    person, camera = (pd.factorize(site[name], sort=True)[0] for name in ("label", "camera"))
    features = pd.DataFrame(site["features"])
    means = (features - features.groupby(camera).transform("mean")).groupby(person).mean()
    # A look-alike wears the clothes of the first person whose features are much like theirs.
    model = (np.corrcoef(means) > _ALIKE).argmax(axis=1)
    rng = np.random.default_rng(0)
    looks = rng.random((len(means), 7))
    looks[:, :3] = looks[model, :3]
    poses = rng.uniform(-1, 1, (len(person), 4))
    return np.array(list(map(_person, looks[person], camera, poses)))


def _person(looks: Array, camera: int, pose: Array) -> bytes:
    """Drawn at three times the size, to smooth its edges."""
    hue, vivid, trousers, skin, hair, pattern, bag = looks
    top, sleeve = (_colour(hue, 0.25 + 0.55 * vivid, light) for light in (0.85, 0.7))
    legs, face = _TROUSERS[int(trousers * len(_TROUSERS))], _SKIN[int(skin * len(_SKIN))]
    wall = (0.6 + 0.382 * camera) % 1
    image = Image.new("RGB", (192, 384), _colour(wall, 0.07, 0.93))
    pen = ImageDraw.Draw(image)
    pen.rectangle((0, 290 + 12 * pose[0], 192, 384), _colour(wall, 0.1, 0.8))
    x, stride = 96 + 10 * pose[1], 24 * pose[2]

    def limb(start: tuple[float, float], end: tuple[float, float], fill: Colour | str) -> None:
        width = 28 if fill == legs else 20
        pen.line([start, end], fill, width)
        for point in (start, end):
            pen.circle(point, width / 2 - 1, fill)

    for side in (-1, 1):
        foot = x + side * (14 + abs(stride))
        limb((x + 16 * side, 205), (foot, 338), legs)
        pen.rounded_rectangle((foot - 14, 338, foot + 22, 356), 8, "#22252b")
        hand = x + side * (50 + 0.4 * stride)
        pen.circle((hand, 208), 10, face)
        limb((x + 34 * side, 108), (hand, 192), sleeve)
    pen.rectangle((x - 9, 74, x + 9, 98), face)
    pen.rounded_rectangle((x - 35, 94, x + 35, 212), 14, top)
    for y in (122, 150, 178)[: max(int(pattern * 6) - 2, 0)]:
        pen.rectangle((x - 35, y, x + 35, y + 10), "#f4f4f0")
    if bag > 0.7:
        pen.line((x - 24, 97, x + 32, 190), "#4a3526", 6)
        pen.rounded_rectangle((x + 16, 182, x + 58, 226), 7, "#6d4c33")
    pen.circle((x - 2, 52), 27, _HAIR[int(hair * len(_HAIR))])
    pen.ellipse((x - 18, 42, x + 24, 86), face)

    jpeg = io.BytesIO()
    (ImageOps.mirror(image) if pose[3] < 0 else image).reduce(3).save(
        jpeg, "JPEG", quality=85, optimize=True
    )
    return jpeg.getvalue()


def _colour(hue: float, saturation: float, value: float) -> Colour:
    return tuple(round(255 * part) for part in hsv_to_rgb(hue, saturation, value))
