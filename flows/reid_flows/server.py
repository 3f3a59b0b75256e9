"""The Prefect server that a command works with."""

import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from prefect import get_client
from prefect.settings import PREFECT_API_URL, get_current_settings, temporary_settings

from reid_core.errors import InputError
from reid_tasks import LOOPBACK
from reid_tasks.cluster import free_port

_WAIT_SECONDS = 180


def connect() -> None:
    """Reach the configured server."""
    if fault := _fault():
        raise InputError(
            f"The Prefect server that PREFECT_API_URL names does not answer "
            f"({type(fault).__name__}). Start it, or unset that to get a local one."
        )


@contextmanager
def lasting() -> Iterator[str]:
    """The address of the configured server, or of a full one on loopback that ends with this."""
    if api := get_current_settings().api.url:
        connect()
        yield api.rpartition("@")[2]
        return
    port = free_port(4200)
    origin = f"http://{LOOPBACK}:{port}"
    private = {
        "PREFECT_API_URL": f"{origin}/api",
        "PREFECT_SERVER_API_CORS_ALLOWED_ORIGINS": origin,
        "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
    }
    command = ["-m", "prefect", "server", "start", "--host", LOOPBACK, "--port", str(port)]
    server = subprocess.Popen(
        [sys.executable, *command],
        env=os.environ | private,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        start_new_session=True,  # Ctrl-C must leave it up until the schedule is paused.
    )
    try:
        with temporary_settings({PREFECT_API_URL: f"{origin}/api"}):
            deadline = time.monotonic() + _WAIT_SECONDS
            while _fault():
                if server.poll() is not None or time.monotonic() > deadline:
                    raise OSError("The Prefect server did not start; try `prefect server start`.")
                time.sleep(0.5)
            yield origin
    finally:
        server.terminate()
        server.wait()


def _fault() -> Exception | None:
    with get_client(sync_client=True) as client:
        return client.api_healthcheck()
