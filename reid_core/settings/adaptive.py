"""Settings of the default method."""

from reid_core.settings.section import Section


class AdaptiveSettings(Section):
    """The default method."""
