"""The errors that reidnet explains to its user."""

import struct
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager

# `files.open_file` turns the disk's and the network's errors into `FetchError`, so an `OSError`
# that reaches a parser's caller is the parser's own.
_DAMAGE = (ValueError, EOFError, OSError, struct.error, zlib.error, zipfile.BadZipFile)


class InputError(ValueError):
    """A user's mistake. The message names the file, row or parameter, and the remedy.

    It puts a Python parameter or a setting in backquotes, as in "Leave out `since`". The command
    line shows its own flag in that place, so the library never names a flag.
    """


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
def parsing(kind: str, *damage: type[Exception]) -> Iterator[None]:
    """Blame the file for the errors with which a parser rejects damaged bytes.

    Those are `_DAMAGE` and the parser's own ``damage``. Any other error is a fault of reidnet, or
    of the disk or the network, and must not get a good file set aside. So wrap the parser's calls
    alone, and not the code that interprets what they return.
    """
    rejections: tuple[type[Exception], ...] = (*_DAMAGE, *damage)
    try:
        yield
    except InputError:
        raise
    except rejections as error:
        raise InputError(
            f"It cannot be read as {kind}: it may be empty, cut short or damaged ({error}). "
            "Save or copy it again."
        ) from None
