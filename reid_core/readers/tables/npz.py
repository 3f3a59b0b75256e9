"""NumPy's ``.npz``: one array per column."""

import io
import math
import zipfile
from collections.abc import Mapping, Sequence
from tokenize import TokenError
from typing import IO

from numpy.lib import format as npy

from reid_core._support.errors import InputError, parsing
from reid_core.readers.packed import Allowance, open_member, unzipping
from reid_core.readers.tables.format import LIST_COLUMNS, Columns
from reid_core.tracklets.table import check_column

_KIND = "a NumPy archive"
_HEADER_BYTES = 2**14  # NumPy itself refuses a header of more than 10,000.


class NpzFile:
    """A `TableFile`. Every array's header is checked before any array is unpacked."""

    headings: Sequence[str]

    def __init__(self, stream: IO[bytes]) -> None:
        self._allowance = Allowance(stream)
        with unzipping(_KIND):
            self._archive = zipfile.ZipFile(stream)
        self._members = {name.removesuffix(".npy"): name for name in self._archive.namelist()}
        self.headings = list(self._members)

    def load(self, features: Sequence[str], others: Mapping[str, str]) -> Columns:
        """Read the chosen arrays."""
        if len(features) > 1:
            raise InputError("It has no array 'features'. Give one, of rows by dimensions.")
        chosen = {"features": features[0], **others} if features else others
        headers = {name: self._header(heading) for name, heading in chosen.items()}
        if features:
            count, *rest = headers["features"][0] or (0,)
            self._allowance.admit(count, math.prod(rest))
            for name in sorted(others.keys() - set(LIST_COLUMNS)):
                check_column(name, headers[name][0], count)
        else:
            self._allowance.admit(max(math.prod(shape) for shape, _ in headers.values()), 0)
        for shape, item_size in headers.values():
            self._allowance.spend(math.prod(shape) * item_size)
        columns = {}
        for name, heading in chosen.items():
            with unzipping(_KIND), open_member(self._archive, self._members[heading]) as member:
                columns[name] = npy.read_array(member, allow_pickle=False)
        return columns

    def _header(self, heading: str) -> tuple[tuple[int, ...], int]:
        with unzipping(_KIND), open_member(self._archive, self._members[heading]) as member:
            return read_header(member, f"'{heading}'")


def read_header(stream: IO[bytes], name: str) -> tuple[tuple[int, ...], int]:
    """The shape of a ``.npy`` array, and the bytes of each of its values."""
    top = io.BytesIO(stream.read(_HEADER_BYTES))
    # The header is Python text, and NumPy lets the errors of Python's own parser through.
    with parsing("a NumPy array", SyntaxError, TokenError, TypeError):
        is_old = npy.read_magic(top) == (1, 0)
        shape, _, dtype = (npy.read_array_header_1_0 if is_old else npy.read_array_header_2_0)(top)
    if dtype.hasobject:
        raise InputError(
            f"{name} holds Python objects, which are unsafe to load. "
            "Save it as numbers or text, for example with .astype(str)."
        )
    return shape, dtype.itemsize
