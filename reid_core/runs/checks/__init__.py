"""Checking each camera's latest day for faults, without labels. See ``docs/trust.md``."""

from reid_core.runs.checks.cameras import check_cameras
from reid_core.runs.checks.footage import record_footage

__all__ = ["check_cameras", "record_footage"]
