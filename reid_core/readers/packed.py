"""Compressed files, unpacked only as far as their own size warrants."""

import io
import math
import zipfile
from collections.abc import Sequence
from typing import IO, Any

from reid_core._support import limits
from reid_core._support.errors import InputError, parsing

_MAT = "a MATLAB file of version 7 or lower"


class Allowance:
    """The bytes that one file may unpack to."""

    def __init__(self, stream: IO[bytes]) -> None:
        most = max(limits.EXPANSION * stream.seek(0, io.SEEK_END), limits.BYTES_AT_ANY_EXPANSION)
        stream.seek(0)
        self.limit, self._spent = min(most, limits.BYTES_PER_FILE), 0

    def admit(self, rows: int, dimensions: int) -> None:
        """Check the shape of some features, and spend what it takes to describe their rows."""
        limits.check_shape(rows, dimensions)
        self.spend(rows * limits.BYTES_PER_ROW)

    def spend(self, size: int) -> None:
        self._spent += abs(size)
        remedy = "If the file is not damaged, split it or save it without compression."
        limits.check(self._spent, self.limit, "unpacked bytes", remedy)


def open_member(archive: zipfile.ZipFile, name: str) -> IO[bytes]:
    """A member that is stored or deflated: Python unpacks the other kinds without a bound."""
    if archive.getinfo(name).compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise InputError(
            f"{name} is not compressed with deflate, so its size cannot be held to a limit. "
            "Zip it again in the usual way."
        )
    return archive.open(name)


def load_mat(stream: IO[bytes], names: Sequence[str]) -> dict[str, Any]:
    """Some plain arrays of a MATLAB file. Those whose names end in ``_f`` are features."""
    from scipy.io import loadmat, whosmat
    from scipy.io.matlab import MatReadError

    # SciPy meets a damaged tag with whichever error its next line happens to raise.
    damage = MatReadError, NotImplementedError, TypeError, LookupError
    allowance = Allowance(stream)
    with parsing(_MAT, *damage):
        headers = whosmat(stream, chars_as_strings=False)
    for name, shape, kind in headers:
        if name not in names:
            continue
        if kind not in ("double", "single", "char", "logical") and "int" not in kind:
            raise InputError(
                f"'{name}' is a {kind} array, whose size cannot be held to a limit. "
                "Save it as a plain matrix."
            )
        if name.endswith("_f"):
            allowance.admit(shape[0], math.prod(shape[1:]))
        allowance.spend(math.prod(shape) * (8 if kind.endswith(("double", "64")) else 4))
    stream.seek(0)
    with parsing(_MAT, *damage):
        arrays: dict[str, Any] = loadmat(stream, variable_names=names)
    if missing := [name for name in names if name not in arrays]:
        raise InputError(f"'{missing[0]}' is missing; it needs {', '.join(names)}.")
    return arrays
