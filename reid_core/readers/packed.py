"""Compressed files, unpacked only as far as their own size warrants."""

import io
import zipfile
from contextlib import AbstractContextManager
from typing import IO

from reid_core._support import limits
from reid_core._support.errors import InputError, parsing

_ENCRYPTED = 1  # A bit of a zip member's flags.


class Allowance:
    """The bytes that one file may unpack to."""

    def __init__(self, stream: IO[bytes]) -> None:
        size = stream.seek(0, io.SEEK_END)
        stream.seek(0)
        most = max(limits.EXPANSION * size, limits.BYTES_AT_ANY_EXPANSION)
        self.limit = min(most, limits.BYTES_PER_FILE)
        self._spent = 0

    def admit(self, rows: int, dimensions: int) -> None:
        """Check the shape of some features, and spend what it takes to describe their rows."""
        limits.check_shape(rows, dimensions)
        self.spend(rows * limits.BYTES_PER_ROW)

    def spend(self, size: int) -> None:
        """Count bytes that are about to be unpacked, and refuse the file if they are too many."""
        self._spent += abs(size)
        remedy = "If the file is not damaged, split it or save it without compression."
        limits.check(self._spent, self.limit, "unpacked bytes", remedy)


def unzipping(kind: str) -> AbstractContextManager[None]:
    """`parsing`, for calls of `zipfile`, which takes a damaged header for a feature it lacks."""
    return parsing(kind, NotImplementedError)


def open_member(archive: zipfile.ZipFile, name: str) -> IO[bytes]:
    """A member that is stored or deflated: Python unpacks the other kinds without a bound."""
    member = archive.getinfo(name)
    if member.flag_bits & _ENCRYPTED:
        raise InputError(f"{name} is encrypted. Unpack it, or zip it again without a password.")
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise InputError(
            f"{name} is not compressed with deflate, so its size cannot be held to a limit. "
            "Zip it again in the usual way."
        )
    return archive.open(name)
