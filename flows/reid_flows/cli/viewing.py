"""The commands that write a store's results to files."""

from enum import StrEnum, auto
from typing import Annotated

from typer import Option

import reid_core
from reid_core._support.wording import counted
from reid_flows.cli import options as o

Since = Annotated[str | None, Option(metavar="TIME", help="Only what started at or after this.")]
Until = Annotated[str | None, Option(metavar="TIME", help="Only what started before this.")]
Present = Annotated[
    bool, Option("--present", help="Whoever was in view at any moment from --since to --until.")
]


class What(StrEnum):
    """What ``reidnet export`` can write."""

    identities = auto()
    people = auto()
    journeys = auto()
    transitions = auto()
    changes = auto()
    questions = auto()
    corrections = auto()
    mot = auto()
    features = auto()
    video = auto()


def report(
    store: o.StoreArgument,
    output: Annotated[
        str, Option("--output", "-o", metavar="FILE.html", help="The page to write.")
    ],
    since: Since = None,
    until: Until = None,
    present: Present = False,
) -> None:
    """Write the review app's pages as one read-only file: people, routes, doubts and cameras.

    \b
    Examples:
      reidnet report site.zarr --output report.html
      reidnet report site.zarr --output monday.html --since 2026-01-05 --until 2026-01-06
    """
    reid_core.open_store(store).report(output, since=since, until=until, present=present)
    print(f"Wrote {output}. Open it in a browser.")


def export(
    store: o.StoreArgument,
    output: Annotated[
        str, Option("--output", "-o", metavar="FILE|DIR", help="A file, or a folder.")
    ],
    what: Annotated[What, Option(case_sensitive=False, help="What to write.")] = What.identities,
    since: Since = None,
    until: Until = None,
    present: Present = False,
    camera: Annotated[
        list[str] | None, Option(metavar="NAME", help="Only this camera; may be repeated.")
    ] = None,
    identity: Annotated[
        list[int] | None, Option(metavar="ID", help="Only this person; may be repeated.")
    ] = None,
    blur: Annotated[bool, Option(help="In a video of some identities, blur all else.")] = True,
) -> None:
    """Write tables, boxes or features for other tools, or video with boxes and ids.

    \b
    Examples:
      reidnet export site.zarr --output identities.csv
      reidnet export site.zarr --what journeys --output journey.csv --identity 42
      reidnet export site.zarr -o lobby.csv --camera lobby --present \\
          --since 2026-01-05T10:00 --until 2026-01-05T10:10
      reidnet export site.zarr --what mot --output tracks/
      reidnet export site.zarr --what features --output training.npz
      reidnet export site.zarr --what video --output journey.mp4 --identity 42
    """
    exported = reid_core.open_store(store).export(
        output,
        what.value,
        blur=blur,
        since=since,
        until=until,
        present=present,
        camera=camera or None,
        identity=identity or None,
    )
    unit = "frame" if what is What.video else "row"
    print(f"Wrote {counted(exported.rows, unit)} to {exported.path}.")
