"""Run one request on copies of a store, each stopped at another of its writes.

Usage: interrupt.py kill|full STORE INPUT POINTS. The copies are STORE-0, STORE-1 and so on;
STORE-whole is not disturbed.
"""

import errno
import itertools
import os
import shutil
import signal
import sys
from pathlib import Path

import reid_core.methods.adaptive  # noqa: F401  (imported once, before the forks)
from reid_core._support.executors import Threads
from reid_core.runs.request import Request
from reid_core.runs.update import update


def attempt(how, store, copy, source, stop_at):
    """Returns the exit status of a run in a forked process."""
    shutil.copytree(store, copy)
    if child := os.fork():
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    writes = itertools.count()

    def watch(event, arguments):
        grows = event in ("os.mkdir", "os.link") or (event == "open" and arguments[1] in ("w", "x"))
        changes = grows or (how == "kill" and event in ("os.rename", "os.remove", "shutil.rmtree"))
        if changes and str(arguments[0]).startswith(copy) and next(writes) >= stop_at:
            if how == "kill":
                os.kill(os.getpid(), signal.SIGKILL)
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    sys.addaudithook(watch)
    try:
        update(Request(copy, [source]), Threads())
    except OSError as error:
        os._exit(error.errno)
    Path(f"{store}.writes").write_text(str(next(writes)))
    os._exit(0)


if __name__ == "__main__":
    how, store, source, points = sys.argv[1:]
    assert attempt(how, store, f"{store}-whole", source, float("inf")) == 0
    total = int(Path(f"{store}.writes").read_text())
    for point in range(int(points)):
        # Ever closer together towards the end, where the commit and the clearing up are.
        stop_at = int((total - 10) * (1 - (1 - point / (int(points) - 1)) ** 2))
        print(attempt(how, store, f"{store}-{point}", source, stop_at), flush=True)
