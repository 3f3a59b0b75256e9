"""Crops of people as ``CAMERA/TRACKLET/*.jpg`` folders."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from reid_core._support.files import File, read_bytes
from reid_core.readers import crops
from reid_core.readers.datasets import Crops
from reid_core.readers.listing import VIDEO_SUFFIXES, Listing
from reid_core.readers.source import Source
from reid_core.settings import Settings
from reid_core.tracklets.table import Tracklets


class FolderContext(crops.CropContext):
    """The names that a folder's path gives its tracklet."""

    camera: str
    tracklet: str


@dataclass(frozen=True)
class CropFolder(Source):
    """One tracklet's folder: no larger unit stays the same as folders come and go."""

    context: FolderContext
    embedded = True
    is_folder = True

    @classmethod
    def find(cls, listings: Sequence[Listing], settings: Settings) -> Iterator[Source]:
        """A source for each folder of images that lies in a camera's folder."""
        for listing in listings:
            images = _loose_images(listing)
            for tracklet in crops.by_folder(images):
                chosen = crops.spread(tracklet.paths, settings.footage.crops)
                name = f"{tracklet.camera}/{tracklet.tracklet}"
                context = FolderContext(
                    crops=settings.footage.crops,
                    thumbnails=settings.footage.thumbnails,
                    camera=tracklet.camera,
                    tracklet=tracklet.tracklet,
                )
                yield cls(
                    name, f"{listing.root}/{name}", tuple(map(images.__getitem__, chosen)), context
                )

    def read(self, settings: Settings, threads: int) -> Tracklets:
        """Embed the chosen crops as one tracklet."""
        crops.check_sizes(self.files)
        urls = [file.url for file in self.files]
        tracklet = Crops("", "", self.context.camera, self.context.tracklet, paths=urls)
        return crops.to_tracklets([tracklet], read_bytes, settings, threads)


def _loose_images(listing: Listing) -> dict[str, File]:
    """Less those of published data sets, and the stills that recorders keep beside videos."""
    videos = listing.with_suffix(VIDEO_SUFFIXES)
    filmed = {str(folder) for name in videos for folder in PurePosixPath(name).parents}
    return {
        name: file
        for name, file in listing.images.items()
        if name.rsplit("/", 2)[0] not in filmed and not file.url.startswith(listing.published_roots)
    }
