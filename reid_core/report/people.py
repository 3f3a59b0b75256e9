"""The identities and doubtful links that the report shows, with their pictures."""

from base64 import b64encode
from typing import Any

import numpy as np
import pandas as pd

from reid_core.exports.periods import duration, readable
from reid_core.exports.tables import key_text, tracklet_text
from reid_core.store.snapshot import Snapshot

IDENTITIES = 2_000
VISITS = 20_000
VISITS_EACH = 100
LINKS = 12
PICTURES = 3_000
PICTURE_BYTES = 5 * 2**20
_TEXT = 80


def people(site: Snapshot, steps: pd.DataFrame) -> dict[str, Any]:
    """What the page's script lists, from `visits`. Links name their two visits by place."""
    steps = steps.reset_index(drop=True)
    later = _doubtful_links(steps)
    ends = np.column_stack([later - 1, later])
    totals = steps.groupby("identity")["camera"].agg(["size", "nunique"])
    listed = _listed(totals["size"], steps["identity"][later])
    shown = steps["identity"].isin(listed) & (steps["visit"] <= VISITS_EACH)
    rows = steps[shown | steps.index.isin(ends.ravel())]
    camera, cameras = pd.factorize(rows["camera"], sort=True)
    pictures = _pictures(site, rows, ends.ravel())
    visits = {
        "identity": rows["identity"],
        "key": key_text(rows["key"]),
        "tracklet": tracklet_text(rows).str[:_TEXT],
        "camera": pd.Series(camera),
        "clock": pd.Series(pd.factorize(rows["clock"])[0]),
        "when": readable(rows, site.settings.timezone),
        "start": rows["start"].round(1).fillna(0),
        "lasts": (rows["end"] - rows["start"]).round(1).fillna(0),
        "gap": rows["gap"].map(duration, na_action="ignore").astype("str").fillna(""),
        "confidence": (100 * rows["confidence"]).round().fillna(0).astype(int),
        "picture": pictures.reindex(rows.index, fill_value=""),
    }
    return {
        "cameras": cameras.tolist(),
        "visits": {name: column.tolist() for name, column in visits.items()},
        "identities": totals.loc[np.sort(listed)].reset_index().to_numpy().tolist(),
        "links": rows.index.get_indexer(ends.ravel()).reshape(-1, 2).tolist(),
        "pictures": int((pictures != "").sum()),
    }


def _doubtful_links(steps: pd.DataFrame) -> Any:
    """The later visit of the least confident pairs in a row; one pair an identity."""
    before = steps[["confidence", "camera"]].shift()
    links = steps.assign(
        weaker=np.minimum(steps["confidence"], before["confidence"]),
        one_camera=steps["camera"] == before["camera"],
    )[steps["visit"] > 1]
    links = links.nsmallest(VISITS, "weaker").sort_values(["weaker", "one_camera"])
    return links.drop_duplicates("identity").index[:LINKS].to_numpy()


def _listed(sizes: pd.Series, linked: pd.Series) -> Any:
    """The linked identities, the fifty seen most, and then a random sample of the others."""
    shuffled = sizes.sample(min(len(sizes), IDENTITIES), random_state=0)
    order = pd.unique(np.concatenate([linked, sizes.nlargest(50).index, shuffled.index]))
    fits = sizes[order].clip(upper=VISITS_EACH).cumsum() <= VISITS
    return order[fits][:IDENTITIES]


def _pictures(site: Snapshot, rows: pd.DataFrame, linked: Any) -> pd.Series:
    """Base64 by row. Links come first, then identities take turns, a camera at a time."""
    again = rows.groupby(["identity", "camera"]).cumcount()
    turn = again.groupby(rows["identity"]).rank(method="first").mask(rows.index.isin(linked), 0)
    wanted = rows.loc[turn.sort_values(kind="stable").index[:PICTURES]]
    jpegs = pd.Series(b"", wanted.index)
    for _, some in wanted.groupby("part"):  # Only one part's pictures are in memory at a time.
        jpegs[some.index] = site.thumbnails(some)
    fitting = jpegs[jpegs.map(len).cumsum() <= PICTURE_BYTES]
    return fitting.map(lambda jpeg: b64encode(jpeg).decode())
