"""Running the steps of a stage side by side, each exactly once."""

import os
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version
from typing import Any, TypeAlias, TypeVar

from threadpoolctl import threadpool_limits

from reid_core.fingerprint import fingerprint
from reid_core.observations import Arrays
from reid_core.store.shelf import Ref, Shelf

T = TypeVar("T")
Watch: TypeAlias = Callable[[str, Iterator[Any], int], Iterator[Any]]
_RELEASE = version("reidnet")


class Executor(ABC):
    """Where steps run: on `Threads`, or on the flow's Dask cluster."""

    @abstractmethod
    def __call__(self, stage: str, calls: Mapping[str, Callable[[], T]], /) -> list[T]:
        """Run named calls side by side and return their results in order, or raise."""

    def as_one(self, name: str, work: Callable[[], T]) -> T:
        """Do some work, which may run several stages, as one item in the run's record."""
        return work()


def unwatched(stage: str, results: Iterator[T], total: int) -> Iterator[T]:
    return results


@dataclass(frozen=True)
class Threads(Executor):
    """The executor of the Python API and ``--in-process``. ``watch`` may show progress."""

    workers: int | None = None
    watch: Watch = unwatched

    def __call__(self, stage: str, calls: Mapping[str, Callable[[], T]], /) -> list[T]:
        pool = ThreadPoolExecutor(self.workers or cores())
        # One BLAS thread a step, as on a Dask worker, so that both round alike.
        with threadpool_limits(1):
            try:
                results = pool.map(lambda call: call(), calls.values())
                return list(self.watch(stage, results, len(calls)))
            finally:
                interrupted = isinstance(sys.exception(), KeyboardInterrupt)
                pool.shutdown(wait=not interrupted, cancel_futures=True)


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Runner:
    """Maps steps over stored arrays.

    A step is a module-level function from its arguments to a dict of arrays. The result is stored
    under the fingerprint of the call, so a step that has run before, in this run or in an
    interrupted one, is not run again.
    """

    def __init__(self, shelf: Shelf | None = None, execute: Executor | None = None) -> None:
        self.shelf = shelf or Shelf()
        self.execute = execute or Threads()
        self.made: set[str] = set()

    def map(
        self, stage: str, step: Callable[..., Arrays], jobs: Mapping[str, tuple[Any, ...]]
    ) -> list[Ref]:
        """Call ``step(*arguments)`` for each named job. Pass anything large as a `Ref`."""
        keys = [self.key(step, *arguments) for arguments in jobs.values()]
        self.made.update(keys)
        calls = {
            name: partial(_run_once, self.shelf, key, step, arguments)
            for key, (name, arguments) in zip(keys, jobs.items(), strict=True)
        }
        self.execute(stage, calls)
        return [Ref(self.shelf, key) for key in keys]

    def put(self, name: str, arrays: Arrays) -> Ref:
        """Store arrays that were made between stages, so that steps can read them."""
        key = f"{name}-{fingerprint(arrays)}"
        self.made.add(key)
        _run_once(self.shelf, key, dict, (arrays,))
        return Ref(self.shelf, key)

    @staticmethod
    def key(step: Callable[..., object], *arguments: object) -> str:
        name = step.__name__.strip("_")
        return f"{name}-{fingerprint(_RELEASE, step.__module__, arguments)}"


def _run_once(
    shelf: Shelf, key: str, step: Callable[..., Arrays], arguments: tuple[Any, ...]
) -> None:
    if not shelf.has(key):
        shelf.put(key, step(*arguments))
