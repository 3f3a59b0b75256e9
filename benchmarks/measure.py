"""Measuring one side of a comparison in a process of its own.

A side is a module-level function. It prepares its input, does its work inside ``with timed():``,
and returns a dict of anything else worth showing::

    measure(side, *arguments)  # {"seconds": ..., "cpu_seconds": ..., "peak_mb": ..., "blas": ...}
"""

import multiprocessing
import subprocess
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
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


def watch(*command):
    """A command's time, and the peak memory of all its processes and of its largest worker."""
    sizes, workers, ended = [0], [0], threading.Event()

    def sample():
        while not ended.wait(0.25):
            with suppress(psutil.Error):
                parent = psutil.Process(process.pid)
                family = {
                    p: p.memory_info().rss for p in (parent, *parent.children(recursive=True))
                }
                sizes.append(sum(family.values()))
                workers.extend(rss for p, rss in family.items() if "spawn_main" in str(p.cmdline()))

    began = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as process:
        threading.Thread(target=sample).start()
        errors = process.communicate()[1]
    ended.set()
    assert process.returncode == 0, errors.decode()
    figures = {"peak_mb": max(sizes) / 1e6, "worker_mb": max(workers) / 1e6}
    return {"seconds": time.perf_counter() - began} | {k: v for k, v in figures.items() if v}
