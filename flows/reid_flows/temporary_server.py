"""A Prefect server for one command, started before the command has imported the rest of Prefect.

Prefect would start one by itself, but later, and only after importing the server here as well.
"""

import gc
import multiprocessing
import os
import signal
import socket
import threading
from functools import cache

from reid_tasks import LOOPBACK


@cache
def start() -> str:
    """The API's address. Requests wait until the server is up, and it ends with this process."""
    with socket.create_server((LOOPBACK, 0)) as listener:
        origin = f"http://{LOOPBACK}:{listener.getsockname()[1]}"
        spawn = multiprocessing.get_context("spawn")
        spawn.Process(target=_serve, args=(listener, origin), daemon=True).start()
    return f"{origin}/api"


def _serve(listener: socket.socket, origin: str) -> None:
    threading.Thread(target=_end_with_parent, daemon=True).start()
    os.environ["PREFECT_SERVER_API_CORS_ALLOWED_ORIGINS"] = origin
    os.environ["PREFECT_SERVER_REGISTER_BLOCKS_ON_START"] = "false"
    gc.disable()  # It would spend a third of the start on objects that all stay.
    import uvicorn
    from prefect.server.api.server import create_app

    app = create_app(ephemeral=True)
    gc.freeze()
    gc.enable()
    uvicorn.Server(uvicorn.Config(app, log_level="error")).run([listener])


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os.kill(os.getpid(), signal.SIGTERM)
