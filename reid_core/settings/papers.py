"""Settings of the two papers' methods, and of scoring."""

from reid_core.settings.section import Section


class CcmSettings(Section):
    """Consistent cross-view matching."""


class JointBayesianSettings(Section):
    """Camera-pair Joint Bayesian."""


class ScoringSettings(Section):
    """Scoring and re-ranking."""
