"""The identities and doubtful links that the report shows, with their pictures."""

from base64 import b64encode
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from reid_core.algorithms.retrieval.gallery import Calibrated
from reid_core.results.exports.tables import key_text
from reid_core.results.exports.time_formats import duration, readable
from reid_core.results.snapshot import Snapshot
from reid_core.tracklets.table import tracklet_text

IDENTITIES = 2_000
VISITS = 20_000
VISITS_EACH = 100
LINKS = 12
PICTURES = 3_000
PICTURE_BYTES = 5 * 2**20
_EXTREMES = 50
_TEXT = 80


def people(snapshot: Snapshot, steps: pd.DataFrame) -> dict[str, Any]:
    """What the page's script lists, from `visits`. A link is two rows and a percentage."""
    totals = steps.groupby("identity").agg(
        size=("key", "size"), cameras=("camera", "nunique"), confidence=("confidence", "min")
    )
    listed = _listed(totals)
    rows = steps[steps["identity"].isin(listed) & (steps["visit"] <= VISITS_EACH)]
    rows = rows.reset_index(drop=True)
    links = _doubtful_links(snapshot, rows)
    camera, cameras = pd.factorize(rows["camera"], sort=True)
    pictures = _pictures(snapshot, rows, [*links.index - 1, *links.index])
    visits = {
        "identity": rows["identity"],
        "key": key_text(rows["key"]),
        "tracklet": tracklet_text(rows).str[:_TEXT],
        "camera": pd.Series(camera),
        "clock": pd.Series(pd.factorize(rows["clock"])[0]),
        "when": readable(rows, snapshot.settings.timezone),
        "start": rows["start"].round(1).fillna(0),
        "lasts": (rows["end"] - rows["start"]).round(1).fillna(0),
        "gap": rows["gap"].map(duration, na_action="ignore").astype("str").fillna(""),
        "confidence": (100 * rows["confidence"]).round().fillna(0).astype(int),
        "picture": pictures.reindex(rows.index, fill_value=""),
    }
    return {
        "cameras": cameras.tolist(),
        "visits": {name: column.tolist() for name, column in visits.items()},
        "identities": totals.loc[np.sort(listed), ["size", "cameras"]]
        .reset_index()
        .to_numpy()
        .tolist(),
        "links": [[row - 1, row, round(100 * chance)] for row, chance in links.items()],
        "pictures": int((pictures != "").sum()),
    }


def _doubtful_links(snapshot: Snapshot, rows: pd.DataFrame) -> pd.Series:
    """The chances of the least likely steps, by their later row; one step an identity.

    Where two people were taken for one, every tracklet can be confident among its own kind. So a
    step is judged by its two tracklets alone, if the method has odds for that.
    """
    later = np.flatnonzero(rows["visit"] > 1)
    confidence = rows["confidence"].to_numpy()
    chance = np.minimum(confidence[later - 1], confidence[later])
    if snapshot.model and isinstance(snapshot.scorer, Calibrated):
        points = snapshot.scorer.points(snapshot.observations(rows))
        chance = expit(snapshot.scorer.log_odds(points, later - 1, points, later))
    steps = rows.iloc[later].assign(chance=chance).sort_values("chance", kind="stable")
    return steps.drop_duplicates("identity")["chance"][:LINKS]


def _listed(totals: pd.DataFrame) -> Any:
    """The identities seen most, the least confident, and then a random sample of the others."""
    sizes = totals["size"]
    chosen = (
        sizes.nlargest(_EXTREMES),
        totals["confidence"][sizes > 1].nsmallest(_EXTREMES),
        sizes.sample(min(len(sizes), IDENTITIES), random_state=0),
    )
    order = pd.unique(np.concatenate([some.index for some in chosen]))
    fits = sizes[order].clip(upper=VISITS_EACH).cumsum() <= VISITS
    return order[fits][:IDENTITIES]


def _pictures(snapshot: Snapshot, rows: pd.DataFrame, linked: Any) -> pd.Series:
    """Base64 by row. Links come first, then identities take turns, a camera at a time."""
    again = rows.groupby(["identity", "camera"]).cumcount()
    turn = again.groupby(rows["identity"]).rank(method="first").mask(rows.index.isin(linked), 0)
    wanted = rows.loc[turn.sort_values(kind="stable").index[:PICTURES]]
    jpegs = pd.Series(b"", wanted.index)
    for _, some in wanted.groupby("part"):  # Only one part's pictures are in memory at a time.
        jpegs[some.index] = snapshot.thumbnails(some)
    fitting = jpegs[jpegs.map(len).cumsum() <= PICTURE_BYTES]
    return fitting.map(lambda jpeg: b64encode(jpeg).decode())
