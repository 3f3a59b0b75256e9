"""Slow results that are worked out again, off the request, after each correction."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import Generic, TypeVar

from reid_core.results.snapshot import Snapshot

T = TypeVar("T")
_PATIENCE_SECONDS = 0.2  # A pause this short is not felt as waiting.


class Background(Generic[T]):
    """The result of some ``work`` on the latest snapshot, or on one just before it."""

    def __init__(self, work: Callable[[Snapshot], T]) -> None:
        self._work = work
        self._lock = threading.Lock()
        self._done: tuple[Snapshot, T] | None = None
        self._running: Future[None] | None = None

    def result(self, snapshot: Snapshot) -> tuple[T, bool]:
        """The result, and whether it is this snapshot's.

        If the work takes long, the result from before the latest corrections will do. One from
        another version will not, as that may show what has since been erased.
        """
        while True:
            with self._lock:
                if self._done and self._done[0] is snapshot:
                    return self._done[1], True
                if self._running is None or self._running.done():
                    self._running = self._start(snapshot)
                running = self._running
            if wait([running], _PATIENCE_SECONDS).done:
                running.result()
            if self._done and self._done[0].manifest.version >= snapshot.manifest.version:
                return self._done[1], self._done[0] is snapshot

    def _start(self, snapshot: Snapshot) -> Future[None]:
        """On a daemon thread, so that Ctrl-C need not wait for it."""
        future: Future[None] = Future()

        def run() -> None:
            try:
                self._done = snapshot, self._work(snapshot)
                future.set_result(None)
            except Exception as error:
                future.set_exception(error)

        threading.Thread(target=run, name="reidnet-review", daemon=True).start()
        return future
