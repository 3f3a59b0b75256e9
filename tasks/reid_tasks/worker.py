"""What runs on a Dask worker. It imports neither Prefect nor Dask."""

import gc
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Generic, TypeVar

from threadpoolctl import threadpool_limits

from reid_core.store.lock import holder
from reid_core.store.nodes import Nodes

T = TypeVar("T")


def dask_setup(worker: object) -> None:
    """Dask calls this in a worker that preloads the module. What is imported by now will stay."""
    gc.freeze()
    gc.set_threshold(100_000)


@dataclass(frozen=True)
class Step(Generic[T]):
    """A task's work. Without its ``key`` for a token, Dask would pickle it again to make one."""

    key: tuple[str, ...]
    work: Callable[[], T]

    def __dask_tokenize__(self) -> tuple[str, ...]:
        return self.key


def call(step: Step[T]) -> T:
    _one_blas_thread(len(sys.modules))
    return step.work()


@lru_cache(maxsize=1)
def _one_blas_thread(modules: int) -> None:
    """So that results do not depend on how a cluster was started. An import may load a BLAS."""
    threadpool_limits(1)


def lock_holder(store: str) -> str | None:
    return holder(Nodes(store))


def attempt(probe: Callable[[str], T], url: str) -> T | None:
    try:
        return probe(url)
    except Exception:  # Missing keys, a wrong endpoint and no permission all mean the same here.
        return None
