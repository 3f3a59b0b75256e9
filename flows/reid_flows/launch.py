"""Running the flow from a command, with its cluster and its server started side by side."""

import gc
import os
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from multiprocessing import resource_tracker

from reid_core.methods import METHODS
from reid_core.runs.request import Outcome, Request
from reid_core.settings import Settings


def launch(request: Request, settings: Settings, scheduler: str | None) -> Outcome:
    """Run a request as a Prefect flow run, on the cluster at ``scheduler`` or on a new one."""
    # The command reports failures itself; the flow run keeps its log in Prefect.
    os.environ.setdefault("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "CRITICAL")
    preload = ["reid_core.runs.update", METHODS[settings.method].partition(":")[0]]

    from reid_flows import server

    def address() -> str:
        if scheduler:
            return scheduler
        return str(stack.enter_context(local_cluster(settings.workers, preload)).scheduler_address)

    with ExitStack() as stack, _starters() as pool:
        prefect = pool.submit(server.start).result()
        from reid_tasks.cluster import local_cluster

        cluster = pool.submit(address)
        from reid_flows.run import run_here

        gc.freeze()  # Else the workers would wait while a collection walks all that is imported.
        with server.using(prefect):
            return run_here(request, cluster.result())


def _starters() -> ThreadPoolExecutor:
    """Threads whose child processes do not hear Ctrl-C, so that the run can end them in order."""
    if os.name != "posix":
        return ThreadPoolExecutor(2)
    resource_tracker.ensure_running()  # It unblocks the signal in the thread that starts it.
    blocked = (signal.SIG_BLOCK, {signal.SIGINT})
    return ThreadPoolExecutor(2, initializer=signal.pthread_sigmask, initargs=blocked)
