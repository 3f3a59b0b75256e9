"""A name for the code that is running."""

from functools import cache
from importlib.metadata import version
from pathlib import Path

import xxhash


@cache
def release() -> str:
    """The version and a digest of the core's source, which tells two checkouts of one apart.

    Cached work and set-aside files are kept under it, so that other code starts afresh on them.
    """
    digest = xxhash.xxh3_64()
    for path in sorted(Path(__file__).parents[1].rglob("*.py")):
        digest.update(path.read_bytes())
    return f"{version('reidnet')}+{digest.hexdigest()}"
