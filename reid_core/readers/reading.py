"""Turn a source into the tracklet table."""

from collections.abc import Sequence
from typing import Any

from reid_core._support.errors import InputError, naming
from reid_core.readers import crops, recordings, tables
from reid_core.readers.source import Source
from reid_core.settings import Settings
from reid_core.tracklets.table import Tracklets
from reid_core.vision import models
from reid_core.vision.detection import Detector
from reid_core.vision.embedding import Embedder


def prepare(settings: Settings, sources: Sequence[Source]) -> dict[str, Any] | None:
    """Fetch and try the models that these sources need; describe the embedder if they use it."""
    needs = [source for source in sources if source.embedded]
    if not needs:
        return None
    with models.explained():
        if any(source.reader == "video" for source in needs):
            models.require("av")
        if any("detector" in source.context for source in needs):
            models.require("trackers")
            Detector(settings.detector)
        return Embedder(settings.embedder).record()


def read(source: Source, settings: Settings, threads: int = 1) -> Tracklets:
    """Read one source, with the same result on any number of threads.

    An `InputError`, whose message begins with the source's name, means that the source itself is
    at fault. Any other error, such as an outage or a missing model, may pass.
    """
    with naming(source.name):
        if "fault" in source.context:
            raise InputError(source.context["fault"])
        if source.reader == "table":
            return tables.read(source, settings)
        reader = recordings.read if source.reader == "video" else crops.read
        return reader(source, settings, threads)
