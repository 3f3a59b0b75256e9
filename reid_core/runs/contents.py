"""Digests of files, remembered so that an unchanged file is read only once."""

from collections.abc import Container, Iterable, Iterator, Sequence
from functools import partial
from itertools import accumulate
from typing import TypeVar

import xxhash

from reid_core._support.errors import FetchError, InputError
from reid_core._support.executors import Executor
from reid_core._support.files import File, exists, find_file, open_file
from reid_core._support.fingerprint import fingerprint
from reid_core.readers.source import Source
from reid_core.store.nodes import Nodes

T = TypeVar("T")
_NODE = "fingerprints"
_UNREAD = "unread-"  # It begins the digest of a file that could not be read.


class Contents:
    """The digests of the given sources' files, as far as the store's cache has them."""

    def __init__(self, nodes: Nodes, sources: Sequence[Source]) -> None:
        self._nodes = nodes
        self._files = {file.url: file for source in sources for file in source.files}
        self._saved = nodes.read(_NODE) or {}
        self._digests = {
            url: self._saved[url][1]
            for url, file in self._files.items()
            if url in self._saved and self._saved[url][0] == file.stamp
        }

    @property
    def complete(self) -> bool:
        return len(self._digests) == len(self._files)

    def compute(self, execute: Executor) -> None:
        missing = [file for url, file in self._files.items() if url not in self._digests]
        calls = {
            f"files {number}": partial(_digests, files)
            for number, files in enumerate(batches((file, file.size) for file in missing), 1)
        }
        for found in execute("fingerprint", calls) if calls else ():
            self._digests.update(found)

    def of(self, source: Source) -> str:
        """What a source holds, whatever it is called."""
        return fingerprint(sorted(self._digests[file.url] for file in source.files), source.part)

    def previous(self, source: Source) -> str:
        """What its files held at the last run, or nothing if any is new."""
        if any(file.url not in self._saved for file in source.files):
            return ""
        return fingerprint(sorted(self._saved[file.url][1] for file in source.files), source.part)

    def anchor(self, source: Source, earlier: str | None) -> str:
        """The digest of one of its files. A folder of crops keeps the earlier one while it can.

        Which crops are read changes as a folder grows, so that file is looked for by name.
        """
        url = source.files[0].url
        if not source.is_folder:
            return str(self._digests[url])
        digest, _, name = (earlier or "").partition("/")
        file = find_file(f"{source.url}/{name}") if name else None
        if file and _digests([file])[file.url] == digest:
            return f"{digest}/{name}"
        return f"{self._digests[url]}/{url.rpartition('/')[2]}"

    def save(self, inputs: Sequence[str]) -> None:
        """Keep the digests, and drop those of files that have left these inputs."""
        given = set(inputs)
        cache = {url: entry for url, entry in self._saved.items() if not within(url, given)}
        for url, digest in self._digests.items():
            if not digest.startswith(_UNREAD):
                cache[url] = [self._files[url].stamp, digest]
        if cache != self._saved:
            self._nodes.write(_NODE, cache)


def within(url: str, inputs: Container[str]) -> bool:
    """Whether it, or a folder above it, is one of the inputs.

    >>> within("s3://b/in/a.mp4", {"s3://b/in"}), within("/inbox/a.mp4", {"/in"})
    (True, False)
    """
    return any(place in inputs for place in accumulate(url.split("/"), "{}/{}".format))


def batches(sized: Iterable[tuple[T, int]], most: int = 2**26) -> Iterator[list[T]]:
    """Neighbours in lists of about ``most`` bytes, so that tiny ones share a task."""
    batch: list[T] = []
    total = 0
    for item, size in sized:
        if batch and total + size > most:
            yield batch
            batch, total = [], 0
        batch.append(item)
        total += max(size, most // 500)
    if batch:
        yield batch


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
