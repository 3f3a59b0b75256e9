"""Giving corrections, one at a time or from a file, and listing them."""

import getpass
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from reid_core._support import limits
from reid_core._support.errors import InputError, naming
from reid_core._support.files import absolute, find_file, read_bytes
from reid_core._support.wording import some_of
from reid_core.readers.columns import Vocabulary
from reid_core.readers.sheets import read_sheet
from reid_core.results.exports.time_formats import timestamps
from reid_core.results.queries import TrackletIndex
from reid_core.results.selection import Selection
from reid_core.results.snapshot import Snapshot
from reid_core.runs.corrections.corrector import Corrector
from reid_core.store.corrections import Answer, Correction, append

_ANSWERS: dict[str, Answer] = {"same": "same", "different": "different", "ignore": "ignore"}
_COLUMNS = ["first", "second", "answer"]
_NO_ANSWER = ("", "skip", "?")


class Said(NamedTuple):
    """An answer as a person gives it.

    Attributes
    ----------
    names : the tracklets' keys, such as "t12", or the user's own ids.
    undoes : for an undo, the number of the correction.
    alone : as in `Correction`.
    file, line : where it was read, for messages.
    """

    answer: Answer
    names: tuple[object, ...] = ()
    undoes: int | None = None
    alone: bool = False
    file: str = ""
    line: int = 0


def give(
    snapshot: Snapshot, said: Sequence[Said], author: str | None = None
) -> tuple[Snapshot, list[Correction]]:
    """Append all of some answers to the log, or none. Those that already stand are left out.

    Returns the store as it then is, and the new entries. ``author`` defaults to the login name.
    """
    while True:
        snapshot = snapshot.refreshed()
        try:
            entries = _entries(snapshot, said, author or _login())
        except FileNotFoundError:
            if snapshot.store.latest().version == snapshot.manifest.version:
                raise
        else:
            if not entries or append(snapshot.store.nodes, entries):
                return snapshot.refreshed(), entries


def said_in(
    same: Sequence[object] | None,
    different: Sequence[object] | None,
    ignore: object | None,
    file: str | Path | None,
    undo: int | None,
) -> list[Said]:
    """The answers in the arguments of `OpenStore.correct`."""
    if sum(choice is not None for choice in (same, different, ignore, file, undo)) != 1:
        raise InputError("Give one of `same`, `different`, `ignore`, `file` and `undo`.")
    if file is not None:
        return read_answers(file)
    if same:
        return [Said("same", tuple(same))]
    if different:
        return [Said("different", tuple(different))]
    return [Said("ignore", (ignore,)) if undo is None else Said("undo", undoes=undo)]


def read_answers(location: str | Path) -> list[Said]:
    """The answers in a CSV file of ``first, second, answer``. Unanswered lines are passed over."""
    with naming(str(location)):
        if not (file := find_file(absolute(location))):
            raise InputError("There is no such file. Check the path.")
        remedy = "Give the answers in several files."
        limits.check(file.size, limits.ANSWERS_BYTES, "bytes", remedy)
        sheet, _ = read_sheet(read_bytes(file.url), Vocabulary(_COLUMNS), ["first", "answer"])
        sheet = sheet.reindex(columns=_COLUMNS, fill_value="")
        sheet = sheet[~sheet["answer"].str.lower().isin(_NO_ANSWER)]
        limits.check(len(sheet), limits.ANSWERS, "answers", remedy)
        return [_said(str(location), *cells) for cells in sheet.itertuples()]


def corrections(snapshot: Snapshot, selection: Selection) -> pd.DataFrame:
    """The log, oldest first. A period applies to the time at which each was given."""
    entries = [entry for entry in snapshot.log.entries if entry.answer != "erased"]
    if selection.cameras is not None or selection.identities is not None:
        rows = Selection(cameras=selection.cameras, identities=selection.identities)
        keys = set(rows.select(snapshot.rows)["key"].tolist())
        entries = [entry for entry in entries if not keys.isdisjoint(entry.keys)]
    times = pd.DataFrame({"start": [entry.time for entry in entries]}, dtype=float)
    return as_table(
        snapshot, [entries[n] for n in selection.period.select(times, end="start").index]
    )


def as_table(snapshot: Snapshot, entries: Sequence[Correction]) -> pd.DataFrame:
    """Some entries with the columns that ``docs/review.md`` describes."""
    columns = {
        "number": "int64",
        "first": "str",
        "second": "str",
        "answer": "str",
        "undoes": "Int64",
        "undone_by": "Int64",
        "moved": "int64",
        "author": "str",
        "time": "float64",
    }
    cells = [
        (
            entry.number,
            f"t{entry.keys[0]}",
            f"t{entry.keys[1]}" if entry.keys[1:] else None,
            entry.answer,
            entry.undoes,
            snapshot.log.undone_by.get(entry.number),
            len(entry.moves),
            entry.author,
            entry.time,
        )
        for entry in entries
    ]
    table = pd.DataFrame(cells, columns=list(columns)).astype(columns)
    return table.assign(time=timestamps(table["time"], snapshot.settings.timezone))


def _login() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # A container's user may have no name.
        raise InputError("This account has no login name. Give an `author`.") from None


def _said(file: str, line: int, first: str, second: str, word: str) -> Said:
    if (answer := _ANSWERS.get(word.lower())) is None:
        raise InputError(
            f"Line {line} has the answer {word[:40]!r}. "
            "Write same, different or ignore, or leave it empty."
        )
    # A question names two tracklets, and "ignore" is about the first.
    names = (first,) if answer == "ignore" else (first, second)
    if not all(names):
        raise InputError(f"Line {line} says {answer}, but lacks a key. Fill it in.")
    return Said(answer, names, file=file, line=line)


def _entries(snapshot: Snapshot, said: Sequence[Said], author: str) -> list[Correction]:
    """The answers as the next entries of the log, each checked against those before it."""
    corrector = Corrector(
        snapshot.manifest, snapshot.array_store, snapshot.rows, snapshot.log, snapshot.next_identity
    )
    tracklets = TrackletIndex(snapshot)
    lines: dict[int, str] = {}
    for one in said:
        try:
            keys = _keys(one, snapshot, tracklets)
            entry = Correction(
                number=len(corrector.entries) + 1,
                answer=one.answer,
                keys=keys,
                undoes=one.undoes,
                alone=one.alone,
                time=time.time(),
                author=author,
            )
            _refuse_contradiction(entry, corrector, lines)
        except InputError as error:
            if not one.file:
                raise
            raise InputError(f"{one.file}, line {one.line}: {error} None was recorded.") from None
        standing = corrector.ties.about(keys[0])
        if not any(old.answer == one.answer and {*old.keys} == {*keys} for old in standing):
            corrector.apply(entry)
            lines[entry.number] = f"line {one.line}"
    return corrector.entries[len(snapshot.log) :]


def _keys(said: Said, snapshot: Snapshot, tracklets: TrackletIndex) -> tuple[int, ...]:
    """The keys that an answer is about."""
    if said.undoes is not None:
        return _to_undo(said.undoes, snapshot).keys
    if snapshot.rows.empty:
        raise InputError("This store has no tracklets. Add some with `reidnet run`.")
    rows = snapshot.rows[["key", "identity", "split"]].take(tracklets.locate(said.names))
    for key, identity, split in rows.itertuples(index=False):
        if identity < 0:
            raise InputError(f"t{key} is a {split} row, which has no identity. Name a train row.")
    if rows["key"].duplicated().any():
        raise InputError(f"Both are the tracklet t{rows['key'].iloc[0]}. Name two.")
    return tuple(rows["key"].tolist())


def _to_undo(number: int, snapshot: Snapshot) -> Correction:
    log = snapshot.log
    if not 1 <= number <= len(log) or log.entries[number - 1].answer == "erased":
        raise InputError(
            f"This store has no correction {number}. "
            "`reidnet export --what corrections` lists them."
        )
    if number in log.undone_by:
        raise InputError(f"Correction {number} was already undone, by {log.undone_by[number]}.")
    if (target := log.entries[number - 1]).undoes:
        raise InputError(
            f"Correction {number} is itself an undo. Give correction {target.undoes} again."
        )
    return target


def _refuse_contradiction(entry: Correction, corrector: Corrector, lines: dict[int, str]) -> None:
    """``lines`` has the places in the file of the entries that are not in the log yet."""
    if against := corrector.ties.contradicted_by(entry):
        names = [
            f"{lines.get(old.number) or f'correction {old.number}'} ({old})" for old in against
        ]
        remedy = "Undo or remove that first." if len(names) == 1 else "Undo or remove one first."
        raise InputError(f"That {entry} contradicts {some_of(names, 6, ', with ')}. {remedy}")
