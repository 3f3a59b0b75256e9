"""A stage as one Prefect task, and each of its steps as a Dask task.

A Prefect task costs some fifty times what a Dask task does, so a pair of cameras never gets one.
"""

import uuid
from collections.abc import Callable, Mapping
from functools import cached_property, partial
from types import NoneType
from typing import Any, TypeVar, cast

from distributed import as_completed
from prefect import task
from prefect.cache_policies import NO_CACHE
from prefect.context import TaskRunContext
from prefect.utilities.annotations import quote
from prefect_dask.task_runners import DaskTaskRunner

from reid_core._support.errors import InputError
from reid_core._support.executors import Executor, Watch
from reid_core._support.files import absolute, exists
from reid_core.runs.request import Request
from reid_tasks.worker import Step, attempt, call, lock_holder

T = TypeVar("T")
_WORKER_WAIT = 120


@task(name="stage", task_run_name="{name}", cache_policy=NO_CACHE, persist_result=False)
def _stage(name: str, work: Any) -> None:
    work()


class DaskStages(Executor):
    """The executor of a flow. ``connected`` is told the dashboard's address."""

    def __init__(
        self,
        runner: DaskTaskRunner,
        request: Request,
        watch: Watch,
        connected: Callable[[str], None],
    ) -> None:
        self.runner = runner
        self.request = request
        self.watch = watch
        self.connected = connected

    def __call__(self, stage: str, calls: Mapping[str, Callable[[], T]], /) -> list[T]:
        return self.as_one(stage, partial(self._fan_out, stage, calls))

    def as_one(self, name: str, work: Callable[[], T]) -> T:
        if TaskRunContext.get():
            return work()
        done: list[T] = []  # Prefect would keep what a task returns until the flow ends.
        _stage(name, quote(lambda: done.append(work())))
        return done.pop()

    def _fan_out(self, stage: str, calls: Mapping[str, Callable[[], T]]) -> list[T]:
        client, run = self.client, uuid.uuid4().hex[:8]
        # The dashboard groups tasks by the first item of their keys.
        keys = [(stage, name, run) for name in calls]
        futures = client.map(call, [*map(Step, keys, calls.values())], key=keys)
        try:
            for future in self.watch(stage, as_completed(futures, loop=client.loop), len(futures)):
                if future.status != "finished":
                    future.result()
            if all(future.type is NoneType for future in futures):  # Spare the round trip.
                return cast("list[T]", [None] * len(futures))
            return list(client.gather(futures))
        except BaseException:
            client.cancel(futures)
            raise

    @cached_property
    def client(self) -> Any:
        """The Dask client, once every worker has shown that it sees this very store."""
        try:
            client = self.runner.client
            client.wait_for_workers(1, timeout=_WORKER_WAIT)
        except (OSError, TimeoutError, ValueError) as error:
            if not self.runner.address:
                raise
            raise InputError(
                f"No Dask workers answer at --scheduler {self.runner.address} ({error}). "
                "Check the address, and that a worker has joined."
            ) from None
        self.connected(client.dashboard_link)
        if self.runner.address:
            _check_sight(client, "store", lock_holder, self.request.store)
            for location in self.request.inputs:
                _check_sight(client, "input", exists, absolute(location))
        return client


def _check_sight(client: Any, what: str, look: Callable[[str], object], url: str) -> None:
    ours = look(url)
    for worker, theirs in client.run(attempt, look, url).items():
        if theirs != ours:
            raise InputError(
                f"The worker at {worker} cannot see the {what} {url}. Put it on S3 and give the "
                "workers the AWS settings, or mount it at the same path."
            )
