"""What a run has understood of its inputs, before it does any heavy work.

The account quotes the names of cameras and files. It is for the user's terminal alone.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from reid_core._support.errors import FetchError, InputError
from reid_core.readers.source import Outline, Source, View
from reid_core.runs.plan import Plan
from reid_core.tracklets.spelling import loosely

_MOST_INSPECTED = (
    100  # Opening a small file takes some 20 ms, so the account takes seconds at most.
)


@dataclass
class CameraAccount:
    """One camera's spellings, its sources, and its earliest and latest start in seconds."""

    names: dict[str, None] = field(default_factory=dict)
    sources: int = 0
    first: float = math.inf
    last: float = -math.inf
    dated: bool = False

    def add(self, view: View) -> None:
        """Count one source's share of this camera."""
        self.names[view.camera] = None
        self.sources += 1
        if not math.isnan(view.first):
            self.first, self.last = min(self.first, view.first), max(self.last, view.last)
            self.dated |= view.dated


@dataclass
class Account:
    """What the inputs hold. Each mapping gives the names of the sources or files that share a text.

    Attributes
    ----------
    new, known : how many sources may have to be read, and how many the store has dealt with.
    uninspected : how many sources were not opened, because there are so many.
    without_start : the sources that have no times.
    remarks : how sources are understood, such as which columns are used.
    faults : why sources will be set aside.
    passed_over : why files are not read.
    """

    timezone: str
    new: int = 0
    known: int = 0
    uninspected: int = 0
    cameras: dict[str, CameraAccount] = field(default_factory=lambda: defaultdict(CameraAccount))
    without_start: list[str] = field(default_factory=list)
    remarks: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    faults: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    passed_over: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))

    def add(self, name: str, outline: Outline) -> None:
        """Take in what one source holds."""
        for view in outline.views:
            self.cameras[loosely(view.camera)].add(view)
        if outline.views and all(math.isnan(view.first) for view in outline.views):
            self.without_start.append(name)
        for remark in outline.remarks:
            self.remarks[remark].append(name)


def account_of(plan: Plan, *, in_full: bool = False) -> Account:
    """The account of the sources that may be new. ``in_full``, it opens and describes them all."""
    pending = plan.inventory.pending()
    account = Account(plan.settings.timezone, len(pending), len(plan.sources) - len(pending))
    sources: Sequence[Source] = plan.sources if in_full else pending
    for number, source in enumerate(sources):
        try:
            outline = source.outline(plan.settings)
            account.add(source.name, outline)
            if in_full or number < _MOST_INSPECTED:
                account.add(source.name, source.inspect(plan.settings))
            elif not outline.views:
                account.uninspected += 1
        except (InputError, FetchError) as error:
            account.faults[str(error)].append(source.name)
    for name, reason in plan.discovery.passed_over.items():
        account.passed_over[reason].append(name)
    return account
