"""Published data sets, unpacked into folders."""

import posixpath
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from reid_core._support.errors import naming
from reid_core._support.files import read_bytes
from reid_core.readers import batches, crops, datasets
from reid_core.readers.listing import Listing
from reid_core.readers.source import Outline, PassedOver, Source
from reid_core.settings import Settings
from reid_core.tracklets.table import Tracklets


@dataclass(frozen=True)
class DatasetBatch(Source):
    """The images of a few people in one split of a data set."""

    context: batches.BatchContext
    embedded = True

    @classmethod
    def find(cls, listings: Sequence[Listing], settings: Settings) -> Iterator[Source | PassedOver]:
        """A source for each batch of each data set."""
        for listing in listings:
            by_url = {file.url: file for file in listing.images.values()}
            for root, found in batches.by_root(listing.published).items():
                folder = root.removesuffix("/")
                name = posixpath.basename(folder)
                with naming(name):
                    contexts = batches.contexts(found, settings, partial(batches.beside, root))
                for part, batch in found.items():
                    chosen = (crops.spread(each.paths, settings.footage.crops) for each in batch)
                    files = tuple(by_url[url] for urls in chosen for url in urls)
                    yield cls(f"{name}/{part}", folder, files, contexts[part], part)
            for file in listing.with_suffix({".txt"}).values():
                if file.url.startswith(listing.published_roots):
                    yield PassedOver(file, "It is one of a data set's own lists, and no input.")
            junk = (url for each in listing.published if each.label == "-1" for url in each.paths)
            yield from (PassedOver(by_url[url], "Its name marks it as junk, -1.") for url in junk)

    def read(self, settings: Settings, threads: int) -> Tracklets:
        """Embed the batch's tracklets."""
        crops.check_sizes(self.files)
        return batches.read(self._tracklets(), self.context, read_bytes, settings, threads)

    def outline(self, settings: Settings) -> Outline:
        """The cameras and times in its images' names."""
        return batches.outline(self._tracklets(), self.context)

    def _tracklets(self) -> list[datasets.Crops]:
        return datasets.catalogue(file.url for file in self.files)
