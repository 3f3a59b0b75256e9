"""A bare ``.npy`` of features, with a list beside it that says whose they are."""

import io
import math
import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from reid_core._support.errors import InputError, naming, parsing
from reid_core._support.files import File, open_file, read_bytes
from reid_core._support.types import Array
from reid_core.readers import datasets, sheets
from reid_core.readers.listing import Listing
from reid_core.readers.packed import Allowance
from reid_core.readers.source import Faulty, PassedOver, Source
from reid_core.readers.tables import assembly, selection
from reid_core.readers.tables.format import Columns
from reid_core.readers.tables.npz import read_header
from reid_core.readers.tables.source import Table, TableContext
from reid_core.readers.tables.text import TextFile
from reid_core.settings import Settings

_LIST_WORDS = "names filenames files paths images list meta metadata index info labels"
_LIST_SUFFIXES = (".csv", ".tsv", ".txt", ".lst")
_WORD_FOR_FEATURES = re.compile(r"(features?|feats?|embeddings?|embs?|vectors?)$", re.IGNORECASE)
_DETECTION_COLUMNS = 10  # deep_sort puts a MOTChallenge line before each vector.

_ALONE = (
    "A .npy names no cameras. Put a CSV of the same name beside it, with a column 'camera' and a "
    "line for each row, or convert it: np.savez('table.npz', features=features, camera=cameras)"
)
_DETECTIONS = (
    "It holds deep_sort's detections, which have no track ids. Track them, and then convert it: "
    "np.savez('table.npz', features=rows[:, 10:], tracklet=track_ids, "
    "start=rows[:, 0] / frame_rate, camera=[name] * len(rows))"
)


@dataclass(frozen=True)
class ListedArray(Table):
    """Its ``files`` are the array, and a CSV or a list of image names with a line for each row."""

    @classmethod
    def find(cls, listings: Sequence[Listing], settings: Settings) -> Iterator[Source | PassedOver]:
        """A source for each ``.npy`` that has a list beside it."""
        context = TableContext(timezone=settings.timezone)
        for listing in listings:
            arrays = listing.with_suffix({".npy"})
            for name, file in arrays.items():
                if beside := _list_beside(name, listing, is_only_array=len(arrays) == 1):
                    yield cls(name, file.url, (file, beside), context)
                elif listing.is_folder:
                    yield PassedOver(file, _why_alone(file))
                else:
                    yield Faulty.of(name, file, InputError(_why_alone(file)))

    def load(self, *, whole: bool) -> tuple[Columns, str]:
        """The list's columns, with the array if the ``whole`` is wanted."""
        array, beside = self.files
        list_name = posixpath.basename(beside.url)
        with naming(list_name):
            columns, headings = _read_list(read_bytes(beside.url))
        if whole:
            columns["features"] = _read_array(array)
            if len(columns["features"]) != len(columns[next(iter(headings))]):
                raise InputError(
                    f"It has {len(columns['features']):,} rows, but {list_name} has "
                    f"{len(columns[next(iter(headings))]):,}. Give the list a line for each row."
                )
        # The lists of query_features.npy and gallery_features.npy seldom repeat the split.
        prefix = _WORD_FOR_FEATURES.sub("", posixpath.basename(self.name)[: -len(".npy")])
        if split := datasets.SPLITS.get(prefix.strip("_-. ").lower()):
            columns.setdefault("split", [split] * len(columns[next(iter(headings))]))
        used = selection.Selection(["the array"], headings)
        remark = f"Rows are described by {list_name}. {selection.describe([used], ())}"
        return assembly.assemble(columns, headings), remark


def _list_beside(name: str, listing: Listing, *, is_only_array: bool) -> File | None:
    """For day1_features.npy: day1_features.csv, or else day1_names.txt and its like."""
    stem = posixpath.splitext(name)[0]
    prefixes = []
    if _WORD_FOR_FEATURES.search(stem):
        prefixes.append(_WORD_FOR_FEATURES.sub("", stem))
    prefixes.append(f"{stem}_")
    if is_only_array:
        prefixes.append(stem.removesuffix(posixpath.basename(stem)))
    words = _LIST_WORDS.split()
    stems = [stem, *(prefix + word for prefix in dict.fromkeys(prefixes) for word in words)]
    found = (listing.look_up(each + suffix) for each in stems for suffix in _LIST_SUFFIXES)
    return next(filter(None, found), None)


def _read_list(data: bytes) -> tuple[Columns, dict[str, str]]:
    """The columns of a CSV, or a bare list of images as ``path``, and their headings."""
    with parsing("UTF-8 text"):
        lines = [line.strip() for line in data.decode("utf-8-sig").splitlines() if line.strip()]
    rows = sheets.first_rows(io.BytesIO(data))
    if any("camera" in selection.VOCABULARY.names_in(cells) for cells in rows):
        file = TextFile(io.BytesIO(data))
        headings = selection.others_of(file.headings)
        if "camera" not in headings:
            raise InputError("Its header has no column 'camera'. Check its quotes.")
        return file.load((), headings), headings
    images = [
        found[0] for line in lines if (found := re.search(r"[^,;\t\"]+\.[A-Za-z]{3,4}\b", line))
    ]
    if not images or len(images) < len(lines) - 1:  # One line may be a header.
        raise InputError(f"It has no column 'camera', and is no list of images. {_ALONE}")
    return {"path": images}, {"path": "the images' names"}


def _read_array(file: File) -> Array:
    with open_file(file.url) as stream:
        allowance = Allowance(stream)
        shape, item_size = read_header(stream, "It")
        allowance.admit(shape[0] if shape else 0, math.prod(shape[1:]))
        allowance.spend(math.prod(shape) * item_size)
        stream.seek(0)
        with parsing("a NumPy array"):
            array = np.atleast_1d(np.lib.format.read_array(stream, allow_pickle=False))
    if _are_detections(array):
        raise InputError(_DETECTIONS)
    return array


def _are_detections(rows: Array) -> bool:
    """Whether each row begins with a frame number and the id -1."""
    is_matrix = rows.ndim == 2 and rows.dtype.kind == "f" and rows.shape[1] > _DETECTION_COLUMNS
    return bool(is_matrix and len(rows) and (rows[:, 1] == -1).all() and (rows[:, 0] >= 0).all())


def _why_alone(file: File) -> str:
    """The remedy for an array that has no list, judged by its first row."""
    try:
        with open_file(file.url) as stream, parsing("a NumPy array"):
            shape, _ = read_header(stream, "It")
            stream.seek(0)
            np.lib.format.read_magic(stream)
            _, _, dtype = np.lib.format.read_array_header_1_0(stream)
            first = np.frombuffer(stream.read((_DETECTION_COLUMNS + 1) * dtype.itemsize), dtype)
    except InputError:
        return _ALONE
    return _DETECTIONS if len(shape) == 2 and _are_detections(first[None]) else _ALONE
