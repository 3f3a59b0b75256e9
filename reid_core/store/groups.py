"""Groups of arrays as Zarr keeps them, on disk, on S3 or in memory.

A chunk is some whole rows' own bytes, so it goes to and from Zarr's store as it is. Zarr's arrays
would copy it, pass it through two more threads, and read a missing one as zeros. Creating one
would also write its group first, and clear what a twin task has written.
"""

import asyncio
import json
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from fsspec.asyn import get_loop, sync
from numcodecs import VLenUTF8
from zarr.buffer import cpu
from zarr.storage import FsspecStore, LocalStore, MemoryStore

from reid_core._support.files import filesystem, is_local
from reid_core._support.private import draft, make_folder, mode_within
from reid_core._support.types import Array, Arrays
from reid_core.store.nodes import group_metadata

# Large chunks mean few requests: small ones read seven times as slowly from a local S3 server.
_CHUNK_BYTES = 2**24


class Groups:
    """The groups in the ``arrays`` folder of the store at a URL, or in memory if that is None.

    A group's own ``zarr.json`` is written last, so a group that has one is whole.
    """

    def __init__(self, url: str | None) -> None:
        self._url = url
        self._store: _MemoryBackend | _DiskBackend | _S3Backend
        if url is None:
            self._store = _MemoryBackend()
        else:
            self._store = _DiskBackend(url) if is_local(url) else _S3Backend(url)

    def write(self, key: str, arrays: Arrays) -> None:
        """Write arrays that are `storable`."""
        files = {}
        for name, array in arrays.items():
            path, metadata = f"{key}/{name}", _array_metadata(array)
            files[f"{path}/zarr.json"] = json.dumps(metadata).encode()
            rows, chunks = _chunks(path, metadata)
            for number, chunk in enumerate(chunks):
                first = number * rows
                files[chunk] = _encode(np.atleast_1d(array)[first : first + rows], rows)
        self._store.set(files)
        group = group_metadata({"arrays": list(arrays)})
        self._store.set({f"{key}/zarr.json": json.dumps(group).encode()})

    def has(self, key: str) -> bool:
        """Whether a group has been written whole."""
        return self._store.get([f"{key}/zarr.json"])[0] is not None

    def names(self, key: str) -> list[str]:
        """The names of a group's arrays."""
        return list(self._metadata(key)["attributes"]["arrays"])

    def read(self, key: str, name: str) -> Array:
        """One array, read-only. A missing file raises `FileNotFoundError`."""
        path = f"{key}/{name}"
        try:
            metadata = self._metadata(path)
            rows, chunks = _chunks(path, metadata)
            return storable(_decode(self._contents(chunks), rows, metadata))
        except (ValueError, KeyError) as error:
            raise OSError(f"{self._url}/arrays/{path} is damaged. Restore a backup.") from error

    def _metadata(self, path: str) -> Any:
        return json.loads(bytes(self._contents([f"{path}/zarr.json"])[0]))

    def _contents(self, paths: list[str]) -> list[Array]:
        found = self._store.get(paths)
        for path, content in zip(paths, found, strict=True):
            if content is None:
                raise FileNotFoundError(f"The store has no arrays/{path}.")
        return [content.as_numpy_array() for content in found]


def storable(values: Any) -> Array:
    """A read-only array, as it would be read back."""
    array = np.asarray(values, order="C").view()
    if array.dtype.kind in "OU":
        array = array.astype(np.dtypes.StringDType())
    array.flags.writeable = False
    return array


def _array_metadata(array: Array) -> dict[str, Any]:
    """Uncompressed chunks of whole rows, which read fastest."""
    row_bytes = array[:1].nbytes if array.ndim else 1
    rows = max(_CHUNK_BYTES // max(row_bytes, 1), 1)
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


def _chunks(path: str, metadata: dict[str, Any]) -> tuple[int, list[str]]:
    """How many rows each of an array's chunks has, and their paths."""
    shape = metadata["shape"]
    if not shape:
        return 1, [f"{path}/c"]
    rows = metadata["chunk_grid"]["configuration"]["chunk_shape"][0]
    count = math.ceil(shape[0] / rows) if all(shape) else 0
    return rows, [f"{path}/c.{number}{'.0' * (len(shape) - 1)}" for number in range(count)]


def _encode(chunk: Array, rows: int) -> Any:
    if short := rows - len(chunk):  # Zarr's last chunk is as large as the others.
        chunk = np.concatenate([chunk, np.zeros_like(chunk, shape=(short, *chunk.shape[1:]))])
    if chunk.dtype.kind == "T":
        return VLenUTF8().encode(chunk.astype(object).ravel())
    return chunk.astype(chunk.dtype.newbyteorder("<"), copy=False).ravel().view(np.uint8)


def _decode(contents: list[Array], rows: int, metadata: dict[str, Any]) -> Array:
    shape, text = metadata["shape"], metadata["data_type"] == "string"
    kind = np.dtype(object if text else metadata["data_type"]).newbyteorder("<")
    if not contents:
        return np.empty(shape, kind)
    chunks = [
        (VLenUTF8().decode(content) if text else content.view(kind)).reshape(rows, *shape[1:])
        for content in contents
    ]
    return chunks[0].reshape(shape) if len(chunks) == 1 else np.concatenate(chunks)[: shape[0]]


class _MemoryBackend:
    """Files in this process's memory."""

    def __init__(self) -> None:
        self._store = MemoryStore()

    def get(self, paths: list[str]) -> list[Any]:
        return [self._store.get_sync(path, prototype=cpu.buffer_prototype) for path in paths]

    def set(self, files: Mapping[str, Any]) -> None:
        for path, content in files.items():
            self._store.set_sync(path, cpu.Buffer.from_bytes(content))


class _DiskBackend:
    """Files on disk, which the calling thread handles sooner than an event loop would."""

    def __init__(self, url: str) -> None:
        self._root = url
        self._store = LocalStore(f"{url}/arrays")

    def get(self, paths: list[str]) -> list[Any]:
        return [self._store.get_sync(path, prototype=cpu.buffer_prototype) for path in paths]

    def set(self, files: Mapping[str, Any]) -> None:
        """Write as `LocalStore` does, but with no wider a mode than the store's own folder has.

        That folder carries its maker's umask to workers that were started with another.
        """
        mode = mode_within(self._root)
        targets = [Path(self._root, "arrays", path) for path in files]
        for folder in dict.fromkeys(target.parent for target in targets):
            make_folder(folder, mode)
        for target, content in zip(targets, files.values(), strict=True):
            with draft(target.parent, mode) as (path, file):
                file.write(content)
                file.close()
                path.replace(target)


class _S3Backend:
    """Files on S3, several at a time."""

    def __init__(self, url: str) -> None:
        fs, path = filesystem(url, asynchronous=True)
        self._store = FsspecStore(fs, path=f"{path}/arrays")

    def get(self, paths: list[str]) -> list[Any]:
        return _together([self._store.get(path, cpu.buffer_prototype) for path in paths])

    def set(self, files: Mapping[str, Any]) -> None:
        buffers = {path: cpu.Buffer.from_bytes(content) for path, content in files.items()}
        _together([self._store.set(path, buffer) for path, buffer in buffers.items()])


def _together(requests: list[Any]) -> list[Any]:
    """Await requests side by side. All end before a failure is raised, so none outlives the run."""

    async def gather() -> list[Any]:
        return await asyncio.gather(*requests, return_exceptions=True)

    outcomes: list[Any] = sync(get_loop(), gather)
    for outcome in outcomes:
        if isinstance(outcome, BaseException):
            raise outcome
    return outcomes
