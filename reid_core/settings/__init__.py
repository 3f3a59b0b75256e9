"""Every setting, with its description and bounds."""

from typing import Literal
from zoneinfo import ZoneInfo

from pydantic import Field, field_validator

from reid_core.settings.adaptive import AdaptiveSettings
from reid_core.settings.footage import DetectorSettings, EmbedderSettings, FootageSettings
from reid_core.settings.papers import CcmSettings, JointBayesianSettings
from reid_core.settings.scoring import ScoringSettings
from reid_core.settings.section import Section


class Settings(Section):
    """The settings of a site."""

    method: Literal["adaptive", "ccm", "joint-bayesian"] = Field(
        "adaptive", description="How tracklets are matched."
    )
    timezone: str = Field("UTC", description="The zone of times that name none, as Europe/Paris.")
    horizon_hours: float = Field(
        24, ge=0.01, le=876_000, description="The longest time that one identity can span."
    )
    retention_days: float | None = Field(
        None, gt=0, description="Each run erases tracklets older than this."
    )
    settle_seconds: float = Field(
        15, ge=0, description="In a scheduled run, a file changed more recently than this waits."
    )
    workers: int | None = Field(
        None, ge=1, le=1024, description="Local workers or threads; by default, one per core."
    )
    adaptive: AdaptiveSettings = Field(default_factory=AdaptiveSettings)
    ccm: CcmSettings = Field(default_factory=CcmSettings)
    joint_bayesian: JointBayesianSettings = Field(default_factory=JointBayesianSettings)
    scoring: ScoringSettings = Field(default_factory=ScoringSettings)
    embedder: EmbedderSettings = Field(default_factory=EmbedderSettings)
    detector: DetectorSettings = Field(default_factory=DetectorSettings)
    footage: FootageSettings = Field(default_factory=FootageSettings)

    @field_validator("timezone")
    @classmethod
    def _known_zone(cls, name: str) -> str:
        try:
            ZoneInfo(name)
        except (KeyError, ValueError, OSError):
            raise ValueError("use the name of a time zone, such as Europe/Paris") from None
        return name
