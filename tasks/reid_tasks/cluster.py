"""The Dask cluster that a run starts for itself, on loopback."""

import logging
import warnings
from collections.abc import Sequence

import dask
from distributed import LocalCluster

from reid_core._support.cpus import cores
from reid_tasks import LOOPBACK

_TUNING = {
    # Eager trimming makes glibc map every temporary array afresh, which halves NumPy's speed.
    "distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": None,
    "distributed.worker.profile.enabled": False,
    "distributed.admin.tick.interval": "500ms",  # Each process would wake 50 times a second.
    "distributed.admin.system-monitor.interval": "2s",
}


def local_cluster(workers: int | None, preload: Sequence[str] = ()) -> LocalCluster:
    """One process a core. ``preload`` names modules for each to import as it starts."""
    warnings.filterwarnings("ignore", "Port 8787 is already in use")  # Dask takes another.
    with dask.config.set(_TUNING):
        # Dask runs any code it is sent, and by default serves its dashboards on every interface.
        return LocalCluster(
            host=LOOPBACK,
            protocol="tcp://",
            dashboard_address=f"{LOOPBACK}:8787",
            worker_dashboard_address=f"{LOOPBACK}:0",
            n_workers=workers or cores(),
            threads_per_worker=1,
            memory_limit=0,  # Workers hold no results, so there is nothing to spill.
            silence_logs=logging.CRITICAL,
            preload=[*preload, "reid_tasks.worker"],
        )
