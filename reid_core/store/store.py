"""Opening a store and finding its latest version."""

from pathlib import Path
from typing import Any

from reid_core._support.errors import InputError
from reid_core._support.files import absolute
from reid_core.settings import Settings
from reid_core.settings.loading import merge
from reid_core.store.manifest import FORMAT, Manifest
from reid_core.store.nodes import Nodes

_STRAY = (".partial", ".DS_Store", "Thumbs.db", "lost+found")


class Store:
    """A store's location, checked to hold a store that this release can read, or nothing."""

    def __init__(self, location: str | Path) -> None:
        self.url = absolute(location)
        self.nodes = Nodes(self.url)
        self.format = self._checked_format()
        self.exists = self.format is not None

    def latest(self) -> Manifest:
        """The latest version; version 0, which is empty, if nothing is published."""
        found = self.nodes.last("versions")
        return _with_added_settings(found[1]) if found else Manifest()

    def published(self) -> Manifest:
        """The latest version, of a store that must have one."""
        manifest = self.latest()
        if not manifest.settings:
            raise InputError(
                f"Nothing is published at {self.url}. "
                "Check the location, or fill it with `reidnet run INPUT --store STORE`."
            )
        return manifest

    def status(self, manifest: Manifest) -> dict[str, Any]:
        """The counts and settings of one of its versions, as ``reidnet status`` shows them."""
        return {
            "store": self.url,
            "format": manifest.format,
            "version": manifest.version,
            "published": manifest.time,
            "method": manifest.settings["method"],
            "tracklets": manifest.tracklets,
            "identities": manifest.identities,
            "cameras": manifest.cameras,
            "dimensions": manifest.dimensions,
            "embedder": manifest.embedder,
            "rounds": manifest.rounds,
            "notes": manifest.notes,
            "set_aside": [{"source": s.name, "reason": s.reason} for s in manifest.set_aside],
            "settings": manifest.settings,
        }

    def _checked_format(self) -> Any:
        if self.nodes.fs.isfile(self.nodes.root):
            raise InputError(f"{self.url} is a file, not a store. Name a store or a new folder.")
        # Listing first means that a store made by another run in between is seen as one.
        entries = [name for name in self.nodes.children("") if not name.endswith(_STRAY)]
        try:
            found = (self.nodes.read("") or {}).get("reidnet_format")
        except InputError:
            found = None
        if found is None and entries:
            raise InputError(
                f"{self.url} holds other files ({min(entries)}) and is not a reidnet store. "
                "Name a store, or a new or empty folder."
            )
        bucket = self.nodes.root.partition("/")[0]
        if found is None and not self.nodes.local and not self.nodes.fs.exists(bucket):
            raise InputError(f"There is no bucket {bucket}. Create it, or check the URL.")
        if found is not None and found not in range(1, FORMAT + 1):
            raise InputError(
                f"{self.url} has store format {found}, and this release reads up to {FORMAT}. "
                "Upgrade reidnet to open it."
            )
        return found


def _with_added_settings(stored: dict[str, Any]) -> Manifest:
    """A stored manifest, with the default of each setting that was added since it was written."""
    manifest = Manifest.model_validate({"format": 1} | stored)
    if manifest.settings:
        defaults = Settings().model_dump(mode="json", exclude={"workers"})
        manifest.settings = merge(defaults, manifest.settings)
        if manifest.embedder and manifest.embedder["model"] != "lomo":  # LOMO has no settings.
            manifest.embedder = defaults["embedder"] | manifest.embedder
    return manifest
