"""Which tracklet is which: pure functions from stored and arriving sightings to changes."""

from reid_core.runs.reconcile.changes import Changes, reconcile
from reid_core.runs.reconcile.sightings import Sightings
from reid_core.runs.reconcile.waves import waves

__all__ = ["Changes", "Sightings", "reconcile", "waves"]
