"""Settings of scoring."""

from typing import Literal

from pydantic import Field

from reid_core.settings.section import Section


class ScoringSettings(Section):
    """Scoring and re-ranking."""

    average_precision: Literal["plain", "trapezoid"] = Field(
        "plain", description="Plain as in torchreid, trapezoid as in the Market and MARS scripts."
    )
    k1: int = Field(20, ge=1, le=100, description="Neighbours in a k-reciprocal set.")
    k2: int = Field(6, ge=1, le=30, description="Neighbours whose sets are averaged.")
    original_weight: float = Field(
        0.3, ge=0, le=1, description="Lambda: the original distance's share after re-ranking."
    )
