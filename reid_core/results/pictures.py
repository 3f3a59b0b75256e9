"""The people in a picture that is searched for: a crop of one person, or a whole frame."""

from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

import numpy as np
from PIL import Image, ImageStat

from reid_core._support.errors import InputError
from reid_core._support.types import Array
from reid_core.results.snapshot import Snapshot
from reid_core.settings.footage import DetectorSettings
from reid_core.vision import images, models
from reid_core.vision.embedding import Embedder

Picture: TypeAlias = str | Path | bytes
"""An image file's path or URL, or its bytes."""
Box: TypeAlias = tuple[int, int, int, int]
"""Left, top, width and height, in pixels."""

# Detectors often miss a person who fills the picture, so what is plainly a crop goes to none.
_NARROWEST_FRAME = 200  # pixels
_NARROWEST_UPRIGHT_FRAME = 700  # A telephone's pictures are at least 720 pixels wide.
_UPRIGHT = 1.5  # times as tall as wide
# The ratio test of Lowe (2004), with his value. With OSNet on the office and the terrace, it kept
# all 35 likely matches of people's crops, and 3 of the 26 of walls, flat colours and noise.
_RATIO = 0.8


@dataclass(frozen=True)
class Shown:
    """The people that a picture shows.

    Attributes
    ----------
    boxes : where each is in a frame, from left to right. None if the picture is one person's crop.
    features : (people, dimensions) by the store's own embedder.
    featureless : (people, dimensions) those of a patch of each crop's mean colour.
    """

    boxes: list[Box] | None
    features: Array
    featureless: Array

    def only(self, person: int) -> "Shown":
        """One of them, counted from 1."""
        if person > len(self.features):
            raise InputError(
                f"`person` is {person}, but the picture shows {len(self.features)}. "
                "Leave it out to search for everyone in it."
            )
        one = slice(person - 1, person)
        return Shown(self.boxes and self.boxes[one], self.features[one], self.featureless[one])

    def resembles(self, person: Array, matches: Array) -> Array:
        """Whether each (pairs,) person is much nearer their (pairs, dimensions) match than a patch.

        A model that knows only people says nothing of use about a wall or a grey picture. Its best
        match is then some blurred tracklet, and may have good odds.
        """
        own = self.features[person]
        to_match = np.linalg.norm(own - matches, axis=1)
        return np.asarray(
            to_match < _RATIO * np.linalg.norm(own - self.featureless[person], axis=1)
        )


def people_in(picture: Picture, snapshot: Snapshot) -> Shown:
    """Find the people in a picture, with the store's detector if it is a frame, and embed them."""
    if not snapshot.manifest.embedder:
        raise InputError(
            "This store holds ready-made features, so it cannot embed an image. Search by "
            "`tracklet`, or embed the image yourself and search by its features from Python."
        )
    image = images.open_image(picture) if isinstance(picture, bytes) else images.read_image(picture)
    boxes = None if _is_crop(image) else _detect(image, snapshot.settings.detector)
    crops = [image] if boxes is None else [image.crop((x, y, x + w, y + h)) for x, y, w, h in boxes]
    if not crops:
        nobody = np.empty((0, snapshot.manifest.dimensions or 0), np.float32)
        return Shown([], nobody, nobody)
    features, featureless = np.split(_embed([*crops, *map(_patch, crops)], snapshot), 2)
    return Shown(boxes, features, featureless)


def _is_crop(image: Image.Image) -> bool:
    is_upright = image.height >= _UPRIGHT * image.width
    return image.width < (_NARROWEST_UPRIGHT_FRAME if is_upright else _NARROWEST_FRAME)


def _patch(crop: Image.Image) -> Image.Image:
    return Image.new("RGB", (1, 1), tuple(map(round, ImageStat.Stat(crop).mean)))


def _detect(image: Image.Image, settings: DetectorSettings) -> list[Box]:
    try:
        models.require("cv2")
        from reid_core.vision.detection import Detector
        from reid_core.vision.stills import find_people

        detector = Detector(settings)
    except models.ModelError as error:
        raise InputError(
            "This picture is a whole frame. Crop it to one person, or give a `detector.model` "
            f"that can find them: {error}"
        ) from None
    corners = find_people(image, detector, settings.confidence).round().astype(int).tolist()
    boxes = [(left, top, right - left, bottom - top) for left, top, right, bottom in corners]
    return sorted(box for box in boxes if min(box[2:]) > 0)


def _embed(crops: list[Image.Image], snapshot: Snapshot) -> Array:
    settings = snapshot.settings.embedder
    with models.explained():
        embedder = Embedder(settings)
        if embedder.record() != snapshot.manifest.embedder:
            raise InputError(
                f"{settings.model} is no longer the model that made this store's features. "
                "Put the original back."
            )
        return embedder([embedder.resize(crop) for crop in crops])
