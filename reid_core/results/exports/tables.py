"""The tables that users see. ``docs/results.md`` describes their columns."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import pandas as pd

from reid_core._support.errors import InputError
from reid_core.results.exports.time_formats import shown, timestamps, with_text_times
from reid_core.results.selection import EVERYTHING, Selection
from reid_core.results.snapshot import Snapshot
from reid_core.tracklets.table import tracklet_text

IDENTITIES = ["key", "tracklet", "camera", "source", "start", "end", "identity", "confidence"]
PEOPLE = ["identity", "kind", "first", "last", "seconds", "cameras", "tracklets", "confidence"]
JOURNEYS = ["identity", "visit", "camera", "start", "end", "gap", "clock", "key", "confidence"]


def identities(snapshot: Snapshot, selection: Selection) -> pd.DataFrame:
    """One row per fitted tracklet, in input order."""
    return for_users(snapshot, fitted(snapshot, selection))[IDENTITIES]


def people(snapshot: Snapshot, selection: Selection) -> pd.DataFrame:
    """One row per identity, about its selected tracklets. ``seconds`` is from first to last."""
    rows = fitted(snapshot, selection)
    totals = rows.groupby("identity").agg(
        cameras=("camera", "nunique"), tracklets=("key", "size"), confidence=("confidence", "mean")
    )
    # Times compare only within one clock. The site's has the empty name, so it comes first.
    timed = rows.dropna(subset="start")
    timed = timed[timed["clock"] == timed.groupby("identity")["clock"].transform("min")]
    stays = timed.groupby("identity").agg({"start": "min", "end": "max", "dated": "all"})
    stays = stays.reindex(totals.index).fillna({"dated": False}).astype({"dated": bool})
    times = shown(stays, snapshot.rows, snapshot.settings.timezone)
    table = totals.assign(
        kind=snapshot.judged["kind"].reindex(totals.index),
        first=times["start"],
        last=times["end"],
        seconds=(stays["end"] - stays["start"]).round(3),
        confidence=totals["confidence"].astype("float64").round(4),
    )
    return table.reset_index()[PEOPLE]


def journeys(snapshot: Snapshot, selection: Selection) -> pd.DataFrame:
    """Each identity's tracklets in order of time."""
    chosen = selection.at_cameras(_visits_at_any_camera(snapshot, selection))
    return for_users(snapshot, chosen)[JOURNEYS]


def transitions(snapshot: Snapshot, selection: Selection) -> pd.DataFrame:
    """How often, and how quickly, people went from each camera straight to each other."""
    routes = moves(_visits_at_any_camera(snapshot, selection))
    return selection.at_cameras(routes, "from_camera", "to_camera").reset_index(drop=True)


def changes(snapshot: Snapshot, selection: Selection) -> pd.DataFrame:
    """Each tracklet whose identity a version changed, oldest first."""
    rows = selection.period.select(snapshot.changes(), start="time", end="time")
    if selection.identities is not None:
        rows = rows[rows[["old", "new"]].isin(selection.identities).any(axis=1)]
    if selection.cameras is not None:
        rows = rows[rows["key"].isin(selection.at_cameras(snapshot.rows)["key"])]
    rows = rows.reset_index(drop=True)
    rows = rows.assign(
        time=timestamps(rows["time"], snapshot.settings.timezone),
        key=key_text(rows["key"]),
        old=optional(rows["old"]),
        new=optional(rows["new"]),
    )
    return rows[["version", "time", "key", "old", "new", "change"]]


TABLES: dict[str, Callable[[Snapshot, Selection], pd.DataFrame]] = {
    "identities": identities,
    "people": people,
    "journeys": journeys,
    "transitions": transitions,
    "changes": changes,
}


def fitted(snapshot: Snapshot, selection: Selection = EVERYTHING) -> pd.DataFrame:
    """The selected rows that have an identity. Refuses to select an identity that is gone."""
    rows = snapshot.rows[snapshot.rows["identity"] >= 0]
    if selection.identities and (gone := set(selection.identities) - set(rows["identity"])):
        raise InputError(
            f"This store no longer has identity {min(gone)}. "
            "If it was merged into another, the table of changes says which."
        )
    return selection.select(rows)


def _visits_at_any_camera(snapshot: Snapshot, selection: Selection) -> pd.DataFrame:
    """Cameras are chosen afterwards. Else A to B to C, without B, would be a trip from A to C."""
    return visits(fitted(snapshot, replace(selection, cameras=None)))


def visits(rows: pd.DataFrame) -> pd.DataFrame:
    """Rows by identity and time, numbered by ``visit``.

    ``previous`` is the camera of the visit before on the same clock, and ``gap`` the seconds since
    that one ended: negative where the views overlap.
    """
    rows = rows.sort_values(["identity", "clock", "start", "end", "key"])
    before = rows[["identity", "clock", "camera", "end"]].shift()
    follows = (before["identity"] == rows["identity"]) & (before["clock"] == rows["clock"])
    gap = (rows["start"] - before["end"]).where(follows).round(3)
    visit = rows.groupby("identity").cumcount() + 1
    return rows.assign(visit=visit, gap=gap, previous=before["camera"].where(gap.notna()))


def moves(steps: pd.DataFrame) -> pd.DataFrame:
    """The `visits` that changed camera, summed up per ordered pair of cameras."""
    steps = steps[steps["gap"].notna() & (steps["previous"] != steps["camera"])]
    pairs = steps.groupby(["previous", "camera"])
    summary = {
        "count": pairs.size(),
        "identities": pairs["identity"].nunique(),
        "median_seconds": pairs["gap"].median(),
        "p10_seconds": pairs["gap"].quantile(0.1),
        "p90_seconds": pairs["gap"].quantile(0.9),
    }
    return pd.DataFrame(summary).round(3).rename_axis(["from_camera", "to_camera"]).reset_index()


def for_users(snapshot: Snapshot, rows: pd.DataFrame) -> pd.DataFrame:
    """Store rows with their keys, ids and times as users know them."""
    rows = shown(rows, snapshot.rows, snapshot.settings.timezone)
    return rows.assign(
        key=key_text(rows["key"]),
        tracklet=tracklet_text(rows),
        confidence=rows["confidence"].astype("float64").round(4),
    ).reset_index(drop=True)


def records(table: pd.DataFrame) -> list[dict[str, Any]]:
    """A table as plain values for JSON."""
    plain = with_text_times(table).astype(object)
    return list(plain.where(plain.notna(), None).to_dict("records"))


def key_text(keys: pd.Series) -> pd.Series:
    """Keys as users know them, such as ``t12``."""
    return "t" + keys.astype("str")


def optional(identity: pd.Series) -> pd.Series:
    """Identities with a missing value in place of -1."""
    return identity.astype("Int64").where(identity >= 0)
