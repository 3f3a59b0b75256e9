"""The commands that describe a store."""

import json
from datetime import datetime

from reid_flows.cli import options as o


def status(store: o.StoreArgument, as_json: o.Json = False) -> None:
    """Show what a store holds, and the files it set aside.

    \b
    Example:
      reidnet status site.zarr --json
    """
    from reid_core.results.snapshot import Snapshot

    snapshot = Snapshot(store)
    found = snapshot.store.status()
    found["identities"] = snapshot.identities
    if as_json:
        print(json.dumps(found, indent=2))
        return
    published = datetime.fromtimestamp(found["published"]).astimezone()
    cameras = [f"{name} ({count:,})" for name, count in found["cameras"].items()]
    listed = ", ".join(cameras[:12]) + (f" and {len(cameras) - 12} more" if cameras[12:] else "")
    origin = found["settings"]["embedder"]["model"] if found["embedder"] else "the input tables"
    lines = [
        ("Store", found["store"]),
        ("Version", f"{found['version']}, published {published:%Y-%m-%d %H:%M:%S %Z}"),
        ("Method", found["method"]),
        ("Tracklets", f"{found['tracklets']:,}"),
        ("Identities", f"{found['identities']:,}"),
        ("Cameras", listed or "none"),
        ("Features", f"{found['dimensions']} values, from {origin}" if cameras else "none"),
        *(("Note", note) for note in found["notes"]),
        *(("Set aside", entry["reason"]) for entry in found["set_aside"]),
    ]
    print(*(f"{name:<11} {value}" for name, value in lines), sep="\n")
