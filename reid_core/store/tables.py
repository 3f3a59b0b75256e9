"""The store's tables: their columns, and the way between data frames and arrays."""

from collections.abc import Iterable, Mapping
from typing import TypeAlias

import numpy as np
import pandas as pd

from reid_core._support.types import Arrays

Schema: TypeAlias = Mapping[str, str]

TRACKLETS: Schema = {
    "key": "int64",
    "tracklet": "str",
    "camera": "str",
    "source": "str",
    "start": "float64",
    "end": "float64",
    "dated": "bool",
    "clock": "str",
    "label": "str",
    "distractor": "bool",
    "split": "str",
    "identity": "int64",  # -1 where not fitted
    "confidence": "float32",
    "moment": "float64",  # the start on the site's clock, or else its batch's place in time
    "recorded": "float64",  # the start if that is a credible date, or else when the row was added
    "origin": "int64",  # a row of SOURCES
    "position": "int64",  # its row in that source
    "digest": "uint64",  # of its features
    "part": "str",
    "offset": "int64",  # its row in that part
}

VISIBILITY: Schema = {"seen": "float32", "rigid": "bool"}
"""The further columns of a day's table, from `algorithms.visibility`. Format 1 lacks them."""

SOURCES: Schema = {
    "content": "str",  # the digest of its files' bytes
    "context": "str",  # the digest of all else that decided its rows; see `runs.contexts`
    "place": "str",  # the digest of its URL
    "url": "str",  # empty once it has lost all its tracklets
    "anchor": "str",  # how its bytes ended, which shows growth; see `runs.anchors`
    "tracks": "str",  # the digest of its track file
    "marks": "str",  # where a long video can be read on from; see `vision.places`
    "tracklets": "int64",  # how many rows have it as their origin
    "first": "float64",  # the least and greatest moments of the rows that it brought or repeated
    "last": "float64",
    "first_digest": "uint64",  # see `first_digests`
    "added": "float64",  # when its content was first read
    "withheld": "float64",  # the latest date of a row that retention has kept out, or NaN
    "revised": "bool",  # another source has since taken its place
    "erased_by_hash": "bool",  # it lost rows under format 1, and has not been read since
}

CHANGES: Schema = {"key": "int64", "old": "int64", "new": "int64", "change": "str"}


def first_digests(rows: pd.DataFrame) -> pd.Series:
    """By origin, the digest of the tracklet that ended first, which growth leaves as it is."""
    firsts = (
        rows[["origin", "end", "digest"]].sort_values(["end", "digest"]).drop_duplicates("origin")
    )
    return firsts.set_index("origin")["digest"]


def read_sources(group: Arrays | None) -> pd.DataFrame:
    """The table of sources in a group, if there is one. It need not have ``marks``."""
    if group is None:
        return to_frame([], SOURCES)
    return to_frame([{"marks": np.full(len(group["content"]), ""), **group}], SOURCES)


def to_arrays(frame: pd.DataFrame, schema: Schema) -> Arrays:
    """The given columns of a data frame, as a group to store."""
    return {
        name: frame[name].to_numpy(object if kind == "str" else kind, copy=True)
        for name, kind in schema.items()
    }


def to_frame(groups: Iterable[Arrays], schema: Schema) -> pd.DataFrame:
    """The given columns of some groups, one below the other."""
    frames = [
        pd.DataFrame(
            {
                name: pd.Series(group[name].tolist() if kind == "str" else group[name], dtype=kind)
                for name, kind in schema.items()
            }
        )
        for group in groups
    ]
    if not frames:
        return pd.DataFrame({name: pd.Series(dtype=kind) for name, kind in schema.items()})
    return pd.concat(frames, ignore_index=True)
