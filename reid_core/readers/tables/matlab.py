"""MATLAB files up to version 7, such as ``pytorch_result.mat``: one matrix per column."""

import math
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from typing import IO

import numpy as np

from reid_core._support.errors import InputError, parsing
from reid_core.readers.packed import Allowance
from reid_core.readers.tables.format import LIST_COLUMNS, Columns

_PLAIN_KINDS = ("double", "single", "char", "logical")
_HDF5_BANNER = b"MATLAB 7.3"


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
        self._stream.seek(0)
        with _parsing():
            loaded = loadmat(self._stream, variable_names=headings)
        for heading in headings:
            if not isinstance(loaded.get(heading), np.ndarray):
                raise InputError(f"'{heading}' is missing or damaged. Save the file again.")
        return {heading: loaded[heading] for heading in headings}


def _parsing() -> AbstractContextManager[None]:
    """SciPy meets a damaged tag with whichever error its next line happens to raise."""
    from scipy.io.matlab import MatReadError

    damage = MatReadError, NotImplementedError, TypeError, LookupError, ArithmeticError
    return parsing("a MATLAB file of version 7 or lower", *damage, UnboundLocalError)
