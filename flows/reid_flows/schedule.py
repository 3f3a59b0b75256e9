"""Serving the flow on a schedule, with a Prefect server of its own if need be."""

import asyncio
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from prefect import get_client
from prefect.client.schemas.objects import ConcurrencyLimitConfig, ConcurrencyLimitStrategy
from prefect.runner import Runner
from prefect.schedules import Cron, Interval, Schedule
from prefect.settings import PREFECT_API_URL, get_current_settings, temporary_settings
from prefect.types.entrypoint import EntrypointType

from reid_core.errors import InputError
from reid_core.fingerprint import fingerprint
from reid_core.runs.request import Request
from reid_flows.run import run
from reid_tasks.cluster import LOOPBACK, free_port

_SERVER_WAIT = 180


def parse(cron: str | None, every: float | None, timezone: str) -> Schedule:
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
    with _server() as api:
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


@contextmanager
def _server() -> Iterator[str]:
    """The configured server's API, or that of one on loopback which ends with the context."""
    if api := get_current_settings().api.url:
        if fault := _fault():
            raise InputError(
                f"The Prefect server that PREFECT_API_URL names does not answer "
                f"({type(fault).__name__}). Start it, or unset that to get a local one."
            )
        yield api.rpartition("@")[2]
        return
    port = free_port(4200)
    origin = f"http://{LOOPBACK}:{port}"
    private = {
        "PREFECT_API_URL": f"{origin}/api",
        "PREFECT_SERVER_API_CORS_ALLOWED_ORIGINS": origin,
        "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
    }
    command = ["-m", "prefect", "server", "start", "--host", LOOPBACK, "--port", str(port)]
    server = subprocess.Popen(
        [sys.executable, *command],
        env=os.environ | private,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        start_new_session=True,  # Ctrl-C must leave it up until the schedule is paused.
    )
    try:
        with temporary_settings({PREFECT_API_URL: f"{origin}/api"}):
            deadline = time.monotonic() + _SERVER_WAIT
            while _fault():
                if server.poll() is not None or time.monotonic() > deadline:
                    raise OSError("The Prefect server did not start; try `prefect server start`.")
                time.sleep(0.5)
            yield origin
    finally:
        server.terminate()
        server.wait()


def _fault() -> Exception | None:
    with get_client(sync_client=True) as client:
        return client.api_healthcheck()
