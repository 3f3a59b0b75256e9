"""Serving the flow on a schedule, with a Prefect server of its own if need be."""

import asyncio
import os
from typing import Any

from prefect import get_client
from prefect.client.schemas.objects import ConcurrencyLimitConfig, ConcurrencyLimitStrategy
from prefect.runner import Runner
from prefect.schedules import Cron, Interval, Schedule
from prefect.types.entrypoint import EntrypointType

from reid_core._support.errors import InputError
from reid_core._support.fingerprint import fingerprint
from reid_core.runs.request import Request
from reid_flows import server
from reid_flows.run import run


def parse(cron: str | None, every: float | None, timezone: str) -> Schedule:
    """The schedule of a cron expression in the site's zone, or of an interval in seconds."""
    if every is not None:
        return Interval(every)
    try:
        return Cron(str(cron), timezone=timezone)
    except ValueError:
        raise InputError(
            f"--cron '{cron}' is not a cron expression. Give five fields, as in '30 2 * * *'."
        ) from None


def serve(request: Request, options: dict[str, Any], schedule: Schedule) -> None:
    """Run the request on a schedule until interrupted; ``options`` are further flow parameters."""
    # Each run prints its own line for a stage. Its process inherits this.
    os.environ.setdefault("PREFECT_LOGGING_LOGGERS_PREFECT_TASK_RUNS_LEVEL", "WARNING")
    with server.using(prefect := server.start(full=True)):
        api = prefect.api.rpartition("@")[2].removesuffix("/api")
        print(f"Serving {request.inputs[0]} on the Prefect server at {api}", flush=True)
        asyncio.run(_serve(request, options, schedule))


async def _serve(request: Request, options: dict[str, Any], schedule: Schedule) -> None:
    deployment = await run.ato_deployment(
        f"site-{fingerprint(request.store)[:8]}",
        description=f"From {request.inputs[0]} to {request.store}",
        schedule=schedule,
        parameters={**vars(request), **options, "refit": False},
        entrypoint_type=EntrypointType.MODULE_PATH,
        # A run that falls due during another is dropped; the next one takes what it would have.
        concurrency_limit=ConcurrencyLimitConfig(
            limit=1, collision_strategy=ConcurrencyLimitStrategy.CANCEL_NEW, grace_period_seconds=60
        ),
    )
    runner = Runner(name="reidnet", query_seconds=2, prefetch_seconds=2)
    number = await runner.aadd_deployment(deployment)
    if schedule.interval or request.refit:
        async with get_client() as client:
            await client.create_flow_run_from_deployment(
                number, parameters={"refit": request.refit}
            )
    await runner.start(webserver=False)
