"""What runs on a Dask worker. It imports neither Prefect nor Dask."""

from collections.abc import Callable
from typing import TypeVar

from threadpoolctl import threadpool_limits

from reid_core.store.lock import holder
from reid_core.store.nodes import Nodes

T = TypeVar("T")


def call(step: Callable[[], T]) -> T:
    # One BLAS thread on any cluster, so that results do not depend on how it was started.
    threadpool_limits(1)
    return step()


def lock_holder(store: str) -> str | None:
    return holder(Nodes(store))


def attempt(probe: Callable[[str], T], url: str) -> T | None:
    try:
        return probe(url)
    except Exception:  # Missing keys, a wrong endpoint and no permission all mean the same here.
        return None
