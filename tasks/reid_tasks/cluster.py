"""The Dask cluster of a run: its own, on loopback, or one that it joins."""

import logging
import socket

from distributed import LocalCluster
from prefect_dask.task_runners import DaskTaskRunner

from reid_core.runner import cores

LOOPBACK = "127.0.0.1"


def task_runner(scheduler: str | None, workers: int | None) -> DaskTaskRunner:
    """Nothing is started or joined until the runner's client is first used."""
    if scheduler:
        return DaskTaskRunner(address=scheduler)
    # Dask runs any code it is sent, and by default serves its dashboards on every interface.
    local = {
        "host": LOOPBACK,
        "protocol": "tcp://",
        "dashboard_address": f"{LOOPBACK}:{free_port(8787)}",
        "worker_dashboard_address": f"{LOOPBACK}:0",
        "n_workers": workers or cores(),
        "threads_per_worker": 1,
        "memory_limit": 0,  # Workers hold no results, so there is nothing to spill.
        "silence_logs": logging.CRITICAL,
    }
    return DaskTaskRunner(cluster_class=LocalCluster, cluster_kwargs=local)


def free_port(preferred: int) -> int:
    """A loopback port that is free now: the preferred one if it is."""
    with socket.socket() as probe:
        try:
            probe.bind((LOOPBACK, preferred))
        except OSError:
            probe.bind((LOOPBACK, 0))
        return int(probe.getsockname()[1])
