"""Telling a recording that has grown from one that was overwritten, by its bytes.

An anchor says where one of a source's files ended, and how: the digest of the file's name, its
size, and the digest of its last bytes. A source that still has those bytes there has only grown.
"""

import posixpath

import xxhash

from reid_core._support.files import File, list_folder, open_file
from reid_core._support.fingerprint import fingerprint
from reid_core.readers.source import Source

_TAIL_BYTES = 2**20
"""Enough to be unique, and quick to read. The head would not do: a recorder rewrites it at the
end, and two nights may begin with the same empty picture."""


def anchor_of(source: Source) -> str:
    """The anchor of a source as it is now. A share of a data set or an archive has none."""
    if source.part:
        return ""
    file = source.files[0]
    return f"{_name_digest(file)} {file.size} {_tail_digest(file, file.size)}"


def has_grown_from(source: Source, anchor: str) -> bool:
    """Whether the source is the one that had this anchor, with nothing but additions."""
    if source.part or not anchor:
        return False
    name, size, digest = anchor.split()
    files = [source.files[0]]
    if source.is_folder:  # Which of its files are read changes as it grows.
        files = [file for file in list_folder(source.url).values() if _name_digest(file) == name]
    # A size of -1 stands for the whole file, whose size format 1 did not keep.
    return any(
        _tail_digest(file, file.size if size == "-1" else int(size)) == digest for file in files
    )


def _name_digest(file: File) -> str:
    return fingerprint(posixpath.basename(file.url))


def _tail_digest(file: File, end: int) -> str:
    if end > file.size:
        return ""
    with open_file(file.url) as stream:
        start = stream.seek(max(end - _TAIL_BYTES, 0))
        return xxhash.xxh3_128_hexdigest(stream.read(end - start))
