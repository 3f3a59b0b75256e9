"""Groups of Zarr arrays that are written once, under a key, and never changed."""

import asyncio
import threading
from collections import OrderedDict
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from typing import Any

import numpy as np
import zarr
from zarr.abc.store import Store as ZarrStore
from zarr.api.asynchronous import create_array, open_array
from zarr.core.sync import sync
from zarr.storage import FsspecStore, LocalStore, MemoryStore

from reid_core.observations import Array, Arrays
from reid_core.store.files import filesystem, is_local

_CHUNK_BYTES = 2**24
_CACHE_BYTES = 2**29


class Shelf:
    """The ``arrays`` folder of a store, or with no URL a folder in memory.

    A group's own ``zarr.json`` is written last, so a group that has one is whole. Since nothing
    changes, each process keeps what it used last. A shelf travels to a worker as its URL.
    """

    def __init__(self, url: str | None = None) -> None:
        self.url = url
        self._zarr = _zarr_store(url)
        self._cache: OrderedDict[tuple[str, str], Array] = OrderedDict()
        self._cached_bytes = 0
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return _shared_shelf, (self.url,)

    def put(self, key: str, arrays: Arrays) -> "Ref":
        """Write a group. The arrays must not be changed afterwards."""
        frozen = {name: _storable(array) for name, array in arrays.items()}
        sync(_together(self._write(f"{key}/{name}", array) for name, array in frozen.items()))
        zarr.create_group(self._zarr, path=key, attributes={"arrays": list(frozen)})
        for name, array in frozen.items():
            self._remember(key, name, array)
        return Ref(self, key)

    def has(self, key: str) -> bool:
        return sync(self._zarr.exists(f"{key}/zarr.json"))

    def names(self, key: str) -> list[str]:
        names: Any = zarr.open_group(self._zarr, path=key, mode="r", zarr_format=3).attrs["arrays"]
        return list(names)

    def read(self, key: str, name: str) -> Array:
        with self._lock:
            if (array := self._cache.get((key, name))) is not None:
                self._cache.move_to_end((key, name))
                return array
        array = sync(self._read(f"{key}/{name}"))
        self._remember(key, name, array)
        return array

    def forget_cached(self) -> None:
        with self._lock:
            self._cache.clear()
            self._cached_bytes = 0

    async def _write(self, path: str, array: Array) -> None:
        row_bytes = max(array[:1].nbytes, 1) if array.ndim else 1
        shape = [max(size, 1) for size in array.shape]
        chunks = [min(size, max(_CHUNK_BYTES // row_bytes, 1)) for size in shape[:1]] + shape[1:]
        stored = await create_array(
            self._zarr,
            name=path,
            shape=array.shape,
            dtype=array.dtype,
            chunks=tuple(chunks),
            compressors=None,
            config={"write_empty_chunks": True},
        )
        await stored.setitem(..., array)

    async def _read(self, path: str) -> Array:
        stored = await open_array(store=self._zarr, path=path, mode="r", zarr_format=3)
        return _storable(await stored.getitem(...))

    def _remember(self, key: str, name: str, array: Array) -> None:
        with self._lock:
            if (key, name) not in self._cache:
                self._cache[key, name] = array
                self._cached_bytes += array.nbytes
            while self._cached_bytes > _CACHE_BYTES:
                self._cached_bytes -= self._cache.popitem(last=False)[1].nbytes


class Ref(Mapping[str, Array]):
    """A stored group, as a mapping that reads each array, read-only, when asked for it."""

    def __init__(self, shelf: Shelf, key: str) -> None:
        self.shelf = shelf
        self.key = key

    def __getitem__(self, name: str) -> Array:
        return self.shelf.read(self.key, name)

    def __contains__(self, name: object) -> bool:
        return name in self.shelf.names(self.key)

    def __iter__(self) -> Iterator[str]:
        return iter(self.shelf.names(self.key))

    def __len__(self) -> int:
        return len(self.shelf.names(self.key))

    def __repr__(self) -> str:
        return f"Ref({self.key})"


@lru_cache(maxsize=1)
def _shared_shelf(url: str) -> Shelf:
    return Shelf(url)


def _zarr_store(url: str | None) -> ZarrStore:
    if url is None:
        return MemoryStore()
    if is_local(url):
        return LocalStore(f"{url}/arrays")
    fs, path = filesystem(url, asynchronous=True)
    return FsspecStore(fs, path=f"{path}/arrays")


def _storable(values: Any) -> Array:
    array = np.asarray(values, order="C").view()
    if array.dtype.kind in "OU":
        array = array.astype(np.dtypes.StringDType())
    array.flags.writeable = False
    return array


async def _together(writes: Iterable[Any]) -> None:
    await asyncio.gather(*writes)
