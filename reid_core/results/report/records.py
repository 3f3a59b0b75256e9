"""People, questions and corrections as the plain values that the pages' script is given.

The report embeds them and the review app sends them, so one script shows both.
"""

from base64 import b64encode
from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from reid_core.results.corrections import as_table
from reid_core.results.exports.tables import key_text, records, visits
from reid_core.results.exports.time_formats import readable
from reid_core.results.questions.weighing import TERMS
from reid_core.results.snapshot import Snapshot
from reid_core.store.corrections import Correction
from reid_core.tracklets.table import tracklet_text

Record: TypeAlias = dict[str, Any]

STRIP = 8
"""How many pictures stand for a person in a list."""
_A_SIDE = 7  # pictures of one side of a question


def summaries(snapshot: Snapshot, rows: pd.DataFrame) -> pd.DataFrame:
    """By identity, what a list of people is sorted by. Times are those of the table of people."""
    clock = pd.Series(pd.factorize(rows["clock"], sort=True)[0], rows.index)
    clock = clock.where(rows["start"].notna())
    is_timed = clock == clock.groupby(rows["identity"]).transform("min")
    rows = rows[["identity", "moment", "confidence", "dated"]].assign(
        start=rows["start"].where(is_timed),
        end=rows["end"].where(is_timed),
        dated=rows["dated"] & is_timed,
    )
    table = rows.groupby("identity").agg(
        arrival=("moment", "min"),
        start=("start", "min"),
        end=("end", "max"),
        dated=("dated", "any"),
        tracklets=("moment", "size"),
        confidence=("confidence", "mean"),
    )
    kind = snapshot.judged["kind"].reindex(table.index)
    return table.assign(kind=kind, stay=table["end"] - table["start"])


def people(snapshot: Snapshot, rows: pd.DataFrame, shown: slice = slice(None)) -> list[Record]:
    """The identities of some rows in order of id, each with the ``shown`` ones of its visits.

    One that shows an ignored thing is ``like`` the key that was ignored.
    """
    table, zone = summaries(snapshot, rows), snapshot.settings.timezone
    table = table.assign(
        first=readable(table, zone),
        last=readable(table, zone, "end"),
        cameras=rows.groupby("identity")["camera"].nunique(),
    )
    found = records(table.drop(columns=["start", "end", "dated"]).reset_index())
    by_identity: dict[int, Record] = {
        person["identity"]: person | {"visits": []} for person in found
    }
    for identity in by_identity.keys() & snapshot.recognised.keys():
        by_identity[identity]["like"] = f"t{snapshot.recognised[identity]}"
    steps = visits(rows)
    steps = steps[steps["visit"].between((shown.start or 0) + 1, shown.stop or np.inf)]
    for visit, gap in zip(tracklets(snapshot, steps), steps["gap"], strict=True):
        by_identity[visit["identity"]]["visits"].append(
            visit | {"gap": None if gap != gap else gap}
        )
    return list(by_identity.values())


def tracklets(snapshot: Snapshot, rows: pd.DataFrame) -> list[Record]:
    """Some rows. ``from`` and ``until`` are their ``start`` and ``end`` as people read them."""
    zone = snapshot.settings.timezone
    columns = {
        "key": key_text(rows["key"]),
        "identity": rows["identity"],
        "tracklet": tracklet_text(rows),
        "camera": rows["camera"],
        "clock": rows["clock"],
        "start": rows["start"].round(3),
        "end": rows["end"].round(3),
        "from": readable(rows, zone),
        "until": readable(rows, zone, "end"),
        "confidence": rows["confidence"].astype("float64").round(2),
    }
    return records(pd.DataFrame(columns))


def questions(snapshot: Snapshot, asked: pd.DataFrame, rows: pd.DataFrame) -> list[Record]:
    """Some rows of `asking.ranked`, each side shown by its most typical of these ``rows``."""
    sides = [keys for name in ("first_keys", "second_keys") for keys in asked[name]]
    rows = rows[rows["key"].isin(np.concatenate([[0], *(keys[:_A_SIDE] for keys in sides)]))]
    by_key = dict(zip(rows["key"].tolist(), tracklets(snapshot, rows), strict=True))

    def side(keys: Any) -> Record:
        shown = [by_key[key] for key in keys[:_A_SIDE].tolist() if key in by_key]
        return {"tracklets": len(keys), "visits": shown}

    return [
        {
            "doubt": question["doubt"],
            "probability": question["probability"],
            "terms": {term: round(question[term], 1) for term in TERMS},
            "sides": [side(question["first_keys"]), side(question["second_keys"])],
        }
        for question in asked.to_dict("records")
    ]


def corrections(snapshot: Snapshot, entries: Sequence[Correction]) -> list[Record]:
    """Some entries of the log, the latest first."""
    table = as_table(snapshot, [entry for entry in entries[::-1] if entry.answer != "erased"])
    return records(table.assign(time=table["time"].dt.strftime("%Y-%m-%d %H:%M:%S")))


def strip(person: Record) -> list[Record]:
    """Up to `STRIP` of a person's visits, evenly spread."""
    count = len(person["visits"])
    return [visit for n, visit in enumerate(person["visits"]) if n * STRIP % count < STRIP]


def visits_in(asked: Iterable[Record]) -> list[Record]:
    """The visits that some questions show."""
    return [visit for question in asked for side in question["sides"] for visit in side["visits"]]


def pictures(snapshot: Snapshot, shown: Iterable[Record]) -> dict[str, str]:
    """The thumbnails of some visits in base64, by key and in their order. Some may have none."""
    keys = pd.unique(np.array([int(visit["key"][1:]) for visit in shown], np.int64))
    rows = snapshot.rows[["key", "part", "offset"]]
    rows = rows[rows["key"].isin(keys)].set_index("key").loc[keys]
    found = zip(keys.tolist(), snapshot.thumbnails(rows), strict=True)
    return {f"t{key}": b64encode(jpeg).decode() for key, jpeg in found if jpeg}
