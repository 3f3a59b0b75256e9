"""The store's tables: their columns, and the way between data frames and arrays."""

from collections.abc import Iterable, Mapping
from typing import TypeAlias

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
    "recorded": "float64",  # the start if that is a date, or else when the row was added
    "origin": "int64",  # a row of SOURCES
    "position": "int64",  # its row in that source
    "digest": "uint64",  # of its features
    "part": "str",
    "offset": "int64",  # its row in that part
}

SOURCES: Schema = {
    "content": "str",
    "context": "str",
    "place": "str",  # its URL, and which share of that it is
    "anchor": "str",  # the digest of one of its files, which it keeps as it grows
    "tracks": "str",  # the digest of its track file
    "first": "float64",  # the least and greatest moments of its rows
    "last": "float64",
    "revised": "bool",  # other content has since come from the same place
    "erased": "bool",  # some of its rows were erased
}

CHANGES: Schema = {"key": "int64", "old": "int64", "new": "int64", "change": "str"}


def to_arrays(frame: pd.DataFrame, schema: Schema) -> Arrays:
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
