import errno
import os
import signal
import socket
import socketserver
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from harness import BIN, background, cli, dask_cluster, eventually, identities, rows_of, run, save
from reid_core.methods.adaptive import Adaptive
from reid_core.simulation.site import simulate
from reid_core.store.arrays import ArrayStore
from reid_core.store.store import Store


@pytest.fixture
def batches(site, tmp_path):
    return [save(tmp_path / f"{half}.npz", site, slice(half, None, 2)) for half in (0, 1)]


@pytest.fixture
def undisturbed(batches, tmp_path):
    """The identities after each batch."""
    return [run(tmp_path / "calm", batch) and identities(tmp_path / "calm") for batch in batches]


@pytest.mark.parametrize(
    ("how", "points", "status"), [("kill", 14, -signal.SIGKILL), ("full", 8, errno.ENOSPC)]
)
def test_a_run_stopped_anywhere_loses_nothing(batches, undisturbed, tmp_path, how, points, status):
    run(store := tmp_path / "store", batches[0])
    script = Path(__file__).with_name("interrupt.py")
    command = [sys.executable, script, how, store, batches[1], str(points)]
    assert subprocess.check_output(command, text=True).split() == [str(status)] * points
    for point in range(points):
        copy = tmp_path / f"store-{point}"
        assert identities(copy) == undisturbed[Store(copy).latest().version - 1]
        cli("evaluate", copy)
        run(copy, batches[1])
        assert identities(copy) == undisturbed[1]
        assert len([*copy.glob("arrays/*")]) == len([*tmp_path.glob("store-whole/arrays/*")])


def test_an_interrupted_run_repeats_no_finished_step(table, tmp_path, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(Adaptive, "result", lambda self: 1 / 0)
        run(tmp_path / "store", table)
    finished = {path.name for path in tmp_path.glob("store/arrays/*-*")}
    written, put = [], ArrayStore.put
    monkeypatch.setattr(ArrayStore, "put", lambda *given: written.append(given[1]) or put(*given))
    run(tmp_path / "store", table)
    assert len(written) < len(finished)
    assert not finished & set(written)


def test_two_simultaneous_runs_lose_nothing(batches, site, tmp_path):
    commands = [
        [BIN / "reidnet", "run", b, "--store", tmp_path / "s", "--in-process"] for b in batches
    ]
    processes = [subprocess.Popen(c, stderr=subprocess.PIPE, text=True) for c in commands]
    for process, errors in [(process, process.communicate()[1]) for process in processes]:
        if process.returncode:
            assert "Another run" in errors
            subprocess.run(process.args, check=True)
    assert len(rows_of(tmp_path / "s")) == len(site["camera"])


def test_ctrl_c_ends_cleanly(tmp_path):
    table, log = save(tmp_path / "big.npz", simulate(3000, 8)), tmp_path / "log"
    with background(BIN / "reidnet", "run", table, "--store", tmp_path / "s", log=log) as process:
        eventually(lambda: "cluster" in log.read_text())
        os.killpg(process.pid, signal.SIGINT)
        assert process.wait(60) == 130
    assert "Traceback" not in log.read_text()
    assert Store(tmp_path / "s").nodes.numbers("locks") == []


def test_a_killed_worker_changes_nothing(prefect_server, tmp_path):
    table, log = save(tmp_path / "big.npz", simulate(1500, 8)), tmp_path / "log"
    run(tmp_path / "calm", table)
    with dask_cluster(tmp_path) as cluster:
        command = ["run", table, "--store", tmp_path / "s", "--scheduler", cluster.address]
        with background(BIN / "reidnet", *command, log=log, env=prefect_server) as process:
            eventually(lambda: "cluster" in log.read_text())
            for child in psutil.Process(cluster.worker.pid).children():
                child.kill()
            assert process.wait() == 0, log.read_text()
    assert identities(tmp_path / "s") == identities(tmp_path / "calm")


class Gateway(socketserver.ThreadingTCPServer):
    """Passes requests on to the S3 server, except those whose number ``fails`` picks."""

    daemon_threads = True

    def __init__(self, port, fails):
        super().__init__(("127.0.0.1", 0), None)
        self.port, self.fails, self.requests = port, fails, 0
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def finish_request(self, client, address):
        with socket.create_connection(("127.0.0.1", self.port)) as server, suppress(OSError):
            threading.Thread(target=self.answer, args=(server, client), daemon=True).start()
            while data := client.recv(2**16):
                if b" HTTP/1.1\r\n" in data:
                    self.requests += 1
                    if self.fails(self.requests):
                        client.sendall(b"HTTP/1.0 503 Unavailable\r\nContent-Length: 0\r\n\r\n")
                        return
                server.sendall(data)

    @staticmethod
    def answer(server, client):
        with suppress(OSError):
            while data := server.recv(2**16):
                client.sendall(data)
            client.shutdown(socket.SHUT_RDWR)


@pytest.mark.parametrize("lasting", [False, True])
def test_s3_faults(batches, undisturbed, s3_server, bucket, lasting):
    run(bucket, batches[0])
    with Gateway(s3_server, (lambda n: n > 250) if lasting else (lambda n: n % 50 == 7)) as gateway:
        env = os.environ | {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{gateway.server_address[1]}"}
        env |= {"AWS_MAX_ATTEMPTS": "1"} if lasting else {}
        command = [BIN / "reidnet", "run", batches[1], "--store", bucket, "--in-process"]
        ended = subprocess.run(command, env=env, capture_output=True, text=True)
        gateway.shutdown()
    assert ended.returncode == lasting, ended.stderr
    assert "Traceback" not in ended.stderr
    assert identities(bucket) == undisturbed[not lasting]
    run(bucket, batches[1])
    assert identities(bucket) == undisturbed[1]
