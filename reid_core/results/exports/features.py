"""Features with their pseudo-labels, for training a network."""

import zipfile
from collections.abc import Iterator
from typing import BinaryIO

import numpy as np
import pandas as pd
import pyarrow as pa

from reid_core._support.types import Array
from reid_core.results.exports.tables import IDENTITIES, for_users
from reid_core.results.exports.writing import write_csv, write_npy_header, write_parquet
from reid_core.results.snapshot import Snapshot

_VALUES_AT_ONCE = 2**26  # Features are loaded 256 MB at a time.


def write_features(snapshot: Snapshot, rows: pd.DataFrame, file: BinaryIO, suffix: str) -> None:
    """Write the identities table with ``pseudo_label`` and the features, a block at a time."""
    table = for_users(snapshot, rows)[IDENTITIES]
    table["pseudo_label"] = pd.factorize(table["identity"], sort=True)[0]
    width = snapshot.model_dimensions
    size = _VALUES_AT_ONCE // max(width, 1)

    def blocks() -> Iterator[tuple[pd.DataFrame, Array]]:
        for first in range(0, max(len(rows), 1), size):
            yield table[first : first + size], snapshot.features(rows[first : first + size])

    if suffix == ".csv":
        write_csv((_with_columns(*block) for block in blocks()), file)
    elif suffix == ".parquet":
        write_parquet((_with_lists(*block) for block in blocks()), file)
    else:
        with zipfile.ZipFile(file, "w") as archive:
            for name, column in table.items():
                with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                    np.save(member, _plain(column), allow_pickle=False)
            with archive.open("features.npy", "w", force_zip64=True) as member:
                write_npy_header(member, (len(rows), width))
                for _, features in blocks():
                    member.write(features.astype("<f4", copy=False).tobytes())


def _with_columns(table: pd.DataFrame, features: Array) -> pd.DataFrame:
    return table.join(pd.DataFrame(features, table.index).add_prefix("f"))


def _with_lists(table: pd.DataFrame, features: Array) -> pa.Table:
    lists = pa.FixedSizeListArray.from_arrays(features.ravel(), max(features.shape[1], 1))
    return pa.Table.from_pandas(table, preserve_index=False).append_column("features", lists)


def _plain(column: pd.Series) -> Array:
    """A column that NumPy loads without pickle. Its dates are in UTC."""
    if isinstance(column.dtype, pd.DatetimeTZDtype):
        column = column.dt.tz_convert(None)
    text = isinstance(column.dtype, pd.StringDtype)
    return np.array(column.fillna("").tolist(), str) if text else np.asarray(column)
