"""A stage as one Prefect task, and each of its steps as a Dask task.

A Prefect task costs some fifty times what a Dask task does, so a pair of cameras never gets one.
"""

import math
import uuid
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property, partial
from types import NoneType
from typing import Any, TypeVar, cast

from distributed import as_completed
from prefect import task
from prefect.cache_policies import NO_CACHE
from prefect.context import TaskRunContext
from prefect.utilities.annotations import quote
from prefect_dask.task_runners import DaskTaskRunner

from reid_core._support.cpus import Load
from reid_core._support.errors import InputError
from reid_core._support.executors import Executor, Meter, Report, Watch, unmetered
from reid_core._support.files import absolute
from reid_core.runs.request import Request
from reid_tasks.withholding import revealing, withholding
from reid_tasks.worker import Relay, Step, attempt, call, host_of, lock_holder, visible

T = TypeVar("T")
_WORKER_WAIT_SECONDS = 120


@task(
    name="stage",
    task_run_name="{name}",
    cache_policy=NO_CACHE,
    persist_result=False,
    log_prints=False,
)
def _stage(name: str, work: Any) -> None:
    with withholding():
        work()


class DaskStages(Executor):
    """The executor of a flow. ``connected`` is told the dashboard's address."""

    def __init__(
        self,
        runner: DaskTaskRunner,
        request: Request,
        watch: Watch,
        connected: Callable[[str], None],
        meter: Meter = unmetered,
    ) -> None:
        self.runner = runner
        self.request = request
        self.watch = watch
        self.connected = connected
        self.meter = meter

    def __call__(self, stage: str, calls: Mapping[str, Callable[[], T]], /) -> list[T]:
        """Run named calls as Dask tasks, and return their results in order."""
        return self.as_one(stage, partial(self._fan_out, stage, calls))

    def as_one(self, name: str, work: Callable[[], T]) -> T:
        """Do the work as one Prefect task, unless it is already part of one."""
        if TaskRunContext.get():
            return work()
        done: list[T] = []  # Prefect would keep what a task returns until the flow ends.
        revealing(partial(_stage, name, quote(lambda: done.append(work()))))
        return done.pop()

    @contextmanager
    def metering(self, seconds: float) -> Iterator[Report]:
        """Steps report through Dask's events, which reach ``meter`` from any machine."""
        client, topic = self.client, f"footage-{uuid.uuid4().hex}"
        with self.meter(seconds) as report:
            client.subscribe_topic(topic, lambda event: report(*event[1]))
            try:
                yield Relay(topic)
            finally:
                client.unsubscribe_topic(topic)

    def _fan_out(self, stage: str, calls: Mapping[str, Callable[[], T]]) -> list[T]:
        client, run = self.client, uuid.uuid4().hex[:8]
        # The dashboard groups tasks by the first item of their keys.
        keys = [(stage, name, run) for name in calls]
        loads = loads_by_host(client.nthreads(), len(calls))
        steps = [Step(key, work, loads) for key, work in zip(keys, calls.values(), strict=True)]
        futures = client.map(call, steps, key=keys)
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
            client.wait_for_workers(1, timeout=_WORKER_WAIT_SECONDS)
        except (OSError, TimeoutError, ValueError) as error:
            if not self.runner.address:
                raise
            raise InputError(
                f"No Dask workers answer at `scheduler` {self.runner.address} ({error}). "
                "Check the address, and that a worker has joined."
            ) from None
        self.connected(client.dashboard_link)
        if self.runner.address:
            _check_workers_see(client, self.request)
        return client


def loads_by_host(threads: Mapping[str, int], steps: int) -> dict[str, Load]:
    """What a stage of so many steps asks of each machine, given each worker's address and threads.

    >>> loads_by_host({"tcp://a:1": 1, "tcp://a:2": 1, "tcp://b:1": 1}, steps=6)
    {'a': Load(workers=2, steps=4), 'b': Load(workers=1, steps=2)}
    """
    by_host: Counter[str] = Counter()
    for address, count in threads.items():
        by_host[host_of(address)] += count
    return {
        host: Load(workers=count, steps=math.ceil(steps * count / by_host.total()))
        for host, count in by_host.items()
    }


def _check_workers_see(client: Any, request: Request) -> None:
    """Refuse a cluster in which some worker does not see the store or an input as we do."""
    token = lock_holder(request.store)
    for worker, theirs in client.run(attempt, lock_holder, request.store).items():
        if theirs != token:
            raise _unseen(worker, f"the store {request.store}")
    inputs = [absolute(location) for location in request.inputs]
    ours = visible(inputs)
    for worker, theirs in client.run(visible, inputs).items():
        for location, here, there in zip(inputs, ours, theirs, strict=True):
            if here and not there:
                raise _unseen(worker, f"the input {location}")


def _unseen(worker: str, what: str) -> InputError:
    return InputError(
        f"The worker at {worker} cannot see {what}. Put it on S3 and give the workers the AWS "
        "settings, or mount it at the same path."
    )
