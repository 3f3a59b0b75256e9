"""What the report can say where there are labels."""

from typing import Any

import numpy as np
import pandas as pd

from reid_core.results import evaluation
from reid_core.results.report.charts import Axis, axis
from reid_core.results.report.network import short_names
from reid_core.results.snapshot import Snapshot

ROWS = 25_000
CAMERAS = 12


def accuracy(snapshot: Snapshot, rows: pd.DataFrame) -> dict[str, Any] | None:
    """CMC curves, the camera-pair matrix and the identities' scores, if the labels give any."""
    rows = rows[(rows["label"] != "") | rows["distractor"]]
    if rows.empty or not snapshot.model:
        return None
    pairs = evaluation.identity_scores(rows, snapshot.settings)
    if (rows["split"] == "query").any():
        rows = rows[rows["split"] != "train"]
    sample = _whole_people(rows)
    curves = evaluation.curves(
        snapshot.observations(sample), sample, snapshot.scorer, snapshot.settings
    )
    if curves is None:
        return None
    ranks = np.arange(1, len(curves.retrieval) + 1)
    busiest = sample["camera"].value_counts().index[:CAMERAS]
    shown = np.flatnonzero(np.isin(curves.cameras, busiest))
    return {
        "pairs": pairs,
        "curves": curves,
        "ranks": ranks,
        "x": Axis(1, max(ranks[-1], 2), {rank: str(rank) for rank in (1, *ranks[4::5])}),
        "y": axis(min(curves.baseline[0], curves.retrieval[0]), 100, "%"),
        "cameras": [curves.cameras[camera] for camera in shown],
        "labels": short_names([curves.cameras[camera] for camera in shown], 12),
        "matrix": curves.rank1[np.ix_(shown, shown)],
        "sampled": len(sample),
        "labelled": len(rows),
    }


def _whole_people(rows: pd.DataFrame) -> pd.DataFrame:
    """At most `ROWS` rows, of people taken at random."""
    if len(rows) <= ROWS:
        return rows
    person = rows["label"].mask(rows["distractor"], rows["key"].astype("str"))
    turn = pd.util.hash_pandas_object(person, index=False)
    return rows.loc[turn.nsmallest(ROWS).index.sort_values()]
