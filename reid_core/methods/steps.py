"""Typed steps on top of `Runner`, so that mypy checks what passes between them.

A *record* is a `NamedTuple` of arrays and numbers. A *step* is a module-level function that
returns a record. A *job* is one call of a step, which a worker makes and stores:

>>> from typing import NamedTuple
>>> class Total(NamedTuple):
...     value: float
>>> def add(one: float, other: float) -> Total:
...     return Total(one + other)
>>> Steps(Runner()).one("example", job(add, 2.0, 3.0)).read()
Total(value=5.0)
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial, update_wrapper
from typing import Any, Generic, ParamSpec, Protocol, TypeVar, cast, get_type_hints

import numpy as np

from reid_core._support.fingerprint import Keyed
from reid_core._support.types import Array, Arrays
from reid_core.methods.runner import Runner
from reid_core.store.arrays import Ref, concatenated


class Record(Protocol):
    """A `NamedTuple` whose fields are arrays or numbers."""

    def _asdict(self) -> dict[str, Any]: ...


R = TypeVar("R", bound=Record)
P = ParamSpec("P")


class Stored(Keyed, Generic[R]):
    """A record in the store. It travels to a worker as its key, and is read there."""

    def __init__(self, kind: type[R], ref: Ref) -> None:
        self.kind = kind
        self.ref = ref
        self.key = ref.key

    def read(self) -> R:
        """The record, with arrays that the caller may change."""
        return as_record(self.kind, self.ref)


@dataclass(frozen=True)
class Job(Generic[R]):
    """A step and its arguments. Make one with `job`."""

    step: Callable[..., R]
    arguments: tuple[object, ...]


def job(step: Callable[P, R], *arguments: P.args, **keywords: P.kwargs) -> Job[R]:
    """The call ``step(*arguments)``, to be made later. Pass anything large as a `Stored`."""
    if keywords:
        raise TypeError(f"Give the arguments of {step.__name__} by position.")
    return Job(step, arguments)


class Steps:
    """Runs jobs side by side, each exactly once, and stores their records."""

    def __init__(self, runner: Runner) -> None:
        self._runner = runner

    def map(self, stage: str, jobs: Iterable[Job[R]]) -> list[Stored[R]]:
        """Run jobs of one step. ``stage`` is the name under which users see their progress."""
        jobs = list(jobs)
        if not jobs:
            return []
        (step,) = {each.step for each in jobs}
        named = {f"{step.__name__} {at + 1}": each.arguments for at, each in enumerate(jobs)}
        refs = self._runner.map(stage, update_wrapper(partial(_call, step), step), named)
        kind = get_type_hints(step)["return"]
        return [Stored(kind, ref) for ref in refs]

    def one(self, stage: str, only: Job[R]) -> Stored[R]:
        """Run a single job."""
        return self.map(stage, [only])[0]

    def put(self, record: R) -> Stored[R]:
        """Store a record that was made between stages, so that steps can read it."""
        kind = type(record)
        return Stored(kind, self._runner.put(kind.__name__.lower(), _as_arrays(record)))


def as_record(kind: type[R], arrays: Arrays) -> R:
    """The record of this kind that a group holds, perhaps among other arrays.

    A field with a default may be absent. Its arrays are copies: stored ones are read-only, and
    Numba would compile again for those.
    """
    absent = {name for name in cast(Any, kind)._field_defaults if name not in arrays}
    fields = {name: arrays[name] for name in kind.__annotations__ if name not in absent}
    return kind(**{name: np.array(x) if x.ndim else x.item() for name, x in fields.items()})


def joined(parts: Sequence[Stored[Any]], field: str) -> Array:
    """One field of several records, end to end, without reading their other fields."""
    return np.concatenate([part.ref[field] for part in parts])


def shared(parts: Sequence[Stored[Any]], field: str) -> Array:
    """`joined`, but all the jobs of a process share one copy, which they must not change."""
    return concatenated([part.ref for part in parts], field)


def _call(step: Callable[..., Record], *arguments: object) -> Arrays:
    return _as_arrays(step(*arguments))


def _as_arrays(record: Record) -> Arrays:
    return {name: np.asarray(value) for name, value in record._asdict().items()}
