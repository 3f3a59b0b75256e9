"""Feature tables: ``.npz``, Parquet, CSV and ``pytorch_result.mat``."""

import math
import re
import zipfile
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import IO, Any

import numpy as np
import pandas as pd
from numpy.lib import format as npy
from numpy.typing import NDArray

from reid_core import limits
from reid_core.errors import InputError, parsing
from reid_core.files import File, open_file, suffix
from reid_core.readers import sheets
from reid_core.readers.source import Source
from reid_core.settings import Settings
from reid_core.tracklets import COLUMNS, Tracklets

Columns = dict[str, Any]


def read(source: Source, settings: Settings) -> Tracklets:
    kind, reader = FORMATS[suffix(source.url)]
    limits.check(source.files[0].size, limits.BYTES_PER_FILE, "bytes", "Split the file.")
    with open_file(source.url) as stream, parsing(kind):
        columns = reader(stream)
    return Tracklets.from_columns(columns, timezone=settings.timezone)


def is_other_csv(file: File) -> bool:
    """Whether a file is a CSV of something else, such as labels or tracks, by its first lines."""
    if suffix(file.url) not in (".csv", ".tsv"):
        return False
    with open_file(file.url) as stream:
        lines = stream.read(2**16).replace(b"\0", b"").decode(errors="replace").splitlines()[:30]
    rows = [[sheets.column_name(cell) for cell in re.split("[,;\t|]", line)] for line in lines]
    if header := next((row for row in rows if "camera" in row), None):
        return not _feature_names(header)
    # An empty table, or one without its header, is to be reported and not passed over.
    return bool(rows) and not any(len(row) > 32 or {"features", "f1"} & set(row) for row in rows)


def _check_shape(shape: Sequence[int], itemsize: int) -> None:
    """Refuse by its header an array that is too large to load."""
    limits.check(math.prod(shape[:1]), limits.ROWS_PER_FILE, "rows", "Split the file.")
    limits.check(math.prod(shape[1:]), limits.DIMENSIONS, "dimensions", "Reduce them with PCA.")
    limits.check(math.prod(shape) * itemsize, limits.BYTES_PER_FILE, "bytes", "Split the file.")


def _feature_names(names: Sequence[str]) -> list[str]:
    """``features``, or else the longest run of numbered columns such as f0, f1, ..., in order."""
    if "features" in names:
        return ["features"]
    runs = defaultdict(list)
    for name in names:
        if numbered := re.fullmatch(r"(\D*)(\d{1,6})", name):
            runs[numbered[1]].append((int(numbered[2]), name))
    run = sorted(runs[max(runs, key=lambda prefix: len(runs[prefix]), default="")])
    return [name for _, name in run] if len(run) >= 2 and run[0][0] <= 1 else []


def _required_feature_names(names: Sequence[str]) -> list[str]:
    if found := _feature_names(names):
        return found
    raise InputError(
        "It has no features. Give a column 'features' of lists, or numbered columns f0, f1, ...; "
        f"found {', '.join(names[:12])}."
    )


def _npz(stream: IO[bytes]) -> Columns:
    columns: Columns = {}
    with zipfile.ZipFile(stream) as archive:
        names = sheets.column_names([name.removesuffix(".npy") for name in archive.namelist()])
        for name, member in zip(names, archive.filelist, strict=True):
            columns[name] = None
            if name not in ("features", "thumbnail", *COLUMNS):
                continue
            with archive.open(member) as array:
                old = npy.read_magic(array) == (1, 0)
                header = npy.read_array_header_1_0 if old else npy.read_array_header_2_0
                shape, _, dtype = header(array)
                if dtype.hasobject:
                    raise InputError(
                        f"'{name}' holds Python objects, which are unsafe to load. "
                        "Save it as numbers or text, for example with .astype(str)."
                    )
                _check_shape(shape, dtype.itemsize)
                if math.prod(shape) * dtype.itemsize > member.file_size:
                    raise EOFError(f"'{name}' is shorter than its header says")
                array.seek(0)
                columns[name] = npy.read_array(array, allow_pickle=False)
    return columns


def _parquet(stream: IO[bytes]) -> Columns:
    import pyarrow as pa
    from pyarrow import parquet

    file = parquet.ParquetFile(stream)
    typed = file.schema_arrow.names
    headings = dict(zip(sheets.column_names(typed), typed, strict=True))
    wanted = [headings[name] for name in _required_feature_names(list(headings))]
    groups = [file.metadata.row_group(index) for index in range(file.num_row_groups)]
    values = sum(group.column(i).num_values for group in groups for i in range(group.num_columns))
    count = file.metadata.num_rows
    _check_shape((count,), 4)
    size = max(4 * values, sum(group.total_byte_size for group in groups))
    limits.check(size, limits.BYTES_PER_FILE, "bytes", "Split the file.")
    limits.check(values // max(count, 1), 2 * limits.DIMENSIONS, "values a row", "Use PCA.")

    def block(batch: Any) -> NDArray[Any]:
        if len(wanted) > 1:
            return np.column_stack([batch[name].to_numpy(False) for name in wanted])
        lengths = batch[0].value_lengths().fill_null(0).to_numpy()
        if lengths.min() != lengths.max():
            raise InputError("The rows of 'features' differ in length; they must all agree.")
        return np.asarray(batch[0].flatten().to_numpy(False).reshape(len(batch), lengths[0]))

    if len(wanted) == 1 and not hasattr(file.schema_arrow.field(wanted[0]).type, "value_type"):
        raise InputError("'features' must be a column of lists of numbers.")
    columns: Columns = {"features": _stack(map(block, file.iter_batches(4096, columns=wanted)))}
    for name in headings.keys() & {"thumbnail", *COLUMNS}:
        column = file.read([headings[name]])[0]
        # As floats, which is what a missing value would make them, long ids would lose digits.
        is_id = pa.types.is_integer(column.type) and name not in ("start", "end")
        columns[name] = (column.cast("string") if is_id else column).to_pandas()
    return columns


def _csv(stream: IO[bytes]) -> Columns:
    rows = sheets.read_rows(stream, ["camera"])
    _, names = next(rows)
    position = {name: index for index, name in enumerate(names)}
    numbers = [position[name] for name in _required_feature_names(names)]
    others = [name for name in COLUMNS if name in position]
    described, comma = [], False

    def vectors() -> Iterator[NDArray[Any]]:
        nonlocal comma
        for line, cells in rows:
            described.append((line, [cells[position[name]] for name in others]))
            limits.check(len(described), limits.ROWS_PER_FILE, "rows", "Split the file.")
            values = [cells[index] for index in numbers]
            if len(numbers) == 1:
                values = values[0].strip(" []()").replace(",", " ").replace(";", " ").split()
            try:
                vector = np.array(values, np.float64)
            except ValueError:
                comma = comma or any("," in value for value in values)
                vector = np.array([_number(value, line) for value in values])
            if not (np.isfinite(vector).all() and vector.any()):
                raise InputError(
                    f"The features on line {line} hold NaN, infinity or only zeros. "
                    "Remove the line or embed it again."
                )
            yield vector[None].astype(np.float32)

    columns: Columns = {"features": _stack(vectors())}
    sheet = sheets.to_frame(described, others)
    sheets.require_values(sheet, "camera")
    for name, column in sheet.items():
        if name in ("start", "end"):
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


def _stack(blocks: Iterator[NDArray[Any]]) -> NDArray[Any]:
    found = list(blocks)
    if len({block.shape[1] for block in found}) > 1:
        raise InputError("The rows of 'features' differ in length; they must all agree.")
    return np.concatenate(found) if found else np.empty((0, 2))


def _mat(stream: IO[bytes]) -> Columns:
    """The export of layumi's Person_reID_baseline_pytorch."""
    from scipy.io import loadmat, whosmat

    wanted = [f"{split}_{part}" for split in ("query", "gallery") for part in ("f", "cam", "label")]
    shapes = {name: shape for name, shape, _ in whosmat(stream)}
    for name in wanted:
        if name not in shapes:
            raise InputError(f"'{name}' is missing; a pytorch_result.mat has {', '.join(wanted)}.")
        _check_shape(shapes[name] if name.endswith("_f") else (math.prod(shapes[name]),), 4)
    stream.seek(0)
    arrays = loadmat(stream, variable_names=wanted)
    parts = []
    for split in ("query", "gallery"):
        cameras, labels = arrays[f"{split}_cam"].ravel(), arrays[f"{split}_label"].ravel()
        if not len(cameras) == len(labels) == len(arrays[f"{split}_f"]):
            raise InputError(f"{split}_f, {split}_cam and {split}_label differ in length.")
        parts.append(pd.DataFrame({"camera": cameras, "label": labels, "split": split}))
    rows = pd.concat(parts, ignore_index=True)
    # Market's distractors are labelled 0; where people are counted from 0, that one has queries.
    rows["distractor"] = (rows["label"] == 0) & ~(parts[0]["label"] == 0).any()
    return {"features": _stack(iter([arrays["query_f"], arrays["gallery_f"]])), **rows}


FORMATS: dict[str, tuple[str, Callable[[IO[bytes]], Columns]]] = {
    ".npz": ("a NumPy archive", _npz),
    ".parquet": ("Parquet", _parquet),
    ".pq": ("Parquet", _parquet),
    ".csv": ("CSV", _csv),
    ".tsv": ("CSV", _csv),
    ".mat": ("a MATLAB file of version 7 or lower", _mat),
}
