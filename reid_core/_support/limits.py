"""The sizes past which input is refused. ``docs/limits.md`` gives the reasons."""

from reid_core._support.errors import InputError

DIMENSIONS = 32_768
CAMERAS = 2_000
ROWS_PER_FILE = 20_000_000
BYTES_PER_FILE = 16 * 2**30
EXPANSION = 100
BYTES_AT_ANY_EXPANSION = 2**28
BYTES_PER_ROW = 256
PIXELS = 2**26
ROWS_PER_FIT = 2_000_000
ROWS_RERANKED = 1_000_000
ANSWERS = 10_000
ANSWERS_BYTES = 2**24

# The papers' methods, which keep a matrix per camera pair and compare whole cameras.
PAPER_DIMENSIONS = 4_096
PAPER_CAMERAS = 64
PAPER_ROWS = 200_000
PAPER_ROWS_PER_CAMERA = 20_000
PAPER_MODEL_MEGABYTES = 2_200
CCM_CLUSTERS_PER_CAMERA = 8_000
CCM_CLUSTERS_PER_METRIC = 12_000


def check(count: int, limit: int, what: str, remedy: str) -> None:
    """Refuse a count above its limit."""
    if count > limit:
        raise InputError(f"{count:,} {what} is past the limit of {limit:,}. {remedy}")


def check_shape(rows: int, dimensions: int) -> None:
    """Refuse a file's features, as soon as their size is known."""
    check(rows, ROWS_PER_FILE, "rows", "Split the file.")
    check(dimensions, DIMENSIONS, "dimensions", "Reduce them with PCA.")


def check_fit(rows: int) -> None:
    remedy = "Give times, shorten horizon_hours, or split the site between stores."
    check(rows, ROWS_PER_FIT, "tracklets to match at once", remedy)
