"""Recognise what the inputs hold."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from reid_core._support.errors import InputError
from reid_core.readers import unread
from reid_core.readers.crop_folders import CropFolder
from reid_core.readers.dataset_folders import DatasetBatch
from reid_core.readers.listing import Listing
from reid_core.readers.recordings.footage_csv import is_footage_csv
from reid_core.readers.source import PassedOver, Source
from reid_core.readers.tables.npy import ListedArray
from reid_core.readers.tables.source import Table
from reid_core.readers.videos import Video
from reid_core.readers.zips import ZipBatch
from reid_core.settings import Settings

READERS: tuple[type[Source], ...] = (
    DatasetBatch,
    CropFolder,
    ZipBatch,
    ListedArray,
    Table,
    Video,
)


@dataclass(frozen=True)
class Discovery:
    """What some inputs hold. ``declined`` are the files that a reader has seen and left."""

    listings: Sequence[Listing] = ()
    sources: Sequence[Source] = ()
    declined: Sequence[PassedOver] = ()

    @cached_property
    def passed_over(self) -> dict[str, str]:
        """The reason for every file that no source accounts for, by its path below its input."""
        used = {file.url for source in self.sources for file in source.files}
        used.update(url for source in self.sources for url in source.other_urls)
        reasons = {
            each.file.url: each.reason for each in self.declined if each.file.url not in used
        }
        named = {}
        for listing in self.listings:
            for name, file in listing.files.items():
                if file.url in reasons:
                    reason = reasons.pop(file.url)
                elif file.url in used or name in listing.images or is_footage_csv(name):
                    continue  # `CropFolder` declines every image that belongs to no source.
                else:
                    reason = unread.reason_for(name)
                named[file.url if name in named else name] = reason
                used.add(file.url)
        return named | reasons  # The rest lie in archives, or among the tracks.


def discover(
    inputs: Sequence[str], settings: Settings, known_cameras: Collection[str] = ()
) -> Discovery:
    """What is in some files and folders, from their listings and small side files.

    ``known_cameras`` are those of the store, which may show how a path is meant.
    """
    listings = _list(inputs, known_cameras)
    found = [each for reader in READERS for each in reader.find(listings, settings)]
    sources = {(each.url, each.part): each for each in found if isinstance(each, Source)}
    declined = [each for each in found if isinstance(each, PassedOver)]
    discovery = Discovery(listings, list(sources.values()), declined)
    if not sources:
        _refuse_what_was_meant(discovery)
    return discovery


def find_sources(inputs: Sequence[str], settings: Settings) -> list[Source]:
    """The sources alone, for a caller that gives no account of what is passed over."""
    return list(discover(inputs, settings).sources)


def _list(inputs: Sequence[str], known_cameras: Collection[str]) -> list[Listing]:
    locations = list(dict.fromkeys(map(str, inputs)))
    listings = [
        replace(Listing.of(each), is_only_input=len(locations) == 1, known_cameras=known_cameras)
        for each in locations
    ]
    # A sequence goes by its folder's name.
    listings = [each.from_above() if "" in each.sequences else each for each in listings]
    # "cam1 cam2" means what the folder above them would.
    if sum(listing.is_one_camera() for listing in listings) > 1:
        return [each.from_above() if each.is_one_camera() else each for each in listings]
    return listings


def _refuse_what_was_meant(discovery: Discovery) -> None:
    """A named file, or a folder of images, was surely meant to be read."""
    for listing in discovery.listings:
        for name, file in (listing.images if listing.is_folder else listing.files).items():
            reason = discovery.passed_over.get(name, "It only describes other files.")
            raise InputError(f"{file.url} is no input that can be read. {reason} {unread.KINDS}")
