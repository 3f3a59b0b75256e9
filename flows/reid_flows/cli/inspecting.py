"""The commands that describe a store."""

import json
from datetime import datetime
from typing import Any

import reid_core
from reid_core._support.wording import counted, head_count_in_words, printable
from reid_flows.cli import options as o


def status(store: o.StoreArgument, as_json: o.Json = False) -> None:
    """Show what a store holds, and whether it can be trusted.

    \b
    Example:
      reidnet status site.zarr --json
    """
    found = reid_core.status(store)
    if as_json:
        print(json.dumps(found, indent=2))
        return
    published = datetime.fromtimestamp(found["published"]).astimezone()
    origin = found["settings"]["embedder"]["model"] if found["embedder"] else "the input tables"
    lines = [
        ("Store", found["store"]),
        ("Version", f"{found['version']}, published {published:%Y-%m-%d %H:%M:%S %Z}"),
        ("Method", found["method"]),
        ("People", head_count_in_words(found)),
        ("Tracklets", f"{found['tracklets']:,}"),
        ("Identities", f"{found['identities']:,}"),
        (
            "Features",
            f"{found['dimensions']} values, from {origin}" if found["cameras"] else "none",
        ),
        *(("Note", note) for note in found["notes"]),
        *_camera_lines(found),
        ("Verdict", found["verdict"]["summary"]),
        *(("", reason["text"]) for reason in found["verdict"]["reasons"]),
    ]
    print(*(f"{name:<11} {printable(value)}" for name, value in lines), sep="\n")


def _camera_lines(found: dict[str, Any]) -> list[tuple[str, str]]:
    width = max(map(len, found["last_footage"]), default=0)
    lines = [
        f"{name:<{width}}  {counted(found['cameras'].get(name, 0), 'tracklet')}"
        + (f", last footage {last}" if last else "")
        for name, last in found["last_footage"].items()
    ]
    return [("" if number else "Cameras", line) for number, line in enumerate(lines or ["none"])]
