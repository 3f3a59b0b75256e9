"""MATLAB files up to version 7, such as ``pytorch_result.mat``: one matrix per column."""

import math
import struct
import zlib
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from typing import IO

import numpy as np

from reid_core._support.errors import InputError, parsing
from reid_core.readers.packed import Allowance
from reid_core.readers.tables.format import LIST_COLUMNS, Columns

_PLAIN_KINDS = ("double", "single", "char", "logical")
_HDF5_BANNER = b"MATLAB 7.3"

# From MathWorks' "MAT-File Format".
_BANNER_BYTES = 128
_COMPRESSED = 15
_COMPLEX = 0x800
_PLAIN_CLASSES = (4, *range(6, 16))  # Text, and the kinds of number.
_VALUE_TYPES = (*range(1, 8), 9, 12, 13, 16, 17, 18)
_TOP_BYTES = 2**12  # Holds all that comes before a matrix's values.


class MatlabFile:
    """A `TableFile`. Cell arrays, structures and sparse matrices are refused."""

    headings: Sequence[str]

    def __init__(self, stream: IO[bytes]) -> None:
        from scipy.io import whosmat

        self._stream = stream
        if stream.read(len(_HDF5_BANNER)) == _HDF5_BANNER:
            raise InputError(
                "It is of MATLAB's version 7.3 (HDF5), which is not read. Convert it in MATLAB: "
                "data = load('old.mat'); save('new.mat', '-struct', 'data', '-v7')"
            )
        self._allowance = Allowance(stream)
        with _parsing():
            self._headers = whosmat(stream, chars_as_strings=False)
        self.headings = [name for name, _, _ in self._headers]

    def load(self, features: Sequence[str], others: Mapping[str, str]) -> Columns:
        """Read the chosen matrices."""
        if len(features) > 1:
            raise InputError("It has no matrix 'features'. Give one, of rows by dimensions.")
        for heading, shape, _ in self._headers:
            if heading in features:
                self._allowance.admit(shape[0] if shape else 0, math.prod(shape[1:]))
            elif not features and heading == others.get("camera"):
                self._allowance.admit(math.prod(shape), 0)
        chosen = {"features": features[0], **others} if features else others
        matrices = self.matrices(list(chosen.values()))
        # MATLAB has no vectors, only matrices of one row or one column.
        return {
            name: matrices[heading]
            if name in ("features", *LIST_COLUMNS)
            else matrices[heading].ravel()
            for name, heading in chosen.items()
        }

    def matrices(self, headings: Sequence[str]) -> dict[str, np.ndarray]:
        """Some matrices by their headings, as they are stored."""
        from scipy.io import loadmat

        for heading, shape, kind in self._headers:
            if heading not in headings:
                continue
            if kind not in _PLAIN_KINDS and "int" not in kind:
                raise InputError(
                    f"'{heading}' is a {kind} array, whose size cannot be held to a limit. "
                    "Save it as a plain matrix."
                )
            self._allowance.spend(math.prod(shape) * (8 if kind.endswith(("double", "64")) else 4))
        with parsing("a MATLAB file of version 7 or lower"):
            _check_value_types(self._stream)
        self._stream.seek(0)
        with _parsing():
            loaded = loadmat(self._stream, variable_names=headings)
        for heading in headings:
            if not isinstance(loaded.get(heading), np.ndarray):
                raise InputError(f"'{heading}' is missing or damaged. Save the file again.")
        return {heading: loaded[heading] for heading in headings}


def _check_value_types(stream: IO[bytes]) -> None:
    """SciPy looks a matrix's type up unchecked, so a damaged one would crash the process.

    Each matrix is four tagged elements: its flags, its shape, its name and its values.
    """
    stream.seek(0)
    banner = stream.read(_BANNER_BYTES)
    if 0 in banner[:4]:  # Version 4 has no banner and no tags.
        return
    words = struct.Struct("<II" if banner.endswith(b"IM") else ">II")
    while tag := stream.read(words.size):
        kind, size = words.unpack(tag)
        end = stream.tell() + size
        top = stream.read(min(size, _TOP_BYTES))
        if kind == _COMPRESSED:
            top = zlib.decompressobj().decompress(top, _TOP_BYTES)[words.size :]
        flags, _ = words.unpack_from(top, words.size)
        if flags & 0xFF in _PLAIN_CLASSES:
            at = 2 * words.size
            for _element in ("shape", "name"):
                kind, size = words.unpack_from(top, at)
                is_small = kind >> 16  # Its size and its four bytes lie in the tag itself.
                at += words.size + (0 if is_small else -(-size // 8) * 8)
            if words.unpack_from(top, at)[0] & 0xFFFF not in _VALUE_TYPES or flags & _COMPLEX:
                raise ValueError("a matrix holds neither real numbers nor text")
        stream.seek(end)


def _parsing() -> AbstractContextManager[None]:
    """SciPy meets a damaged tag with whichever error its next line happens to raise."""
    from scipy.io.matlab import MatReadError

    damage = MatReadError, NotImplementedError, TypeError, LookupError, ArithmeticError
    return parsing("a MATLAB file of version 7 or lower", *damage, UnboundLocalError)
