"""What runs on a Dask worker. It does not import Prefect, which is slow to load."""

import gc
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Generic, TypeVar
from urllib.parse import urlsplit

from distributed import get_worker
from threadpoolctl import threadpool_limits

from reid_core._support.cpus import Load, under
from reid_core._support.files import exists
from reid_core.store.lock import holder
from reid_core.store.nodes import Nodes

T = TypeVar("T")


def dask_setup(worker: object) -> None:
    """Dask calls this in a worker that preloads the module. What is imported by now will stay."""
    gc.freeze()
    gc.set_threshold(100_000)


@dataclass(frozen=True)
class Step(Generic[T]):
    """A task's work, and what its stage asks of each machine, by host name.

    Without its ``key`` for a token, Dask would pickle it again to make one.
    """

    key: tuple[str, ...]
    work: Callable[[], T]
    loads: Mapping[str, Load]

    def __dask_tokenize__(self) -> tuple[str, ...]:
        return self.key


@dataclass(frozen=True)
class Relay:
    """The `Report` of a step on a worker: it sends the client a Dask event under ``topic``."""

    topic: str

    def __call__(self, section: str, seconds: float) -> None:
        """Say how many seconds of a section are read."""
        get_worker().log_event(self.topic, (section, float(seconds)))


def call(step: Step[T]) -> T:
    """Do a step's work, with one BLAS thread and its share of this machine's cores."""
    _limit_blas(len(sys.modules))
    host = host_of(get_worker().address)
    # A machine that has joined since the stage began is taken to be like another.
    with under(step.loads.get(host) or next(iter(step.loads.values()), Load())):
        return step.work()


def host_of(address: str) -> str:
    """The machine in a Dask address, such as ``tcp://10.0.0.5:40123``."""
    return urlsplit(address).hostname or ""


@lru_cache(maxsize=1)
def _limit_blas(modules: int) -> None:
    """Limit BLAS for good, so that results do not depend on how a cluster was started.

    An import may load another BLAS, so this runs again whenever the number of modules changes.
    """
    threadpool_limits(1)


def lock_holder(store: str) -> str | None:
    """The token in the store's lock, which shows that two machines see the very same store."""
    return holder(Nodes(store))


def visible(locations: list[str]) -> list[bool]:
    """Whether this machine sees each path or URL."""
    return [bool(attempt(exists, location)) for location in locations]


def attempt(probe: Callable[[str], T], url: str) -> T | None:
    """What a probe finds at a location, or None if it fails."""
    try:
        return probe(url)
    except Exception:  # Missing keys, a wrong endpoint and no permission all mean the same here.
        return None
