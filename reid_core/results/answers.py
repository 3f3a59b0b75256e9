"""A search's answer in plain values, with its verdict: what ``reidnet search --json`` prints."""

from typing import TYPE_CHECKING, Any

import pandas as pd

from reid_core.results.exports.tables import records
from reid_core.results.search import Searcher

if TYPE_CHECKING:
    from reid_core.results.pictures import Picture


def for_tracklet(
    searcher: Searcher, name: object, camera: Any, at: Any, top: int
) -> dict[str, Any]:
    """The answer for the tracklet with a key or a user's id."""
    row = searcher.tracklets.locate([name], camera, at)
    (query,) = records(searcher.describe(row))
    return _answer(searcher, query, searcher.by_rows(row, top))


def for_picture(
    searcher: Searcher, picture: "Picture", person: int | None, camera: Any, at: Any, top: int
) -> dict[str, Any]:
    """The answer for a crop, for everyone in a frame, or for one ``person`` of it."""
    shown = searcher.people_in(picture)
    if person is not None:
        shown = shown.only(person)
    matches = searcher.by_picture(shown, camera, at, top)
    name = None if isinstance(picture, bytes) else str(picture)
    query = {"image": name, "camera": camera, "start": at}
    if shown.boxes is None:
        return _answer(searcher, query, matches)
    first = person or 1
    matches.insert(0, "person", matches["query"] + first)
    people = [
        {
            "person": number,
            "box": list(box),
            "verdict": _verdict(matches[matches["person"] == number]),
        }
        for number, box in enumerate(shown.boxes, first)
    ]
    return _answer(searcher, query, matches) | {"people": people}


def _answer(searcher: Searcher, query: dict[str, Any], matches: pd.DataFrame) -> dict[str, Any]:
    return {
        "query": query,
        "method": searcher.snapshot.settings.method,
        "verdict": _verdict(matches),
        "matches": records(matches.drop(columns="query")),
    }


def _verdict(matches: pd.DataFrame) -> str | None:
    """None if the method has no probabilities."""
    if matches["likely"].isna().any():
        return None
    return "likely match" if matches["likely"].any() else "no likely match"
