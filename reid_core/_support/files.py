"""Paths and ``s3://`` URLs behind one interface: their files, and those files' bytes."""

import io
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import fsspec

from reid_core._support import s3
from reid_core._support.errors import FetchError, InputError

# Hidden and temporary files, and the folders that macOS, Windows and NAS boxes leave behind.
_STRAY = re.compile(
    r"[.~$].*|.*\.(tmp|temp|part)(\.\w+)?"
    r"|__MACOSX|@eaDir|#recycle|lost\+found|System Volume Information"
)


@dataclass(frozen=True)
class File:
    """A file as its listing shows it. ``stamp`` changes whenever the content may have."""

    url: str
    size: int
    modified: float
    stamp: str


def is_local(url: str) -> bool:
    """Whether it is a path, and not a URL."""
    return "://" not in url


def absolute(location: str | Path) -> str:
    """The one spelling of a path or URL, which means the same on every worker."""
    if not isinstance(location, str | os.PathLike) or "\0" in os.fspath(location):
        raise InputError(f"Locations are paths or s3:// URLs, not {location!r}.")
    url = os.fspath(location).removeprefix("file://")
    if is_local(url):
        return str(Path(os.path.expanduser(url)).resolve())
    if not url.startswith("s3://"):
        raise InputError(f"Locations are paths or s3:// URLs, not {url.split('://')[0]}://.")
    return url.rstrip("/")


def filesystem(url: str, **options: Any) -> tuple[Any, str]:
    """The fsspec file system of a path or URL, and the path within it."""
    if is_local(url):
        return fsspec.filesystem("file"), url
    # A cached listing would hide another process's commit.
    fs = fsspec.filesystem("s3", use_listings_cache=False, **options)
    return fs, url.removeprefix("s3://")


def exists(url: str) -> bool:
    """Whether there is a file or a folder at a path or URL."""
    fs, path = filesystem(url)
    return bool(fs.exists(path))


def is_stray(path: str) -> bool:
    """Whether any part of a relative path is hidden or the system's own."""
    return any(_STRAY.fullmatch(part) for part in path.split("/"))


def suffix(path: str) -> str:
    """A file name's ending in lower case, such as ``.mp4``."""
    stem, dot, ending = path.rpartition("/")[2].rpartition(".")  # `splitext` is four times slower.
    return dot + ending.lower() if stem else ""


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
        try:
            return dict(sorted(_walk(root, "", frozenset())))
        except PermissionError as error:
            raise _forbidden(error.filename) from None
    # On S3 an empty folder and a missing one are the same thing, but a bucket is there or not.
    try:
        listing = fs.find(root, detail=True)
    except FileNotFoundError:
        raise InputError(f"There is no bucket at {url}. Check the URL.") from None
    # The S3 console marks a folder with an empty object whose name ends in a slash.
    found = {
        path.removeprefix(f"{root}/"): info
        for path, info in listing.items()
        if not path.endswith("/")
    }
    stores = tuple(p.removesuffix("zarr.json") for p in found if f"/{p}".endswith("/zarr.json"))
    return {
        path: _remote(info)
        for path, info in sorted(found.items())
        if not (is_stray(path) or path.startswith(stores))
    }


def open_file(url: str) -> IO[bytes]:
    """A seekable stream, on which a failure of the disk or the network is a `FetchError`."""
    return io.BufferedReader(_Stream(url), 2**16)


def read_bytes(url: str) -> bytes:
    """A whole file. A failure of the disk or the network is a `FetchError`."""
    fs, path = filesystem(url)
    with _fetching(url):
        return bytes(fs.cat_file(path))


class _Stream(io.RawIOBase):
    def __init__(self, url: str) -> None:
        self._url = url
        self._file: Any = io.BytesIO()
        fs, path = filesystem(url)
        with _fetching(url):
            self._file = fs.open(path, "rb", block_size=4 * 2**20)

    def readinto(self, buffer: Any) -> int:
        with _fetching(self._url):
            return int(self._file.readinto(buffer))

    def seek(self, offset: int, whence: int = 0) -> int:
        return int(self._file.seek(offset, whence))

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def close(self) -> None:
        self._file.close()
        super().close()


@contextmanager
def _fetching(url: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if isinstance(error, PermissionError) and is_local(url):
            raise _forbidden(url) from None
        if s3.is_archived(error):
            raise InputError(
                f"{url} is archived in Glacier. Restore it, and the next run will read it."
            ) from None
        raise FetchError(f"Could not read {url}: {error}") from error


def _forbidden(path: str) -> InputError:
    return InputError(f"Reading {path} is not permitted. Change its permissions.")


def _walk(folder: str, prefix: str, above: frozenset[str]) -> Iterator[tuple[str, File]]:
    real = os.path.realpath(folder)
    if real in above or os.path.exists(f"{folder}/zarr.json"):
        return
    with os.scandir(folder) as scan:
        entries = [entry for entry in scan if not _STRAY.fullmatch(entry.name)]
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
