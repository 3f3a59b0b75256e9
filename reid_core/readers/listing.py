"""The files of an input, and their bytes."""

import os
import re
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import IO, Any

from reid_core.errors import InputError
from reid_core.readers.source import File
from reid_core.store.files import filesystem, is_local

# Hidden files, editors' locks, and the folders that macOS, Windows and NAS boxes leave behind.
_STRAY = re.compile(r"[.~$].*|__MACOSX|@eaDir|#recycle|lost\+found|System Volume Information")


def is_stray(path: str) -> bool:
    """Whether any part of a relative path is hidden or the system's own."""
    return any(_STRAY.fullmatch(part) for part in path.split("/"))


def suffix(path: str) -> str:
    return PurePosixPath(path).suffix.lower()


def find_file(url: str) -> File | None:
    """The file at ``url``, if that is a file."""
    fs, path = filesystem(url)
    if is_local(url):
        return _local(path, os.stat(path)) if os.path.isfile(path) else None
    try:
        info = fs.info(path)
    except FileNotFoundError:
        return None
    return _remote(info) if info["type"] == "file" else None


def list_folder(url: str) -> dict[str, File]:
    """Every file below a folder by its relative path, in order, less strays and stores."""
    fs, root = filesystem(url)
    if is_local(url):
        if not os.path.isdir(root):
            raise InputError(f"There is no file or folder at {url}. Check the path.")
        return dict(sorted(_walk(root, "", frozenset())))
    found = {path[len(root) + 1 :]: info for path, info in fs.find(root, detail=True).items()}
    # On S3 an empty folder and a missing one are the same thing, but a bucket is there or not.
    if not found and not fs.exists(root.split("/")[0]):
        raise InputError(f"There is no bucket at {url}. Check the URL.")
    stores = tuple(p.removesuffix("zarr.json") for p in found if f"/{p}".endswith("/zarr.json"))
    return {
        path: _remote(info)
        for path, info in sorted(found.items())
        if not (is_stray(path) or path.startswith(stores))
    }


def open_file(url: str) -> IO[bytes]:
    fs, path = filesystem(url)
    stream: IO[bytes] = open(path, "rb") if is_local(url) else fs.open(path, "rb")  # noqa: SIM115
    return stream


def read_bytes(url: str) -> bytes:
    fs, path = filesystem(url)
    return bytes(fs.cat_file(path))


def _walk(folder: str, prefix: str, above: frozenset[str]) -> Iterator[tuple[str, File]]:
    real = os.path.realpath(folder)
    if real in above or os.path.exists(f"{folder}/zarr.json"):
        return
    with os.scandir(folder) as scan:
        entries = [entry for entry in scan if not is_stray(entry.name)]
    for entry in entries:
        try:
            if entry.is_dir():
                yield from _walk(entry.path, f"{prefix}{entry.name}/", above | {real})
            elif entry.is_file():
                yield prefix + entry.name, _local(f"{folder}/{entry.name}", entry.stat())
        except FileNotFoundError:  # a recorder rotated it away just now
            continue


def _local(path: str, stat: os.stat_result) -> File:
    stamp = f"{stat.st_size}-{stat.st_mtime_ns}-{stat.st_ctime_ns}"
    return File(path, stat.st_size, stat.st_mtime, stamp)


def _remote(info: dict[str, Any]) -> File:
    modified = info["LastModified"].timestamp()
    return File(f"s3://{info['name']}", info["size"], modified, f"{info['ETag']}-{info['size']}")
