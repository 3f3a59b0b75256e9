"""What `reidnet export` writes where."""

from pathlib import Path, PurePosixPath

import pyarrow as pa

from reid_core._support.errors import InputError
from reid_core._support.private import atomic_file
from reid_core.results.exports.features import write_features
from reid_core.results.exports.mot import write_mot
from reid_core.results.exports.periods import ALWAYS, Period
from reid_core.results.exports.tables import TABLES, fitted
from reid_core.results.exports.writing import write_csv, write_parquet
from reid_core.results.snapshot import Snapshot

_FORMATS = dict.fromkeys(TABLES, (".csv", ".parquet")) | {"features": (".npz", ".parquet", ".csv")}


def export(snapshot: Snapshot, what: str, output: str, period: Period = ALWAYS) -> tuple[int, str]:
    """Write a file, or into a folder. Returns how many rows went where."""
    suffix = PurePosixPath(output).suffix.lower()
    if output.endswith("/") or Path(output).is_dir():
        suffix = ""
    if what == "mot":
        if suffix in (".txt", *_FORMATS["features"]):
            raise InputError(f"--what mot writes a file per camera, so {output} must be a folder.")
        return write_mot(snapshot, fitted(snapshot, period), output.rstrip("/")), output
    if not suffix:
        suffix = _FORMATS[what][0]
        output = f"{output.rstrip('/')}/{what}{suffix}"
    if suffix not in _FORMATS[what]:
        raise InputError(
            f"Cannot write {what} as {output}. End --output in {' or '.join(_FORMATS[what])}, "
            "or in / for a folder."
        )
    rows = fitted(snapshot, period) if what == "features" else TABLES[what](snapshot, period)
    with atomic_file(output) as file:
        if what == "features":
            write_features(snapshot, rows, file, suffix)
        elif suffix == ".csv":
            write_csv([rows], file)
        else:
            write_parquet([pa.Table.from_pandas(rows, preserve_index=False)], file)
    return len(rows), output
