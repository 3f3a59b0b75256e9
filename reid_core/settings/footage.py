"""Settings for turning footage into tracklets."""

from pydantic import Field

from reid_core.settings.section import Section


class EmbedderSettings(Section):
    """The model that describes a person's appearance."""

    model: str = Field("opencv/person_reid_youtureid", description="lomo, a file or a repository.")


class DetectorSettings(Section):
    """The model that finds people in a frame."""

    model: str = Field("opencv/object_detection_yolox", description="A file or a repository.")


class FootageSettings(Section):
    """Tracking, and what is kept of each tracklet."""

    tracks: str | None = Field(None, description="A folder of MOTChallenge files to use.")
