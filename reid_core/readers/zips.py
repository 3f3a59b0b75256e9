"""Published data sets and crop folders, read straight from a zip archive."""

import posixpath
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

from reid_core._support import limits
from reid_core._support.errors import InputError, parsing
from reid_core._support.files import File, is_stray, open_file, suffix
from reid_core.readers import crops, datasets
from reid_core.readers.datasets import Crops
from reid_core.readers.listing import IMAGE_SUFFIXES, Listing
from reid_core.readers.packed import open_member
from reid_core.readers.source import Faulty, Source
from reid_core.settings import Settings
from reid_core.tracklets.table import Tracklets
from reid_core.vision.images import IMAGE_BYTES


@dataclass(frozen=True)
class ZipBatch(Source):
    """One batch of a zipped data set, or one camera of zipped crop folders."""

    context: crops.BatchContext
    embedded = True

    @classmethod
    def find(cls, listings: Sequence[Listing], settings: Settings) -> Iterator[Source]:
        """A source for each batch of each archive that is not part of an unpacked data set."""
        for listing in listings:
            for name, file in listing.with_suffix({".zip"}).items():
                if file.url.startswith(listing.published_roots):
                    continue
                try:
                    for part, context in _contexts(file, settings).items():
                        yield cls(f"{name}/{part}", file.url, (file,), context, part)
                except InputError as error:
                    yield Faulty.of(name, file, error)

    def read(self, settings: Settings, threads: int) -> Tracklets:
        """Embed the batch's tracklets."""
        archive, batches = _open(self.files[0])

        def fetch(path: str) -> bytes:
            return _member(archive, path.removeprefix("/"))

        queries = self.context.queries
        return crops.to_tracklets(batches[self.part], fetch, settings, threads, queries)


def _contexts(file: File, settings: Settings) -> dict[str, crops.BatchContext]:
    archive, batches = _open(file)
    if not batches:
        raise InputError(
            "It holds no published data set and no CAMERA/TRACKLET/*.jpg folders. Unpack it."
        )

    def read_info(path: str) -> bytes | None:
        for name in archive.namelist():
            if f"/{name}".endswith(f"/{path}"):
                return _member(archive, name)
        return crops.beside(posixpath.dirname(file.url) + "/", path)

    return crops.batch_contexts(batches, settings, read_info)


@lru_cache(maxsize=2)
def _open(file: File) -> tuple[zipfile.ZipFile, dict[str, list[Crops]]]:
    """Kept open between batches, as listing a large archive takes longer than reading a batch."""
    with parsing("a zip archive"):
        archive = zipfile.ZipFile(open_file(file.url))
    names = (name for name in sorted(set(archive.namelist())) if not is_stray(name))
    paths = [f"/{name}" for name in names if suffix(name) in IMAGE_SUFFIXES]
    if not (catalogue := datasets.catalogue(paths)):
        catalogue = crops.by_folder(paths)
        # The folder that was zipped is no part of a camera's name.
        if len({each.camera.partition("/")[0] for each in catalogue}) == 1:
            catalogue = [replace(each, camera=each.camera.split("/", 1)[-1]) for each in catalogue]
    roots = crops.by_batch(catalogue)
    return archive, {
        (root[1:] if len(roots) > 1 else "") + part: batch
        for root, batches in roots.items()
        for part, batch in batches.items()
    }


def _member(archive: zipfile.ZipFile, name: str) -> bytes:
    limits.check(archive.getinfo(name).file_size, IMAGE_BYTES, "bytes", "Crop it to one person.")
    with parsing("a member of a zip archive"), open_member(archive, name) as member:
        return member.read(IMAGE_BYTES)
