"""Groups of Zarr arrays that are written once, under a key, and never changed."""

import asyncio
import json
import threading
from collections import OrderedDict
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from zarr import AsyncArray
from zarr.abc.buffer import Buffer
from zarr.abc.store import Store as ZarrStore
from zarr.buffer import cpu
from zarr.core.sync import sync
from zarr.storage import FsspecStore, LocalStore, MemoryStore, StorePath, WrapperStore

from reid_core.files import filesystem, is_local
from reid_core.observations import Array, Arrays
from reid_core.store.nodes import group_metadata

_CHUNK_BYTES = 2**24
# Off S3, reading again is cheaper than touching fresh memory, which every worker would have to.
_CACHE_BYTES, _S3_CACHE_BYTES = 2**25, 2**29


class Shelf:
    """The ``arrays`` folder of a store, or with no URL a folder in memory.

    A group's own ``zarr.json`` is written last, so a group that has one is whole. Since nothing
    changes, each process keeps what it used last. A shelf travels to a worker as its URL.
    """

    def __init__(self, url: str | None = None) -> None:
        self.url = url
        self._zarr = _NothingMissing(_zarr_store(url))
        self._cache: OrderedDict[tuple[str, str], Array] = OrderedDict()
        self._room = _CACHE_BYTES if url is None or is_local(url) else _S3_CACHE_BYTES
        self._cached_bytes = 0
        self._lock = threading.Lock()
        self._joined: dict[tuple[str, ...], Array] = {}
        self._joining = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return _shared_shelf, (self.url,)

    def put(self, key: str, arrays: Arrays) -> "Ref":
        """Write a group. The arrays must not be changed afterwards."""
        frozen = {name: _storable(array) for name, array in arrays.items()}
        sync(self._write_group(key, frozen))
        for name, array in frozen.items():
            self._remember(key, name, array)
        return Ref(self, key)

    def has(self, key: str) -> bool:
        return sync(self._zarr.exists(f"{key}/zarr.json"))

    def names(self, key: str) -> list[str]:
        return list(sync(self._read_metadata(key))["attributes"]["arrays"])

    def read(self, key: str, name: str) -> Array:
        with self._lock:
            if (array := self._cache.get((key, name))) is not None:
                self._cache.move_to_end((key, name))
                return array
        try:
            array = sync(self._read(f"{key}/{name}"))
        except ValueError as error:
            place = f"{self.url}/arrays/{key}/{name}"
            raise OSError(f"{place} is damaged. Restore a backup.") from error
        self._remember(key, name, array)
        return array

    def join(self, keys: Sequence[str], name: str) -> Array:
        """Several groups' arrays end to end, which a stage's steps share and must not change."""
        with self._joining:
            if (name, *keys) not in self._joined:
                self._joined.clear()
                self._joined[name, *keys] = np.concatenate([self.read(key, name) for key in keys])
            return self._joined[name, *keys]

    # Zarr's create_array would write the group first, and clear what a twin task has written.
    async def _write_group(self, key: str, arrays: Arrays) -> None:
        writes = [self._write(f"{key}/{name}", array) for name, array in arrays.items()]
        # Let every write end before one fails the group, so that none outlives the run.
        for outcome in await asyncio.gather(*writes, return_exceptions=True):
            if outcome is not None:
                raise outcome
        await self._write_metadata(key, group_metadata({"arrays": list(arrays)}))

    async def _write(self, path: str, array: Array) -> None:
        metadata = _array_metadata(array)
        await self._open(path, metadata).setitem(..., array)
        await self._write_metadata(path, metadata)

    async def _read(self, path: str) -> Array:
        return _storable(await self._open(path, await self._read_metadata(path)).getitem(...))

    def _open(self, path: str, metadata: Any) -> AsyncArray[Any]:
        config: Any = {"write_empty_chunks": True}
        return AsyncArray(metadata, StorePath(self._zarr, path), config)

    async def _write_metadata(self, path: str, metadata: dict[str, Any]) -> None:
        content = cpu.Buffer.from_bytes(json.dumps(metadata).encode())
        await self._zarr.set(f"{path}/zarr.json", content)

    async def _read_metadata(self, path: str) -> Any:
        content = await self._zarr.get(f"{path}/zarr.json", cpu.buffer_prototype)
        return json.loads(content.to_bytes())

    def _remember(self, key: str, name: str, array: Array) -> None:
        with self._lock:
            if (key, name) not in self._cache and array.nbytes <= self._room:
                self._cache[key, name] = array
                self._cached_bytes += array.nbytes
            while self._cached_bytes > self._room:
                self._cached_bytes -= self._cache.popitem(last=False)[1].nbytes


class Ref(Mapping[str, Array]):
    """A stored group, as a mapping that reads each array, read-only, when asked for it."""

    def __init__(self, shelf: Shelf, key: str) -> None:
        self.shelf = shelf
        self.key = key

    def __getitem__(self, name: str) -> Array:
        return self.shelf.read(self.key, name)

    def get(self, name: str, default: Any = None) -> Any:
        return self[name] if name in self else default  # noqa: SIM401

    def __contains__(self, name: object) -> bool:
        return name in self.shelf.names(self.key)

    def __iter__(self) -> Iterator[str]:
        return iter(self.shelf.names(self.key))

    def __len__(self) -> int:
        return len(self.shelf.names(self.key))

    def __repr__(self) -> str:
        return f"Ref({self.key})"


def whole(parts: Sequence[Ref], name: str) -> Array:
    """`Shelf.join`, for groups of one shelf."""
    return parts[0].shelf.join([part.key for part in parts], name)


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


def _array_metadata(array: Array) -> dict[str, Any]:
    """Uncompressed chunks of whole rows, which read fastest."""
    rows = max(_CHUNK_BYTES // max(array[:1].nbytes if array.ndim else 1, 1), 1)
    chunk = [min(size, rows) for size in array.shape[:1]] + list(array.shape[1:])
    text = array.dtype.kind == "T"
    codec = {"name": "bytes", "configuration": {"endian": "little"}}
    return {
        "zarr_format": 3,
        "node_type": "array",
        "shape": array.shape,
        "data_type": "string" if text else array.dtype.name,
        "fill_value": "" if text else array.dtype.type(0).item(),
        "chunk_grid": {
            "name": "regular",
            "configuration": {"chunk_shape": [max(size, 1) for size in chunk]},
        },
        "chunk_key_encoding": {"name": "default", "configuration": {"separator": "."}},
        "codecs": [{"name": "vlen-utf8", "configuration": {}} if text else codec],
    }


class _NothingMissing(WrapperStore[ZarrStore]):
    """Every chunk is written, so a missing one is an error. Zarr would read it as zeros."""

    async def get(self, key: str, prototype: Any, byte_range: Any = None) -> Buffer:
        content = await self._store.get(key, prototype, byte_range)
        if content is None:
            raise FileNotFoundError(f"The store has no arrays/{key}.")
        return content
