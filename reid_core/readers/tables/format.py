"""What a file format must provide for its files to be read as feature tables."""

from collections.abc import Iterable, Mapping, Sequence
from typing import IO, Any, Protocol

import numpy as np

from reid_core._support.errors import InputError
from reid_core._support.types import Array
from reid_core.tracklets.table import UNEVEN

Columns = dict[str, Any]
"""Arrays or series of equal length, under the names in `columns.SYNONYMS`."""

LIST_COLUMNS = ("box", "corners")
"""The columns, besides the features, with several numbers in each row."""


class TableFile(Protocol):
    """An open file. It knows its headings, and leaves their meaning to its caller."""

    headings: Sequence[str]

    def __init__(self, stream: IO[bytes]) -> None: ...

    def load(self, features: Sequence[str], others: Mapping[str, str]) -> Columns:
        """Read some columns, within the limits on their size.

        ``features`` are the headings that together make the (rows, dimensions) array "features".
        There may be none. ``others`` maps each further column's name to its heading.
        """
        ...


def stack(blocks: Iterable[Array]) -> Array:
    """(rows, dimensions) features, from blocks of rows."""
    found = list(blocks)
    if len({block.shape[1:] for block in found}) > 1:
        raise InputError(UNEVEN)
    return np.concatenate(found) if found else np.empty((0, 2))
