"""How many processor cores a process may use, and how many of them are one step's share."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

# Steps differ in length. When a stage has few, each gets twice its even share, so that the
# longest can fill the cores that the others leave. Chosen by reasoning, not by measurement.
_OVERBOOKING = 2


@dataclass(frozen=True)
class Load:
    """What one stage asks of one machine.

    Attributes
    ----------
    workers : how many steps the machine runs at once.
    steps : how many of the stage's steps it can expect in all.
    """

    workers: int = 1
    steps: int = 1


_load: ContextVar[Load | None] = ContextVar("load", default=None)


def cores() -> int:
    """The cores that this process may use, within its CPU affinity and its container's quota."""
    import joblib  # It imports NumPy, which `reidnet status` does without.

    return int(joblib.cpu_count())


def step_cores() -> int:
    """How many threads the calling step should start, on the machine where it runs.

    That is the machine's cores divided among its workers, or more if the stage has too few steps
    to keep them all busy. Outside a step, it is all the cores.

    >>> with under(Load(workers=cores(), steps=1000)):
    ...     step_cores()
    1
    """
    load, available = _load.get() or Load(), cores()
    per_worker = available // load.workers
    per_step = math.ceil(_OVERBOOKING * available / load.steps)
    return min(max(per_worker, per_step), available)


@contextmanager
def under(load: Load) -> Iterator[None]:
    """Tell `step_cores`, in this thread, what else its machine is doing. Executors call this."""
    token = _load.set(load)
    try:
        yield
    finally:
        _load.reset(token)
