"""Turn a source into the tracklet table."""

from collections.abc import Sequence
from typing import Any

from reid_core._support.errors import naming
from reid_core._support.types import Arrays
from reid_core.readers.source import Footage, Source
from reid_core.settings import Settings
from reid_core.tracklets.table import Tracklets
from reid_core.vision import models
from reid_core.vision.embedding import Embedder


def prepare(
    settings: Settings, sources: Sequence[Source] = (), *, check_embedder: bool = False
) -> dict[str, Any] | None:
    """Fetch and try the models that these sources need, so that a missing one fails at once.

    Returns the embedder's description if a source uses it, or if ``check_embedder`` asks for it.
    """
    with models.explained():
        for reader in {type(source) for source in sources}:
            reader.prepare(settings, [each for each in sources if type(each) is reader])
        if check_embedder or any(source.embedded for source in sources):
            return Embedder(settings.embedder).record()
    return None


def read(
    source: Source, settings: Settings, threads: int = 1, sections: Sequence[Arrays] = ()
) -> Tracklets:
    """Read one source, with the same result on any number of threads.

    An `InputError`, whose message begins with the source's name, means that the source itself is
    at fault. Any other error, such as an outage or a missing model, may pass.
    ``sections`` are all those of some `Footage`, if they have been read already.
    """
    with naming(source.name):
        if sections and isinstance(source, Footage):
            return source.join(sections, settings)
        return source.read(settings, threads)
