"""Which identities are people, and how many people that makes. See ``docs/people.md``."""

from collections.abc import Collection

import numpy as np
import pandas as pd

PERSON, GLIMPSE, IGNORED = "person", "glimpse", "ignored"

JUDGED_BY = ["identity", "confidence", "start", "end", "seen", "rigid"]
"""The columns that decide an identity's kind. `algorithms.visibility` gives the last two."""

_DOUBTFUL = 0.45
"""A sighting of less confidence probably shows someone else, and counts only by that confidence.
A site that shows no matches at all, such as one street, gives every tracklet nearly one half."""

_LEAST_WEIGHT = 1 / 3
"""It counts for this much at least, so that whoever was seen very well is a person."""

_DOUBT = 2
"""The range of a head count runs from needing this many times the evidence, to as many less."""

_FIXTURE_SECONDS = 60
"""Nobody keeps still for this long, or is found in the very same pose this much later."""


def judge(rows: pd.DataFrame, ignored: Collection[int] = ()) -> pd.DataFrame:
    """By identity, its ``kind`` and the ``evidence`` for a person, of which 1 is enough.

    ``rows`` must hold all the tracklets of their identities. Those in ``ignored`` are no people.
    """
    rows = rows.loc[rows["identity"] >= 0, JUDGED_BY]
    confidence = rows["confidence"]
    evidence = rows["seen"] * confidence.clip(lower=_LEAST_WEIGHT).where(confidence < _DOUBTFUL, 1)
    totals = {"evidence": "sum", "rigid": "all", "start": "min", "end": "max"}
    each = rows.assign(evidence=evidence).groupby("identity").agg(totals)
    is_fixture = each["rigid"] & (each["end"] - each["start"] >= _FIXTURE_SECONDS)
    is_ignored = is_fixture | each.index.isin(list(ignored))
    kind = np.select([is_ignored, each["evidence"] >= 1], [IGNORED, PERSON], GLIMPSE)
    return each[["evidence"]].assign(kind=pd.array(kind, "str"))


def head_count(judged: pd.DataFrame) -> dict[str, int]:
    """The ``people``, ``glimpses`` and ``ignored`` among some identities that were judged.

    ``fewest_people`` and ``most_people`` are the ends of the range of the count.
    """
    kind, evidence = judged["kind"], judged["evidence"]
    chosen = {
        "people": kind == PERSON,
        "fewest_people": (kind != IGNORED) & (evidence >= _DOUBT),
        "most_people": (kind != IGNORED) & (evidence >= 1 / _DOUBT),
        "glimpses": kind == GLIMPSE,
        "ignored": kind == IGNORED,
    }
    return {name: int(identities.sum()) for name, identities in chosen.items()}
