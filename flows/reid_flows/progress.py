"""Progress on standard error: a bar per stage on a terminal, and one plain line otherwise."""

import sys
import time
from collections.abc import Iterator
from typing import TypeVar

T = TypeVar("T")


def watch(stage: str, results: Iterator[T], total: int) -> Iterator[T]:
    began = time.monotonic()
    if sys.stderr.isatty():
        from rich.console import Console
        from rich.progress import track

        console = Console(stderr=True)
        yield from track(results, f"{stage:<12}", total, console=console, transient=True)
    else:
        yield from results
    tasks = f"{total:,} task{'' if total == 1 else 's'}"
    print(f"{stage:<12} {tasks:>12} {time.monotonic() - began:6.1f} s", file=sys.stderr, flush=True)


def show_dashboard(link: str) -> None:
    print(f"Dask dashboard: {link}", file=sys.stderr, flush=True)
