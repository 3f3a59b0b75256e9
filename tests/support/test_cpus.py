import builtins
import os
import subprocess
import sys

import pytest

from reid_core._support import cpus
from reid_core._support.executors import Threads


@pytest.fixture
def large_machine(monkeypatch, tmp_path):
    """A machine of 16 cores. Returns the folder that stands in for /sys/fs/cgroup."""

    def redirected(function):
        def call(path, *arguments, **options):
            if isinstance(path, str):
                path = path.replace("/sys/fs/cgroup", str(tmp_path))
            return function(path, *arguments, **options)

        return call

    monkeypatch.setattr(os, "cpu_count", lambda: 16)
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: set(range(16)), raising=False)
    monkeypatch.setattr(os.path, "exists", redirected(os.path.exists))
    monkeypatch.setattr(builtins, "open", redirected(open))
    (tmp_path / "cpu").mkdir()
    return tmp_path


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({}, 16),
        ({"cpu.max": "max 100000"}, 16),
        ({"cpu.max": "250000 100000"}, 3),
        ({"cpu.max": "10000 100000"}, 1),
        ({"cpu/cpu.cfs_quota_us": "400000", "cpu/cpu.cfs_period_us": "100000"}, 4),
        ({"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 16),
    ],
)
def test_cores_keep_to_a_containers_quota(large_machine, files, expected):
    for name, content in files.items():
        (large_machine / name).write_text(content)
    assert cpus.cores() == expected


@pytest.mark.parametrize(
    ("workers", "steps", "expected"), [(None, 100, 1), (2, 100, 8), (None, 1, 16), (None, 8, 4)]
)
def test_a_step_gets_its_share_of_the_machine(large_machine, workers, steps, expected):
    calls = {str(number): cpus.step_cores for number in range(steps)}
    assert Threads(workers)("stage", calls) == [expected] * steps
    assert cpus.step_cores() == 16


OVERLAPPING = """
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy
from threadpoolctl import threadpool_info

from reid_core._support.executors import Threads
from reid_core.algorithms.blocks import map_blocks

def blas_threads():
    return [each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"]

def work(entered, may_leave):
    entered.set()
    assert may_leave.wait(60)
    return blas_threads()

before = blas_threads()
first_in, second_in, first_out = (threading.Event() for _ in range(3))
with ThreadPoolExecutor(2) as pool:
    first = pool.submit(map_blocks, lambda rows: work(first_in, second_in), 1, 1)
    first_in.wait(60)
    second = pool.submit(Threads(), "stage", {"step": lambda: work(second_in, first_out)})
    during = first.result()
    first_out.set()
    second.result()
assert during == [[1]]
assert blas_threads() == before
"""


def test_overlapping_callers_give_blas_its_threads_back():
    # In a new process, since threadpoolctl may obey only the first thread that ever used it.
    subprocess.run([sys.executable, "-c", OVERLAPPING], check=True)
