"""What a store holds, and whether it can be trusted. It seldom loads an array, to be quick."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from reid_core.results.trust import verdict
from reid_core.store.manifest import Manifest
from reid_core.store.store import Store


def status(store: str | Path) -> dict[str, Any]:
    """What ``reidnet status --json`` prints, for the store at a path or an ``s3://`` URL.

    It has the latest version's counts and settings, each camera's ``last_footage``, and the
    ``verdict``, with ``trusted``, ``summary`` and ``reasons``. See ``docs/trust.md``.
    """
    opened = Store(store)
    manifest = opened.published()
    found = verdict(manifest)
    return {
        **opened.status(manifest),
        **head_count(opened, manifest),
        "last_footage": found.last_footage,
        "verdict": {
            "trusted": found.trusted,
            "summary": found.summary,
            "reasons": [*map(asdict, found.reasons)],
        },
    }


def head_count(store: Store, manifest: Manifest) -> dict[str, int]:
    """The head count, and the number of identities if corrections may have changed it."""
    if manifest.head_count and not store.nodes.children("corrections"):
        return manifest.head_count
    from reid_core.results.snapshot import Snapshot

    snapshot = Snapshot(store.url)
    return {"identities": snapshot.identities, **snapshot.head_count}
