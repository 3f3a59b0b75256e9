"""The writer's lock: a lease that its holder renews, and that a dead holder loses."""

import os
import socket
import threading
import time
import uuid
from contextlib import suppress
from typing import Any

import psutil

from reid_core._support.errors import StoreBusyError
from reid_core.store.nodes import Nodes

# Long enough to outlast a passing outage, short enough that a dead holder delays little.
LEASE_SECONDS = 60.0
_RENEWALS_PER_LEASE = 6


class Lock:
    """Whoever created the highest-numbered document in ``locks`` holds the lock.

    ``displaced`` is true if the last holder may still be running, and so has to be fenced off.
    """

    def __init__(self, nodes: Nodes) -> None:
        self.nodes = nodes
        self.token = uuid.uuid4().hex
        self.displaced = False
        self._released = threading.Event()
        self._renewer = threading.Thread(target=self._renew, name="reidnet-lease", daemon=True)

    def acquire(self) -> None:
        """Take the lock and keep renewing it, or raise `StoreBusyError`."""
        last_number, lease = self.nodes.last("locks") or (0, None)
        if lease is not None:
            self.displaced = not _is_dead(lease)
            if self.displaced and time.time() < lease["expires"]:
                raise _busy(lease)
        self.number = last_number + 1
        if not self.nodes.create(f"locks/{self.number}", self._lease()):
            raise _busy(self.nodes.read(f"locks/{self.number}"))
        self.nodes.remove([f"locks/{n}" for n in self.nodes.numbers("locks") if n < self.number])
        self._renewer.start()

    def check(self) -> None:
        """Raise `StoreBusyError` if another writer has taken the lock over."""
        if holder(self.nodes) != self.token:
            raise StoreBusyError(
                "This run stalled, and another has taken the store over. It published nothing."
            )

    def release(self) -> None:
        """Give the lock up. This never raises."""
        self._released.set()
        self._renewer.join()
        # If the store cannot be reached, the lease runs out by itself.
        with suppress(Exception):
            self.check()
            self.nodes.remove([f"locks/{self.number}"])

    def _renew(self) -> None:
        while not self._released.wait(LEASE_SECONDS / _RENEWALS_PER_LEASE):
            # A missed renewal is harmless: the next may succeed, and a commit checks the lock.
            with suppress(Exception):
                self.check()
                self.nodes.write(f"locks/{self.number}", self._lease())

    def _lease(self) -> dict[str, Any]:
        return {
            "token": self.token,
            "host": socket.gethostname(),
            "processes": _process_table(),
            "pid": os.getpid(),
            "expires": time.time() + LEASE_SECONDS,
        }


def holder(nodes: Nodes) -> str | None:
    """The token of whoever holds the lock."""
    last = nodes.last("locks")
    return last[1]["token"] if last else None


def _process_table() -> str:
    """Equal for two processes only if they mean the same by a process id."""
    try:
        with open("/proc/sys/kernel/random/boot_id") as boot:
            return boot.read().strip() + os.readlink("/proc/self/ns/pid")
    except OSError:
        return f"{socket.gethostname()} {psutil.boot_time()}"


def _is_dead(lease: dict[str, Any]) -> bool:
    if lease["processes"] != _process_table():
        return False
    try:
        return bool(psutil.Process(lease["pid"]).status() == psutil.STATUS_ZOMBIE)
    except psutil.NoSuchProcess:
        return True


def _busy(lease: dict[str, Any] | None) -> StoreBusyError:
    who = f" (process {lease['pid']} on {lease['host']})" if lease else ""
    return StoreBusyError(
        f"Another run{who} is writing to this store. Try again when it has ended; "
        f"if it has died, its lock frees itself within {LEASE_SECONDS:.0f} seconds."
    )
