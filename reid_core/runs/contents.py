"""Digests of files, remembered so that an unchanged file is read only once."""

from collections.abc import Container, Iterable, Iterator, Sequence
from functools import partial
from itertools import accumulate
from typing import NamedTuple, TypeVar

import xxhash

from reid_core._support.errors import FetchError, InputError
from reid_core._support.executors import Executor
from reid_core._support.files import File, exists, open_file
from reid_core._support.fingerprint import fingerprint
from reid_core.readers.source import Source
from reid_core.store.nodes import Nodes

T = TypeVar("T")
_NODE = "fingerprints"
_UNREAD = "unread-"  # It begins the digest of a file that could not be read.
_FILES_PER_TASK = 500  # Opening a file costs as much as reading 100 KB or so.


class _Entry(NamedTuple):
    """What the cache knows of a file. ``input`` is the digest of the input that it was found in."""

    stamp: str
    digest: str
    input: str = ""


class Contents:
    """The digests of the given sources' files, as far as the store's cache has them.

    The cache goes by the digests of URLs, so that no file's name outlives its tracklets there.
    """

    def __init__(self, nodes: Nodes, sources: Sequence[Source] = ()) -> None:
        self._nodes = nodes
        self._files = {file.url: file for source in sources for file in source.files}
        self._stored = nodes.read(_NODE) or {}
        self._entries = {
            _key(name) if "/" in name else name: _Entry(*entry)  # Format 1 went by URLs.
            for name, entry in self._stored.items()
        }
        self._digests = {
            url: entry.digest
            for url, file in self._files.items()
            if (entry := self._entries.get(_key(url))) and entry.stamp == file.stamp
        }

    @property
    def complete(self) -> bool:
        """Whether every file's digest is known."""
        return len(self._digests) == len(self._files)

    def knows(self, source: Source) -> bool:
        """Whether the digests of its files are known."""
        return all(file.url in self._digests for file in source.files)

    def compute(self, execute: Executor) -> None:
        """Read the files whose digests are not known."""
        missing = [file for url, file in self._files.items() if url not in self._digests]
        calls = {
            f"files {number}": partial(_digests, files)
            for number, files in enumerate(batches((file, file.size) for file in missing), 1)
        }
        for found in execute("fingerprint", calls) if calls else ():
            self._digests.update(found)

    def of(self, source: Source) -> str:
        """What a source holds, whatever it is called."""
        return _content([self._digests[file.url] for file in source.files], source.part)

    def of_file(self, file: File) -> str:
        """What a source of this one file would hold. The file need not be among the inputs."""
        entry = self._entries.get(_key(file.url))
        cached = entry.digest if entry and entry.stamp == file.stamp else None
        digest = self._digests.get(file.url) or cached or _digests([file])[file.url]
        return _content([digest], "")

    def previous(self, source: Source) -> str:
        """What its files held at the last run, or nothing if any is new."""
        entries = [self._entries.get(_key(file.url)) for file in source.files]
        digests = [entry.digest for entry in entries if entry]
        return _content(digests, source.part) if len(digests) == len(entries) else ""

    def save(self, inputs: Sequence[str] = ()) -> None:
        """Keep the digests, and drop those of files that have left these inputs."""
        given = {url: _key(url) for url in inputs}
        listed = set(given.values())
        cache = {key: [*entry] for key, entry in self._entries.items() if entry.input not in listed}
        for url, digest in self._digests.items():
            if not digest.startswith(_UNREAD):
                found_in = next((given[at] for at in _path_to(url) if at in given), "")
                cache[_key(url)] = [*_Entry(self._files[url].stamp, digest, found_in)]
        if _stamps_and_digests(cache) != _stamps_and_digests(self._stored):
            self._nodes.write(_NODE, cache)


def within(url: str, inputs: Container[str]) -> bool:
    """Whether it, or a folder above it, is one of the inputs.

    >>> within("s3://b/in/a.mp4", {"s3://b/in"}), within("/inbox/a.mp4", {"/in"})
    (True, False)
    """
    return any(place in inputs for place in _path_to(url))


def holding(urls: Iterable[str]) -> set[str]:
    """The URLs, and every folder above one of them."""
    return {place for url in urls for place in _path_to(url)}


def batches(sized: Iterable[tuple[T, int]], most: int = 2**26) -> Iterator[list[T]]:
    """Neighbours in lists of about ``most`` bytes, so that tiny ones share a task."""
    batch: list[T] = []
    total = 0
    for item, size in sized:
        if batch and total + size > most:
            yield batch
            batch, total = [], 0
        batch.append(item)
        total += max(size, most // _FILES_PER_TASK)
    if batch:
        yield batch


def _stamps_and_digests(cache: dict[str, list[str]]) -> dict[str, list[str]]:
    return {key: entry[:2] for key, entry in cache.items()}


def _path_to(url: str) -> Iterator[str]:
    return accumulate(url.split("/"), "{}/{}".format)


def _key(url: str) -> str:
    return xxhash.xxh3_128_hexdigest(url.encode(errors="surrogateescape"))


def _content(digests: list[str], part: str) -> str:
    return fingerprint(sorted(digests), part)


def _digests(files: Sequence[File]) -> dict[str, str]:
    found = {}
    for file in files:
        digest = xxhash.xxh3_128()
        try:
            with open_file(file.url) as stream:
                while block := stream.read(2**23):
                    digest.update(block)
        except (InputError, FetchError) as error:
            if isinstance(error, FetchError) and exists(file.url):
                raise
            # It is forbidden, archived or gone, as its reader will say. Each run tries it again,
            # since restoring an object from Glacier does not change its stamp.
            found[file.url] = _UNREAD + fingerprint(file.url, file.stamp)
        else:
            found[file.url] = digest.hexdigest()
    return found
