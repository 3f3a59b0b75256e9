"""Recognise what the inputs hold."""

from collections.abc import Sequence

from reid_core.readers.listing import find_file, list_folder, suffix
from reid_core.readers.source import Source
from reid_core.settings import Settings
from reid_core.store.files import absolute


def find_sources(inputs: Sequence[str], settings: Settings) -> list[Source]:
    """The sources in some files and folders."""
    sources = []
    for url in map(absolute, inputs):
        file = find_file(url)
        files = {url.rpartition("/")[2]: file} if file else list_folder(url)
        sources += [
            Source(name, file.url, "table", (file,), context={"timezone": settings.timezone})
            for name, file in files.items()
            if suffix(name) == ".npz"
        ]
    return sources
