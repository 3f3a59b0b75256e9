"""Feature tables."""

import math
import zipfile
import zlib
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy

from reid_core import limits
from reid_core.errors import InputError
from reid_core.readers.listing import open_file
from reid_core.readers.source import Source
from reid_core.settings import Settings
from reid_core.tracklets import COLUMNS, Tracklets


def read(source: Source, settings: Settings) -> Tracklets:
    with open_file(source.url) as stream:
        try:
            return Tracklets.from_columns(_npz(stream), timezone=settings.timezone)
        except InputError as error:
            raise InputError(f"{source.name}: {error}") from None
        except (zipfile.BadZipFile, zlib.error, EOFError, ValueError) as error:
            raise InputError(
                f"{source.name}: The file is empty, cut short or damaged ({error}). Save it again."
            ) from None


def _npz(stream: IO[bytes]) -> dict[str, Any]:
    columns: dict[str, Any] = {}
    with zipfile.ZipFile(stream) as archive:
        for member in archive.infolist():
            name = member.filename.removesuffix(".npy")
            columns[name] = None
            if name not in ("features", *COLUMNS):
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
                size = math.prod(shape) * dtype.itemsize
                limits.check(size, limits.BYTES_PER_FILE, "bytes", "Split the file.")
                if size > member.file_size:
                    raise EOFError(f"'{name}' is shorter than its header says")
                array.seek(0)
                columns[name] = npy.read_array(array, allow_pickle=False)
    return columns
