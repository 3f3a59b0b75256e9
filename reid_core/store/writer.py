"""Changing a store: one writer, one commit, and clearing up after it."""

import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from reid_core._support.errors import InputError, StoreBusyError
from reid_core._support.private import make_folder
from reid_core.store.arrays import ArrayStore
from reid_core.store.corrections import erase_orphans
from reid_core.store.lock import Lock
from reid_core.store.manifest import FORMAT, RECORD, Manifest
from reid_core.store.store import Store

_FOLDERS = ["locks", "versions", "arrays"]


class Writer:
    """The holder of a store's lock. ``base`` is the version that it builds on."""

    def __init__(self, store: Store, lock: Lock) -> None:
        self.store = store
        self.lock = lock
        self.nodes = store.nodes
        self.array_store = ArrayStore(store.url)
        self.base = store.latest()
        if lock.displaced:
            # Take the next version number, so that the displaced writer's commit cannot.
            self.commit(self.base)

    def commit(self, manifest: Manifest) -> Manifest:
        """Publish the next version, in one create-only write."""
        manifest = manifest.model_copy(
            update={"version": self.base.version + 1, "time": time.time()}
        )
        path = f"versions/{manifest.version}"
        self.nodes.flush([f"arrays/{key}" for key in manifest.groups() - self.base.groups()])
        self.lock.check()
        if self.store.format not in (None, FORMAT):
            # From here on an earlier release must refuse the store, and not write to it.
            self.nodes.write("", {"reidnet_format": FORMAT})
        created = self.nodes.create(path, manifest.model_dump(mode="json"))
        if not created or self.store.latest().version != manifest.version:
            raise StoreBusyError("Another run has written to the store. This one changed nothing.")
        self.nodes.flush([path])
        self.base = manifest
        return manifest

    def sweep(self) -> None:
        """Remove old versions, and all arrays that the rest do not need.

        The version before the latest stays for its readers, unless the latest erased something.
        """
        keep = self.base.version - (0 if self.base.erases else 1)
        old = [f"versions/{n}" for n in self.nodes.numbers("versions") if n < keep]
        keys = self.groups()
        self.lock.check()
        self.nodes.remove(old)
        self.discard(keys)
        if self.base.erases:
            erase_orphans(self.nodes, self.base, self.array_store)

    def groups(self) -> set[str]:
        """The key of every group of arrays in the store, in use or not."""
        return {name for name in self.nodes.children("arrays") if "." not in name}

    def discard(self, keys: Iterable[str]) -> None:
        """Remove those of these groups that no version needs."""
        unused = set(keys)
        for number in self.nodes.numbers("versions"):
            unused -= Manifest.model_validate(self.nodes.read(f"versions/{number}") or {}).groups()
        self.lock.check()
        records = {key for key in unused if key.startswith(RECORD)}
        for group in (records, unused - records):
            self.nodes.remove([f"arrays/{key}" for key in group])


@contextmanager
def writing(store: Store) -> Iterator[Writer]:
    """Hold a store, making it if need be.

    After a user's mistake the store is as it was. After any other failure the finished work stays,
    unpublished, for the next run.
    """
    nodes = store.nodes
    had_folder = not nodes.local or Path(store.url).exists()
    if not had_folder:
        make_folder(Path(store.url))
    if not store.exists:
        nodes.create("", {"reidnet_format": FORMAT})
    for folder in _FOLDERS:
        if nodes.read(folder) is None:
            nodes.create(folder, {})
    lock = Lock(nodes)
    lock.acquire()
    try:
        writer = Writer(store, lock)
        found = writer.groups()
        try:
            yield writer
        except InputError:
            writer.discard(writer.groups() - found)
            if not store.exists and not writer.base.version:
                nodes.remove(_FOLDERS[::-1] if had_folder else [""])
                if had_folder:
                    nodes.fs.rm_file(f"{nodes.root}/zarr.json")
            raise
    finally:
        lock.release()
