"""Paths and ``s3://`` URLs, behind one file system interface."""

from pathlib import Path
from typing import Any

import fsspec

from reid_core.errors import InputError


def is_local(url: str) -> bool:
    return "://" not in url


def absolute(location: str | Path) -> str:
    """The one spelling of a path or URL, which means the same on every worker."""
    url = str(location).removeprefix("file://")
    if is_local(url):
        return str(Path(url).expanduser().resolve())
    if not url.startswith("s3://"):
        raise InputError(f"Locations are paths or s3:// URLs, not {url.split('://')[0]}://.")
    return url.rstrip("/")


def filesystem(url: str, **options: Any) -> tuple[Any, str]:
    """The fsspec file system of a path or URL, and the path within it."""
    if is_local(url):
        return fsspec.filesystem("file", auto_mkdir=True), url
    # A cached listing would hide another process's commit.
    fs = fsspec.filesystem("s3", use_listings_cache=False, **options)
    return fs, url.removeprefix("s3://")


def exists(url: str) -> bool:
    fs, path = filesystem(url)
    return bool(fs.exists(path))
