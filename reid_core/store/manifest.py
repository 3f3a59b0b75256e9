"""One version of a store: its figures, and the keys of its arrays. See ``docs/store.md``."""

from collections import Counter
from typing import Any, Literal

from pydantic import BaseModel

FORMAT = 2
"""The format that this release writes. Raising it needs a migration; see `store.migrations`."""

DAY = 86_400

RECORD = "record-"
"""The start of the key of a group that records finished work and names the groups that it made.
A record is removed before those, so that no later run takes it up and finds them gone."""


class Day(BaseModel):
    """The tracklets whose moments fall in one day.

    Attributes
    ----------
    table : the key of their table.
    parts, cameras : how many of them each part holds, and each camera saw.
    train : how many are of the split ``train``.
    latest, oldest : their greatest ``moment``, and their least ``recorded``.
    """

    table: str
    parts: dict[str, int]
    cameras: dict[str, int]
    train: int
    latest: float
    oldest: float


class Inputs(BaseModel):
    """What one run was given. Its cameras' names and its tracks depend on all of it."""

    urls: list[str]
    tracks: str | None


class SetAside(BaseModel):
    """A source that could not be read, and is not tried again until it or the code changes."""

    name: str
    url: str
    state: str
    reason: str
    release: str = ""


class Changes(BaseModel):
    """The tracklets whose identity one version changed."""

    version: int
    time: float
    table: str


class Fault(BaseModel):
    """What is wrong with a camera. See ``docs/trust.md``.

    Attributes
    ----------
    time : since when, if it was not so all day. For "date", the date that cannot be true.
    seconds : for how long. For "clock", how far that is ahead.
    """

    kind: Literal["black", "stopped", "nobody", "clock", "date", "features"]
    time: float | None = None
    seconds: float = 0


class CameraCheck(BaseModel):
    """When a camera's latest footage on the site's clock ended, and its fault if it has one."""

    last_footage: float | None
    fault: Fault | None


class Manifest(BaseModel):
    """One version of a store. Version 0 is that of a store in which nothing is published."""

    format: int = FORMAT
    version: int = 0
    time: float = 0
    settings: dict[str, Any] = {}
    inputs: list[Inputs] = []
    embedder: dict[str, Any] | None = None
    dimensions: int | None = None
    days: dict[int, Day] = {}
    sources: str | None = None
    set_aside: list[SetAside] = []
    erased: str | None = None
    tombstones: str | None = None
    erases: bool = False
    changes: list[Changes] = []
    corrections: int = 0
    model: dict[str, str] = {}
    rounds: list[dict[str, float]] = []
    notes: list[str] = []
    footage: str | None = None
    checks: dict[str, CameraCheck] = {}
    identities: int = 0
    head_count: dict[str, int] = {}  # See `tracklets.people`. Format 1 has none.
    next_identity: int = 1
    next_key: int = 1

    @property
    def cameras(self) -> dict[str, int]:
        """The number of tracklets of each camera."""
        counts: Counter[str] = Counter()
        for day in self.days.values():
            counts.update(day.cameras)
        return dict(sorted(counts.items()))

    @property
    def tracklets(self) -> int:
        """The number of tracklets."""
        return sum(self.cameras.values())

    def groups(self) -> set[str]:
        """The key of every group of arrays that this version needs."""
        return {
            *filter(None, (self.sources, self.erased, self.tombstones, self.footage)),
            *self.model.values(),
            *(changes.table for changes in self.changes),
            *(key for day in self.days.values() for key in (day.table, *day.parts)),
        }
