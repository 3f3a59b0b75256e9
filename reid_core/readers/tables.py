"""Feature tables: ``.npz``, Parquet, CSV and ``pytorch_result.mat``."""

import io
import math
import re
import zipfile
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import IO, Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.lib import format as npy
from numpy.typing import NDArray

from reid_core._support import limits
from reid_core._support.errors import InputError, parsing
from reid_core._support.files import File, open_file, suffix
from reid_core.readers import sheets
from reid_core.readers.clocks import is_footage_csv
from reid_core.readers.listing import Listing
from reid_core.readers.packed import Allowance, load_mat, open_member
from reid_core.readers.source import Context, Source
from reid_core.settings import Settings
from reid_core.tracklets.table import BOX_COLUMNS, INPUT_COLUMNS, UNEVEN, Tracklets, check_column

Columns = dict[str, Any]
_READ = ("features", "thumbnail", "box", *INPUT_COLUMNS)


class TableContext(Context):
    """The time zone of dates that name none."""

    timezone: str


@dataclass(frozen=True)
class Table(Source):
    """One file of ready-made features."""

    context: TableContext

    @classmethod
    def find(cls, listings: Sequence[Listing], settings: Settings) -> Iterator[Source]:
        """A source for each file with a table's suffix, less those that serve something else."""
        for listing in listings:
            for name, file in listing.with_suffix(FORMATS).items():
                if not _is_side_file(name, file, listing):
                    yield cls(name, file.url, (file,), TableContext(timezone=settings.timezone))

    def read(self, settings: Settings, threads: int) -> Tracklets:
        """Parse the file by its suffix."""
        kind, reader = FORMATS[suffix(self.url)]
        limits.check(self.files[0].size, limits.BYTES_PER_FILE, "bytes", "Split the file.")
        with open_file(self.url) as stream, parsing(kind):
            return Tracklets.from_columns(reader(stream), timezone=settings.timezone)


def _is_side_file(name: str, file: File, listing: Listing) -> bool:
    if is_footage_csv(name):
        return True
    if listing.is_only_input and not listing.is_folder:
        return False
    if suffix(name) == ".mat":
        return file.url.startswith(listing.published_roots) or "info" in name.split("/")
    return is_other_csv(file)


def is_other_csv(file: File) -> bool:
    """Whether a file is a CSV of something else, such as labels or tracks, by its first lines."""
    if suffix(file.url) not in (".csv", ".tsv"):
        return False
    try:
        with open_file(file.url) as stream:
            rows = sheets.first_rows(stream)
    except InputError:  # Its reader will say so, and it will be set aside.
        return False
    if header := next((row for row in rows if "camera" in row), None):
        return not _feature_names(header)
    # An empty table, or one without its header, is to be reported and not passed over.
    return bool(rows) and not any(len(row) > 32 or {"features", "f1"} & set(row) for row in rows)


def _feature_names(names: Sequence[str]) -> list[str]:
    """``features``, or else the longest run of numbered columns such as f0, f1, ..., in order."""
    if "features" in names:
        return ["features"]
    runs = defaultdict(list)
    for name in names:
        if numbered := re.fullmatch(r"(\D*)(\d{1,6})", name):
            runs[numbered[1]].append((int(numbered[2]), name))
    corners = ("x", "y") if "x" in runs and "y" in runs else ()
    for prefix in (*corners, "box", "bbox"):
        runs.pop(prefix, None)
    run = sorted(runs[max(runs, key=lambda prefix: len(runs[prefix]), default="")])
    return [name for _, name in run] if len(run) >= 2 and run[0][0] <= 1 else []


def _required_feature_names(names: Sequence[str]) -> list[str]:
    if found := _feature_names(names):
        limits.check_shape(0, len(found))
        return found
    raise InputError(
        "It has no features. Give a column 'features' of lists, or numbered columns f0, f1, ...; "
        f"found {', '.join(names[:12])}."
    )


def _npz(stream: IO[bytes]) -> Columns:
    allowance = Allowance(stream)
    with zipfile.ZipFile(stream) as archive:
        typed = archive.namelist()
        names = sheets.column_names([name.removesuffix(".npy") for name in typed], _READ)
        members = {name: member for name, member in zip(names, typed, strict=True) if name in _READ}
        headers = {name: _npy_header(archive, member) for name, member in members.items()}
        if "features" in headers:
            count, *rest = headers["features"][0] or (0,)
            allowance.admit(count, math.prod(rest))
            for name in sorted(headers.keys() - {"features", "box"}):
                check_column(name, headers[name][0], count)
        allowance.spend(sum(abs(math.prod(shape)) * size for shape, size in headers.values()))
        columns: Columns = dict.fromkeys(names)
        for name, member in members.items():
            with open_member(archive, member) as array:
                columns[name] = npy.read_array(array, allow_pickle=False)
    return columns


def _npy_header(archive: zipfile.ZipFile, member: str) -> tuple[tuple[int, ...], int]:
    """An array's shape, and the bytes of each value."""
    with open_member(archive, member) as array:
        top = io.BytesIO(array.read(2**14))
    old = npy.read_magic(top) == (1, 0)
    shape, _, dtype = (npy.read_array_header_1_0 if old else npy.read_array_header_2_0)(top)
    if dtype.hasobject:
        raise InputError(
            f"'{member.removesuffix('.npy')}' holds Python objects, which are unsafe to load. "
            "Save it as numbers or text, for example with .astype(str)."
        )
    return shape, dtype.itemsize


def _parquet(stream: IO[bytes]) -> Columns:
    from pyarrow import parquet

    allowance, file = Allowance(stream), parquet.ParquetFile(stream)
    schema, count = file.schema_arrow, file.metadata.num_rows
    headings = dict(zip(sheets.column_names(schema.names, _READ), schema.names, strict=True))
    wanted = [headings[name] for name in _required_feature_names(list(headings))]
    chunks = defaultdict(list)
    for group in map(file.metadata.row_group, range(file.num_row_groups)):
        for chunk in map(group.column, range(group.num_columns)):
            path = chunk.path_in_schema
            chunks[path if schema.get_field_index(path) >= 0 else path.split(".")[0]].append(chunk)
    numbers = [chunk for heading in wanted for chunk in chunks[heading]]
    kinds = [schema.field(heading).type for heading in wanted]
    if len(wanted) == 1:
        kinds = [getattr(kinds[0], "value_type", pa.null())]
    if not all(pa.types.is_floating(kind) or pa.types.is_integer(kind) for kind in kinds):
        raise InputError("'features' must be a column of lists of numbers, or columns of numbers.")
    allowance.admit(count, sum(chunk.num_values for chunk in numbers) // max(count, 1))
    allowance.spend(sum(max(4 * c.num_values, c.total_uncompressed_size) for c in numbers))

    def block(batch: Any) -> NDArray[Any]:
        if len(wanted) > 1:
            return np.column_stack([batch[name].to_numpy(False) for name in wanted])
        lengths = batch[0].value_lengths().fill_null(0).to_numpy()
        if lengths.min() != lengths.max():
            raise InputError(UNEVEN)
        return np.asarray(batch[0].flatten().to_numpy(False).reshape(len(batch), lengths[0]))

    columns: Columns = {"features": _stack(map(block, file.iter_batches(4096, columns=wanted)))}
    for name in sorted(headings.keys() & {"thumbnail", *INPUT_COLUMNS}):
        largest = max([1, *(chunk.total_uncompressed_size for chunk in chunks[headings[name]])])
        columns[name] = _parquet_column(file, name, headings[name], largest, allowance)
    return columns


def _parquet_column(
    file: Any, name: str, heading: str, largest: int, allowance: Allowance
) -> pd.Series:
    """Read in steps: a value stored once may fill the ``largest`` chunk, and stand in every row."""
    kind = file.schema_arrow.field(heading).type
    if pa.types.is_nested(kind):
        raise InputError(f"'{name}' holds lists or records. Give one value per row.")
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    # As floats, which is what a missing value would make them, long ids would lose digits.
    if pa.types.is_integer(kind) and name not in ("start", "end"):
        kind = pa.string()
    allowance.spend(largest)
    pieces = []
    for batch in file.iter_batches(min(allowance.limit // largest, 2**16), columns=[heading]):
        pieces.append(batch[0].cast(kind))
        allowance.spend(pieces[-1].nbytes)
    return pa.chunked_array(pieces, kind).to_pandas()


def _csv(stream: IO[bytes]) -> Columns:
    rows = sheets.read_rows(stream, ["camera"], _READ)
    _, names = next(rows)
    position = {name: index for index, name in enumerate(names)}
    numbers = [position[name] for name in _required_feature_names(names)]
    others = [name for name in INPUT_COLUMNS if name in position]
    described, comma = [], False

    def vectors() -> Iterator[NDArray[Any]]:
        nonlocal comma
        for line, cells in rows:
            described.append((line, [cells[position[name]] for name in others]))
            values = [cells[index] for index in numbers]
            if len(numbers) == 1:
                values = values[0].strip(" []()").replace(",", " ").replace(";", " ").split()
            limits.check_shape(len(described), len(values))
            try:
                vector = np.array(values, np.float64)
            except ValueError:
                comma = comma or any("," in value for value in values)
                vector = np.array([_number(value, line) for value in values])
            peak = np.abs(vector).max(initial=0)
            if not 0 < peak < np.inf:
                raise InputError(
                    f"The features on line {line} hold NaN, infinity or only zeros. "
                    "Remove the line or embed it again."
                )
            yield vector[None].astype(np.float32 if 1e-30 < peak < 1e30 else np.float64)

    columns: Columns = {"features": _stack(vectors())}
    sheet = sheets.to_frame(described, others)
    sheets.require_values(sheet, "camera")
    for name, column in sheet.items():
        if name in ("start", "end", *BOX_COLUMNS):
            columns[name] = sheets.times(column, decimal_comma=comma)
        else:
            columns[name] = sheets.ids(column)
    if "start" in columns:
        _refuse_day_counts(columns["start"])
    return columns


def _refuse_day_counts(starts: pd.Series) -> None:
    """A spreadsheet may save 31 January 2024, 09:00:05 as 45322.37505787."""
    starts = starts[starts != ""]
    if starts.str.fullmatch(r"[45]\d{4}(\.\d+)?").all() and starts.str.len().max() > 11:
        days = starts.astype(float)
        if days.max() - days.min() < 100:
            raise InputError(
                f"Line {starts.index[0]} has the start {starts.iloc[0]}, which may be a "
                "spreadsheet's count of days. Write times as 2024-01-31 09:00:00, or round seconds "
                "to three decimals."
            )


def _number(text: str, line: int) -> float:
    try:
        return float(text.replace(",", ".").replace("\u2212", "-"))
    except ValueError:
        found = f"{text[:40]!r}" if text.strip() else "nothing"
        raise InputError(
            f"Line {line} has {found} where a feature should be. Give a number such as -0.25, "
            "or remove the line."
        ) from None


def _stack(blocks: Iterable[NDArray[Any]]) -> NDArray[Any]:
    found = list(blocks)
    if len({block.shape[1] for block in found}) > 1:
        raise InputError(UNEVEN)
    return np.concatenate(found) if found else np.empty((0, 2))


def _mat(stream: IO[bytes]) -> Columns:
    """The export of layumi's Person_reID_baseline_pytorch."""
    wanted = [f"{split}_{part}" for split in ("query", "gallery") for part in ("f", "cam", "label")]
    arrays = load_mat(stream, wanted)
    parts = []
    for split in ("query", "gallery"):
        cameras, labels = arrays[f"{split}_cam"].ravel(), arrays[f"{split}_label"].ravel()
        if not len(cameras) == len(labels) == len(arrays[f"{split}_f"]):
            raise InputError(f"{split}_f, {split}_cam and {split}_label differ in length.")
        parts.append(pd.DataFrame({"camera": cameras, "label": labels, "split": split}))
    rows = pd.concat(parts, ignore_index=True)
    # Market's distractors are labelled 0; where people are counted from 0, that one has queries.
    rows["distractor"] = (rows["label"] == 0) & ~(parts[0]["label"] == 0).any()
    return {"features": _stack([arrays["query_f"], arrays["gallery_f"]]), **rows}


FORMATS: dict[str, tuple[str, Callable[[IO[bytes]], Columns]]] = {
    ".npz": ("a NumPy archive", _npz),
    ".parquet": ("Parquet", _parquet),
    ".pq": ("Parquet", _parquet),
    ".csv": ("CSV", _csv),
    ".tsv": ("CSV", _csv),
    ".mat": ("a MATLAB file of version 7 or lower", _mat),
}
