"""The standing answers about pairs of tracklets, and what follows from them."""

from collections import defaultdict, deque
from collections.abc import Iterable

import numpy as np
import pandas as pd

from reid_core._support.types import Array
from reid_core.algorithms.matching.binding import Answers
from reid_core.store.corrections import Correction


class Ties:
    """The answers "same" and "different" as a graph on tracklets' keys."""

    def __init__(self, standing: Iterable[Correction]) -> None:
        self._by_key: dict[int, dict[int, Correction]] = defaultdict(dict)
        for correction in standing:
            self.add(correction)

    def add(self, correction: Correction) -> None:
        """Put an answer in force."""
        for key in correction.keys:
            self._by_key[key][correction.number] = correction

    def remove(self, correction: Correction) -> None:
        """Take an answer back."""
        for key in correction.keys:
            self._by_key[key].pop(correction.number, None)

    def about(self, key: int) -> list[Correction]:
        """The answers that name a tracklet, oldest first."""
        return list(self._by_key.get(key, {}).values())

    def among(self, keys: Array) -> Answers:
        """The answers about two of some distinct (rows,) keys, by their places there."""
        named = keys[np.isin(keys, list(self._by_key))] if len(keys) > len(self._by_key) else keys
        found = {each.number: each for key in named.tolist() for each in self.about(key)}
        index = pd.Index(keys)

        def pairs(answer: str) -> Array:
            both = [each.keys for each in found.values() if each.answer == answer]
            places = index.get_indexer(np.array(both, np.int64).ravel()).reshape(-1, 2)
            return np.asarray(places[(places >= 0).all(axis=1)])

        return Answers(pairs("same"), pairs("different"))

    def same_as(self, key: int) -> dict[int, list[Correction]]:
        """Every key that answers say is this one's person, with the shortest chain that does."""
        chains: dict[int, list[Correction]] = {key: []}
        waiting = deque([key])
        while waiting:
            here = waiting.popleft()
            for correction in self.about(here):
                there = _other(correction, here)
                if correction.answer == "same" and there not in chains:
                    chains[there] = [*chains[here], correction]
                    waiting.append(there)
        return chains

    def contradicted_by(self, new: Correction) -> list[Correction]:
        """Standing answers that cannot all be true if a new one is; none if it can be added."""
        if new.answer == "different":
            return self.same_as(new.keys[0]).get(new.keys[1], [])
        if new.answer == "same":
            ours, theirs = map(self.same_as, new.keys)
            for key, chain in ours.items():
                for correction in self.about(key):
                    if correction.answer == "different" and _other(correction, key) in theirs:
                        return [correction, *chain, *theirs[_other(correction, key)]]
        return []


def _other(correction: Correction, key: int) -> int:
    return correction.keys[0] if correction.keys[-1] == key else correction.keys[-1]
