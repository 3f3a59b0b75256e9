"""Writes the table in settings.md from the settings' own descriptions."""

import json
from pathlib import Path
from typing import Literal, get_args, get_origin

from reid_core.settings.loading import fields

PAGE = Path(__file__).with_suffix(".md")
HEADER = "| Setting | Default | Allowed | Meaning |\n|---|---|---|---|\n"
BOUNDS = {"ge": "≥", "gt": ">", "le": "≤", "lt": "<"}


def row(name, field):
    default = field.get_default(call_default_factory=True)
    allowed = [
        f"{sign} {getattr(m, key):g}"
        for m in field.metadata
        for key, sign in BOUNDS.items()
        if hasattr(m, key)
    ]
    if get_origin(field.annotation) is Literal:
        allowed = [f"`{choice}`" for choice in get_args(field.annotation)]
    shown = "unset" if default is None else f"`{json.dumps(default)}`"
    return f"| `{name}` | {shown} | {', '.join(allowed)} | {field.description} |\n"


def page():
    return (
        PAGE.read_text("utf-8").split(HEADER)[0] + HEADER + "".join(row(*item) for item in fields())
    )


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
