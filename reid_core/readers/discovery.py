"""Recognise what the inputs hold."""

import os
import posixpath
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from reid_core._support.errors import InputError
from reid_core._support.files import File, absolute, find_file, is_stray, list_folder, suffix
from reid_core.readers import crops, recordings, tables
from reid_core.readers.recordings import Recording
from reid_core.readers.source import Source
from reid_core.settings import Settings

_KINDS = (
    "Inputs are videos, CAMERA/TRACKLET/*.jpg folders, published data sets, and feature tables "
    "as .npz, .parquet, .csv or .mat."
)


@dataclass(frozen=True)
class _Input:
    """Files by their path below ``root``: all those of a folder, or one that was named."""

    root: str
    files: Mapping[str, File]
    is_folder: bool

    def of_kind(self, suffixes: set[str]) -> dict[str, File]:
        return {name: file for name, file in self.files.items() if suffix(name) in suffixes}

    def from_above(self) -> "_Input":
        root, folder = posixpath.split(self.root)
        return _Input(root, {f"{folder}/{name}": f for name, f in self.files.items()}, True)

    def is_one_camera(self) -> bool:
        """Whether it is a folder with videos, or tracklets' folders, directly inside."""
        depths = {name.count("/") for name in self.of_kind(crops.SUFFIXES)}
        videos = self.of_kind(recordings.SUFFIXES)
        return self.is_folder and (any("/" not in n for n in videos) if videos else depths == {1})


def find_sources(inputs: Sequence[str], settings: Settings) -> list[Source]:
    """The sources in some files and folders, from their listings and small side files."""
    listed = [_list(location) for location in dict.fromkeys(map(str, inputs))]
    # "cam1 cam2" means what the folder above them would.
    if sum(each.is_one_camera() for each in listed) > 1:
        listed = [each.from_above() if each.is_one_camera() else each for each in listed]
    sources: list[Source] = []
    videos: dict[str, Recording] = {}
    for each in listed:
        sources += _stills_and_tables(each, settings, alone=len(listed) == 1)
        if found := each.of_kind(recordings.SUFFIXES):
            inside = [file.url for name, file in each.files.items() if _is_footage_csv(name)]
            lists = tuple(dict.fromkeys([*recordings.lists_near(each.root), *inside]))
            for name, file in found.items():
                videos.setdefault(file.url, Recording(each.root, name, file, lists))
    sources += recordings.find(list(videos.values()), settings)
    if not sources:
        for each in listed:
            if each.files and (not each.is_folder or each.of_kind(crops.SUFFIXES)):
                example = next(iter((each.of_kind(crops.SUFFIXES) or each.files).values()))
                raise InputError(f"{example.url} is no input that can be read. {_KINDS}")
    return list({(source.url, source.part): source for source in sources}.values())


def _list(location: str) -> _Input:
    url = absolute(location)
    if not (file := find_file(url)):
        return _Input(url, list_folder(url), is_folder=True)
    # A link goes by its own name and folder, as it does in a listing, and not by its target's.
    folder, name = os.path.split(location)
    root = absolute(folder or ".")
    file = find_file(f"{root}/{name}") or file
    return _Input(root, {} if is_stray(name) else {name: file}, is_folder=False)


def _is_footage_csv(name: str) -> bool:
    return posixpath.basename(name).lower() == "footage.csv"


def _stills_and_tables(listed: _Input, settings: Settings, *, alone: bool) -> list[Source]:
    images = listed.of_kind(crops.SUFFIXES) if listed.is_folder else {}
    sources, taken = crops.in_datasets({file.url: file for file in images.values()}, settings)
    # A data set's folder also holds its own tables and spare images.
    inside = tuple(taken)
    # Recorders keep stills beside their videos.
    videos = listed.of_kind(recordings.SUFFIXES)
    filmed = {str(folder) for name in videos for folder in PurePosixPath(name).parents}
    loose = {
        name: file
        for name, file in images.items()
        if name.rsplit("/", 2)[0] not in filmed and not file.url.startswith(inside)
    }
    sources += crops.in_folders(listed.root, loose, settings)
    for name, file in listed.of_kind({".zip", *tables.FORMATS}).items():
        if _is_side_file(name, file, listed, inside, alone=alone):
            continue
        if suffix(name) != ".zip":
            context = {"timezone": settings.timezone}
            sources.append(Source(name, file.url, "table", (file,), context=context))
            continue
        try:
            sources += crops.in_zip(name, file, settings)
        except InputError as error:
            sources.append(Source(name, file.url, "zip", (file,), context={"fault": str(error)}))
    return sources


def _is_side_file(
    name: str, file: File, listed: _Input, data_sets: tuple[str, ...], *, alone: bool
) -> bool:
    if alone and not listed.is_folder:
        return _is_footage_csv(name)
    return (
        _is_footage_csv(name)
        or (suffix(name) in (".mat", ".zip") and file.url.startswith(data_sets))
        or (suffix(name) == ".mat" and "info" in name.split("/"))
        or tables.is_other_csv(file)
    )
