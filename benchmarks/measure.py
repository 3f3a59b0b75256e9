"""Measuring one side of a comparison in a process of its own.

A side is a module-level function. It prepares its input, does its work inside ``with timed():``,
and returns a dict of anything else worth showing::

    measure(side, *arguments)  # {"seconds": ..., "cpu_seconds": ..., "peak_mb": ..., "blas": ...}
"""

import multiprocessing
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from threadpoolctl import threadpool_info

_figures = {}


@contextmanager
def timed():
    """Time a block, and note the process's peak memory by its end: imports and input included."""
    wall, cpu = time.perf_counter(), time.process_time()
    yield
    _figures.update(seconds=time.perf_counter() - wall, cpu_seconds=time.process_time() - cpu)
    # getrusage would count the parent's memory too.
    status = Path("/proc/self/status").read_text()
    _figures["peak_mb"] = int(status.split("VmHWM:")[1].split()[0]) * 1024 / 1e6


def measure(side, *arguments):
    """Run ``side(*arguments)`` in a fresh interpreter."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(_run, side, arguments).result()


def _run(side, arguments):
    result = side(*arguments) or {}
    kernels = {library.get("architecture") for library in threadpool_info()} - {None}
    return _figures | {"blas": ", ".join(sorted(kernels))} | result
