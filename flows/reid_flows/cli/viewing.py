"""The commands that show a store's results."""

import json
from enum import StrEnum, auto
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from reid_core._support.errors import InputError
from reid_flows.cli import options as o

if TYPE_CHECKING:
    from reid_core.results.exports.periods import Period
    from reid_core.results.snapshot import Snapshot

Since = Annotated[str | None, Option(metavar="TIME", help="Only what started at or after this.")]
Until = Annotated[str | None, Option(metavar="TIME", help="Only what started before this.")]


class What(StrEnum):
    identities = auto()
    journeys = auto()
    transitions = auto()
    changes = auto()
    mot = auto()
    features = auto()


def search(
    store: o.StoreArgument,
    tracklet: Annotated[
        str | None, Option(metavar="KEY", help="A key such as t12, or your own tracklet id.")
    ] = None,
    image: Annotated[str | None, Option(metavar="FILE", help="A picture of one person.")] = None,
    camera: Annotated[str | None, Option(metavar="NAME", help="Where the query was seen.")] = None,
    at: Annotated[str | None, Option(metavar="TIME", help="When the query was seen.")] = None,
    top: Annotated[int, Option(metavar="N", min=1, help="How many matches to list.")] = 10,
    as_json: o.Json = False,
) -> None:
    """List the best matches of a tracklet or an image, or say that none is likely.

    \b
    Examples:
      reidnet search site.zarr --tracklet t12
      reidnet search site.zarr --image person.jpg --camera door --at 2026-01-05T09:30 --json
    """
    if (tracklet is None) == (image is None):
        raise InputError("Give either --tracklet KEY or --image FILE.")
    from reid_core.results.exports.tables import records
    from reid_core.results.search import Searcher
    from reid_core.results.snapshot import reading

    def ask(snapshot: "Snapshot") -> dict[str, Any]:
        searcher = Searcher(snapshot)
        if image is None:
            row = searcher.locate([tracklet], camera, at)
            query, found = records(searcher.describe(row))[0], searcher.by_rows(row, top)
        else:
            query = {"image": image, "camera": camera, "start": at}
            found = searcher.by_features(searcher.embed(image)[None], camera, at, top)
        matches, method = records(found.drop(columns="query")), snapshot.settings.method
        return {"query": query, "method": method, "verdict": _verdict(matches), "matches": matches}

    answer = reading(store, ask)
    print(json.dumps(answer, indent=2) if as_json else "\n".join(_search_lines(answer)))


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
    from reid_core.results.report.page import write_report
    from reid_core.results.snapshot import reading

    reading(store, lambda snapshot: write_report(snapshot, output, _period(snapshot, since, until)))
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
    from reid_core.results.exports import exporting
    from reid_core.results.snapshot import reading
    from reid_flows.summary import counted

    rows, written = reading(
        store,
        lambda snapshot: exporting.export(snapshot, what, output, _period(snapshot, since, until)),
    )
    print(f"Wrote {counted(rows, 'row')} to {written}.")


def _period(snapshot: "Snapshot", since: str | None, until: str | None) -> "Period":
    from reid_core.results.exports.periods import Period

    return Period.given(since, until, snapshot.settings.timezone)


def _verdict(matches: list[dict[str, Any]]) -> str | None:
    """None where the method has no probabilities."""
    if any(match["likely"] is None for match in matches):
        return None
    return "likely match" if any(match["likely"] for match in matches) else "no likely match"


def _search_lines(answer: dict[str, Any]) -> list[str]:
    query, matches = answer["query"], answer["matches"]
    asked = [query.get("key") or query["image"], query["camera"], _cell(query, "start")]
    if answer["verdict"] is None:
        columns = ["distance"]
        verdict = f"The {answer['method']} method has no probabilities; these are the nearest."
    elif likely := [match for match in matches if match["likely"]]:
        columns, best = ["probability"], likely[0]
        identity = "" if best["identity"] is None else f" of identity {best['identity']}"
        verdict = f"Likely match: {best['key']}{identity}, at {_cell(best, 'probability')}."
    else:
        columns = ["probability"]
        verdict = "No likely match." + (" The nearest are probably other people." * bool(matches))
    columns = ["rank", "key", "tracklet", "camera", "start", "identity", *columns]
    columns = [name for name in columns if any(match[name] is not None for match in matches)]
    table = [[name.capitalize(), *(_cell(match, name) for match in matches)] for name in columns]
    padded = [[cell.ljust(max(map(len, column))) for cell in column] for column in table]
    lines = ["  ".join(cells).rstrip() for cells in zip(*padded, strict=True)]
    return [f"Query: {', '.join(filter(None, asked))}", verdict, *(["", *lines] if lines else [])]


def _cell(record: dict[str, Any], name: str) -> str:
    if (value := record.get(name)) is None:
        return ""
    if name == "probability":
        return ">99.9%" if value > 0.999 else f"{value:.1%}"
    return "".join(char if char.isprintable() else "?" for char in str(value))
