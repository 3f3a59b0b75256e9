"""What a run is asked to do, and what it did."""

from dataclasses import dataclass, field
from typing import Any

from reid_core.store.manifest import Manifest, SetAside


@dataclass(frozen=True)
class Request:
    """The options of ``reidnet run``. ``settings`` holds only what the user set, nested.

    A ``scheduled`` run lets files that are still being written wait, and takes an empty inbox.
    """

    store: str
    inputs: list[str] = field(default_factory=list)
    settings: dict[str, Any] = field(default_factory=dict)
    labels: str | None = None
    refit: bool = False
    scheduled: bool = False


@dataclass(frozen=True)
class Outcome:
    """The store's version after a run, and what the run changed.

    Attributes
    ----------
    store : its path or URL.
    added, corrected, erased : numbers of tracklets.
    waiting : how many sources were still being written, and are left for the next run.
    too_old : by camera, the tracklets that were left out for being past their retention.
    misdated : by camera, the added tracklets whose date cannot be true.
    rounds : the figures of each round of matching.
    set_aside : the sources that this run could not read.
    sources_read, tracklets_read : how many it did read, repeats of stored tracklets included.
    notes : what was left out of those, and of the labels. They quote the inputs.
    head_count : as `status` gives it, corrections included. Whoever reports the run adds it.
    """

    store: str
    manifest: Manifest
    published: bool = False
    added: int = 0
    corrected: int = 0
    erased: int = 0
    waiting: int = 0
    too_old: dict[str, int] = field(default_factory=dict)
    misdated: dict[str, int] = field(default_factory=dict)
    rounds: list[dict[str, float]] = field(default_factory=list)
    set_aside: list[SetAside] = field(default_factory=list)
    sources_read: int = 0
    tracklets_read: int = 0
    notes: list[str] = field(default_factory=list)
    head_count: dict[str, int] = field(default_factory=dict)
