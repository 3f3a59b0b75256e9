"""The commands with which a person reviews a store and corrects it."""

from typing import Annotated

from typer import Option

import reid_core
from reid_core._support.wording import counted
from reid_flows.cli import options as o

Pair = tuple[str, str] | None


def correct(
    store: o.StoreArgument,
    same: Annotated[Pair, Option(metavar="KEY KEY", help="These are one person.")] = None,
    different: Annotated[Pair, Option(metavar="KEY KEY", help="These are two people.")] = None,
    ignore: Annotated[
        str | None, Option(metavar="KEY", help="Leave its identity out of the head count.")
    ] = None,
    file: Annotated[
        str | None, Option(metavar="FILE.csv", help="Answers, as first, second, answer.")
    ] = None,
    undo: Annotated[int | None, Option(metavar="NUMBER", help="Take a correction back.")] = None,
    author: Annotated[
        str | None, Option(metavar="NAME", help="Who says so; by default, your login name.")
    ] = None,
) -> None:
    """Record who is who. It shows at once, and every later run obeys it.

    \b
    Examples:
      reidnet correct site.zarr --same t12 t40
      reidnet correct site.zarr --file questions.csv
      reidnet correct site.zarr --undo 3
    """
    given = reid_core.open_store(store).correct(
        same=same, different=different, ignore=ignore, file=file, undo=undo, author=author
    )
    if given.empty:
        print("Nothing new: the store has all of that already.")
        return
    first, last = given["number"].iloc[[0, -1]]
    numbers = f"correction {first}" if first == last else f"corrections {first} to {last}"
    print(f"Recorded {numbers}. {counted(given['moved'].sum(), 'tracklet')} changed identity.")
