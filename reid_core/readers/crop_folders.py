"""Crops of people as ``CAMERA/TRACKLET/*.jpg`` folders."""

import posixpath
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import PurePosixPath

from reid_core._support.errors import InputError
from reid_core._support.files import File, read_bytes
from reid_core.readers import crop_layouts, crops
from reid_core.readers.crop_layouts import LAYOUT
from reid_core.readers.listing import VIDEO_SUFFIXES, Listing
from reid_core.readers.source import Faulty, Outline, PassedOver, Source, View
from reid_core.settings import Settings
from reid_core.tracklets.table import Tracklets

# A camera's frame is at least VGA and 4:3. A crop of one person is seldom either, and never both.
_FRAME_WIDTH = 640
_FRAME_ASPECT = 1.2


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
    def find(cls, listings: Sequence[Listing], settings: Settings) -> Iterator[Source | PassedOver]:
        """A source for each folder of images that lies in a camera's folder.

        Every image that no other reader takes is accounted for here.
        """
        for listing in listings:
            images = {}
            for name, file, reason in _unclaimed_images(listing):
                if reason:
                    yield PassedOver(file, reason)
                else:
                    images[name] = file
            yield from cls._in_folders(listing.root, images, settings)

    @classmethod
    def _in_folders(
        cls, root: str, images: dict[str, File], settings: Settings
    ) -> Iterator[Source | PassedOver]:
        tracklets = crop_layouts.by_folder(images)
        cameras = crop_layouts.cameras_of({tracklet.camera for tracklet in tracklets})
        refused = set()
        for tracklet, fault in zip(tracklets, crop_layouts.faults(tracklets), strict=True):
            name = f"{tracklet.camera}/{tracklet.tracklet}"
            files = [images[path] for path in tracklet.paths]
            if not cameras[tracklet.camera]:
                yield from (PassedOver(file, "Its class is not person.") for file in files)
            elif not fault:
                chosen = crops.spread(tracklet.paths, settings.footage.crops)
                context = FolderContext(
                    crops=settings.footage.crops,
                    thumbnails=settings.footage.thumbnails,
                    camera=cameras[tracklet.camera],
                    tracklet=tracklet.tracklet,
                )
                yield cls(name, f"{root}/{name}", tuple(images[path] for path in chosen), context)
            elif fault in refused:  # One folder is set aside for all that share its fault.
                yield from (PassedOver(file, fault) for file in files)
            else:
                refused.add(fault)
                yield Faulty.of(name, files[0], InputError(fault))

    def read(self, settings: Settings, threads: int) -> Tracklets:
        """Embed the chosen crops as one tracklet."""
        crops.check_sizes(self.files)
        embedded = crops.embed([[file.url for file in self.files]], read_bytes, settings, threads)
        if all(
            width >= max(_FRAME_WIDTH, _FRAME_ASPECT * height) for width, height in embedded.sizes
        ):
            width, height = embedded.sizes[0]
            raise InputError(f"Its images are whole frames of {width} x {height}. {LAYOUT}")
        names = {"camera": [self.context.camera], "tracklet": [self.context.tracklet]}
        table = Tracklets.from_columns({"features": embedded.features, **names})
        return replace(table, thumbnails=embedded.thumbnails)

    def outline(self, settings: Settings) -> Outline:
        """Its camera. Crops have no times."""
        return Outline([View(self.context.camera)], ["Folders are read as CAMERA/TRACKLET."])


def _unclaimed_images(listing: Listing) -> Iterator[tuple[str, File, str]]:
    """The images of no data set or sequence, each with any reason why it cannot be a crop."""
    published = {url for tracklet in listing.published for url in tracklet.paths}
    sequences = tuple(posixpath.join(folder, "") for folder in listing.sequences)
    videos = listing.with_suffix(VIDEO_SUFFIXES) if listing.images else {}
    filmed = {str(folder) for name in videos for folder in PurePosixPath(name).parents}
    for name, file in listing.images.items():
        if file.url in published or name.startswith(sequences):
            continue
        if file.url.startswith(listing.published_roots):
            yield name, file, "It lies in a data set, but is a copy, a spare or named otherwise."
        elif name.rsplit("/", 2)[0] in filmed:
            yield name, file, "It is a still, in a camera's folder that holds videos."
        elif name.count("/") < 2:
            yield name, file, f"It is not in a tracklet's folder. {LAYOUT}"
        else:
            yield name, file, ""
