"""Ranking questions by how much their answers are expected to change."""

import numpy as np
import pandas as pd
from scipy.special import expit

from reid_core._support.types import Array
from reid_core.results.exports.tables import fitted, key_text
from reid_core.results.questions.calibration import answers_shift
from reid_core.results.questions.weighing import TERMS, Scales, Weighed, sum_across
from reid_core.results.selection import EVERYTHING, Selection
from reid_core.results.snapshot import Snapshot
from reid_core.runs.corrections.ties import Ties
from reid_core.tracklets.people import IGNORED, PERSON

TRACKLETS = 40_000
"""Questions are about the latest identities, up to this many tracklets: a few seconds' work."""
QUESTIONS = 1_000
_AROUND_A_COMPARISON = 5_000  # tracklets, which show how alike strangers are

_HEAD = 0.5
"""What one head more or less counts for, as a share of the pairs in an average person. Without it,
the small identities that make a head count wrong would never be asked about."""

_PAIR_IN_ONE_CAMERA = 0.2
"""What a pair of tracklets in one camera counts for. Users mostly ask where else someone went."""
_PARTED = 0.5
"""What parting a wrong pair counts for, against joining a right one. In F1 it is F1 / (2 - F1)."""
_PURITY = 0.8
"""The power of its pairs that an answer is worth, since large groups more often hold a stranger.
Chosen on Market-1501's train rows, and checked on its gallery."""

_COLUMNS = {
    "first": "int64",
    "second": "int64",
    "doubt": "str",
    "probability": "float64",
    **dict.fromkeys(TERMS, "float64"),
    "across": "float64",
    "first_keys": "object",
    "second_keys": "object",
}


def questions(snapshot: Snapshot, selection: Selection) -> pd.DataFrame:
    """The best questions first, with the columns that ``docs/review.md`` describes."""
    asked = ranked(snapshot, selection)
    identity = snapshot.rows.set_index("key")["identity"]
    return pd.DataFrame(
        {
            "first": key_text(asked["first"]),
            "second": key_text(asked["second"]),
            "answer": pd.Series("", asked.index, "str"),
            "doubt": asked["doubt"],
            "probability": asked["probability"].round(3),
            **{term: asked[term].round(2) for term in TERMS},
            "first_identity": asked["first"].map(identity).astype("int64"),
            "second_identity": asked["second"].map(identity).astype("int64"),
            "first_tracklets": asked["first_keys"].map(len).astype("int64"),
            "second_tracklets": asked["second_keys"].map(len).astype("int64"),
        }
    )


def ranked(snapshot: Snapshot, selection: Selection = EVERYTHING) -> pd.DataFrame:
    """Open questions about the selected tracklets' identities, the best first.

    Each is about two groups of tracklets, ``first_keys`` and ``second_keys``, the smaller first and
    the most typical tracklets first in each. ``first`` and ``second`` are the keys to ask about,
    and ``across`` is as in `Sides`.
    """
    chosen = np.setdiff1d(fitted(snapshot, selection)["identity"], _ignored(snapshot))
    if not len(chosen):
        return pd.DataFrame(columns=list(_COLUMNS)).astype(_COLUMNS)
    rows = _surroundings(snapshot, chosen, TRACKLETS)
    scales, keys = Scales(snapshot, rows), rows["key"].to_numpy()
    same, different = Ties(snapshot.log.standing).among(keys)
    splits = _described(_unanswered(scales.look_alikes(), different), keys, "split")
    merges = _described(_unanswered(scales.halves(), same), keys, "merge")
    table = pd.concat([splits, merges], ignore_index=True)
    wanted = keys[rows["identity"].isin(chosen)]
    table = table[table["first"].isin(wanted) | table["second"].isin(wanted)]

    stakes = _stakes(table, rows[rows["identity"].map(snapshot.judged["kind"]) == PERSON])
    for doubt, own in _best_first(table, stakes).groupby("doubt"):
        table.loc[own.index, "prior"] += answers_shift(snapshot.log, str(doubt), _log_odds(own))
    table = _best_first(table, stakes)[:QUESTIONS]
    return table.assign(probability=expit(_log_odds(table))).reset_index(drop=True)


def comparison(snapshot: Snapshot, one: int, other: int) -> pd.DataFrame:
    """Any two identities, as a row of `ranked`.

    If a person has told them apart, it is about the same two tracklets, so that "same" is refused.
    """
    rows = _surroundings(snapshot, np.array([one, other]), _AROUND_A_COMPARISON)
    weighed, keys = Scales(snapshot, rows).between(one, other), rows["key"].to_numpy()
    sides = weighed.sides
    for pair in Ties(snapshot.log.standing).among(keys).different:
        if {*sides.group[pair]} == {*sides.first, *sides.second}:
            for row, group in zip(pair, sides.group[pair], strict=True):
                sides.members[group] = pd.unique(np.r_[row, sides.members[group]])
    return _described(weighed, keys, "split")


def still_open(asked: pd.DataFrame, snapshot: Snapshot) -> pd.DataFrame:
    """Those rows of `ranked` that the corrections made since have not answered."""
    log = snapshot.log
    keys = [*asked["first"], *asked["second"], *log.named("different")]
    rows = snapshot.rows[["key", "identity"]]
    identity = rows[rows["key"].isin(keys)].set_index("key")["identity"].to_dict()
    told_apart = {
        frozenset(map(identity.get, entry.keys))
        for entry in log.standing
        if entry.answer == "different"
    }
    confirmed = {frozenset(entry.keys) for entry in log.standing if entry.answer == "same"}

    def is_open(first: int, second: int, doubt: str) -> bool:
        both = frozenset((identity[first], identity[second]))
        if not both.isdisjoint(snapshot.ignored):
            return False
        if doubt == "merge":
            return len(both) == 1 and frozenset((first, second)) not in confirmed
        return len(both) == 2 and both not in told_apart

    return asked.loc[list(map(is_open, asked["first"], asked["second"], asked["doubt"]))]


def _stakes(table: pd.DataFrame, of_people: pd.DataFrame) -> pd.Series:
    """How much each question's answer can change: pairs of tracklets, and the head count."""
    sizes = of_people["identity"].value_counts()
    head = _HEAD * (sizes * (sizes - 1) / 2).sum() / max(len(sizes), 1)
    changes_count = table["first"].isin(of_people["key"]) & table["second"].isin(of_people["key"])
    pairs = table["first_keys"].map(len) * table["second_keys"].map(len)
    worth = pairs.astype("int64") * (table["across"] + _PAIR_IN_ONE_CAMERA * (1 - table["across"]))
    worth *= np.where(table["doubt"] == "merge", _PARTED, 1)
    return (worth + head * changes_count) ** _PURITY


def _best_first(table: pd.DataFrame, stakes: pd.Series) -> pd.DataFrame:
    """Questions in order of their stake, times the chance that the answer changes anything."""
    chance = expit(_log_odds(table) * np.where(table["doubt"] == "split", 1, -1))
    value = (chance * stakes).sort_values(ascending=False, kind="stable")
    # A better question about the same small group may well settle it, and then this one is moot.
    missed = 1 - chance[value.index].clip(upper=0.99)
    value *= missed.groupby(table["first"]).cumprod() / missed
    return table.loc[value.sort_values(ascending=False, kind="stable").index]


def _log_odds(table: pd.DataFrame) -> pd.Series:
    return table[TERMS].sum(axis=1)


def _surroundings(snapshot: Snapshot, identities: Array, most: int) -> pd.DataFrame:
    """About ``most`` rows: of some identities, the latest first, then of others near in time."""
    rows = snapshot.rows[["identity", "moment", "key"]]
    left_out = [-1, *np.setdiff1d(_ignored(snapshot), identities)]
    rows = rows[~rows["identity"].isin(left_out)]
    if len(rows) > most:
        last = np.full(snapshot.next_identity, -np.inf)
        np.maximum.at(last, rows["identity"].to_numpy(), rows["moment"].to_numpy())
        is_other = ~np.isin(np.arange(len(last)), identities)
        order = np.lexsort((np.abs(last - last[identities].max()), is_other))
        sizes = np.bincount(rows["identity"], minlength=len(last))[order]
        fits = sizes.cumsum() - sizes < most
        fits[:2] = True
        rows = rows[rows["identity"].isin(order[fits])]
    return snapshot.rows.loc[rows.sort_values("key").index]


def _described(weighed: Weighed, keys: Array, doubt: str) -> pd.DataFrame:
    """Pairs of groups as the rows of `ranked`. ``keys`` are those of the scales' rows."""
    sides, terms = weighed
    groups = [keys[rows] for rows in sides.members]
    pairs = [
        sorted((groups[one], groups[other]), key=len)
        for one, other in zip(sides.first, sides.second, strict=True)
    ]
    table = terms.assign(
        first=[first[0] for first, _ in pairs],
        second=[second[0] for _, second in pairs],
        doubt=doubt,
        across=sides.across,
        probability=expit(terms.sum(axis=1)),
        first_keys=pd.Series([first for first, _ in pairs], dtype=object),
        second_keys=pd.Series([second for _, second in pairs], dtype=object),
    )
    return table[list(_COLUMNS)].astype(_COLUMNS)


def _ignored(snapshot: Snapshot) -> Array:
    return np.asarray(snapshot.judged.index[snapshot.judged["kind"] == IGNORED])


def _unanswered(weighed: Weighed, answered: Array) -> Weighed:
    """The pairs of groups that none of some (n, 2) pairs of rows lies across."""
    sides, terms = weighed
    kept = sum_across(sides, answered) == 0
    return Weighed(sides.take(kept), terms[kept].reset_index(drop=True))
