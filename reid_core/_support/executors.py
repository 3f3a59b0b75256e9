"""Where the steps of a stage run side by side."""

import logging
import sys
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any, TypeAlias, TypeVar

from reid_core._support.blas import one_blas_thread
from reid_core._support.cpus import Load, cores, under
from reid_core._support.wording import counted

_log = logging.getLogger(__name__)
T = TypeVar("T")
Watch: TypeAlias = Callable[[str, Iterator[Any], int], Iterator[Any]]
"""Passes on a stage's results as they come, given its name and their number, to show progress."""
Report: TypeAlias = Callable[[str, float], None]
"""Told by a step how far it has got: a name for its section, and the seconds of it read so far."""
Meter: TypeAlias = Callable[[float], AbstractContextManager[Report]]
"""Shows progress through so many seconds of footage, for as long as it is entered."""


def unmetered(seconds: float) -> AbstractContextManager[Report]:
    """The `Meter` that shows nothing."""
    return nullcontext(_ignore)


def _ignore(section: str, seconds: float) -> None:
    pass


class Executor(ABC):
    """Where steps run: on `Threads`, or on the flow's Dask cluster."""

    @abstractmethod
    def __call__(self, stage: str, calls: Mapping[str, Callable[[], T]], /) -> list[T]:
        """Run named calls side by side and return their results in order, or raise."""

    def as_one(self, name: str, work: Callable[[], T]) -> T:
        """Do some work, which may run several stages, as one item in the run's record."""
        return work()

    def metering(self, seconds: float) -> AbstractContextManager[Report]:
        """A `Report` that steps can call wherever they run, while this much footage is read."""
        return unmetered(seconds)


def logged(stage: str, results: Iterator[T], total: int) -> Iterator[T]:
    """The `Watch` that logs each stage as it ends."""
    began = time.monotonic()
    yield from results
    _log.info("%s: %s in %.1f s", stage, counted(total, "step"), time.monotonic() - began)


@dataclass(frozen=True)
class Threads(Executor):
    """The executor of the Python API and ``--in-process``. ``watch`` may show progress."""

    workers: int | None = None
    watch: Watch = logged
    meter: Meter = unmetered

    def metering(self, seconds: float) -> AbstractContextManager[Report]:
        """Steps report straight to ``meter``."""
        return self.meter(seconds)

    def __call__(self, stage: str, calls: Mapping[str, Callable[[], T]], /) -> list[T]:
        load = Load(workers=self.workers or cores(), steps=len(calls))

        def run(call: Callable[[], T]) -> T:
            with under(load):
                return call()

        pool = ThreadPoolExecutor(load.workers)
        # As on a Dask worker, so that both round alike.
        with one_blas_thread():
            try:
                results = pool.map(run, calls.values())
                return list(self.watch(stage, results, len(calls)))
            finally:
                interrupted = isinstance(sys.exception(), KeyboardInterrupt)
                pool.shutdown(wait=not interrupted, cancel_futures=True)
