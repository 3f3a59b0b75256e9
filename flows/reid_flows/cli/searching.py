"""The command that searches a store, and its answer as text."""

import json
from typing import Annotated, Any

from typer import Option

import reid_core
from reid_core._support.wording import printable
from reid_flows.cli import options as o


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
