"""What every group of settings has in common."""

from pydantic import BaseModel, ConfigDict


class Section(BaseModel):
    """Settings that cannot change, and that refuse an unknown name."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)
