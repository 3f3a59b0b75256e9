"""The flow that ``reidnet run``, ``reidnet serve`` and a deployment all run."""

from typing import Any

from prefect import flow, get_run_logger
from prefect.artifacts import create_table_artifact
from prefect_dask.task_runners import DaskTaskRunner

from reid_core._support.executors import Threads
from reid_core._support.files import absolute
from reid_core.runs.request import Outcome, Request
from reid_core.runs.update import update
from reid_core.settings.loading import merge, overrides, resolve
from reid_flows.progress import Progress, show_dashboard
from reid_flows.summary import summarise
from reid_tasks.cluster import local_cluster
from reid_tasks.stages import DaskStages


@flow(name="reidnet", persist_result=False)
def run(
    store: str,
    inputs: list[str],
    settings: dict[str, Any] | None = None,
    labels: str | None = None,
    refit: bool = False,
    scheduler: str | None = None,
    in_process: bool = False,
    scheduled: bool = True,
) -> Outcome:
    """Add the inputs that the store lacks, and bring its identities up to date.

    Args:
        store: A path or s3:// URL.
        inputs: Videos, crop folders or feature tables, or folders of them.
        settings: Settings to lay over the store's own, nested as in a settings file.
        labels: A file of true identities, for scoring.
        refit: Recompute everything, keeping ids wherever possible.
        scheduler: A Dask scheduler to join. Without one, the run starts a local cluster.
        in_process: Use threads in place of Dask.
        scheduled: Let files that are still being written wait, and accept an empty inbox.
    """
    given = merge(overrides(), settings or {})
    request = Request(absolute(store), inputs, given, labels, refit, scheduled)
    workers = resolve({}, given).workers
    own = None if scheduler else lambda: local_cluster(workers)
    progress = Progress()
    with DaskTaskRunner(address=scheduler, cluster_class=own) as runner:
        stages = DaskStages(runner, request, progress, show_dashboard)
        outcome = update(request, Threads(workers, progress) if in_process else stages)
    if outcome.rounds:
        create_table_artifact(outcome.rounds, key="rounds", description="Figures of each round")
    for line in (*summarise(outcome), *(entry.reason for entry in outcome.set_aside)):
        get_run_logger().info("%s", line)
    return outcome
