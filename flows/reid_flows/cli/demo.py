"""The command that shows the whole product on a simulated site."""

import shlex
import shutil
import sys
from pathlib import Path
from typing import Annotated

from typer import Option

import reid_core
from reid_core._support.errors import InputError
from reid_flows.cli import evaluating, running
from reid_flows.cli import options as o

_FOLDER = Path("reidnet-demo")
_CAMERAS = ("Entrance", "Lobby", "Cafe", "Stairs", "Library", "Car park")


def demo(
    folder: Annotated[Path, Option(metavar="DIR", help="Where to put its files.")] = _FOLDER,
    in_process: o.InProcess = False,
) -> None:
    """Simulate a site, find who is who, score the result and write a report.

    \b
    Example:
      reidnet demo --in-process
    """
    import numpy as np

    from reid_core._support.private import atomic_file
    from reid_core.runs.request import Request
    from reid_core.simulation.drawings import draw_people

    table, store, page = (folder / name for name in ("simulated.npz", "site.zarr", "report.html"))
    if not table.exists():
        if store.exists() or page.exists():
            raise InputError(f"{folder} holds a store or report already. Choose another --folder.")
        day = reid_core.simulate(cameras=len(_CAMERAS))
        day["camera"] = np.array(_CAMERAS)[np.unique(day["camera"], return_inverse=True)[1]]
        with atomic_file(table) as file:
            np.savez_compressed(file, allow_pickle=False, thumbnail=draw_people(day), **day)
    print(f"{table} simulates one day of a site. Its labels serve only for the scores.")
    running.carry_out(Request(str(store), [str(table)]), None, in_process)
    print()
    evaluating.evaluate(str(store))
    reid_core.open_store(store).report(page, title="A simulated site")
    print(f"\nWrote {page}. Open it in a browser.")
    print("To look people up and correct them, start the app:")
    command = "reidnet" if shutil.which("reidnet") else sys.argv[0]
    print(f"  {shlex.join([command, 'review', str(store)])}")
