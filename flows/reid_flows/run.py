"""The flow that ``reidnet run``, ``reidnet serve`` and a deployment all run.

Prefect is told the parameters, the stages' names, counts and the kind of any error. Whatever could
quote an input goes to standard error instead. ``docs/deploying.md`` promises this.
"""

import logging
from functools import partial
from typing import Any, cast

from prefect import State, flow, get_run_logger
from prefect.artifacts import create_table_artifact
from prefect.runtime import flow_run
from prefect.states import Completed
from prefect_dask.task_runners import DaskTaskRunner

from reid_core._support.executors import Threads
from reid_core._support.files import absolute
from reid_core.results.trust import verdict
from reid_core.runs.request import Outcome, Request
from reid_core.runs.update import update
from reid_core.settings.loading import merge, overrides, resolve
from reid_flows import errors
from reid_flows.account import announce
from reid_flows.artifacts import FlowProgress
from reid_flows.progress import show_dashboard
from reid_flows.summary import show_details, summarise, with_head_count
from reid_tasks.cluster import local_cluster
from reid_tasks.stages import DaskStages
from reid_tasks.withholding import revealing, withholding

NEEDS_ATTENTION = "NeedsAttention"
"""The name of the completed state of a run that someone should look at."""

_INPUTS_RECORDED = 20  # Each is at most 4 KiB, and Prefect takes 512 KiB of parameters.


def _named_after_store() -> str:
    return str(flow_run.parameters["store"]).rstrip("/").rpartition("/")[2]


# A Prefect profile could otherwise turn on the storing of results and the logging of `print`.
_reidnet_flow = flow(
    name="reidnet", flow_run_name=_named_after_store, persist_result=False, log_prints=False
)


@_reidnet_flow
def run(
    store: str,
    inputs: list[str],
    settings: dict[str, Any] | None = None,
    labels: str | None = None,
    refit: bool = False,
    scheduler: str | None = None,
    in_process: bool = False,
    scheduled: bool = True,
) -> State[Outcome]:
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
    with withholding():
        try:
            given = merge(overrides(), settings or {})
            request = Request(absolute(store), inputs, given, labels, refit, scheduled)
            outcome = _update(request, scheduler, in_process=in_process)
        except Exception as error:
            errors.show(error)
            raise
        show_details(outcome)
        return _record(outcome)


def run_here(request: Request, scheduler: str) -> Outcome:
    """Run a request as a flow run in this process, and return its outcome or raise its own error.

    The request does not pass through the flow's parameters, which only describe it: Prefect would
    refuse the ten thousand paths that a shell can make of one pattern.
    """

    @_reidnet_flow
    def described(store: str, inputs: list[str], settings: dict[str, Any], refit: bool) -> Any:
        with withholding():
            return _record(_update(request, scheduler, in_process=False))

    inputs = request.inputs[:_INPUTS_RECORDED]
    if more := len(request.inputs) - len(inputs):
        inputs.append(f"and {more:,} more")
    call = partial(described, request.store, inputs, request.settings, request.refit)
    return cast(Outcome, revealing(call))  # Prefect takes it out of the state.


def _update(request: Request, scheduler: str | None, *, in_process: bool) -> Outcome:
    workers = resolve({}, request.settings).workers
    progress = FlowProgress()
    if in_process:
        return update(request, Threads(workers, progress, progress.meter), announce)
    for name in ("distributed", "prefect.task_runner.dask"):  # They log every connection.
        logging.getLogger(name).setLevel(logging.WARNING)
    own_cluster = None if scheduler else lambda: local_cluster(workers)
    with DaskTaskRunner(address=scheduler, cluster_class=own_cluster) as runner:
        stages = DaskStages(runner, request, progress, show_dashboard, progress.meter)
        return update(request, stages, announce)


def _record(outcome: Outcome) -> State[Outcome]:
    """Give Prefect the run's figures, and return the state in which it ends."""
    outcome = with_head_count(outcome)
    if outcome.rounds:
        create_table_artifact(outcome.rounds, key="rounds", description="Figures of each round")
    for line in summarise(outcome):
        get_run_logger().info("%s", line)
    found = verdict(outcome.manifest)
    if found.trusted:
        return Completed(message=found.summary, data=outcome)
    message = f"{found.summary} `reidnet status` gives the reasons."
    get_run_logger().warning("%s", message)
    return Completed(name=NEEDS_ATTENTION, message=message, data=outcome)
