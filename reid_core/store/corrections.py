"""The log of what people have said about tracklets. See ``docs/review.md``.

It lies beside the versions and needs no lock. ``corrections/N`` holds the entries that were given
together, of which the first has the number N. It is created only if it does not exist, so of two
people who append at once one wins, and the other reads the log again.
"""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel

from reid_core.store.arrays import ArrayStore
from reid_core.store.manifest import Manifest
from reid_core.store.nodes import Nodes

_FOLDER = "corrections"

Answer = Literal["same", "different", "ignore", "undo", "erased"]
Move = tuple[int, int, int, str]
"""A row of `tables.CHANGES`: a tracklet's key, its old and new identity, and the kind of change."""


class Correction(BaseModel, frozen=True):
    """One entry of the log. Of an ``erased`` one, only the number is left.

    Attributes
    ----------
    keys : the tracklets that it names: two, or one to ignore. An undo repeats those of its target.
    undoes : the number of the entry that an undo takes back.
    alone : for "different", that the first tracklet takes no others out of the identity with it.
    time : when it was given, in seconds since 1970.
    version, moves : the version of the store that it was given on, and what it changed there.
    """

    number: int
    answer: Answer
    keys: tuple[int, ...] = ()
    undoes: int | None = None
    alone: bool = False
    time: float = 0
    author: str = ""
    version: int = 0
    moves: tuple[Move, ...] = ()

    def __str__(self) -> str:
        names = " and ".join(f"t{key}" for key in self.keys)
        return {
            "same": f"{names} are the same person",
            "different": f"{names} are different people",
            "ignore": f"ignore {names}",
            "undo": f"undo correction {self.undoes}",
            "erased": "erased",
        }[self.answer]


@dataclass(frozen=True)
class Log:
    """A store's corrections at one moment. The entry with the number N is ``entries[N - 1]``."""

    entries: tuple[Correction, ...] = ()

    def __len__(self) -> int:
        return len(self.entries)

    @cached_property
    def undone_by(self) -> dict[int, int]:
        """For each entry that was taken back, the number of the undo."""
        return {entry.undoes: entry.number for entry in self.entries if entry.undoes}

    @cached_property
    def standing(self) -> list[Correction]:
        """The answers that are in force, oldest first."""
        return [
            entry
            for entry in self.entries
            if entry.answer in ("same", "different", "ignore")
            and entry.number not in self.undone_by
        ]

    def named(self, answer: Answer) -> list[int]:
        """The keys of the tracklets that a standing answer of one kind names."""
        return [key for entry in self.standing if entry.answer == answer for key in entry.keys]

    def caught_up(self, nodes: Nodes) -> "Log":
        """This log, and what has been appended to the store's since."""
        documents = _documents(nodes, after=len(self))
        entries = list(self.entries)
        while document := documents.get(len(entries) + 1):
            entries += map(Correction.model_validate, document["entries"])
        return Log(tuple(entries)) if len(entries) > len(self) else self


def append(nodes: Nodes, entries: Sequence[Correction]) -> bool:
    """Add all the entries or, if someone else has taken their numbers, none."""
    if nodes.read(_FOLDER) is None:
        nodes.create(_FOLDER, {})
    path = f"{_FOLDER}/{entries[0].number}"
    created = nodes.create(path, _document(entries))
    nodes.flush([path])
    return created


def logged_after(nodes: Nodes, number: int) -> bool:
    """Whether there are entries beyond a number that once was the last."""
    return nodes.read(f"{_FOLDER}/{number + 1}") is not None


def erase_orphans(nodes: Nodes, manifest: Manifest, array_store: ArrayStore) -> None:
    """Blank every entry that names a tracklet which the version lacks. It needs the lock."""
    documents = _documents(nodes, after=0)
    if not documents:
        return
    logged = {
        number: [*map(Correction.model_validate, document["entries"])]
        for number, document in documents.items()
        if document
    }
    named = np.array([key for some in logged.values() for entry in some for key in entry.keys], int)
    for day in manifest.days.values():
        named = np.setdiff1d(named, array_store.read(day.table, "key"))
    gone = set(named.tolist())
    for number, entries in logged.items():
        kept = [
            entry
            if gone.isdisjoint(entry.keys)
            else Correction(number=entry.number, answer="erased")
            for entry in entries
        ]
        if kept != entries:
            nodes.write(f"{_FOLDER}/{number}", _document(kept))


def _documents(nodes: Nodes, after: int) -> dict[int, dict[str, Any] | None]:
    numbers = [number for number in nodes.numbers(_FOLDER) if number > after]
    with ThreadPoolExecutor() as pool:
        found = pool.map(nodes.read, (f"{_FOLDER}/{number}" for number in numbers))
        return dict(zip(numbers, found, strict=True))


def _document(entries: Sequence[Correction]) -> dict[str, Any]:
    return {"entries": [entry.model_dump(mode="json", exclude_defaults=True) for entry in entries]}
