"""Turn a source into the tracklet table."""

from collections.abc import Sequence
from typing import Any

from reid_core.readers import tables
from reid_core.readers.source import Source
from reid_core.settings import Settings
from reid_core.tracklets import Tracklets


def prepare(settings: Settings, sources: Sequence[Source]) -> dict[str, Any] | None:
    """Fetch the models that these sources need, and describe the embedder if they use it."""
    return None


def read(source: Source, settings: Settings) -> Tracklets:
    """Read one source. An `InputError` means that the source itself is at fault."""
    return tables.read(source, settings)
