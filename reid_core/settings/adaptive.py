"""Settings of the default method."""

from typing import Literal

from pydantic import Field

from reid_core.settings.section import Section

Ingredient = Literal[
    "normalisation", "crowding", "times", "camera-maps", "second-search", "rivals", "triplets"
]


class AdaptiveSettings(Section):
    """The default method."""

    strictness: float = Field(
        0.5,
        gt=0,
        lt=1,
        description="Higher merges fewer strangers and splits more people; lower, the reverse.",
    )
    without: tuple[Ingredient, ...] = Field(
        (), description="Ingredients to leave out, to measure their worth."
    )
