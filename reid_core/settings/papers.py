"""Settings of the two papers' methods."""

from typing import Literal

from pydantic import Field

from reid_core.settings.section import Section


class CcmSettings(Section):
    """Consistent cross-view matching."""

    clusters: Literal[
        "likely-neighbour", "first-neighbour", "dbscan", "hdbscan", "labels", "none"
    ] = Field("likely-neighbour", description="How each camera's tracklets are grouped by person.")
    dbscan_radius: float | None = Field(
        None, gt=0, le=2, description="DBSCAN's radius; by default, from each camera's own gaps."
    )
    constraints: bool = Field(True, description="Whether third cameras vote on each match.")
    theta: int | None = Field(
        None, ge=0, le=100, description="The reliability to pass; 1, or a fifth of the cameras."
    )
    global_metric: bool = Field(False, description="One metric for all pairs of cameras.")
    learn_from: Literal["pooled", "closest"] = Field(
        "pooled", description="A cluster's mean, or the closest tracklets of each two clusters."
    )
    margin: Literal["all", "matches"] = Field(
        "all", description="The pairs whose mean distance is the loss's margin, mu."
    )
    pull: float = Field(
        0.1, ge=0, le=1000, description="How firmly a metric is held to Euclidean distance."
    )
    steps: int = Field(50, ge=1, le=1000, description="The most steps of MLAPG in a round.")
    rounds: int = Field(3, ge=1, le=100, description="The most rounds of matching.")
    tolerance: float = Field(
        0.1, ge=0, lt=1, description="Stop once at most this share of the matches has changed."
    )
    test_distance: Literal["pair", "mean", "minimum"] = Field(
        "pair", description="Rank by each pair's own metric, the metrics' mean, or their minimum."
    )


class JointBayesianSettings(Section):
    """Camera-pair Joint Bayesian."""

    alpha: float = Field(0, ge=0, le=1, description="The global model's share of each score.")
    dimensions: int = Field(256, ge=2, le=1024, description="How many PCA keeps.")
    lean: float = Field(
        50, ge=0, description="With this many shared people, a pair's model is half its own."
    )
    ridge: float = Field(
        0.5, ge=0, le=1000, description="Mean eigenvalues added to each covariance's diagonal."
    )
    steps: int = Field(20, ge=0, le=1000, description="The most steps of EM.")
