"""Searching one version of a store, by tracklet or by features."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import ArrayLike

from reid_core._support.errors import InputError
from reid_core._support.types import Array
from reid_core.algorithms.retrieval.gallery import Calibrated, Found, Gallery, PlainGallery
from reid_core.algorithms.similarity.projection import project
from reid_core.methods.window import observe
from reid_core.results.exports.tables import for_users, optional
from reid_core.results.queries import TrackletIndex, cameras_and_times
from reid_core.results.snapshot import Snapshot
from reid_core.tracklets.observations import Observations
from reid_core.tracklets.table import Tracklets

if TYPE_CHECKING:
    from reid_core.results.pictures import Picture, Shown

LIKELY = 0.5
"""The probability from which a match is called likely: more likely right than wrong."""

_DESCRIBED = ["key", "tracklet", "camera", "source", "start", "end", "identity"]
_VALUES_AT_ONCE = 2**27  # Features are loaded 512 MB at a time.


class _Searched(NamedTuple):
    """A gallery, and the position in `Snapshot.rows` of each of its members."""

    rows: Array
    gallery: Gallery | PlainGallery


class Searcher:
    """Keeps what it has loaded, so only the first search is slow.

    A ``query`` row searches the ``gallery`` rows, as in scoring. All else searches every row.
    Results have a row per match, with the columns that ``docs/results.md`` describes.
    """

    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot = snapshot
        self._scorer = snapshot.scorer
        self.tracklets = TrackletIndex(snapshot)

    def by_rows(self, rows: Array, top: int) -> pd.DataFrame:
        """The ``top`` matches of the tracklets at some (queries,) positions in `Snapshot.rows`."""
        top = min(top, len(self.snapshot.rows))
        held_out = self._is_held_out[rows]
        tables = []
        if len(asked := np.flatnonzero(~held_out)):
            found = self._every_row.gallery.search_own(self._place_in_time[rows[asked]], top)
            tables.append(self._table(asked, self._every_row, found))
        if len(asked := np.flatnonzero(held_out)):
            found = self._gallery_rows.gallery.search(self._observations(rows[asked]), top)
            tables.append(self._table(asked, self._gallery_rows, found))
        if len(tables) == 1:
            return tables[0]
        return pd.concat(tables).sort_values(["query", "rank"], ignore_index=True)

    def by_features(self, features: ArrayLike, camera: Any, at: Any, top: int) -> pd.DataFrame:
        """The ``top`` matches of (queries, dimensions) features of the store's kind."""
        columns = {"features": features, "camera": np.zeros(np.shape(features)[:1])}
        unit = Tracklets.from_columns(columns).features
        if unit.shape[1] != self.snapshot.manifest.dimensions:
            raise InputError(
                f"These features have {unit.shape[1]} dimensions, and the store's have "
                f"{self.snapshot.manifest.dimensions}. Use the model that made the store's."
            )
        if self.snapshot.projection is not None:
            unit = project(unit, self.snapshot.projection)
        cameras, seconds = cameras_and_times(self.snapshot, camera, at, len(unit))
        rows = pd.DataFrame({"camera": cameras, "start": seconds, "end": seconds, "clock": ""})
        top = min(top, len(self.snapshot.rows))
        found = self._every_row.gallery.search(observe(unit, rows), top)
        return self._table(np.arange(len(unit)), self._every_row, found)

    def people_in(self, picture: "Picture") -> "Shown":
        """The people in a picture, as queries for `by_picture`."""
        from reid_core.results.pictures import people_in  # It is slow to import.

        return people_in(picture, self.snapshot)

    def by_picture(self, shown: "Shown", camera: Any, at: Any, top: int) -> pd.DataFrame:
        """The ``top`` matches of each person in a picture. No match of a bare patch is likely."""
        if not len(shown.features):
            return self.by_rows(np.zeros(1, int), 1)[:0]
        matches = self.by_features(shown.features, camera, at, top)
        rows = self.snapshot.rows.take(self.tracklets.locate(matches["key"]))
        stored = self.snapshot.stored_features(rows)
        credible = shown.resembles(matches["query"].to_numpy(), stored)
        return matches.assign(
            probability=matches["probability"] * credible,
            likely=matches["likely"].mask(matches["likely"].notna() & ~credible, False),
        )

    def describe(self, rows: Array) -> pd.DataFrame:
        """The tracklets at some positions in `Snapshot.rows`, as users know them."""
        return self._described.take(rows)

    @cached_property
    def threshold(self) -> float:
        """The score above which a query's person is probably in the store.

        It is learned on the busiest horizon alone. In another, the same person has another
        identity, and would count as a very convincing stranger.
        """
        rows = self.snapshot.rows[["identity", "moment"]].take(self._in_time_order)
        rows = rows[rows["identity"] >= 0]
        if rows.empty or not isinstance(self._scorer, Calibrated):
            return 0.0
        horizon_seconds = 3600 * self.snapshot.settings.horizon_hours
        horizon = (rows["moment"] - rows["moment"].min()) // horizon_seconds
        busiest = rows[horizon == horizon.mode().max()]
        gallery = Gallery(self._scorer, self._in_blocks(busiest.index.to_numpy()))
        return gallery.threshold(busiest["identity"].to_numpy())

    def _table(self, asked: Array, searched: _Searched, found: Found) -> pd.DataFrame:
        query, rank = np.nonzero(found.row >= 0)
        probability = found.probability(self.threshold)[query, rank].astype(np.float64).round(4)
        matches = self.describe(searched.rows[found.row[query, rank]])
        columns = {
            "query": asked[query],
            "rank": rank + 1,
            **{name: column.array for name, column in matches.items()},
            "distance": found.distance[query, rank].astype(np.float64).round(4),
            "probability": probability,
            "likely": pd.arrays.BooleanArray(probability >= LIKELY, mask=np.isnan(probability)),
        }
        return pd.DataFrame(columns, copy=False)

    @cached_property
    def _every_row(self) -> _Searched:
        return self._load(self._in_time_order)

    @cached_property
    def _gallery_rows(self) -> _Searched:
        in_gallery = (self.snapshot.rows["split"] == "gallery").to_numpy()
        return self._load(self._in_time_order[in_gallery[self._in_time_order]])

    def _load(self, rows: Array) -> _Searched:
        if isinstance(self._scorer, Calibrated):
            return _Searched(rows, Gallery(self._scorer, self._in_blocks(rows)))
        return _Searched(rows, PlainGallery(self._scorer.distances, self._observations(rows)))

    def _in_blocks(self, rows: Array) -> Iterator[Observations]:
        values = len(rows) * self.snapshot.model_dimensions
        return map(self._observations, np.array_split(rows, math.ceil(values / _VALUES_AT_ONCE)))

    def _observations(self, rows: Array) -> Observations:
        """With cameras and clocks numbered across the whole store."""
        located = self.snapshot.rows[["part", "offset"]].take(rows)
        return replace(self._without_features[rows], features=self.snapshot.features(located))

    @cached_property
    def _without_features(self) -> Observations:
        return observe(np.empty((len(self.snapshot.rows), 0)), self.snapshot.rows)

    @cached_property
    def _in_time_order(self) -> Array:
        """The rows' positions by clock and start, those without a time last."""
        start, clock = self._without_features.start, self._without_features.clock
        return np.lexsort((start, clock, np.isnan(start)))

    @cached_property
    def _place_in_time(self) -> Array:
        """Where each row comes in `_in_time_order`."""
        return np.argsort(self._in_time_order)

    @cached_property
    def _is_held_out(self) -> Array:
        """Whether each row is a ``query`` row that has ``gallery`` rows to search."""
        split = self.snapshot.rows["split"]
        return np.asarray((split == "query") & (split == "gallery").any())

    @cached_property
    def _described(self) -> pd.DataFrame:
        table = for_users(self.snapshot, self.snapshot.rows)[_DESCRIBED]
        table = pa.Table.from_pandas(table.assign(identity=optional(table["identity"])))
        return table.combine_chunks().to_pandas()  # Else each `take` would join the days anew.
