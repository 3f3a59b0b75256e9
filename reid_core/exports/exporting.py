"""What `reidnet export` writes where."""

from pathlib import Path, PurePosixPath

import pyarrow as pa

from reid_core.errors import InputError
from reid_core.exports.features import write_features
from reid_core.exports.mot import write_mot
from reid_core.exports.periods import ALWAYS, Period
from reid_core.exports.tables import TABLES, fitted
from reid_core.exports.writing import whole, write_csv, write_parquet
from reid_core.store.snapshot import Snapshot

_FORMATS = dict.fromkeys(TABLES, (".csv", ".parquet")) | {"features": (".npz", ".parquet", ".csv")}


def export(site: Snapshot, what: str, output: str, period: Period = ALWAYS) -> tuple[int, str]:
    """Write a file, or into a folder. Returns how many rows went where."""
    suffix = PurePosixPath(output).suffix.lower()
    if output.endswith("/") or Path(output).is_dir():
        suffix = ""
    if what == "mot":
        if suffix in (".txt", *_FORMATS["features"]):
            raise InputError(f"--what mot writes a file per camera, so {output} must be a folder.")
        return write_mot(site, fitted(site, period), output.rstrip("/")), output
    if not suffix:
        suffix = _FORMATS[what][0]
        output = f"{output.rstrip('/')}/{what}{suffix}"
    if suffix not in _FORMATS[what]:
        raise InputError(
            f"Cannot write {what} as {output}. End --output in {' or '.join(_FORMATS[what])}, "
            "or in / for a folder."
        )
    rows = fitted(site, period) if what == "features" else TABLES[what](site, period)
    with whole(output) as file:
        if what == "features":
            write_features(site, rows, file, suffix)
        elif suffix == ".csv":
            write_csv([rows], file)
        else:
            write_parquet([pa.Table.from_pandas(rows, preserve_index=False)], file)
    return len(rows), output
