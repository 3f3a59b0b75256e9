"""Groups of Zarr arrays that are written once, under a key, and never changed."""

import threading
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from operator import attrgetter
from typing import Any

import numpy as np
from cachetools import LRUCache

from reid_core._support.files import is_local
from reid_core._support.fingerprint import Keyed
from reid_core._support.types import Array, Arrays
from reid_core.store.groups import Groups, storable

# The cache's size in each process. From a disk, reading again is cheaper than touching fresh
# memory, which every worker would have to; from S3 it is not.
_CACHE_BYTES = 2**25
_S3_CACHE_BYTES = 2**29


class ArrayStore:
    """The ``arrays`` folder of a store, or with no URL a folder in memory.

    Since nothing changes, each process caches what it used last. It travels to a worker as its
    URL.
    """

    def __init__(self, url: str | None = None) -> None:
        self.url = url
        self._groups = Groups(url)
        size = _CACHE_BYTES if url is None or is_local(url) else _S3_CACHE_BYTES
        self._cache: Any = LRUCache(size, getsizeof=attrgetter("nbytes"))
        self._cache_lock = threading.Lock()
        self._joined: dict[tuple[str, ...], Array] = {}
        self._join_lock = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return _shared_array_store, (self.url,)

    def put(self, key: str, arrays: Arrays) -> "Ref":
        """Write a group. The arrays must not be changed afterwards."""
        frozen = {name: storable(array) for name, array in arrays.items()}
        self._groups.write(key, frozen)
        for name, array in frozen.items():
            self._remember(key, name, array)
        return Ref(self, key)

    def has(self, key: str) -> bool:
        """Whether a group has been written whole."""
        return self._groups.has(key)

    def names(self, key: str) -> list[str]:
        """The names of a group's arrays."""
        return self._groups.names(key)

    def read(self, key: str, name: str) -> Array:
        """One array of a group, read-only."""
        with self._cache_lock:
            array: Array | None = self._cache.get((key, name))
        if array is None:
            array = self._groups.read(key, name)
            self._remember(key, name, array)
        return array

    def join(self, keys: Sequence[str], name: str) -> Array:
        """Several groups' arrays end to end, which a stage's steps share and must not change."""
        wanted = (name, *keys)
        with self._join_lock:
            if wanted not in self._joined:
                self._joined.clear()  # First, so that two are never in memory at once.
                self._joined[wanted] = np.concatenate([self.read(key, name) for key in keys])
            return self._joined[wanted]

    def _remember(self, key: str, name: str, array: Array) -> None:
        if array.nbytes <= self._cache.maxsize:
            with self._cache_lock:
                self._cache[key, name] = array


class Ref(Keyed, Mapping[str, Array]):
    """A stored group, as a mapping that reads each array, read-only, when asked for it."""

    def __init__(self, array_store: ArrayStore, key: str) -> None:
        self.array_store = array_store
        self.key = key

    def __getitem__(self, name: str) -> Array:
        return self.array_store.read(self.key, name)

    def get(self, name: str, default: Any = None) -> Any:
        """The array, or the default if the group has none of that name."""
        return self[name] if name in self else default  # noqa: SIM401

    def __contains__(self, name: object) -> bool:
        return name in self.array_store.names(self.key)

    def __iter__(self) -> Iterator[str]:
        return iter(self.array_store.names(self.key))

    def __len__(self) -> int:
        return len(self.array_store.names(self.key))

    def __repr__(self) -> str:
        return f"Ref({self.key})"


def concatenated(parts: Sequence[Ref], name: str) -> Array:
    """`ArrayStore.join`, for groups of one store."""
    return parts[0].array_store.join([part.key for part in parts], name)


@lru_cache(maxsize=1)
def _shared_array_store(url: str) -> ArrayStore:
    return ArrayStore(url)
