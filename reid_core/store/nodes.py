"""Small JSON documents, each kept as the attributes of a Zarr group."""

import json
import os
import shutil
import uuid
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

from reid_core._support.errors import InputError
from reid_core._support.files import filesystem, is_local


def group_metadata(attributes: Mapping[str, Any]) -> dict[str, Any]:
    return {"zarr_format": 3, "node_type": "group", "attributes": attributes}


class Nodes:
    """The groups below one URL. A reader sees a whole document or none."""

    def __init__(self, url: str) -> None:
        self.local = is_local(url)
        self.fs, self.root = filesystem(url)

    def read(self, path: str) -> dict[str, Any] | None:
        try:
            content = self.fs.cat_file(self._document(path))
        except (FileNotFoundError, NotADirectoryError):
            return None
        try:
            return dict(json.loads(content).get("attributes", {}))
        except (ValueError, AttributeError):
            raise InputError(f"{self._document(path)} is damaged. Restore a backup.") from None

    def write(self, path: str, attributes: Mapping[str, Any]) -> None:
        self._put(path, attributes, "overwrite")

    def create(self, path: str, attributes: Mapping[str, Any]) -> bool:
        """Write a document unless there is one. Of two that try at once, exactly one wins."""
        try:
            self._put(path, attributes, "create")
        except OSError:
            # Servers refuse in different ways, and refuse the retry of a write that succeeded.
            if (found := self.read(path)) is None:
                raise
            return bool(found == json.loads(json.dumps(attributes)))
        return True

    def children(self, path: str) -> list[str]:
        try:
            entries = self.fs.ls(f"{self.root}/{path}".rstrip("/"), detail=False)
        except FileNotFoundError:
            return []
        return [name for entry in entries if (name := entry.rstrip("/").rpartition("/")[2])]

    def numbers(self, path: str) -> list[int]:
        return sorted(int(name) for name in self.children(path) if name.isdecimal())

    def last(self, path: str) -> tuple[int, dict[str, Any]] | None:
        """The numbered child with the highest number, and its document."""
        while numbers := self.numbers(path):
            for number in reversed(numbers):
                if (found := self.read(f"{path}/{number}")) is not None:
                    return number, found
            if numbers == self.numbers(path):
                break
        return None

    def remove(self, paths: list[str]) -> None:
        """Remove groups, documents first, so that a half-removed one never looks whole."""
        if not self.local:
            for targets in ([*map(self._document, paths)], self._files_below(paths)):
                if targets:
                    self.fs.rm(targets)
            return
        _each(self._remove_folder, paths)

    def flush(self, paths: list[str]) -> None:
        """Make groups survive a power cut. S3 has done so by the time it answers."""
        if self.local:
            folders = [Path(self.root, path) for path in paths]
            _each(_sync, {e for f in folders for e in (*f.rglob("*"), f, f.parent)})

    def _remove_folder(self, path: str) -> None:
        Path(self._document(path)).unlink(missing_ok=True)
        with suppress(FileNotFoundError):
            shutil.rmtree(Path(self.root, path))

    def _files_below(self, paths: list[str]) -> list[str]:
        return [file for path in paths for file in self.fs.find(f"{self.root}/{path}/")]

    def _document(self, path: str) -> str:
        return "/".join(filter(None, (self.root, path, "zarr.json")))

    def _put(self, path: str, attributes: Mapping[str, Any], mode: str) -> None:
        content = json.dumps(group_metadata(attributes)).encode()
        if not self.local:
            self.fs.pipe_file(self._document(path), content, mode=mode)
            return
        target = Path(self._document(path))
        target.parent.mkdir(parents=True, exist_ok=True)
        draft = target.with_name(f"{uuid.uuid4().hex}.partial")
        try:
            draft.write_bytes(content)
            _sync(draft)
            (os.link if mode == "create" else os.replace)(draft, target)
        finally:
            draft.unlink(missing_ok=True)


def _each(action: Callable[[Any], None], items: Iterable[Any]) -> None:
    """Wait for the disk side by side."""
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(action, items))


def _sync(path: Path) -> None:
    if os.name == "posix":
        with suppress(FileNotFoundError):
            descriptor = os.open(path, os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)
