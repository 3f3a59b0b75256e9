"""Published data sets, unpacked into folders."""

import posixpath
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from reid_core._support.errors import naming
from reid_core._support.files import read_bytes
from reid_core.readers import crops, datasets
from reid_core.readers.listing import Listing
from reid_core.readers.source import Source
from reid_core.settings import Settings
from reid_core.tracklets.table import Tracklets


@dataclass(frozen=True)
class DatasetBatch(Source):
    """The images of a few people in one split of a data set."""

    context: crops.BatchContext
    embedded = True

    @classmethod
    def find(cls, listings: Sequence[Listing], settings: Settings) -> Iterator[Source]:
        """A source for each batch of each data set."""
        for listing in listings:
            by_url = {file.url: file for file in listing.images.values()}
            for root, batches in crops.by_batch(listing.published).items():
                folder = root.removesuffix("/")
                name = posixpath.basename(folder)
                with naming(name):
                    contexts = crops.batch_contexts(batches, settings, partial(crops.beside, root))
                for part, batch in batches.items():
                    chosen = (crops.spread(each.paths, settings.footage.crops) for each in batch)
                    files = tuple(by_url[url] for urls in chosen for url in urls)
                    yield cls(f"{name}/{part}", folder, files, contexts[part], part)

    def read(self, settings: Settings, threads: int) -> Tracklets:
        """Embed the batch's tracklets."""
        crops.check_sizes(self.files)
        batch = datasets.catalogue(file.url for file in self.files)
        return crops.to_tracklets(batch, read_bytes, settings, threads, self.context.queries)
