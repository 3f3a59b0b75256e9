"""The account that a run begins with, as lines for the terminal. Prefect never gets them."""

import math
import sys
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from zoneinfo import ZoneInfo

from reid_core._support.errors import InputError
from reid_core._support.files import absolute
from reid_core._support.wording import counted, printable, some_of
from reid_core.readers.labels import read_labels
from reid_core.runs.account import Account, CameraAccount, account_of
from reid_core.runs.plan import Plan
from reid_core.tracklets.times import FIRST_DATE

_MOST_LINES = 30  # Of each kind, except in a dry run.
_MOST_NAMES = 3


def announce(plan: Plan) -> None:
    """Print the account to standard error, as progress. An idle scheduled run prints none."""
    account = account_of(plan)
    if account.new or (plan.inputs and not plan.request.scheduled):
        print(*lines(account, _MOST_LINES), sep="\n", file=sys.stderr, flush=True)


def dry_run(plan: Plan) -> bool:
    """Print the whole account. Returns whether a run would set any file aside."""
    account = account_of(plan, in_full=True)
    print(*lines(account, sys.maxsize), sep="\n")
    if plan.request.labels:
        labels = read_labels(absolute(plan.request.labels))
        cameras = some_of(sorted(set(labels["camera"])))
        print(printable(f"Labels: {counted(len(labels), 'line')}, for the cameras {cameras}."))
    faulty = [name for names in account.faults.values() for name in names]
    if faulty and len(faulty) == len(plan.sources):
        raise InputError(f"{faulty[0]}: {next(iter(account.faults))}")
    print("This was a dry run, so nothing was written.")
    return bool(faulty)


def lines(account: Account, most: int) -> Iterator[str]:
    """The account, with at most so many lines of each kind."""
    return map(printable, _lines(account, most))


def _lines(account: Account, most: int) -> Iterator[str]:
    known = f", and {account.known:,} that the store has seen" if account.known else ""
    yield f"Found {counted(account.new, 'source')} to read{known}."
    cameras = {" = ".join(each.names): each for each in account.cameras.values()}
    width = max(map(len, cameras), default=0)
    described = [
        f"  Camera {name:{width}}  {counted(camera.sources, 'source'):>10}  "
        + _times(camera, account.timezone)
        for name, camera in sorted(cameras.items())
    ]
    yield from _at_most(described, most)
    if account.uninspected:
        yield f"  {account.uninspected:,} more are not described here. --dry-run describes all."
    if account.without_start:
        yield f"  No start time is known for {_files(account.without_start)}."
    yield from _at_most([f"  {_remark(*each, account)}" for each in account.remarks.items()], most)
    yield from _by_reason("Cannot read", account.faults, most)
    yield from _by_reason("Passed over", account.passed_over, most)


def _times(camera: CameraAccount, timezone: str) -> str:
    if math.isinf(camera.first):
        return "no times"
    ends = dict.fromkeys([camera.first, camera.last])
    if not camera.dated and camera.first < FIRST_DATE:
        return "starts " + " to ".join(f"{each:,.0f} s" for each in ends)
    dates = (datetime.fromtimestamp(each, ZoneInfo(timezone)) for each in ends)
    return f"starts {' to '.join(date.isoformat(' ', 'seconds') for date in dates)} ({timezone})"


def _remark(text: str, names: Sequence[str], account: Account) -> str:
    return text if len(names) >= account.new else f"{_files(names)}: {text}"


def _by_reason(verb: str, names: Mapping[str, Sequence[str]], most: int) -> list[str]:
    return _at_most([f"  {verb} {_files(own)}: {reason}" for reason, own in names.items()], most)


def _files(names: Sequence[str]) -> str:
    return some_of(names, _MOST_NAMES)


def _at_most(found: list[str], most: int) -> list[str]:
    more = [f"  ... and {len(found) - most:,} more. --dry-run lists all."] * (len(found) > most)
    return found[:most] + more
