"""Groups of arrays as Zarr keeps them, on disk, on S3 or in memory."""

import asyncio
import json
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


class Groups:
    """A group's own ``zarr.json`` is written last, so a group that has one is whole."""

    def __init__(self, url: str | None) -> None:
        self._url = url
        self._zarr = _NothingMissing(_zarr_store(url))

    def write(self, key: str, arrays: Arrays) -> None:
        """Write arrays that are `storable`."""
        sync(self._write_group(key, arrays))

    def has(self, key: str) -> bool:
        return sync(self._zarr.exists(f"{key}/zarr.json"))

    def names(self, key: str) -> list[str]:
        return list(sync(self._read_metadata(key))["attributes"]["arrays"])

    def read(self, key: str, name: str) -> Array:
        try:
            return sync(self._read(f"{key}/{name}"))
        except ValueError as error:
            place = f"{self._url}/arrays/{key}/{name}"
            raise OSError(f"{place} is damaged. Restore a backup.") from error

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
        return storable(await self._open(path, await self._read_metadata(path)).getitem(...))

    def _open(self, path: str, metadata: Any) -> AsyncArray[Any]:
        config: Any = {"write_empty_chunks": True}
        return AsyncArray(metadata, StorePath(self._zarr, path), config)

    async def _write_metadata(self, path: str, metadata: dict[str, Any]) -> None:
        content = cpu.Buffer.from_bytes(json.dumps(metadata).encode())
        await self._zarr.set(f"{path}/zarr.json", content)

    async def _read_metadata(self, path: str) -> Any:
        content = await self._zarr.get(f"{path}/zarr.json", cpu.buffer_prototype)
        return json.loads(content.to_bytes())


def _zarr_store(url: str | None) -> ZarrStore:
    if url is None:
        return MemoryStore()
    if is_local(url):
        return LocalStore(f"{url}/arrays")
    fs, path = filesystem(url, asynchronous=True)
    return FsspecStore(fs, path=f"{path}/arrays")


def storable(values: Any) -> Array:
    """A read-only array, as it would be read back."""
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
