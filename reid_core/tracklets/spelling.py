"""Different spellings of one value: of a missing one, a whole number or a camera's name."""

import unicodedata
from collections.abc import Iterable

import pandas as pd

_MISSING = ["na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "none", "-", "?"]


def known(column: pd.Series) -> pd.Series:
    """The column with N/A and its like made empty."""
    return column.mask(column.str.lower().isin(_MISSING), "")


def without_point(column: pd.Series) -> pd.Series:
    """Names, less the ".0" that a column of whole numbers gains from one missing value."""
    return column.str.replace(r"^(-?\d+)[.,]0+$", r"\1", regex=True)


def loosely(camera: str) -> str:
    """What is the same in all spellings of a camera's name: not case, spacing or Unicode form.

    >>> loosely("Caf\\u00e9 1") == loosely("CAFE\\u03011")
    True
    """
    return "".join(unicodedata.normalize("NFKC", camera).casefold().split())


def respell(cameras: pd.Series, established: Iterable[str] = ()) -> pd.Series:
    """The column with one spelling for each camera: an ``established`` one, or the commonest."""
    counts = cameras.value_counts()
    established = sorted(established)
    preferred: dict[str, str] = {}
    for name in established:
        preferred.setdefault(loosely(name), name)
    for name in sorted(counts.index, key=lambda name: (-counts[name], name)):
        preferred.setdefault(loosely(name), unicodedata.normalize("NFC", name))
    spellings = {name: preferred[loosely(name)] for name in counts.index}
    spellings |= {name: name for name in established}
    if all(old == new for old, new in spellings.items()):
        return cameras
    return cameras.map(spellings).astype("str")
