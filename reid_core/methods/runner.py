"""Running the steps of a stage side by side, each exactly once."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from reid_core._support.executors import Executor, Threads
from reid_core._support.fingerprint import fingerprint
from reid_core._support.release import release
from reid_core._support.types import Arrays
from reid_core.store.arrays import ArrayStore, Ref
from reid_core.store.manifest import RECORD


class Runner:
    """Maps steps over stored arrays.

    A step is a module-level function from its arguments to a dict of arrays. The result is stored
    under the fingerprint of the call, so a step that has run before, in this run or in an
    interrupted one, is not run again. ``made`` collects the keys, for clearing up afterwards.
    """

    def __init__(
        self, array_store: ArrayStore | None = None, execute: Executor | None = None
    ) -> None:
        self.array_store = array_store or ArrayStore()
        self.execute = execute or Threads()
        self.made: set[str] = set()

    def map(
        self, stage: str, step: Callable[..., Arrays], jobs: Mapping[str, tuple[Any, ...]]
    ) -> list[Ref]:
        """Call ``step(*arguments)`` for each named job. Pass anything large as a `Ref`."""
        keys = [self.key(step, *arguments) for arguments in jobs.values()]
        self.made.update(keys)
        calls = {
            name: partial(_run_once, self.array_store, key, step, arguments)
            for key, (name, arguments) in zip(keys, jobs.items(), strict=True)
        }
        self.execute(stage, calls)
        return [Ref(self.array_store, key) for key in keys]

    def put(self, name: str, arrays: Arrays) -> Ref:
        """Store arrays that were made between stages, so that steps can read them."""
        key = f"{name}-{fingerprint(arrays)}"
        self.made.add(key)
        _run_once(self.array_store, key, dict, (arrays,))
        return Ref(self.array_store, key)

    @staticmethod
    def key(step: Callable[..., object], *arguments: object) -> str:
        """The key of a call's result. It covers the code, so another release's is never reused."""
        name = step.__name__.strip("_")
        return f"{name}-{fingerprint(release(), step.__module__, arguments)}"

    @classmethod
    def record_key(cls, work: Callable[..., object], *arguments: object) -> str:
        """`key`, for a result that names other groups and so must not outlive them."""
        return RECORD + cls.key(work, *arguments)


def _run_once(
    array_store: ArrayStore, key: str, step: Callable[..., Arrays], arguments: tuple[Any, ...]
) -> None:
    if not array_store.has(key):
        array_store.put(key, step(*arguments))
