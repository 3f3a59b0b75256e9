"""Creating files and folders for their owner and group only, since they hold personal data.

Each is created with its mode, and not changed afterwards. So the process's umask still applies, and
there is no moment at which another account could open it.
"""

import os
import secrets
import stat
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from reid_core._support.errors import InputError
from reid_core._support.files import absolute, filesystem, is_local

OWNER_AND_GROUP = 0o770
_EXECUTE = 0o111
_BAD_PATH = (
    PermissionError,
    FileExistsError,
    FileNotFoundError,
    NotADirectoryError,
    IsADirectoryError,
)


def mode_within(path: str | Path) -> int:
    """The widest mode that is private, and no wider than that of ``path`` if it exists."""
    try:
        return os.stat(path).st_mode & OWNER_AND_GROUP
    except (FileNotFoundError, NotADirectoryError):
        return OWNER_AND_GROUP


def make_folder(folder: Path, mode: int = OWNER_AND_GROUP) -> None:
    """Make a folder and any missing above it. `Path.mkdir` would give those the default mode."""
    try:
        folder.mkdir(mode, exist_ok=True)
    except FileNotFoundError:
        make_folder(folder.parent, mode)
        folder.mkdir(mode, exist_ok=True)


@contextmanager
def draft(folder: Path, mode: int) -> Iterator[tuple[Path, BinaryIO]]:
    """A new hidden file, open for writing. It is removed at the end unless it has been renamed."""

    def create(name: str, flags: int) -> int:
        return os.open(name, flags, mode & ~_EXECUTE)

    path = folder / f".reidnet-{secrets.token_hex(8)}.partial"
    try:
        with open(path, "xb", opener=create) as file:
            yield path, file
    finally:
        with suppress(OSError):
            path.unlink()


@contextmanager
def atomic_file(location: str | Path) -> Iterator[BinaryIO]:
    """A file to write, which takes its place at a path or URL only if nothing goes wrong.

    If it replaces a file, nobody can read it who could not read that one.
    """
    url = absolute(location)
    local = is_local(url)
    folder = Path(url).parent if local else Path(tempfile.gettempdir())
    with ExitStack() as cleanup:
        with _blaming_the_path(location):
            make_folder(folder)
            mode = mode_within(url) if local else stat.S_IRWXU
            path, file = cleanup.enter_context(draft(folder, mode))
            if local:
                _keep_group(Path(url), path)
        yield file
        file.close()
        with _blaming_the_path(location):
            if local:
                path.replace(url)
            else:
                bucket, key = filesystem(url)
                bucket.put_file(str(path), key)


def _keep_group(old: Path, new: Path) -> None:
    """Give a file the group of the one that it replaces. If we may not, no group gets access."""
    if old.exists() and (group := old.stat().st_gid) != new.stat().st_gid:
        try:
            os.chown(new, -1, group)
        except OSError:
            new.chmod(new.stat().st_mode & stat.S_IRWXU)


@contextmanager
def _blaming_the_path(location: str | Path) -> Iterator[None]:
    try:
        yield
    except _BAD_PATH as error:
        reason = "a file is in the way" if isinstance(error, FileExistsError) else error.strerror
        raise InputError(
            f"Cannot write {location}: {reason or error}. Choose another path."
        ) from None
