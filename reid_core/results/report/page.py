"""Filling in the pages' templates, for the report and for the review app."""

from base64 import b64encode
from functools import cache
from hashlib import sha256
from importlib.metadata import version
from importlib.resources import files
from pathlib import Path

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from reid_core._support.errors import InputError
from reid_core._support.private import atomic_file
from reid_core._support.wording import counted, duration
from reid_core.results.exports.time_formats import reads_as_date, timestamps
from reid_core.results.report.embedded import embedded
from reid_core.results.report.overview import overview
from reid_core.results.report.records import Record
from reid_core.results.selection import Period
from reid_core.results.snapshot import Snapshot

_SCRIPTS = ("parts", "sources", "people", "person", "questions", "corrections", "search", "router")


def write_report(
    snapshot: Snapshot, output: str | Path, period: Period, title: str | None = None
) -> None:
    """Write the pages as one file. Its title is the store's name unless one is given."""
    if not str(output).lower().endswith((".html", ".htm")):
        raise InputError(f"The report is a web page, so `output` must end in .html, not {output}.")
    with atomic_file(output) as file:
        name = title or name_of(snapshot)
        first_page = render_overview(snapshot, period, name)
        file.write(render_shell(snapshot, name, first_page, embedded(snapshot, period)).encode())


def name_of(snapshot: Snapshot) -> str:
    """The store's name, without the folders above it."""
    return snapshot.store.url.rpartition("/")[2].removesuffix(".zarr")


def render_overview(snapshot: Snapshot, period: Period, name: str) -> str:
    """The HTML of the first page, which needs no script."""
    template = _templates().get_template("overview.html")
    return template.render(
        name=name,
        release=version("reidnet"),
        manifest=snapshot.manifest,
        corrections=len(snapshot.log.standing),
        settings=snapshot.settings,
        **overview(snapshot, period),
    )


def render_shell(snapshot: Snapshot, name: str, first_page: str, data: Record | None) -> str:
    """The document that holds every page. Without embedded ``data``, it asks a server."""
    folder = files("reid_core.results.report") / "scripts"
    script = "\n".join((folder / f"{each}.js").read_text("utf-8") for each in _SCRIPTS)
    script = f'"use strict";\n{script}'
    timed = snapshot.rows[["start", "end", "dated"]].dropna()
    dated, zone = timed[reads_as_date(timed)], snapshot.settings.timezone
    ends = timestamps(pd.Series([dated["start"].min(), dated["end"].max()]), zone)
    site = {
        "name": name,
        "cameras": list(snapshot.manifest.cameras),
        "times": None if timed.empty else "dates" if 2 * len(dated) >= len(timed) else "seconds",
        "days": ends.dropna().dt.strftime("%Y-%m-%d").tolist(),
        "timezone": zone,
        "footage": snapshot.manifest.embedder is not None,
        "data": data,
    }
    template = _templates().get_template("page.html")
    return template.render(
        site=site,
        live=data is None,
        first_page=Markup(first_page),
        script=Markup(script),
        script_hash=b64encode(sha256(script.encode()).digest()).decode(),
    )


@cache
def _templates() -> Environment:
    pages = Environment(
        loader=PackageLoader("reid_core.results.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters |= {"duration": duration, "count": "{:,.0f}".format, "counted": counted}
    pages.globals |= {"zip": zip, "known": pd.notna}
    pages.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    return pages
