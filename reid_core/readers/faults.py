"""Say which file is at fault."""

from collections.abc import Iterator
from contextlib import contextmanager

from reid_core.errors import InputError


@contextmanager
def naming(name: str) -> Iterator[None]:
    """Put a file's name before the message of any `InputError`."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{name}: {error}") from None


@contextmanager
def parsing(kind: str) -> Iterator[None]:
    """Blame the file for whatever a parser raises, unless the disk or the network failed.

    Parsers raise all manner of errors on damaged bytes. `listing.open_file` marks those that come
    from fetching the bytes, which may pass and must not get a good file set aside.
    """
    try:
        yield
    except (InputError, FetchError, MemoryError):
        raise
    except Exception as error:
        raise InputError(
            f"It cannot be read as {kind}: it may be empty, cut short or damaged ({error}). "
            "Save or copy it again."
        ) from None


class FetchError(RuntimeError):
    """The bytes of a file could not be fetched."""
