"""The commands with which a person reviews a store and corrects it."""

import secrets
import sys
from contextlib import suppress
from typing import Annotated

from typer import Option

import reid_core
from reid_core._support.wording import counted
from reid_flows.cli import options as o

Pair = tuple[str, str] | None
Author = Annotated[
    str | None, Option(metavar="NAME", help="Who gives the corrections; by default, your login.")
]
_IN_WORDS = {
    "same": "{first} and {second} are the same person",
    "different": "{first} and {second} are different people",
    "ignore": "the identity of {first} is left out of the head count",
    "undo": "correction {undoes} is undone",
}


def review(
    store: o.StoreArgument,
    port: Annotated[
        int, Option(metavar="N", min=0, max=65535, help="The port; by default, any free one.")
    ] = 0,
    author: Author = None,
) -> None:
    """Serve a store as a web app on this machine, to look people up and to correct it.

    \b
    Example:
      reidnet review site.zarr
    """
    from reid_core.results.review.session import Session
    from reid_flows import review as server

    with server.listen(port) as listener:
        print("Opening the store.", file=sys.stderr)
        session, token = Session(store, author), secrets.token_urlsafe(24)
        print(f"http://{server.HOST}:{listener.getsockname()[1]}/?token={token}", flush=True)
        print("Open that address in a browser. Ctrl-C stops the app.", file=sys.stderr)
        with suppress(KeyboardInterrupt):
            server.server_for(session, token).run([listener])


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
    author: Author = None,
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
        lacks = "the file has no answer that the store lacks"
        print(f"Nothing new: {lacks if file else 'the store has that answer already'}.")
        return
    first, last = given.iloc[0], given.iloc[-1]
    if len(given) == 1:  # The keys show what was understood by a user's own ids.
        print(
            f"Recorded correction {first['number']}: {_IN_WORDS[first['answer']].format(**first)}."
        )
    else:
        print(f"Recorded corrections {first['number']} to {last['number']}.")
    if moved := given["moved"].sum():
        print(f"{counted(moved, 'tracklet')} changed identity.")
