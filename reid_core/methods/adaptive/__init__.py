"""The default method, which teaches itself the site. ``docs/adaptive.md`` has the model."""

from reid_core.methods.adaptive.method import Adaptive

__all__ = ["Adaptive"]
