"""Groups of Zarr arrays that are written once, under a key, and never changed."""

import threading
from collections import OrderedDict
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from reid_core._support.files import is_local
from reid_core._support.fingerprint import Keyed
from reid_core._support.types import Array, Arrays
from reid_core.store.groups import Groups, storable

# Off S3, reading again is cheaper than touching fresh memory, which every worker would have to.
_CACHE_BYTES, _S3_CACHE_BYTES = 2**25, 2**29


class ArrayStore:
    """The ``arrays`` folder of a store, or with no URL a folder in memory.

    Since nothing changes, each process keeps what it used last. It travels to a worker as its
    URL.
    """

    def __init__(self, url: str | None = None) -> None:
        self.url = url
        self._groups = Groups(url)
        self._cache: OrderedDict[tuple[str, str], Array] = OrderedDict()
        self._room = _CACHE_BYTES if url is None or is_local(url) else _S3_CACHE_BYTES
        self._cached_bytes = 0
        self._lock = threading.Lock()
        self._joined: dict[tuple[str, ...], Array] = {}
        self._joining = threading.Lock()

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
        return self._groups.has(key)

    def names(self, key: str) -> list[str]:
        return self._groups.names(key)

    def read(self, key: str, name: str) -> Array:
        with self._lock:
            if (array := self._cache.get((key, name))) is not None:
                self._cache.move_to_end((key, name))
                return array
        array = self._groups.read(key, name)
        self._remember(key, name, array)
        return array

    def join(self, keys: Sequence[str], name: str) -> Array:
        """Several groups' arrays end to end, which a stage's steps share and must not change."""
        with self._joining:
            if (name, *keys) not in self._joined:
                self._joined.clear()
                self._joined[name, *keys] = np.concatenate([self.read(key, name) for key in keys])
            return self._joined[name, *keys]

    def _remember(self, key: str, name: str, array: Array) -> None:
        with self._lock:
            if (key, name) not in self._cache and array.nbytes <= self._room:
                self._cache[key, name] = array
                self._cached_bytes += array.nbytes
            while self._cached_bytes > self._room:
                self._cached_bytes -= self._cache.popitem(last=False)[1].nbytes


class Ref(Keyed, Mapping[str, Array]):
    """A stored group, as a mapping that reads each array, read-only, when asked for it."""

    def __init__(self, array_store: ArrayStore, key: str) -> None:
        self.array_store = array_store
        self.key = key

    def __getitem__(self, name: str) -> Array:
        return self.array_store.read(self.key, name)

    def get(self, name: str, default: Any = None) -> Any:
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
