"""What becomes of missing values and whole numbers when a column is saved as text."""

import pandas as pd

_MISSING = ["na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "none", "-", "?"]


def known(column: pd.Series) -> pd.Series:
    """The column with N/A and its like made empty."""
    return column.mask(column.str.lower().isin(_MISSING), "")


def without_point(column: pd.Series) -> pd.Series:
    """Names, less the ".0" that a column of whole numbers gains from one missing value."""
    return column.str.replace(r"^(-?\d+)[.,]0+$", r"\1", regex=True)
