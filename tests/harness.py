"""Running reidnet as its users do, and the real servers that it runs beside."""

import io
import os
import signal
import socket
import subprocess
import sys
import time
import urllib.request
from contextlib import contextmanager, redirect_stderr, redirect_stdout, suppress
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np
import pandas as pd
import psutil

from reid_core.results.snapshot import Snapshot
from reid_flows.cli import main

BIN = Path(sys.executable).parent
ROOT = Path(__file__).parents[1]


def cli(*arguments, code=0):
    """The command, in this process."""
    out, err = io.StringIO(), io.StringIO()
    with (
        patch("sys.argv", ["reidnet", *map(str, arguments)]),
        redirect_stdout(out),
        redirect_stderr(err),
    ):
        try:
            main()
        except SystemExit as ending:
            assert (ending.code or 0) == code, err.getvalue()
    return SimpleNamespace(out=out.getvalue(), err=err.getvalue())


def run(store, *arguments, code=0):
    return cli("run", *arguments, "--store", store, "--in-process", code=code)


def save(path, columns, rows=slice(None), **changed):
    """Write some rows of a table, with some columns replaced, or removed by None."""
    chosen = {name: values[rows] for name, values in columns.items()} | changed
    path.parent.mkdir(exist_ok=True, parents=True)
    np.savez(path, **{name: values for name, values in chosen.items() if values is not None})
    return path


def rows_of(store):
    return Snapshot(store).rows


def identities(store):
    return rows_of(store).set_index("key")["identity"].to_dict()


def same_grouping(one, other):
    return np.array_equal(pd.factorize(np.asarray(one))[0], pd.factorize(np.asarray(other))[0])


def tree(folder):
    """Every file and folder below one, with the files' bytes."""
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def free_port():
    """A free port whose twin 10,000 higher, which SeaweedFS also takes, is a valid one."""
    while True:
        with socket.create_server(("127.0.0.1", 0)) as probe:
            if (port := probe.getsockname()[1]) < 55_000:
                return port


def fetch(url):
    with urllib.request.urlopen(url, timeout=20) as response:
        return response.read().decode()


def eventually(probe, seconds=180):
    """The first true result of a probe, which may fail until then."""
    deadline = time.monotonic() + seconds
    while True:
        try:
            if result := probe():
                return result
        except Exception:
            if time.monotonic() > deadline:
                raise
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.2)


@contextmanager
def background(*command, log, env=None, cwd=None):
    """A process, ended along with all that it started."""
    with open(log, "ab") as output:
        process = subprocess.Popen(
            [*map(str, command)],
            stdout=output,
            stderr=output,
            stdin=subprocess.DEVNULL,
            env=os.environ | {"PATH": f"{BIN}:{os.environ['PATH']}"} | (env or {}),
            cwd=cwd,
            start_new_session=True,
        )
    try:
        yield process
    finally:
        for sign in (signal.SIGTERM, signal.SIGKILL):
            with suppress(ProcessLookupError):
                os.killpg(process.pid, sign)
            with suppress(subprocess.TimeoutExpired):
                process.wait(5)


def listeners(process):
    """The addresses on which a process and its descendants listen."""
    found = set()
    for member in (parent := psutil.Process(process.pid), *parent.children(recursive=True)):
        with suppress(psutil.Error):
            for link in member.net_connections():
                if link.status in (psutil.CONN_LISTEN, psutil.CONN_NONE):
                    found.add(tuple(link.laddr))
    return found


@contextmanager
def dask_cluster(folder, env=None, scheme="tcp"):
    """``dask scheduler`` and two ``dask worker`` processes, on loopback."""
    address, log = f"{scheme}://127.0.0.1:{free_port()}", folder / "dask.log"
    private = ["--dashboard-address", "127.0.0.1:0", "--no-dashboard", "--protocol", scheme]
    worker = [BIN / "dask", "worker", address, "--host", "127.0.0.1", "--nthreads", 1, *private]
    with (
        background(BIN / "dask", "scheduler", "--host", address, *private, log=log, env=env),
        background(*worker, log=log, env=env) as first,
        background(*worker, log=log, env=env),
    ):
        eventually(lambda: log.read_text().count("Registered to") >= 2)
        yield SimpleNamespace(address=address, worker=first)
