"""Progress, on standard error."""

import sys
import time
from collections.abc import Iterator
from typing import TypeVar

from reid_core._support.wording import counted

T = TypeVar("T")
_LONG_SECONDS = 5


class Progress:
    """A plain line for each stage, the first time and whenever it is long; on a terminal, a bar."""

    def __init__(self) -> None:
        self.seen: set[str] = set()

    def __call__(self, stage: str, results: Iterator[T], total: int) -> Iterator[T]:
        began = time.monotonic()
        if sys.stderr.isatty():
            from rich.console import Console
            from rich.progress import track

            console = Console(stderr=True)
            yield from track(results, f"{stage:<12}", total, console=console, transient=True)
        else:
            yield from results
        seconds = time.monotonic() - began
        if stage not in self.seen or seconds > _LONG_SECONDS:
            self.seen.add(stage)
            tasks = counted(total, "task")
            print(f"{stage:<12} {tasks:>12} {seconds:6.1f} s", file=sys.stderr, flush=True)


def show_dashboard(link: str) -> None:
    """Say where the cluster can be watched."""
    print(f"Dask dashboard: {link}", file=sys.stderr, flush=True)
