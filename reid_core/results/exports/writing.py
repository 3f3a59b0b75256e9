"""Writing tables as CSV, Parquet and NumPy files, with text that stays text."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import IO, Any, BinaryIO
from unicodedata import normalize

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import parquet

from reid_core.results.exports.time_formats import with_text_times

_FORMULA = r"\s*[=+\-@\t\r]"
_NUMBER = r"[+-]?\d+(\.\d+)?"
_DEVICES = r"(?i)(con|prn|aux|nul|com\d|lpt\d)(\.|$)"


def write_csv(frames: Iterable[pd.DataFrame], file: BinaryIO) -> None:
    """Write the pieces of one table. Text that a spreadsheet would run gets a leading quote."""
    for number, frame in enumerate(frames):
        cells = with_text_times(frame)
        for name, column in frame.items():
            if isinstance(column.dtype, pd.StringDtype):
                runs = column.str.match(_FORMULA) & ~column.str.fullmatch(_NUMBER)
                cells[name] = column.mask(runs, "'" + column)
        cells.to_csv(file, index=False, header=not number, lineterminator="\r\n")


def write_parquet(tables: Iterable[pa.Table], file: BinaryIO) -> None:
    """Write the pieces of one table, of which there is at least one."""
    rest = iter(tables)
    first = next(rest)
    with parquet.ParquetWriter(file, first.schema, compression="zstd") as writer:
        writer.write_table(first)
        for table in rest:
            writer.write_table(table)


def write_npy_header(file: IO[bytes], shape: tuple[int, int]) -> None:
    """Begin an ``.npy`` file, whose rows are to follow as little-endian float32."""
    header: Any = {"descr": "<f4", "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(file, header)


def file_names(names: Sequence[str]) -> list[str]:
    """A harmless file name for each name, all different even where letter case is ignored.

    >>> file_names(["door", "../x", "Hall", "hall"])
    ['door', '__x', 'Hall', 'hall~2']
    """
    uses: Counter[str] = Counter()
    safe = {}
    # A name that is harmless as it stands has the first claim to itself.
    for place in sorted(range(len(names)), key=lambda i: (_harmless(names[i]) != names[i], i)):
        name = _harmless(names[place])
        uses[folded := normalize("NFKD", name.casefold())] += 1
        safe[place] = name if uses[folded] == 1 else f"{name}~{uses[folded]}"
    return [safe[place] for place in range(len(names))]


def _harmless(name: str) -> str:
    name = re.sub(r"[^\w .-]|^[ .-]+", "_", name).encode()[:150].decode(errors="ignore")
    return f"_{name}" if re.match(_DEVICES, name) else name
