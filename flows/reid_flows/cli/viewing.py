"""The commands that show a store's results."""

import json
from enum import StrEnum, auto
from typing import Annotated, Any

from typer import Option

import reid_core
from reid_core._support.wording import counted, printable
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


def search(
    store: o.StoreArgument,
    tracklet: Annotated[
        str | None, Option(metavar="KEY", help="A key such as t12, or your own tracklet id.")
    ] = None,
    image: Annotated[
        str | None, Option(metavar="FILE", help="A picture of one person, or a whole frame.")
    ] = None,
    person: Annotated[
        int | None, Option(metavar="N", min=1, help="In a frame, only the Nth from the left.")
    ] = None,
    camera: Annotated[str | None, Option(metavar="NAME", help="Where the query was seen.")] = None,
    at: Annotated[str | None, Option(metavar="TIME", help="When the query was seen.")] = None,
    top: Annotated[int, Option(metavar="N", min=1, help="How many matches to list.")] = 10,
    detector: o.Detector = None,
    as_json: o.Json = False,
) -> None:
    """List the best matches of a tracklet or an image, or say that none is likely.

    \b
    Examples:
      reidnet search site.zarr --tracklet t12
      reidnet search site.zarr --image person.jpg --camera door --at 2026-01-05T09:30 --json
      reidnet search site.zarr --image frame.jpg --person 2
    """
    settings = {"detector": {"model": detector}} if detector else None
    opened = reid_core.open_store(store, settings=settings)
    answer = opened.look_up(tracklet, image=image, person=person, camera=camera, at=at, top=top)
    if as_json:
        print(json.dumps(answer, indent=2))
        return
    query = answer["query"]
    asked = [query.get("key") or query["image"], _cell(query, "camera"), _cell(query, "start")]
    print(f"Query: {', '.join(filter(None, asked))}")
    if "people" not in answer:
        _print_matches(answer)
    elif not answer["people"]:
        print("No likely match. Nobody was found in this picture; try a crop of the person.")
    for each in answer.get("people", ()):
        print("\nPerson {}, at left {}, top {}, {} x {}".format(each["person"], *each["box"]))
        own = [match for match in answer["matches"] if match["person"] == each["person"]]
        _print_matches(answer | {"verdict": each["verdict"], "matches": own})


def report(
    store: o.StoreArgument,
    output: Annotated[
        str, Option("--output", "-o", metavar="FILE.html", help="The page to write.")
    ],
    since: Since = None,
    until: Until = None,
    present: Present = False,
) -> None:
    """Write one self-contained page of people, routes, doubtful links and camera health.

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


def _print_matches(answer: dict[str, Any]) -> None:
    print(_verdict_line(answer))
    if answer["matches"]:
        print("", *_match_lines(answer), sep="\n")


def _verdict_line(answer: dict[str, Any]) -> str:
    matches = answer["matches"]
    if answer["verdict"] is None:
        return f"The {answer['method']} method has no probabilities; these are the nearest."
    if best := next((match for match in matches if match["likely"]), None):
        identity = "" if best["identity"] is None else f" of identity {best['identity']}"
        return f"Likely match: {best['key']}{identity}, at {_cell(best, 'probability')}."
    if matches:
        return "No likely match. The nearest are probably other people."
    return "No likely match."


def _match_lines(answer: dict[str, Any]) -> list[str]:
    """The matches as an aligned table, less any column that is empty."""
    matches = answer["matches"]
    score = "distance" if answer["verdict"] is None else "probability"
    columns = []
    for name in ("rank", "key", "tracklet", "camera", "start", "identity", score):
        if any(match[name] is not None for match in matches):
            cells = [name.capitalize(), *(_cell(match, name) for match in matches)]
            width = max(map(len, cells))
            columns.append([cell.ljust(width) for cell in cells])
    return ["  ".join(cells).rstrip() for cells in zip(*columns, strict=True)]


def _cell(record: dict[str, Any], name: str) -> str:
    if (value := record.get(name)) is None:
        return ""
    if name == "probability":
        return ">99.9%" if value > 0.999 else f"{value:.1%}"
    return printable(str(value))
