"""The Dask cluster of a run: its own, on loopback, or one that it joins."""

import logging
import socket
from typing import Any

from distributed import LocalCluster
from prefect_dask import DaskTaskRunner

from reid_core.runner import cores

_DASHBOARD_PORT = 8787


def task_runner(scheduler: str | None, workers: int | None) -> DaskTaskRunner:
    """Nothing is started or joined until the runner's client is first used."""
    if scheduler:
        return DaskTaskRunner(address=scheduler)
    return DaskTaskRunner(cluster_class=_local_cluster, cluster_kwargs={"workers": workers})


def _local_cluster(workers: int | None) -> Any:
    # Dask runs any code it is sent, and by default serves its dashboards on every interface.
    return LocalCluster(
        n_workers=workers or cores(),
        threads_per_worker=1,
        memory_limit=0,  # Workers hold no results, so there is nothing to spill.
        host="127.0.0.1",
        protocol="tcp://",
        dashboard_address=f"127.0.0.1:{_dashboard_port()}",
        worker_dashboard_address="127.0.0.1:0",
        silence_logs=logging.CRITICAL,
    )


def _dashboard_port() -> int:
    """Dask's usual port if it is free. Its own fallback would warn."""
    with socket.socket() as probe:
        try:
            probe.bind(("127.0.0.1", _DASHBOARD_PORT))
        except OSError:
            return 0
    return _DASHBOARD_PORT
