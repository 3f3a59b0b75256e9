"""Parquet, with the features as one column of lists or as numbered columns."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import IO, Any

import numpy as np
import pandas as pd
import pyarrow as pa

from reid_core._support.errors import InputError, parsing
from reid_core._support.types import Array
from reid_core.readers.packed import Allowance
from reid_core.readers.tables.format import LIST_COLUMNS, Columns, stack
from reid_core.tracklets.table import UNEVEN

# Rows unpacked at once: enough to hide Arrow's cost per call, and a few megabytes of memory.
_FEATURE_ROWS = 4096
_OTHER_ROWS = 2**16
_NAMES = ("camera", "tracklet", "label", "clock")


class ParquetFile:
    """A `TableFile`. Sizes come from the footer, and are checked before anything is unpacked."""

    headings: Sequence[str]

    def __init__(self, stream: IO[bytes]) -> None:
        from pyarrow import parquet

        self._allowance = Allowance(stream)
        self._chunks = defaultdict(list)
        with _parsing():
            self._file = parquet.ParquetFile(stream)
            self._schema = self._file.schema_arrow
            self.headings = self._schema.names
            groups = map(self._file.metadata.row_group, range(self._file.num_row_groups))
            chunks = [group.column(at) for group in groups for at in range(group.num_columns)]
            paths = [chunk.path_in_schema for chunk in chunks]
        headings = set(self.headings)
        for path, chunk in zip(paths, chunks, strict=True):
            self._chunks[path if path in headings else path.split(".")[0]].append(chunk)

    def load(self, features: Sequence[str], others: Mapping[str, str]) -> Columns:
        """Read the chosen columns."""
        columns: Columns = {}
        if features:
            columns["features"] = self._features(features)
        else:
            self._allowance.admit(self._file.metadata.num_rows, 0)
        for name, heading in others.items():
            if name not in LIST_COLUMNS:
                columns[name] = self._column(name, heading)
            elif self._holds_lists_of_numbers(heading):
                columns[name] = self._boxes(heading)
        return columns

    def _holds_lists_of_numbers(self, heading: str) -> bool:
        kind = self._schema.field(heading).type
        return pa.types.is_nested(kind) and _is_number(getattr(kind, "value_type", pa.null()))

    def _features(self, headings: Sequence[str]) -> Array:
        if len(headings) == 1:
            are_numbers = self._holds_lists_of_numbers(headings[0])
        else:
            are_numbers = all(_is_number(self._schema.field(each).type) for each in headings)
        if not are_numbers:
            raise InputError(
                "'features' must be a column of lists of numbers, or columns of numbers."
            )
        count = self._file.metadata.num_rows
        values = sum(chunk.num_values for heading in headings for chunk in self._chunks[heading])
        self._allowance.admit(count, values // max(count, 1))
        self._spend_on_numbers(headings)
        return stack(map(_block, self._batches(_FEATURE_ROWS, headings)))

    def _boxes(self, heading: str) -> Array:
        """(rows, 4), with NaN in the rows that have not four numbers."""
        self._spend_on_numbers([heading])
        blocks = [np.empty((0, 4))]
        for batch in self._batches(_OTHER_ROWS, [heading]):
            is_box = batch[0].value_lengths().fill_null(0).to_numpy() == 4
            blocks.append(np.full((len(batch), 4), np.nan))
            blocks[-1][is_box] = batch[0].filter(is_box).flatten().to_numpy(False).reshape(-1, 4)
        return np.concatenate(blocks)

    def _column(self, name: str, heading: str) -> pd.Series:
        """Read in steps: a value stored once may fill its whole chunk, and stand in every row."""
        kind = self._schema.field(heading).type
        if pa.types.is_nested(kind):
            raise InputError(f"'{name}' holds lists or records. Give one value per row.")
        kind = kind.value_type if pa.types.is_dictionary(kind) else kind
        # As floats, which is what a missing value would make them, long ids would lose digits.
        if pa.types.is_integer(kind) and name in _NAMES:
            kind = pa.string()
        largest = max([1, *(chunk.total_uncompressed_size for chunk in self._chunks[heading])])
        self._allowance.spend(largest)
        pieces = []
        for batch in self._batches(min(self._allowance.limit // largest, _OTHER_ROWS), [heading]):
            with _parsing():
                pieces.append(batch[0].cast(kind))
                pieces[-1].validate(full=True)
            self._allowance.spend(pieces[-1].nbytes)
        with _parsing():
            return pa.chunked_array(pieces, kind).to_pandas()

    def _spend_on_numbers(self, headings: Sequence[str]) -> None:
        for heading in headings:
            for chunk in self._chunks[heading]:
                self._allowance.spend(max(4 * chunk.num_values, chunk.total_uncompressed_size))

    def _batches(self, rows: int, headings: Sequence[str]) -> Iterator[Any]:
        with _parsing():
            yield from self._file.iter_batches(rows, columns=list(headings))


def _parsing() -> AbstractContextManager[None]:
    return parsing("Parquet", pa.ArrowNotImplementedError, pa.ArrowTypeError, pa.ArrowKeyError)


def _is_number(kind: pa.DataType) -> bool:
    return bool(pa.types.is_floating(kind) or pa.types.is_integer(kind))


def _block(batch: Any) -> Array:
    """(rows, dimensions), from a batch of numbered columns or of one column of lists."""
    if batch.num_columns > 1:
        return np.column_stack([column.to_numpy(False) for column in batch.columns])
    lengths = batch[0].value_lengths().fill_null(0).to_numpy()
    if lengths.min() != lengths.max():
        raise InputError(UNEVEN)
    return np.asarray(batch[0].flatten().to_numpy(False).reshape(len(batch), lengths[0]))
