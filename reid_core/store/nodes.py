"""Small JSON documents, each kept as the attributes of a Zarr group."""

import json
import os
import shutil
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from reid_core._support import s3
from reid_core._support.errors import InputError
from reid_core._support.files import filesystem, is_local
from reid_core._support.private import draft, make_folder, mode_within

T = TypeVar("T")
_WAITING_THREADS = 8  # They only wait for the disk or the network, so cores do not matter.


def group_metadata(attributes: Mapping[str, Any]) -> dict[str, Any]:
    """The content of a Zarr group's ``zarr.json``."""
    return {"zarr_format": 3, "node_type": "group", "attributes": attributes}


class Nodes:
    """The groups below one URL. A reader sees a whole document or none."""

    def __init__(self, url: str) -> None:
        self.local = is_local(url)
        self.fs, self.root = filesystem(url)

    def read(self, path: str) -> dict[str, Any] | None:
        """A group's document, or None if there is none."""
        try:
            content = self.fs.cat_file(self._document(path))
        except (FileNotFoundError, NotADirectoryError):
            return None
        try:
            return dict(json.loads(content).get("attributes", {}))
        except (ValueError, AttributeError):
            raise InputError(f"{self._document(path)} is damaged. Restore a backup.") from None

    def write(self, path: str, attributes: Mapping[str, Any]) -> None:
        """Write a group's document, in place of any that is there."""
        self._put(path, attributes, replace=True)

    def create(self, path: str, attributes: Mapping[str, Any]) -> bool:
        """Write a document unless there is one. Of two that try at once, exactly one wins."""
        try:
            self._put(path, attributes, replace=False)
        except OSError:
            # Servers refuse in different ways, and refuse the retry of a write that succeeded.
            if (found := self.read(path)) is None:
                raise
            return bool(found == json.loads(json.dumps(attributes)))
        return True

    def children(self, path: str) -> list[str]:
        """The names of the files and folders directly inside a group."""
        folder = f"{self.root}/{path}".rstrip("/")
        try:
            entries = [entry.rstrip("/") for entry in self.fs.ls(folder, detail=False)]
        except FileNotFoundError:
            return []
        # A folder that was made in the S3 console lists itself.
        return [entry.rpartition("/")[2] for entry in entries if entry != folder]

    def numbers(self, path: str) -> list[int]:
        """The children whose names are numbers, in order."""
        return sorted(int(name) for name in self.children(path) if name.isdecimal())

    def last(self, path: str) -> tuple[int, dict[str, Any]] | None:
        """The numbered child with the highest number, and its document."""
        while numbers := self.numbers(path):
            for number in reversed(numbers):
                if (found := self.read(f"{path}/{number}")) is not None:
                    return number, found
            # A writer may have replaced them all since we listed them.
            if numbers == self.numbers(path):
                break
        return None

    def remove(self, paths: list[str]) -> None:
        """Remove groups, or raise. Documents go first, so a half-removed one never looks whole."""
        if self.local:
            _each(self._remove_folder, paths)
        else:
            s3.delete(self.fs, [self._document(path) for path in paths])
            listings = _each(self._files_below, paths)
            s3.delete(self.fs, [file for listing in listings for file in listing])

    def flush(self, paths: list[str]) -> None:
        """Make groups survive a power cut. S3 has done so by the time it answers."""
        if self.local:
            entries: set[Path] = set()
            for path in paths:
                folder = Path(self.root, path)
                entries.update(folder.rglob("*"), (folder, folder.parent))
            _each(_sync, entries)

    def _remove_folder(self, path: str) -> None:
        Path(self._document(path)).unlink(missing_ok=True)
        with suppress(FileNotFoundError):
            shutil.rmtree(Path(self.root, path))

    def _files_below(self, path: str) -> list[str]:
        return list(self.fs.find(f"{self.root}/{path}/"))

    def _document(self, path: str) -> str:
        return "/".join(filter(None, (self.root, path, "zarr.json")))

    def _put(self, path: str, attributes: Mapping[str, Any], *, replace: bool) -> None:
        content = json.dumps(group_metadata(attributes)).encode()
        if self.local:
            self._put_on_disk(Path(self._document(path)), content, replace=replace)
        elif replace:
            self.fs.pipe_file(self._document(path), content)
        else:
            s3.create(self.fs, self._document(path), content)

    def _put_on_disk(self, target: Path, content: bytes, *, replace: bool) -> None:
        mode = mode_within(self.root)
        make_folder(target.parent, mode)
        with draft(target.parent, mode & mode_within(target)) as (path, file):
            file.write(content)
            file.close()
            _sync(path)
            if replace:
                os.replace(path, target)
            else:
                os.link(path, target)  # Unlike renaming, it fails if the target exists.


def _each(action: Callable[[Any], T], items: Iterable[Any]) -> list[T]:
    """Wait for the disk or the network side by side."""
    with ThreadPoolExecutor(_WAITING_THREADS) as pool:
        return list(pool.map(action, items))


def _sync(path: Path) -> None:
    if os.name == "posix":
        with suppress(FileNotFoundError):
            descriptor = os.open(path, os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)
