"""A store from Python: search, tables and the report."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from reid_core._support.arguments import PositiveCount, checked
from reid_core._support.errors import InputError
from reid_core.results.exports.periods import Period
from reid_core.results.exports.tables import TABLES
from reid_core.results.snapshot import Snapshot, reading

if TYPE_CHECKING:
    from reid_core.results.search import Searcher

T = TypeVar("T")


def open_store(location: str | Path) -> "OpenStore":
    """Open the latest version of the store at a path or ``s3://`` URL, for reading."""
    return OpenStore(location)


class OpenStore:
    """One version of a store. It moves to the latest only if a run clears its own away.

    ``since`` and ``until`` take seconds, ISO 8601 text or datetimes, and keep the tracklets that
    start at or after the one and before the other. ``docs/results.md`` describes the columns.
    """

    def __init__(self, location: str | Path) -> None:
        self._snapshot = Snapshot(location)
        self._searcher: Searcher | None = None

    def __repr__(self) -> str:
        return f"<OpenStore {self._snapshot.store.url}, version {self.version}>"

    @property
    def version(self) -> int:
        """The number of the version that is open."""
        return self._snapshot.manifest.version

    def identities(self, *, since: Any = None, until: Any = None) -> pd.DataFrame:
        """One row per fitted tracklet, with its identity and confidence."""
        return self._table("identities", since, until)

    def journeys(self, *, since: Any = None, until: Any = None) -> pd.DataFrame:
        """Each identity's visits in order."""
        return self._table("journeys", since, until)

    def transitions(self, *, since: Any = None, until: Any = None) -> pd.DataFrame:
        """Trips and transit times per ordered pair of cameras."""
        return self._table("transitions", since, until)

    def changes(self, *, since: Any = None, until: Any = None) -> pd.DataFrame:
        """The tracklets whose identity changed, by the time of the change."""
        return self._table("changes", since, until)

    def report(self, output: str | Path, *, since: Any = None, until: Any = None) -> None:
        """Write the HTML report."""
        from reid_core.results.report.page import write_report

        period = Period.given(since, until, self._snapshot.settings.timezone)
        self._read(lambda snapshot: write_report(snapshot, output, period))

    def evaluate(self, *, rerank: bool = False, truth: str | Path | None = None) -> dict[str, Any]:
        """The scores of ``reidnet evaluate --json``; ``truth`` names MOTChallenge files."""
        from reid_core.results.evaluation import evaluate_store

        return self._read(lambda snapshot: evaluate_store(snapshot, rerank=rerank, truth=truth))

    @checked
    def search(
        self,
        tracklet: ArrayLike | None = None,
        *,
        features: ArrayLike | None = None,
        image: str | Path | None = None,
        camera: ArrayLike | None = None,
        at: Any = None,
        top: PositiveCount = 10,
    ) -> pd.DataFrame:
        """Rank the store's tracklets against one query or many; many at once are much faster.

        Parameters
        ----------
        tracklet : a key such as "t12" or your own id, or a list of them.
        features : (dimensions,) or (queries, dimensions), of the kind that the store holds.
        image : a picture of one person, for a store made from footage.
        camera, at : where and when each query was seen, if known.
        top : how many matches to return per query.

        Returns
        -------
        A row per match, by ``query`` (from 0) and ``rank`` (from 1). A query with no ``likely``
        row has no likely match. The papers' methods leave that and ``probability`` empty.
        """
        from reid_core.results.search import Searcher

        asked: list[Any] = [query for query in (tracklet, features, image) if query is not None]
        if len(asked) != 1 or not np.size(asked[0]):
            raise InputError("Give one of tracklet, features and image, with at least one query.")

        def run(snapshot: Snapshot) -> pd.DataFrame:
            if self._searcher is None or self._searcher.snapshot is not snapshot:
                self._searcher = Searcher(snapshot)
            searcher = self._searcher
            if tracklet is not None:
                return searcher.by_rows(searcher.locate(list(np.ravel(tracklet)), camera, at), top)
            vectors = asked[0] if image is None else searcher.embed(image)
            return searcher.by_features(np.atleast_2d(vectors), camera, at, top)

        return self._read(run)

    def _table(self, name: str, since: Any, until: Any) -> pd.DataFrame:
        period = Period.given(since, until, self._snapshot.settings.timezone)
        return self._read(lambda snapshot: TABLES[name](snapshot, period))

    def _read(self, work: Callable[[Snapshot], T]) -> T:
        try:
            return work(self._snapshot)
        except FileNotFoundError:
            self._snapshot, result = reading(
                self._snapshot.store.url, lambda snapshot: (snapshot, work(snapshot))
            )
            return result
