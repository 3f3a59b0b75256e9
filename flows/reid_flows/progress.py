"""Progress, on standard error."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TypeVar

from reid_core._support.executors import Report
from reid_core._support.wording import counted
from reid_flows.meter import Tally, every

T = TypeVar("T")
_LONG_SECONDS = 5  # A stage that is repeated gets another line only if it takes this long.
_BAR_SECONDS = 0.5  # between updates of the bar on a terminal
_LINE_SECONDS = 30  # between lines in a log


class Progress:
    """A line as each stage ends, and until then a bar on a terminal.

    It is an executor's `Watch`, and `meter` is its `Meter`. While footage is read, the bar shows
    the `Tally`. A log, which can have no bar, gets that as a line now and then.
    """

    def __init__(self) -> None:
        self._seen: set[str] = set()
        self.tally: Tally | None = None

    @contextmanager
    def meter(self, seconds: float) -> Iterator[Report]:
        """Follow the reading of so many seconds of footage."""
        self.tally = Tally(seconds)
        try:
            yield self.tally.report
        finally:
            self.tally = None

    def __call__(self, stage: str, results: Iterator[T], total: int) -> Iterator[T]:
        """Pass on a stage's ``total`` results as they come."""
        began, tally = time.monotonic(), self.tally
        if sys.stderr.isatty():
            yield from _with_bar(stage, results, total, tally)
        elif tally:
            with every(_LINE_SECONDS, lambda: _say(f"{stage:<12} {tally}")):
                yield from results
        else:
            yield from results
        seconds = time.monotonic() - began
        if stage not in self._seen or seconds > _LONG_SECONDS:
            self._seen.add(stage)
            _say(
                f"{stage:<12} {counted(total, 'task'):>12} {seconds:6.1f} s  {tally or ''}".rstrip()
            )


def _with_bar(stage: str, results: Iterator[T], total: int, tally: Tally | None) -> Iterator[T]:
    from rich import progress
    from rich.console import Console

    console = Console(stderr=True)
    if not tally:
        yield from progress.track(results, f"{stage:<12}", total, console=console, transient=True)
        return
    columns = stage, progress.BarColumn(12), "{task.description}"
    with progress.Progress(*columns, console=console, transient=True) as bar:
        task = bar.add_task(str(tally), total=1)

        def update() -> None:
            bar.update(task, completed=tally.share, description=str(tally))

        with every(_BAR_SECONDS, update):
            yield from results


def show_dashboard(link: str) -> None:
    """Say where the cluster can be watched."""
    _say(f"Dask dashboard: {link}")


def _say(line: str) -> None:
    print(line, file=sys.stderr, flush=True)
