"""Gathering the report's parts and filling in its template."""

from base64 import b64encode
from hashlib import sha256
from importlib.metadata import version
from importlib.resources import files
from pathlib import Path
from typing import Any

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

from reid_core._support.errors import InputError
from reid_core._support.private import atomic_file
from reid_core.results.exports.tables import visits
from reid_core.results.exports.time_formats import duration, readable
from reid_core.results.report import health, people
from reid_core.results.report.accuracy import accuracy
from reid_core.results.report.charts import on_main_clock, people_over_time
from reid_core.results.report.network import network
from reid_core.results.selection import Period
from reid_core.results.snapshot import Snapshot


def write_report(
    snapshot: Snapshot, output: str | Path, period: Period, title: str | None = None
) -> None:
    """Write the page. Its title is the store's name unless one is given."""
    if not str(output).lower().endswith((".html", ".htm")):
        raise InputError(f"The report is a web page, so `output` must end in .html, not {output}.")
    with atomic_file(output) as file:
        name = title or snapshot.store.url.rpartition("/")[2].removesuffix(".zarr")
        file.write(_render(name, snapshot, period).encode())


def _render(name: str, snapshot: Snapshot, period: Period) -> str:
    pages = Environment(
        loader=PackageLoader("reid_core.results.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters |= {"duration": duration, "count": "{:,.0f}".format}
    pages.globals |= {"zip": zip, "known": pd.notna}
    pages.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    script = files("reid_core.results.report").joinpath("templates/people.js").read_text("utf-8")
    return pages.get_template("page.html").render(
        name=name,
        release=version("reidnet"),
        manifest=snapshot.manifest,
        settings=snapshot.settings,
        script=script,
        script_hash=b64encode(sha256(script.encode()).digest()).decode(),
        **_contents(snapshot, period),
    )


def _contents(snapshot: Snapshot, period: Period) -> dict[str, Any]:
    chosen, zone = period.select(snapshot.rows), snapshot.settings.timezone
    rows = chosen[chosen["identity"] >= 0]
    counts = {
        "tracklets": len(rows),
        "unfitted": len(chosen) - len(rows),
        "outside": len(snapshot.rows) - len(chosen),
    }
    if rows.empty:
        return counts
    steps, timed = visits(rows), on_main_clock(rows)
    cameras_each = rows.groupby("identity")["camera"].nunique()
    rounds = snapshot.manifest.rounds
    last_fit = max((i for i, figures in enumerate(rounds) if figures["round"] == 1), default=0)
    return counts | {
        "identities": len(cameras_each),
        "travelled": (cameras_each > 1).mean(),
        "first": readable(timed.nsmallest(1, "start"), zone).sum(),
        "last": readable(timed.nlargest(1, "end"), zone, "end").sum(),
        "dated": timed["dated"].any(),
        "untimed": len(rows) - len(timed),
        "over_time": people_over_time(timed, zone),
        "rounds": rounds[last_fit:],
        "network": network(steps),
        "people": people.people(snapshot, steps),
        "visits_each": people.VISITS_EACH,
        "health": health.health(snapshot, rows).to_dict("records"),
        "health_sample": health.SAMPLE,
        "accuracy": accuracy(snapshot, chosen),
    }
