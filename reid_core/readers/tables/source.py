"""A file of ready-made features, in any of the `FORMATS`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from reid_core._support import limits
from reid_core._support.errors import InputError
from reid_core._support.files import File, open_file
from reid_core.readers import sheets
from reid_core.readers.columns import plain
from reid_core.readers.listing import Listing
from reid_core.readers.recordings.footage_csv import is_footage_csv
from reid_core.readers.source import Context, Outline, PassedOver, Source, View
from reid_core.readers.tables import assembly, people, selection
from reid_core.readers.tables.format import Columns, TableFile
from reid_core.readers.tables.matlab import MatlabFile
from reid_core.readers.tables.npz import NpzFile
from reid_core.readers.tables.parquet import ParquetFile
from reid_core.readers.tables.text import GzippedTextFile, TextFile, gunzipped
from reid_core.settings import Settings
from reid_core.tracklets.table import Tracklets, checked_rows

FORMATS: dict[str, type[TableFile]] = {
    ".npz": NpzFile,
    ".parquet": ParquetFile,
    ".pq": ParquetFile,
    ".csv": TextFile,
    ".tsv": TextFile,
    ".csv.gz": GzippedTextFile,
    ".tsv.gz": GzippedTextFile,
    ".mat": MatlabFile,
}

_IN_OUTLINE = {"camera", "path", "start", "date"}
_WIDEST_SIDE_FILE = 32  # No file of labels, tracks or boxes has more columns than this.


class TableContext(Context):
    """The time zone of dates that name none."""

    timezone: str


@dataclass(frozen=True)
class Table(Source):
    """One file with a row for each tracklet, or for each frame of one."""

    context: TableContext

    @classmethod
    def find(cls, listings: Sequence[Listing], settings: Settings) -> Iterator[Source | PassedOver]:
        """A source for each file in one of the `FORMATS`, less those that serve something else."""
        context, suffixes = TableContext(timezone=settings.timezone), tuple(FORMATS)
        for listing in listings:
            for name, file in listing.files.items():
                if not name.lower().endswith(suffixes) or is_footage_csv(name):
                    continue
                if reason := _why_no_table(name, file, listing):
                    yield PassedOver(file, reason)
                else:
                    yield cls(name, file.url, (file,), context)

    def read(self, settings: Settings, threads: int) -> Tracklets:
        """Validate the table, keep the people, and pool each tracklet's frames."""
        columns, _ = self.load(whole=True)
        keep, notes = people.rows_to_keep(columns)
        table = Tracklets.from_columns(
            columns, timezone=settings.timezone, check_sense=True, keep=keep
        )
        return replace(table, notes=notes)

    def inspect(self, settings: Settings) -> Outline:
        """Its cameras and times, read without its features, and the columns that are used."""
        columns, remark = self.load(whole=False)
        count = len(np.atleast_1d(columns["camera"]))
        rows = checked_rows(columns, count, settings.timezone)
        starts = rows.groupby("camera")["start"].agg(["min", "max"])
        dated = bool(pd.Series(rows["dated"]).any())
        views = [View(camera, first, last, dated) for camera, first, last in starts.itertuples()]
        return Outline(views, [remark])

    def load(self, *, whole: bool) -> tuple[Columns, str]:
        """All its columns or only those of its outline, and a sentence on which are used."""
        limits.check(self.files[0].size, limits.BYTES_PER_FILE, "bytes", "Split the file.")
        with open_file(self.url) as stream:
            file = _format_of(self.url)(stream)
            selections = selection.select(file.headings)
            loaded = {}
            for each in selections:
                others = {
                    name: text for name, text in each.others.items() if whole or name in _IN_OUTLINE
                }
                columns = file.load(each.features if whole else (), others)
                loaded[each.split] = assembly.assemble(columns, others)
        columns = loaded[""] if "" in loaded else assembly.join_splits(loaded)
        return columns, selection.describe(selections, file.headings)


def _format_of(name: str) -> type[TableFile]:
    return next(kind for suffix, kind in FORMATS.items() if name.lower().endswith(suffix))


def _why_no_table(name: str, file: File, listing: Listing) -> str:
    """Why a file in a table's format is passed over, if it is. A file named alone never is."""
    if listing.is_only_input and not listing.is_folder:
        return ""
    kind = _format_of(name)
    if kind is MatlabFile:
        belongs = file.url.startswith(listing.published_roots) or "info" in name.split("/")
        return "It is one of a data set's own tables." if belongs else ""
    if issubclass(kind, TextFile) and _is_other_csv(file, gzipped=kind is GzippedTextFile):
        return (
            "It has no column 'features' of lists, and no numbered columns f0, f1, ... "
            "Rename its column if it has features; give labels with --labels, tracks with --tracks."
        )
    return ""


def _is_other_csv(file: File, *, gzipped: bool) -> bool:
    """Whether its first lines show a CSV of something else, such as labels or tracks."""
    try:
        with open_file(file.url) as stream:
            rows = sheets.first_rows(gunzipped(stream) if gzipped else stream)
    except InputError:  # Reading it will raise this again, and set it aside.
        return False
    # An empty table, or one that lacks its header or its camera, must be reported as faulty.
    is_other = False
    for cells in rows:
        features = selection.feature_headings(cells)
        if selection.is_header(cells):
            return not features
        if len(cells) > _WIDEST_SIDE_FILE or (features and plain(features[0])[0].isalpha()):
            return False
        is_other = True
    return is_other
