"""The commands that write to a store."""

from contextlib import suppress
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

import reid_core
from reid_core._support.errors import FetchError, InputError
from reid_core._support.wording import counted
from reid_flows.cli import options as o
from reid_flows.progress import Progress

if TYPE_CHECKING:
    from reid_core.runs.plan import Plan
    from reid_core.runs.request import Outcome, Request


def run(
    store: o.Store,
    inputs: Annotated[
        list[str] | None,
        Argument(metavar="[INPUT]...", help="Videos, crop folders or feature tables."),
    ] = None,
    method: o.Method = None,
    config: o.Config = None,
    assignments: o.Set = None,
    scheduler: o.Scheduler = None,
    in_process: o.InProcess = False,
    embedder: o.Embedder = None,
    detector: o.Detector = None,
    tracks: o.Tracks = None,
    labels: o.Labels = None,
    refit: o.Refit = False,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Only say what is understood of the inputs.")
    ] = False,
) -> None:
    """Add new footage or features to a store, and match it.

    Exits with 3 if it published but had to set some files aside.

    \b
    Examples:
      reidnet run footage/ --store site.zarr --set timezone=Europe/Paris
      reidnet run features.npz --store s3://bucket/site --scheduler tls://head:8786
      reidnet run --store site.zarr --method ccm --refit
    """
    from reid_core.runs.request import Request

    given = o.settings_given(config, assignments, method, embedder, detector, tracks)
    request = Request(store, inputs or [], given, labels, refit)
    if dry_run:
        from reid_flows import account

        raise Exit(3 if account.dry_run(_planned(request)) else 0)
    if carry_out(request, scheduler, in_process).set_aside:
        raise Exit(3)


def serve(
    inbox: Annotated[str, Argument(metavar="INBOX", help="The folder where footage arrives.")],
    store: o.Store,
    cron: Annotated[
        str | None, Option(metavar="EXPR", help="When to run, in the site's timezone.")
    ] = None,
    every: Annotated[
        float | None, Option(metavar="SECONDS", min=1, help="Run now, and then this often.")
    ] = None,
    method: o.Method = None,
    config: o.Config = None,
    assignments: o.Set = None,
    scheduler: o.Scheduler = None,
    in_process: o.InProcess = False,
    embedder: o.Embedder = None,
    detector: o.Detector = None,
    tracks: o.Tracks = None,
    labels: o.Labels = None,
    refit: o.Refit = False,
) -> None:
    """Run on a schedule, until stopped.

    Starts a Prefect server on loopback if none is configured. --refit applies once, now.

    \b
    Examples:
      reidnet serve inbox/ --store site.zarr --cron "30 2 * * *"
      reidnet serve s3://bucket/inbox --store s3://bucket/site --every 900
    """
    from reid_core._support.files import absolute
    from reid_core.runs.request import Request

    if (cron is None) == (every is None):
        raise InputError("Give one schedule: --cron EXPR or --every SECONDS.")
    given = o.settings_given(config, assignments, method, embedder, detector, tracks)
    labels = labels and absolute(labels)
    request = Request(absolute(store), [absolute(inbox)], given, labels, refit, scheduled=True)
    _check_runner(scheduler, in_process)
    timezone = _planned(request).settings.timezone

    from reid_flows import schedule

    options = {"scheduler": scheduler, "in_process": in_process}
    schedule.serve(request, options, schedule.parse(cron, every, timezone))


def forget(
    store: o.StoreArgument,
    identity: Annotated[int | None, Option(metavar="ID", help="One person.")] = None,
    camera: Annotated[str | None, Option(metavar="NAME", help="All that a camera saw.")] = None,
    before: Annotated[str | None, Option(metavar="TIME", help="All that started earlier.")] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Only say what would go.")] = False,
) -> None:
    """Erase tracklets from every version of a store, for good.

    \b
    Examples:
      reidnet forget site.zarr --identity 42 --dry-run
      reidnet forget site.zarr --before 2026-03-01
    """
    from reid_core.store.store import Store

    erased = reid_core.forget(
        store, identity=identity, camera=camera, before=before, dry_run=dry_run, progress=Progress()
    )
    print(
        f"{'Would erase' if dry_run else 'Erased'} {counted(len(erased), 'tracklet')} of "
        f"{counted(erased['identity'].nunique(), 'identity')} "
        f"from {counted(erased['camera'].nunique(), 'camera')}."
    )
    left = Store(store).published()
    if left.tracklets and not left.model:  # The notes say why no model could be learned.
        print(*left.notes, sep="\n")


def carry_out(request: "Request", scheduler: str | None, in_process: bool) -> "Outcome":
    """Run a request and print its summary. Prefect starts only if there is work for it."""
    from reid_core._support.executors import Threads
    from reid_core.runs.update import update
    from reid_core.settings.loading import resolve
    from reid_flows.account import announce
    from reid_flows.summary import show_details, summarise, with_head_count

    _check_runner(scheduler, in_process)
    plan = None
    # `update` finds the same mistake and reports it, once it has applied the store's retention.
    with suppress(InputError, FetchError):
        plan = None if in_process else _planned(request)
    if plan is None or plan.idle():
        workers, progress = resolve({}, request.settings).workers, Progress()
        outcome = update(request, Threads(workers, progress, progress.meter), announce)
        outcome = with_head_count(outcome)
    else:
        from reid_flows.launch import launch

        outcome = launch(request, plan.settings, scheduler)
    print(*summarise(outcome), sep="\n")
    show_details(outcome)
    return outcome


def _check_runner(scheduler: str | None, in_process: bool) -> None:
    if scheduler and in_process:
        raise InputError("--scheduler and --in-process exclude each other. Choose one.")


def _planned(request: "Request") -> "Plan":
    """Find the mistakes that can be found before anything is started."""
    from reid_core.runs.plan import Plan
    from reid_core.store.store import Store

    store = Store(request.store)
    return Plan(request, store, store.latest())
