"""Working out what each correction changes in one published version."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from reid_core._support.types import Array
from reid_core.runs.corrections.regrouping import regroup
from reid_core.runs.corrections.ties import Ties
from reid_core.store.arrays import ArrayStore, Ref
from reid_core.store.changes import identity_changes
from reid_core.store.corrections import Correction, Log, Move
from reid_core.store.manifest import Manifest
from reid_core.store.tables import CHANGES, TRACKLETS, to_frame


class Corrector:
    """A version's identities, as one correction after another leaves them.

    Parameters
    ----------
    rows : every row of the version, with the identities that the ``log`` has left it.
    next_identity : the first id that neither the version nor the log has given out.
    """

    def __init__(
        self,
        manifest: Manifest,
        array_store: ArrayStore,
        rows: pd.DataFrame,
        log: Log,
        next_identity: int,
    ) -> None:
        self.entries = list(log.entries)
        self.ties = Ties(log.standing)
        self._manifest, self._array_store, self._rows = manifest, array_store, rows
        self._keys = pd.Index(rows["key"])
        self._identity = rows["identity"].to_numpy(copy=True)
        self._next_identity = next_identity

    def apply(self, correction: Correction) -> Correction:
        """Take the next entry, and return it with its moves in this version."""
        if correction.undoes:
            self.ties.remove(self.entries[correction.undoes - 1])
        else:
            self.ties.add(correction)
        if correction.version != self._manifest.version:
            update = {"version": self._manifest.version, "moves": self._moves(correction)}
            correction = correction.model_copy(update=update)
        for key, _, new, _ in correction.moves:
            self._identity[self._keys.get_loc(key)] = new
            self._next_identity = max(self._next_identity, new + 1)
        self.entries.append(correction)
        return correction

    def _moves(self, correction: Correction) -> tuple[Move, ...]:
        if correction.undoes:
            return self._moves_back(self.entries[correction.undoes - 1])
        if correction.answer in ("ignore", "erased"):
            return ()
        if (rows := self._members(self._identities_of(correction.keys))).empty:
            return ()
        start = rows["identity"].to_numpy()
        return self._moves_to(self._obeying(correction, self.ties, rows, start), rows, start)

    def _moves_back(self, target: Correction) -> tuple[Move, ...]:
        """An undo goes back to before every related entry, and takes the standing ones again."""
        if target.answer in ("ignore", "erased"):
            return ()
        related = self._related(target)
        keys = [*target.keys, *(move[0] for entry in related for move in entry.moves)]
        rows = self._members(self._identities_of(keys).union(*map(_touched, related)))

        restored = dict(zip(rows["key"].tolist(), rows["identity"].tolist(), strict=True))
        for entry in reversed(related):
            restored |= {key: old for key, old, new, _ in entry.moves if restored.get(key) == new}
        group = start = np.array(list(restored.values()))
        standing = {entry.number: entry for key in restored for entry in self.ties.about(key)}
        ties, place = Ties([]), {key: number for number, key in enumerate(restored)}
        for _, entry in sorted(standing.items()):
            ties.add(entry)
            named = [group[place[key]] for key in entry.keys if key in place]
            if len(named) == 2 and (named[0] == named[1]) != (entry.answer == "same"):
                group = self._obeying(entry, ties, rows, group)
        return self._moves_to(group, rows, start)

    def _related(self, target: Correction) -> list[Correction]:
        """The entries whose moves share identities with the target, at any remove, in order.

        A target that moved nobody may still have shaped a later entry's moves, so the identities
        of the tracklets that it names count too.
        """
        touched = [*map(_touched, self.entries)]
        reached: set[int] = set()
        grown = _touched(target) | self._identities_of(target.keys)
        while grown != reached:
            reached = grown
            grown = reached.union(*(own for own in touched if not own.isdisjoint(reached)))
        return [entry for entry, own in zip(self.entries, touched, strict=True) if own & reached]

    def _identities_of(self, keys: Sequence[int]) -> set[int]:
        places = self._keys.get_indexer(np.array(keys, np.int64))
        return set(self._identity[places[places >= 0]].tolist()) - {-1}

    def _members(self, identities: set[int]) -> pd.DataFrame:
        """The rows that now have these identities."""
        members = np.flatnonzero(np.isin(self._identity, list(identities)))
        return self._rows.iloc[members].assign(identity=self._identity[members])

    def _obeying(self, latest: Correction, ties: Ties, rows: pd.DataFrame, group: Array) -> Array:
        """The (rows,) groups after the latest of some answers, given those before it."""
        leaves = rows["key"].isin(ties.same_as(latest.keys[0])) & latest.alone
        return regroup(rows, np.where(leaves, -1, group), ties, self._manifest, self._array_store)

    def _moves_to(self, group: Array, rows: pd.DataFrame, start: Array) -> tuple[Move, ...]:
        """The moves that put some rows in these groups, which prefer the ids of ``start``."""
        if rows.empty:
            return ()
        identity = self._numbered(group, start, rows["identity"].to_numpy())
        changes = identity_changes(rows, rows.assign(identity=identity))
        return tuple(map(tuple, changes.to_numpy(object).tolist()))

    def _numbered(self, group: Array, *earlier: Array) -> Array:
        """Each group takes the free id that most of it had, trying each ``earlier`` in turn."""
        ids: dict[int, int] = {}
        for identity in earlier:
            pairs, overlaps = np.unique(np.c_[identity, group], axis=0, return_counts=True)
            for offered, taker in pairs[np.argsort(-overlaps, kind="stable")].tolist():
                if taker not in ids and offered not in ids.values():
                    ids[taker] = offered
        newcomers = sorted(set(group.tolist()) - ids.keys())
        ids |= {taker: self._next_identity + n for n, taker in enumerate(newcomers)}
        return np.array([ids[own] for own in group.tolist()])


def _touched(entry: Correction) -> set[int]:
    """The identities that an entry moved tracklets out of or into."""
    return {end for move in entry.moves for end in move[1:3]}


def pending_changes(manifest: Manifest, array_store: ArrayStore, log: Log) -> pd.DataFrame:
    """What the entries that a version has not taken up change in it, in order.

    Returns the columns of `tables.CHANGES`, with each entry's ``number`` and ``time``.
    """
    pending: Sequence[Correction] = log.entries[manifest.corrections :]
    if any(entry.version != manifest.version for entry in pending):
        # One was given just as a run published, so its moves were for the version before.
        rows = to_frame((Ref(array_store, day.table) for day in manifest.days.values()), TRACKLETS)
        taken_up = Log(log.entries[: manifest.corrections])
        corrector = Corrector(manifest, array_store, rows, taken_up, manifest.next_identity)
        pending = [corrector.apply(entry) for entry in pending]
    columns = {**CHANGES, "number": "int64", "time": "float64"}
    moves = [(*move, entry.number, entry.time) for entry in pending for move in entry.moves]
    return pd.DataFrame(moves, columns=list(columns)).astype(columns)
