"""The files in one of a run's inputs."""

import os
import posixpath
from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from reid_core._support.files import File, absolute, find_file, is_stray, list_folder, suffix
from reid_core.readers import datasets

_IMAGES = "jpg jpeg jfif png bmp webp tif tiff gif ppm pgm avif"
_VIDEOS = "mp4 m4v mov mkv avi webm ts mts m2ts mpg mpeg wmv asf flv 3gp dav h264 264 h265 265 hevc"
IMAGE_SUFFIXES = {f".{kind}" for kind in _IMAGES.split()}
VIDEO_SUFFIXES = {f".{kind}" for kind in _VIDEOS.split()}


@dataclass(frozen=True)
class Listing:
    """All the files of a folder, or the one file that was named.

    Attributes
    ----------
    root : the URL of the folder, or of the folder that holds the named file.
    files : the files, by their path below ``root``.
    is_folder : whether a folder was named.
    is_only_input : whether the run has no other input.
    known_cameras : the cameras that the store already has.
    """

    root: str
    files: Mapping[str, File]
    is_folder: bool
    is_only_input: bool = False
    known_cameras: Collection[str] = ()

    @classmethod
    def of(cls, location: str) -> "Listing":
        """List a path or URL."""
        url = absolute(location)
        if not (file := find_file(url)):
            return cls(url, list_folder(url), True)
        # A link goes by its own name and folder, as it does in a listing, and not by its target's.
        folder, name = os.path.split(location)
        root = absolute(folder or ".")
        file = find_file(f"{root}/{name}") or file
        return cls(root, {} if is_stray(name) else {name: file}, False)

    def with_suffix(self, suffixes: Collection[str]) -> dict[str, File]:
        """The files whose lower-case suffix, such as ".mp4", is one of these, in order."""
        names = [
            name for ending in self._by_suffix.keys() & suffixes for name in self._by_suffix[ending]
        ]
        return {name: self.files[name] for name in sorted(names)}

    @cached_property
    def _by_suffix(self) -> dict[str, list[str]]:
        names = defaultdict(list)
        for name in self.files:
            names[suffix(name)].append(name)
        return names

    def look_up(self, name: str) -> File | None:
        """The file at a path below ``root``, which may lie beside a file that was named."""
        return self.files.get(name) if self.is_folder else find_file(f"{self.root}/{name}")

    def from_above(self) -> "Listing":
        """The same files, as a listing of the folder above would name them."""
        root, folder = posixpath.split(self.root)
        files = {f"{folder}/{name}": file for name, file in self.files.items()}
        return replace(self, root=root, files=files)

    def is_one_camera(self) -> bool:
        """Whether it is a folder with videos, or tracklets' folders, directly inside."""
        if videos := self.with_suffix(VIDEO_SUFFIXES):
            return self.is_folder and any("/" not in name for name in videos)
        return {name.count("/") for name in self.images} == {1} and not self.sequences

    @cached_property
    def sequences(self) -> dict[str, File]:
        """Each MOTChallenge ``seqinfo.ini``, by the path of its folder; "" is ``root``."""
        found = (
            (*posixpath.split(name), file) for name, file in self.with_suffix({".ini"}).items()
        )
        return {folder: file for folder, name, file in found if name.lower() == "seqinfo.ini"}

    @cached_property
    def images(self) -> dict[str, File]:
        """The images of a folder. A single image is no input."""
        return self.with_suffix(IMAGE_SUFFIXES) if self.is_folder else {}

    @cached_property
    def published(self) -> list[datasets.Crops]:
        """The tracklets of any published data set among its images."""
        return datasets.published((file.url for file in self.images.values()), f"{self.root}/")

    @cached_property
    def published_roots(self) -> tuple[str, ...]:
        """The folders of those data sets, which also hold their own tables and spare images."""
        return tuple({crops.root for crops in self.published if crops.name and crops.name.folder})
