"""Searching one version of a store, by tracklet, image or features."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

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
from reid_core.results.exports.time_formats import readable
from reid_core.results.snapshot import Snapshot
from reid_core.tracklets.observations import Observations
from reid_core.tracklets.table import Tracklets
from reid_core.tracklets.times import to_seconds

LIKELY = 0.5
DESCRIBED = ["key", "tracklet", "camera", "source", "start", "end", "identity"]
_VALUES = 2**27


class Searcher:
    """Keeps what it has loaded, so only the first search is slow.

    A ``query`` row searches the ``gallery`` rows, as in scoring. All else searches every row.
    """

    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot, self._scorer = snapshot, snapshot.scorer
        self._galleries: dict[bool, tuple[Array, Gallery | PlainGallery]] = {}

    def locate(self, names: Sequence[object], camera: Any = None, at: Any = None) -> Array:
        """The rows of some keys or users' ids. ``camera`` and ``at`` choose where ids repeat."""
        texts = [str(name).strip() for name in names]
        keys = [int(text[1:]) if re.fullmatch(r"t[1-9]\d{0,17}", text) else 0 for text in texts]
        rows = self._keys.get_indexer(keys)
        cameras, seconds = self._where(camera, at, len(rows))
        for place in np.flatnonzero((rows < 0) | (cameras != "") | ~np.isnan(seconds)):
            rows[place] = self._only(texts[place], rows[place], cameras[place], seconds[place])
        return np.asarray(rows)

    def by_rows(self, rows: Array, top: int) -> pd.DataFrame:
        held_out = np.zeros(len(rows), bool)
        if self._has_gallery:
            held_out = (self.snapshot.rows["split"].take(rows) == "query").to_numpy()
        tables = []
        for split in np.unique(held_out).tolist():
            asked = np.flatnonzero(held_out == split)
            members, gallery = self._gallery(split)
            if split:
                found = gallery.search(self._observations(rows[asked]), top)
            else:
                found = gallery.search_own(self._places[rows[asked]], top)
            tables.append(self._table(asked, members, found))
        if len(tables) == 1:
            return tables[0]
        return pd.concat(tables).sort_values(["query", "rank"], ignore_index=True)

    def by_features(self, features: ArrayLike, camera: Any, at: Any, top: int) -> pd.DataFrame:
        """Search with (queries, dimensions) features of the kind that the store was given."""
        columns = {"features": features, "camera": np.zeros(np.shape(features)[:1])}
        unit, width = Tracklets.from_columns(columns).features, self.snapshot.manifest.dimensions
        if unit.shape[1] != width:
            raise InputError(
                f"These features have {unit.shape[1]} dimensions, and the store's have {width}. "
                "Use the model that made the store's."
            )
        if self.snapshot.projection is not None:
            unit = project(unit, self.snapshot.projection)
        cameras, seconds = self._where(camera, at, len(unit))
        rows = pd.DataFrame({"camera": cameras, "start": seconds, "end": seconds, "clock": ""})
        members, gallery = self._gallery(False)
        return self._table(np.arange(len(unit)), members, gallery.search(observe(unit, rows), top))

    def embed(self, image: str | Path) -> Array:
        """The features of a picture of one person, by the store's own embedder."""
        if not (stored := self.snapshot.manifest.embedder):
            raise InputError(
                "This store holds ready-made features, so it cannot embed an image. Search with "
                "--tracklet, or embed the image yourself and use the Python API."
            )
        from reid_core.vision import embedding, images, models

        crop, settings = images.read_image(image), self.snapshot.settings.embedder
        with models.explained():
            embedder = embedding.Embedder(settings)
            if embedder.record() != stored:
                raise InputError(
                    f"{settings.model} is no longer the model that made this store's features. "
                    "Put the original back."
                )
            return np.asarray(embedder([embedder.resize(crop)])[0])

    @cached_property
    def bar(self) -> float:
        """The `Gallery.bar` of the busiest horizon: past one, a person has another identity."""
        rows = self.snapshot.rows[["identity", "moment"]].take(self._order)
        rows = rows[rows["identity"] >= 0]
        if rows.empty or not isinstance(scorer := self._scorer, Calibrated):
            return 0.0
        period = (rows["moment"] - rows["moment"].min()) // (
            3600 * self.snapshot.settings.horizon_hours
        )
        rows = rows[period == period.mode().max()]
        gallery = Gallery(scorer, self._in_parts(rows.index.to_numpy()))
        return gallery.bar(rows["identity"].to_numpy())

    def describe(self, rows: Array) -> pd.DataFrame:
        return self._described.take(rows)

    def _table(self, asked: Array, members: Array, found: Found) -> pd.DataFrame:
        query, rank = np.nonzero(found.row >= 0)
        probability = found.probability(self.bar)[query, rank].astype(np.float64).round(4)
        matches = self.describe(members[found.row[query, rank]])
        columns = {
            "query": asked[query],
            "rank": rank + 1,
            **{name: column.array for name, column in matches.items()},
            "distance": found.distance[query, rank].astype(np.float64).round(4),
            "probability": probability,
            "likely": pd.arrays.BooleanArray(probability >= LIKELY, np.isnan(probability)),
        }
        return pd.DataFrame(columns, copy=False)

    def _where(self, camera: Any, at: Any, count: int) -> tuple[Array, Array]:
        """Each query's camera and seconds, from one value for all or one for each."""
        if any(np.shape(value) not in ((), (count,)) for value in (camera, at)):
            raise InputError(f"Give one camera and one time, or one for each of {count} queries.")
        cameras = pd.Series(np.broadcast_to(np.asarray(camera, object), count))
        names = cameras.astype("str").fillna("").to_numpy(object)
        if unknown := set(names) - {"", *self._seen.cameras}:
            raise InputError(
                f"This store has no camera {min(unknown)}. Name one of "
                f"{', '.join(self._seen.cameras[:12])}{', ...' * (len(self._seen.cameras) > 12)}, "
                "or leave the camera out."
            )
        seconds = np.array([np.nan])
        if at is not None:
            times = pd.Series([at] if np.ndim(at) == 0 else at)
            seconds = to_seconds(times, timezone=self.snapshot.settings.timezone, name="--at")[0]
        return names, np.broadcast_to(seconds, count).copy()

    def _only(self, name: str, keyed: int, camera: str, seconds: float) -> int:
        named = np.flatnonzero(self._described["tracklet"] == name)
        rows = self.snapshot.rows.iloc[np.union1d(named, [keyed]) if keyed >= 0 else named]
        if rows.empty:
            raise InputError(
                f"This store has no tracklet {name}. Give a key such as t{self._keys[0]}, or your "
                "own id; `reidnet export` lists both."
            )
        fitting = rows[rows["camera"] == camera] if camera else rows
        if not np.isnan(seconds):
            fitting = fitting[(fitting["start"] - 1 <= seconds) & (seconds <= fitting["end"] + 1)]
        if len(fitting) == 1:
            return int(fitting.index[0])
        listed = rows if fitting.empty else fitting
        some = listed[:8].assign(when=readable(listed[:8], self.snapshot.settings.timezone))
        choices = "; ".join(
            f"t{row.key} ({', '.join(filter(None, (row.camera, row.when, row.source)))})"
            for row in some.itertuples()
        )
        more = f"; and {len(listed) - 8:,} more" if len(listed) > 8 else ""
        fault = (
            f"{len(fitting):,} tracklets have the id {name}"
            if len(fitting)
            else f"--camera and --at say where the query was seen, and {name} was not seen there"
        )
        raise InputError(f"{fault}. Give one of these keys alone: {choices}{more}.")

    def _gallery(self, split: bool) -> tuple[Array, Gallery | PlainGallery]:
        if split not in self._galleries:
            members, scorer = self._order, self._scorer
            if split:
                members = members[(self.snapshot.rows["split"] == "gallery").to_numpy()[members]]
            gallery: Gallery | PlainGallery
            if isinstance(scorer, Calibrated):
                gallery = Gallery(scorer, self._in_parts(members))
            else:
                gallery = PlainGallery(scorer.distances, self._observations(members))
            self._galleries[split] = members, gallery
        return self._galleries[split]

    def _in_parts(self, rows: Array) -> Iterator[Observations]:
        width = self.snapshot.features(self.snapshot.rows[:0]).shape[1]
        return map(self._observations, np.array_split(rows, -(-len(rows) * width // _VALUES)))

    def _observations(self, rows: Array) -> Observations:
        """With cameras and clocks numbered across the whole store."""
        located = self.snapshot.rows[["part", "offset"]].take(rows)
        return replace(self._seen[rows], features=self.snapshot.features(located))

    @cached_property
    def _seen(self) -> Observations:
        return observe(np.empty((len(self.snapshot.rows), 0)), self.snapshot.rows)

    @cached_property
    def _order(self) -> Array:
        """The rows by clock and start, those without a time last."""
        return np.lexsort((self._seen.start, self._seen.clock, np.isnan(self._seen.start)))

    @cached_property
    def _places(self) -> Array:
        return np.argsort(self._order)

    @cached_property
    def _keys(self) -> pd.Index:
        return pd.Index(self.snapshot.rows["key"])

    @cached_property
    def _described(self) -> pd.DataFrame:
        table = for_users(self.snapshot, self.snapshot.rows)[DESCRIBED]
        table = pa.Table.from_pandas(table.assign(identity=optional(table["identity"])))
        return table.combine_chunks().to_pandas()  # Else each `take` would join the days anew.

    @cached_property
    def _has_gallery(self) -> bool:
        return bool((self.snapshot.rows["split"] == "gallery").any())
