"""The Prefect server that a command works with: the configured one, or its own on loopback.

Prefect would start one by itself, but later, and only after importing the server here as well.
"""

import asyncio
import gc
import multiprocessing
import os
import signal
import socket
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from multiprocessing.connection import Connection
from typing import Any

from prefect.settings import PREFECT_API_URL, get_current_settings, temporary_settings

from reid_core._support.errors import InputError
from reid_tasks import LOOPBACK

_UI_PORT = 4200
_WAIT_SECONDS = 180


class Configured:
    """The server that ``PREFECT_API_URL`` names."""

    def __init__(self, api: str) -> None:
        self.api = api

    def wait(self) -> None:
        """Check that it answers."""
        from prefect import get_client

        with get_client(sync_client=True) as client:
            if fault := client.api_healthcheck():
                raise InputError(
                    f"The Prefect server that PREFECT_API_URL names does not answer "
                    f"({type(fault).__name__}). Start it, or unset that to get a local one."
                )


class Local:
    """A server that ends with this process. A ``full`` one has the UI, and runs schedules."""

    def __init__(self, *, full: bool) -> None:
        try:
            self._listener = socket.create_server((LOOPBACK, _UI_PORT * full))
        except OSError:
            self._listener = socket.create_server((LOOPBACK, 0))
        self._listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        self.api = f"http://{LOOPBACK}:{self._listener.getsockname()[1]}/api"
        self._full, self._up = full, False
        self._spawn()

    def wait(self) -> None:
        """Return once it is up, or raise with the reason why it did not start."""
        if self._up:
            return
        try:
            fault = self._news.recv()
        except EOFError:
            fault = "it was ended"
        if fault:
            raise OSError(
                f"Prefect's local server did not start ({fault}). Check or remove "
                f"{get_current_settings().home / 'prefect.db'}, or use --in-process."
            )
        self._up = True
        threading.Thread(target=self._revive, daemon=True).start()

    def _spawn(self) -> None:
        spawn = multiprocessing.get_context("spawn")
        self._news, theirs = spawn.Pipe(duplex=False)
        arguments = self._listener, self.api, self._full, theirs
        self._process = spawn.Process(target=_serve, args=arguments, daemon=True)
        with theirs:
            self._process.start()

    def _revive(self) -> None:
        """Replace a server that was killed, as Prefect would go on calling it for minutes."""
        self._process.join()
        if self._process.exitcode not in (None, 0, -signal.SIGTERM):
            self._spawn()


def start(*, full: bool = False) -> Configured | Local:
    """Returns at once, so that the caller can import Prefect while the server does."""
    return Configured(api) if (api := get_current_settings().api.url) else _local(full=full)


_local = cache(Local)


@contextmanager
def using(server: Configured | Local) -> Iterator[None]:
    """Point Prefect at a server, once that is up."""
    with temporary_settings({PREFECT_API_URL: server.api}):
        server.wait()
        yield


def _serve(listener: socket.socket, api: str, full: bool, news: Connection) -> None:
    """The server's process. It sends ``news`` a fault, or nothing once it is up."""
    if os.name == "posix":
        os.setsid()  # Ctrl-C must leave it up until the command has said how it ended.
    threading.Thread(target=_end_with_parent, daemon=True).start()
    own: dict[Any, Any] = {
        "PREFECT_API_URL": api,
        "PREFECT_SERVER_API_CORS_ALLOWED_ORIGINS": api.removesuffix("/api"),
        "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": False,
        "PREFECT_SERVER_REGISTER_BLOCKS_ON_START": full,
        # Record tasks every few seconds and at the end. One by one would slow the workers.
        "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_BATCH_SIZE": 100,
    }
    try:
        with temporary_settings(own):
            asyncio.run(_listen(listener, full, news))
    except Exception as error:
        with suppress(BrokenPipeError):
            news.send(f"{type(error).__name__}: {error}".splitlines()[0])


async def _listen(listener: socket.socket, full: bool, news: Connection) -> None:
    gc.disable()  # It would spend a third of the start on objects that all stay.
    import uvicorn
    from prefect.server.api.server import create_app

    app = create_app(ephemeral=not full)
    gc.freeze()
    gc.enable()
    options = uvicorn.Config(app, lifespan="off", log_level="error", timeout_graceful_shutdown=5)
    server = uvicorn.Server(options)
    # Two servers that migrate the database at once both fail, so they take turns, and finish.
    turn = sqlite3.connect(get_current_settings().home / "reidnet.lock", timeout=_WAIT_SECONDS)
    turn.execute("BEGIN EXCLUSIVE")
    signal.signal(signal.SIGTERM, server.handle_exit)
    async with app.router.lifespan_context(app):
        turn.close()
        news.send("")
        await server.serve([listener])


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os.kill(os.getpid(), signal.SIGTERM)
