"""Reading a store: its tables, exports, report, scores and search."""

import logging
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar, Unpack

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from pydantic import Field

from reid_core._support.arguments import PositiveCount, checked
from reid_core._support.errors import InputError
from reid_core.results import corrections
from reid_core.results.exports import exporting, tables
from reid_core.results.selection import Filters, Selection
from reid_core.results.snapshot import Snapshot, reading
from reid_core.settings import Settings

if TYPE_CHECKING:
    from reid_core.results.search import Searcher

T = TypeVar("T")
Pair = Annotated[tuple[str | int, str | int] | None, "two keys"]
_log = logging.getLogger(__name__)


def open_store(location: str | Path, *, settings: Mapping[str, Any] | None = None) -> "OpenStore":
    """Open the latest version of the store at a path or ``s3://`` URL, for reading.

    ``settings`` are laid over the store's own while it is open, and nest as in a settings file:
    ``{"timezone": "UTC"}`` or ``{"scoring": {"average_precision": "trapezoid"}}``.
    """
    return OpenStore(location, settings=settings)


class OpenStore:
    """One version of a store. It moves to the latest only if a run clears its own away.

    The tables and `export` take these filters. ``docs/results.md`` describes the columns.

    since, until : seconds, ISO 8601 text or datetimes. They keep the tracklets that start at or
        after the one and before the other.
    present : keep instead the tracklets that were in view at any moment of that period.
    camera, identity : one, or a list.
    """

    def __init__(self, location: str | Path, *, settings: Mapping[str, Any] | None = None) -> None:
        if not isinstance(settings, Mapping | None):
            raise InputError("`settings` must be a dict, nested as in a settings file.")
        # The stored model is one method's, so no other can read it.
        self._overrides = {name: v for name, v in (settings or {}).items() if name != "method"}
        self._snapshot = Snapshot(location, self._overrides)
        self._searcher: Searcher | None = None

    def __repr__(self) -> str:
        return f"<OpenStore {self._snapshot.store.url}, version {self.version}>"

    @property
    def version(self) -> int:
        """The number of the version that is open."""
        return self._snapshot.manifest.version

    @property
    def settings(self) -> Settings:
        """The settings in force, by the names of ``docs/settings.md``."""
        return self._snapshot.settings

    def identities(self, **filters: Unpack[Filters]) -> pd.DataFrame:
        """One row per fitted tracklet, with its identity and confidence."""
        return self._selected(tables.identities, filters)

    def people(self, **filters: Unpack[Filters]) -> pd.DataFrame:
        """One row per identity: its kind, its first and last time, and its stay in seconds."""
        return self._selected(tables.people, filters)

    def journeys(self, **filters: Unpack[Filters]) -> pd.DataFrame:
        """Each identity's visits in order."""
        return self._selected(tables.journeys, filters)

    def transitions(self, **filters: Unpack[Filters]) -> pd.DataFrame:
        """Trips and transit times per ordered pair of cameras."""
        return self._selected(tables.transitions, filters)

    def changes(self, **filters: Unpack[Filters]) -> pd.DataFrame:
        """The tracklets whose identity changed, by the time of the change."""
        return self._selected(tables.changes, filters)

    def questions(self, **filters: Unpack[Filters]) -> pd.DataFrame:
        """What is most worth asking a person, the best question first."""
        return self._selected(exporting.questions, filters)

    def corrections(self, **filters: Unpack[Filters]) -> pd.DataFrame:
        """The log of corrections, oldest first."""
        return self._selected(corrections.corrections, filters)

    @checked
    def correct(
        self,
        *,
        same: Pair = None,
        different: Pair = None,
        ignore: str | int | None = None,
        file: str | Path | None = None,
        undo: Annotated[int | None, "a whole number"] = None,
        author: str | None = None,
    ) -> pd.DataFrame:
        """Record who is who, and move on to the store as it then is. See ``docs/review.md``.

        Parameters
        ----------
        same, different : two tracklets, by their keys or your own ids.
        ignore : a tracklet whose identity is not to be counted, such as furniture or staff.
        file : a CSV file of ``first, second, answer``. All of it is recorded, or none.
        undo : the number of a correction to take back.
        author : who says so; by default, the login name.

        Returns
        -------
        The new rows of `corrections`. An answer that already stands makes none.
        """
        said = corrections.said_in(same, different, ignore, file, undo)
        self._snapshot, entries = corrections.give(self._snapshot, said, author)
        return corrections.as_table(self._snapshot, entries)

    def export(
        self,
        output: str | Path,
        what: str = "identities",
        *,
        blur: bool = True,
        **filters: Unpack[Filters],
    ) -> exporting.Exported:
        """Write what ``reidnet export`` does, and return the number of ``rows`` and the ``path``.

        ``output`` is a path or an ``s3://`` URL: a folder, or a file whose ending is its format.
        ``what`` is a table's name, "features", "mot" or "video". A video of some identities shows
        only them and blurs the rest, unless ``blur`` is false.
        """

        def write(snapshot: Snapshot, selection: Selection) -> exporting.Exported:
            return exporting.export(snapshot, what, output, selection, blur=blur)

        return self._selected(write, filters)

    def report(
        self,
        output: str | Path,
        *,
        since: Any = None,
        until: Any = None,
        present: bool = False,
        title: str | None = None,
    ) -> None:
        """Write the HTML report. Its ``title`` is by default the store's name."""
        from reid_core.results.report.page import write_report

        def write(snapshot: Snapshot, selection: Selection) -> None:
            write_report(snapshot, output, selection.period, title)

        self._selected(write, Filters(since=since, until=until, present=present))

    def evaluate(
        self,
        *,
        rerank: bool = False,
        truth: str | Path | None = None,
        distances: str | Path | None = None,
    ) -> dict[str, Any]:
        """The scores of ``reidnet evaluate --json``, which ``docs/evaluation.md`` describes.

        Parameters
        ----------
        rerank : let a score use the other query and gallery rows too.
        truth : a folder of MOTChallenge files, against which to score the boxes.
        distances : an ``.npy`` file in which to save the model's (queries, gallery) distances.
        """
        from reid_core.results.evaluation import evaluate_store

        return self._read(partial(evaluate_store, rerank=rerank, truth=truth, distances=distances))

    @checked
    def search(
        self,
        tracklet: ArrayLike | None = None,
        *,
        features: ArrayLike | None = None,
        image: str | Path | bytes | None = None,
        camera: ArrayLike | None = None,
        at: Any = None,
        top: PositiveCount = 10,
    ) -> pd.DataFrame:
        """Rank the store's tracklets against one query or many; many at once are much faster.

        Parameters
        ----------
        tracklet : a key such as "t12" or your own id, or a list of them.
        features : (dimensions,) or (queries, dimensions), of the kind that the store holds.
        image : a picture's path, URL or bytes, for a store made from footage. In a whole frame,
            each person is a query, from left to right.
        camera, at : where and when each query was seen, if known.
        top : how many matches to return per query.

        Returns
        -------
        A row per match, by ``query`` (from 0) and ``rank`` (from 1). A query with no ``likely``
        row has no likely match. The papers' methods leave that and ``probability`` empty.
        """
        if sum(query is not None for query in (tracklet, features, image)) != 1:
            raise InputError("Give one of `tracklet`, `features` and `image`.")

        def run(snapshot: Snapshot) -> pd.DataFrame:
            searcher = self._searcher_of(snapshot)
            if tracklet is not None:
                return searcher.by_rows(
                    searcher.tracklets.locate(_names(tracklet), camera, at), top
                )
            if image is not None:
                return searcher.by_picture(searcher.people_in(image), camera, at, top)
            return searcher.by_features(_matrix(features), camera, at, top)

        return self._read(run)

    @checked
    def look_up(
        self,
        tracklet: str | int | None = None,
        *,
        image: str | Path | bytes | None = None,
        person: Annotated[int | None, Field(ge=1)] = None,
        camera: str | None = None,
        at: Any = None,
        top: PositiveCount = 10,
    ) -> dict[str, Any]:
        """One `search` with its verdict, in plain values: what ``reidnet search --json`` prints.

        In a whole frame it searches for everyone, or for one ``person``: 1 is the leftmost.

        Returns
        -------
        ``query``, ``method``, ``matches``, and the ``verdict``: "likely match", "no likely match",
        or None if the method has no probabilities. For a whole frame there is also ``people``, with
        each ``person``'s ``box`` and own ``verdict``, and every match names its ``person``.
        """
        from reid_core.results import answers

        if (tracklet is None) == (image is None):
            raise InputError("Give either `tracklet` or `image`.")
        if image is None and person is not None:
            raise InputError("`person` chooses among the people in an `image`. Leave it out.")

        def run(snapshot: Snapshot) -> dict[str, Any]:
            searcher = self._searcher_of(snapshot)
            if image is None:
                return answers.for_tracklet(searcher, tracklet, camera, at, top)
            return answers.for_picture(searcher, image, person, camera, at, top)

        return self._read(run)

    def _searcher_of(self, snapshot: Snapshot) -> "Searcher":
        from reid_core.results.search import Searcher

        searcher = self._searcher
        if searcher is None or searcher.snapshot is not snapshot:
            searcher = self._searcher = Searcher(snapshot)
        return searcher

    def _selected(self, work: Callable[[Snapshot, Selection], T], filters: Filters) -> T:
        return self._read(lambda snapshot: work(snapshot, Selection.given(snapshot, **filters)))

    def _read(self, work: Callable[[Snapshot], T]) -> T:
        """Do some work on the open version, or on the latest if a run has cleared that away."""

        def on_latest(snapshot: Snapshot) -> T:
            self._snapshot = snapshot
            return work(snapshot)

        try:
            return work(self._snapshot)
        except FileNotFoundError:
            _log.info("Version %d of the store is gone. Opening the latest.", self.version)
            return reading(self._snapshot.store.url, on_latest, self._overrides)


def _names(tracklet: ArrayLike) -> list[object]:
    names = list(np.asarray(tracklet, object).ravel())
    if not names:
        raise InputError("`tracklet` is empty. Give at least one key or id.")
    return names


def _matrix(features: Any) -> ArrayLike:
    """Features as (queries, dimensions)."""
    try:
        matrix = np.atleast_2d(features)
    except ValueError:
        raise InputError("The rows of `features` differ in length.") from None
    if not matrix.size:
        raise InputError("`features` is empty. Give at least one query.")
    return matrix
