"""Recognise what the inputs hold."""

from collections.abc import Sequence

from reid_core._support.errors import InputError
from reid_core.readers.crop_folders import CropFolder
from reid_core.readers.dataset_folders import DatasetBatch
from reid_core.readers.listing import IMAGE_SUFFIXES, Listing
from reid_core.readers.source import Source
from reid_core.readers.tables import Table
from reid_core.readers.videos import Video
from reid_core.readers.zips import ZipBatch
from reid_core.settings import Settings

READERS: tuple[type[Source], ...] = (
    DatasetBatch,
    CropFolder,
    ZipBatch,
    Table,
    Video,
)

_KINDS = (
    "Inputs are videos, CAMERA/TRACKLET/*.jpg folders, published data sets, and feature tables "
    "as .npz, .parquet, .csv or .mat."
)


def find_sources(inputs: Sequence[str], settings: Settings) -> list[Source]:
    """The sources in some files and folders, from their listings and small side files."""
    listings = _list(inputs)
    sources = [source for reader in READERS for source in reader.find(listings, settings)]
    if not sources:
        _refuse_unknown_files(listings)
    return list({(source.url, source.part): source for source in sources}.values())


def _list(inputs: Sequence[str]) -> list[Listing]:
    locations = list(dict.fromkeys(map(str, inputs)))
    listings = [Listing.of(each, is_only_input=len(locations) == 1) for each in locations]
    # "cam1 cam2" means what the folder above them would.
    if sum(listing.is_one_camera() for listing in listings) > 1:
        return [each.from_above() if each.is_one_camera() else each for each in listings]
    return listings


def _refuse_unknown_files(listings: Sequence[Listing]) -> None:
    """A named file, or a folder of images, was surely meant to be read."""
    for listing in listings:
        meant = listing.with_suffix(IMAGE_SUFFIXES) if listing.is_folder else listing.files
        for file in meant.values():
            raise InputError(f"{file.url} is no input that can be read. {_KINDS}")
