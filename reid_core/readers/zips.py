"""Published data sets and crop folders, read straight from a zip archive."""

import posixpath
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

from reid_core._support import limits
from reid_core._support.errors import InputError
from reid_core._support.files import File, is_stray, open_file, suffix
from reid_core.readers import batches, crop_layouts, datasets
from reid_core.readers.datasets import Crops
from reid_core.readers.listing import IMAGE_SUFFIXES, Listing
from reid_core.readers.packed import open_member, unzipping
from reid_core.readers.source import Faulty, Outline, PassedOver, Source
from reid_core.settings import Settings
from reid_core.tracklets.table import Tracklets
from reid_core.vision.images import IMAGE_BYTES


@dataclass(frozen=True)
class ZipBatch(Source):
    """One batch of a zipped data set, or one camera of zipped crop folders."""

    context: batches.BatchContext
    embedded = True

    @classmethod
    def find(cls, listings: Sequence[Listing], settings: Settings) -> Iterator[Source | PassedOver]:
        """A source for each batch of each archive that is not part of an unpacked data set."""
        for listing in listings:
            for name, file in listing.with_suffix({".zip"}).items():
                if file.url.startswith(listing.published_roots):
                    continue
                try:
                    archive = _open(file)
                    for part, context in archive.contexts(settings).items():
                        yield cls(f"{name}/{part}", file.url, (file,), context, part)
                    for member in archive.unused_images:
                        inside = replace(file, url=file.url + member)
                        yield PassedOver(inside, "It is junk, a spare, or in no tracklet's folder.")
                except InputError as error:
                    yield Faulty.of(name, file, error)

    def read(self, settings: Settings, threads: int) -> Tracklets:
        """Embed the batch's tracklets."""
        archive = _open(self.files[0])
        batch = archive.batches[self.part]
        return batches.read(batch, self.context, archive.fetch, settings, threads)

    def outline(self, settings: Settings) -> Outline:
        """The cameras and times in its images' paths."""
        return batches.outline(_open(self.files[0]).batches[self.part], self.context)


class _Archive:
    """An open zip and its batches. A member's path begins with "/"."""

    def __init__(self, file: File) -> None:
        self._folder = posixpath.dirname(file.url) + "/"
        with unzipping("a zip archive"):
            self._zip = zipfile.ZipFile(open_file(file.url))
        self._paths = [f"/{name}" for name in sorted({*self._zip.namelist()}) if not is_stray(name)]
        images = [path for path in self._paths if suffix(path) in IMAGE_SUFFIXES]
        roots = batches.by_root(datasets.published(images, "/") or _crop_folders(images))
        if not roots:
            raise InputError(
                "It holds no published data set and no CAMERA/TRACKLET/*.jpg folders. Unpack it."
            )
        self.batches = {
            (root[1:] if len(roots) > 1 else "") + part: batch
            for root, found in roots.items()
            for part, batch in found.items()
        }
        used = {path for batch in self.batches.values() for crops in batch for path in crops.paths}
        self.unused_images = [path for path in images if path not in used]

    def contexts(self, settings: Settings) -> dict[str, batches.BatchContext]:
        return batches.contexts(self.batches, settings, self._read_info)

    def fetch(self, path: str) -> bytes:
        name = path.removeprefix("/")
        size = self._zip.getinfo(name).file_size
        limits.check(size, IMAGE_BYTES, "bytes", "Crop it to one person.")
        with unzipping("a member of a zip archive"), open_member(self._zip, name) as member:
            return member.read(IMAGE_BYTES)

    def _read_info(self, path: str) -> bytes | None:
        inside = next((each for each in self._paths if each.endswith(f"/{path}")), None)
        return self.fetch(inside) if inside else batches.beside(self._folder, path)


@lru_cache(maxsize=2)
def _open(file: File) -> _Archive:
    """Kept open between batches, as listing a large archive takes longer than reading a batch."""
    return _Archive(file)


def _crop_folders(images: Sequence[str]) -> list[Crops]:
    tracklets = crop_layouts.by_folder(images)
    if fault := next(filter(None, crop_layouts.faults(tracklets)), ""):
        raise InputError(fault)
    cameras = crop_layouts.cameras_of({tracklet.camera for tracklet in tracklets})
    # The folder that was zipped is no part of a camera's name.
    if len({folder.partition("/")[0] for folder in cameras}) == 1:
        cameras = {folder: camera.split("/", 1)[-1] for folder, camera in cameras.items()}
    return [
        replace(each, camera=cameras[each.camera]) for each in tracklets if cameras[each.camera]
    ]
