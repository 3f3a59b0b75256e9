"""Holding BLAS to one thread while reidnet runs threads of its own."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from threadpoolctl import ThreadpoolController

_deciding = threading.Lock()


@contextmanager
def one_blas_thread() -> Iterator[int]:
    """Limit BLAS to one thread, and yield how many it had: 1 if it was limited already.

    The count belongs to the whole process. Only the caller that lowers it raises it again: one that
    found it limited would otherwise save that limit, and restore it for good.
    """
    with ExitStack() as limit:
        with _deciding:
            # Look afresh each time, since an import may have loaded another BLAS.
            blas = ThreadpoolController().select(user_api="blas")
            counts = {library["filepath"]: library["num_threads"] for library in blas.info()}
            unlimited = [path for path, count in counts.items() if count > 1]
            if unlimited:
                limit.enter_context(blas.select(filepath=unlimited).limit(limits=1))
        yield min(counts.values(), default=1)
