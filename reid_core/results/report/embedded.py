"""What the report carries in place of a server: as much of a period as one file can hold."""

from itertools import accumulate, zip_longest

import pandas as pd

from reid_core.results.questions.asking import ranked
from reid_core.results.report import records
from reid_core.results.report.records import Record
from reid_core.results.selection import Period, Selection
from reid_core.results.snapshot import Snapshot
from reid_core.tracklets.people import PERSON

TRACKLETS = 20_000
QUESTIONS = 12
CORRECTIONS = 1_000
PICTURES = 3_000
PICTURE_BYTES = 7 * 2**20  # of base64


def embedded(snapshot: Snapshot, period: Period) -> Record:
    """The ``people``, ``questions``, ``corrections`` and ``pictures`` of a period."""
    rows = period.select(snapshot.rows)
    rows = rows[rows["identity"] >= 0]
    people = records.people(snapshot, _listed(snapshot, rows))

    asked = ranked(snapshot, Selection(period))
    asked = asked[asked["first"].isin(rows["key"]) & asked["second"].isin(rows["key"])]
    questions = records.questions(snapshot, asked[:QUESTIONS], rows)

    keys = set(rows["key"].tolist())
    entries = [entry for entry in snapshot.log.entries if not keys.isdisjoint(entry.keys)]
    return {
        "people": people,
        "identities": rows["identity"].nunique(),
        "questions": questions,
        "corrections": records.corrections(snapshot, entries[-CORRECTIONS:]),
        "pictures": _pictures(snapshot, people, questions),
    }


def _listed(snapshot: Snapshot, rows: pd.DataFrame) -> pd.DataFrame:
    """Whole identities, so that a filter is right about each: people first, and the latest."""
    if len(rows) <= TRACKLETS:
        return rows
    table = records.summaries(snapshot, rows)
    table = table[table["tracklets"] <= TRACKLETS].assign(is_person=table["kind"] == PERSON)
    table = table.sort_values(["is_person", "arrival"], ascending=False)
    return rows[rows["identity"].isin(table.index[table["tracklets"].cumsum() <= TRACKLETS])]


def _pictures(snapshot: Snapshot, people: list[Record], questions: list[Record]) -> dict[str, str]:
    """Those of the questions come first, and then people take turns."""
    turns = zip_longest(*([*records.strip(person), *person["visits"]] for person in people))
    wanted = {visit["key"]: visit for visit in records.visits_in(questions)}
    for turn in turns:
        if len(wanted) < PICTURES:
            wanted |= {visit["key"]: visit for visit in turn if visit}
    found = records.pictures(snapshot, [*wanted.values()][:PICTURES])
    sizes = accumulate(map(len, found.values()))
    return {
        key: found[key] for key, size in zip(found, sizes, strict=True) if size <= PICTURE_BYTES
    }
