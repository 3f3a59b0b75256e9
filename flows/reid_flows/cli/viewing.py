"""The commands that show a store's results."""

from enum import StrEnum, auto
from typing import TYPE_CHECKING, Annotated

from typer import Option

from reid_flows.cli import options as o

if TYPE_CHECKING:
    from reid_core.exports.periods import Period
    from reid_core.store.snapshot import Snapshot

Since = Annotated[str | None, Option(metavar="TIME", help="Only what started at or after this.")]
Until = Annotated[str | None, Option(metavar="TIME", help="Only what started before this.")]


class What(StrEnum):
    identities = auto()
    journeys = auto()
    transitions = auto()
    changes = auto()
    mot = auto()
    features = auto()


def report(
    store: o.StoreArgument,
    output: Annotated[
        str, Option("--output", "-o", metavar="FILE.html", help="The page to write.")
    ],
    since: Since = None,
    until: Until = None,
) -> None:
    """Write one self-contained page of people, routes, doubtful links and camera health.

    \b
    Examples:
      reidnet report site.zarr --output report.html
      reidnet report site.zarr --output monday.html --since 2026-01-05 --until 2026-01-06
    """
    from reid_core.report.page import write_report
    from reid_core.store.snapshot import reading

    reading(store, lambda site: write_report(site, output, _period(site, since, until)))
    print(f"Wrote {output}. Open it in a browser.")


def export(
    store: o.StoreArgument,
    output: Annotated[
        str, Option("--output", "-o", metavar="FILE|DIR", help="A .csv or .parquet, or a folder.")
    ],
    what: Annotated[What, Option(case_sensitive=False, help="What to write.")] = What.identities,
    since: Since = None,
    until: Until = None,
) -> None:
    """Write identities, journeys, transitions, changes, boxes or features for other tools.

    \b
    Examples:
      reidnet export site.zarr --output identities.csv
      reidnet export site.zarr --what journeys --output journeys.parquet --since 2026-01-01
      reidnet export site.zarr --what mot --output tracks/
      reidnet export site.zarr --what features --output training.npz
    """
    from reid_core.exports import exporting
    from reid_core.store.snapshot import reading
    from reid_flows.summary import counted

    rows, written = reading(
        store, lambda site: exporting.export(site, what, output, _period(site, since, until))
    )
    print(f"Wrote {counted(rows, 'row')} to {written}.")


def _period(site: "Snapshot", since: str | None, until: str | None) -> "Period":
    from reid_core.exports.periods import Period

    zone = site.settings.timezone
    return Period(o.seconds(since, zone, "--since"), o.seconds(until, zone, "--until"))
