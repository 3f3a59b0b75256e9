"""Settings for turning footage into tracklets."""

import re
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from reid_core.settings.section import Section


def _has_area(region: tuple[float, ...]) -> tuple[float, ...]:
    if region[0] >= region[2] or region[1] >= region[3]:
        raise ValueError("must be left, top, right, bottom, with left < right and top < bottom")
    return region


Pixels = Annotated[int, Field(ge=32, le=4096)]
Positive = Annotated[float, Field(gt=0)]
Share = Annotated[float, Field(ge=0, le=1)]
Region = Annotated[tuple[Share, Share, Share, Share], AfterValidator(_has_area)]


class EmbedderSettings(Section):
    """The model that describes a person's appearance."""

    model: str = Field(
        "opencv/person_reid_youtureid",
        description="lomo, an ONNX file, or a Hugging Face repository as OWNER/NAME[/FILE.onnx].",
    )
    colour: Literal["rgb", "bgr"] | None = Field(
        None, description="The order of its channels. Unset: as its graph shows, or else rgb."
    )
    scale: Positive | None = Field(
        None, description="Pixel values are divided by this. Unset: as its graph shows, or 255."
    )
    mean: tuple[float, float, float] | None = Field(
        None, description="Subtracted next. Unset: ImageNet's, unless its graph normalises."
    )
    deviation: tuple[Positive, Positive, Positive] | None = Field(
        None, description="Divided by last. Unset: ImageNet's, unless its graph normalises."
    )
    size: tuple[Pixels, Pixels] = Field(
        (256, 128), description="Height and width of a crop, where the model leaves them free."
    )


class DetectorSettings(Section):
    """The model that finds people in a frame."""

    model: str = Field(
        "opencv/object_detection_nanodet",
        description="An ONNX file, or a Hugging Face repository as OWNER/NAME[/FILE.onnx].",
    )
    colour: Literal["rgb", "bgr"] | None = Field(
        None, description="The order of its channels. Unset: the usual one for its kind."
    )
    size: tuple[Pixels, Pixels] = Field(
        (640, 640), description="Height and width of its input, where the model leaves them free."
    )
    confidence: float = Field(0.5, ge=0.1, le=1, description="The score that starts a track.")
    rate: float = Field(5, ge=1, le=1000, description="Frames examined per second of video.")

    @property
    def stated_colour(self) -> Literal["rgb", "bgr"] | None:
        """``colour``, or RGB for OpenCV's YOLOX, which only its name tells from Megvii's."""
        from_opencv = re.search(r"object_detection_yolox([^/]*|/blobs/\w+)$", self.model)
        return self.colour or ("rgb" if from_opencv else None)


class FootageSettings(Section):
    """Tracking, and what is kept of each tracklet."""

    tracks: str | None = Field(
        None, description="A folder of track files to use instead of the detector."
    )
    pattern: str | None = Field(
        None, description="Where a video's path has its camera and start: {camera}/%Y%m%d_%H%M%S."
    )
    split: bool | None = Field(
        None,
        description="Cut a track where it jumps to another person. Unset: all but supplied tracks.",
    )
    drop_still: bool | None = Field(
        None, description="Leave out what never moves, even people. Unset: keep it."
    )
    ignore: dict[str, list[Region]] = Field(
        default_factory=dict,
        description="Per camera, regions to ignore: left, top, right, bottom as shares of a frame.",
    )
    crops: int = Field(8, ge=1, le=1000, description="The most crops that describe a tracklet.")
    thumbnails: bool = Field(True, description="Keep one small picture of each tracklet.")
