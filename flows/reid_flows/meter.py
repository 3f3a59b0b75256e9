"""How much footage a run has read, how fast, and the time that is left."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import copy_context

from reid_core._support.wording import duration

# A section first reports after a few seconds of footage. If it leaps further than this, an
# interrupted run had read it already, and it says nothing about the speed.
_LEAP_SECONDS = 60


class Tally:
    """Adds up the steps' reports on ``total`` seconds of footage. Any thread may report."""

    def __init__(self, total: float, clock: Callable[[], float] = time.monotonic) -> None:
        self._total = total
        self._clock, self._began = clock, clock()
        self._sections: dict[str, float] = {}
        self._read = self._read_earlier = 0.0
        self._lock = threading.Lock()

    def report(self, section: str, seconds: float) -> None:
        """Note that so many seconds of a section are read. A retried step adds nothing twice."""
        with self._lock:
            if section not in self._sections and seconds > _LEAP_SECONDS:
                self._read_earlier += seconds
            before = self._sections.get(section, 0)
            self._sections[section] = max(before, seconds)
            self._read += self._sections[section] - before

    @property
    def share(self) -> float:
        """How much is read, from 0 to 1."""
        return min(self._read / self._total, 1) if self._total else 1

    def __str__(self) -> str:
        """For example: 30 min of 2 h read, 30 x real time, 3 min left."""
        parts = [f"{duration(self._read)} of {duration(self._total)} read"]
        if (speed := (self._read - self._read_earlier) / (self._clock() - self._began)) > 0:
            parts.append(f"{speed:,.0f} x real time" if speed >= 10 else f"{speed:.2g} x real time")
            if (left := self._total - self._read) >= 1:
                parts.append(f"{duration(left / speed)} left")
        return ", ".join(parts)


@contextmanager
def every(seconds: float, action: Callable[[], object]) -> Iterator[None]:
    """Repeat an action in the background for as long as the block runs, in the caller's context."""
    ended = threading.Event()

    def repeat() -> None:
        while not ended.wait(seconds):
            action()

    thread = threading.Thread(target=copy_context().run, args=[repeat], daemon=True)
    thread.start()
    try:
        yield
    finally:
        ended.set()
        thread.join()
