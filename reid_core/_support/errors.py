"""The errors that reidnet explains to its user."""

from collections.abc import Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """A user's mistake. The message names the file, row or option, and the remedy."""


class StoreBusyError(RuntimeError):
    """Another writer holds the store, or has taken it over."""


class FetchError(RuntimeError):
    """The bytes of a file could not be fetched."""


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

    Parsers raise all manner of errors on damaged bytes. `files.open_file` marks those that come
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
