"""One store under review: everything that the app's pages ask for, as plain values."""

import io
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, TypeVar

import numpy as np
import pandas as pd
from pydantic import Field

from reid_core._support.errors import InputError
from reid_core.results import answers, corrections
from reid_core.results.corrections import Said
from reid_core.results.queries import TrackletIndex
from reid_core.results.questions import asking
from reid_core.results.report import page, records
from reid_core.results.report.records import Record
from reid_core.results.review.background import Background
from reid_core.results.review.directory import Directory
from reid_core.results.search import Searcher
from reid_core.results.selection import Period, Selection
from reid_core.results.snapshot import Snapshot

T = TypeVar("T")
Number = Annotated[int, Field(ge=0, lt=2**62)]

PEOPLE_A_PAGE = 20
VISITS_A_PAGE = 200
CORRECTIONS_A_PAGE = 200
_MATCHES = 8  # With the picture itself they fill one row, so a frame's people fit on a screen.


class Session:
    """Answers from the store as it is at each moment, whoever corrects or runs it.

    Opening does the slow work. Any thread may call the methods, which raise `InputError`.
    """

    def __init__(self, location: str | Path, author: str | None = None) -> None:
        self._author = author
        self._lock = threading.RLock()
        self._directory = Directory(Snapshot(location))
        self._name = page.name_of(self._directory.snapshot)
        self._overview = Background(lambda now: page.render_overview(now, Period(), self._name))
        self._questions = Background(asking.ranked)
        self._searcher: Searcher | None = None
        self.people()
        self.overview()
        self.question()

    def shell(self) -> str:
        """The one HTML document, whose script asks for the rest."""
        return self._read(lambda now: page.render_shell(now.snapshot, self._name, "", None))

    def overview(self) -> Record:
        """The first page's ``html``, and whether that is ``current`` with every correction."""
        html, current = self._read(lambda now: self._overview.result(now.snapshot))
        return {"html": html, "current": current}

    def people(
        self,
        name: str = "",
        camera: str | None = None,
        since: str | None = None,
        until: str | None = None,
        kind: str = "person",
        order: str = "earliest",
        skip: Number = 0,
    ) -> Record:
        """A page of whoever a camera had in view during a period, and how many were ``found``."""

        def listing(now: Directory) -> Record:
            present = since is not None or until is not None
            selection = Selection.given(
                now.snapshot, camera=camera, since=since, until=until, present=present
            )
            found = now.find(name, selection, kind, order)
            shown = found[skip:][:PEOPLE_A_PAGE].tolist()
            people = records.people(now.snapshot, now.rows_of(np.array(shown)), slice(100))
            people.sort(key=lambda person: shown.index(person["identity"]))
            strips = [visit for person in people for visit in records.strip(person)]
            pictures = records.pictures(now.snapshot, strips)
            return {"found": len(found), "people": people, "pictures": pictures}

        return self._read(listing)

    def person(self, identity: Number, skip: Number = 0) -> Record:
        """One identity with a page of its visits; or None, and its ``successor`` if it has one."""

        def describe(now: Directory) -> Record:
            rows = now.rows_of(np.array([identity]))
            if rows.empty:
                return {"person": None, "successor": now.successor(identity)}
            (person,) = records.people(now.snapshot, rows, slice(skip, skip + VISITS_A_PAGE))
            keys, standing = set(rows["key"].tolist()), now.snapshot.log.standing
            about = [entry for entry in standing if not keys.isdisjoint(entry.keys)]
            return {
                "person": person,
                "corrections": records.corrections(now.snapshot, about[-CORRECTIONS_A_PAGE:]),
                "pictures": records.pictures(now.snapshot, person["visits"]),
            }

        return self._read(describe)

    def question(self, skipped: str = "") -> Record:
        """The best open question, but for those ``skipped``: pairs of keys, as "t1-t2,t3-t4"."""

        def best(now: Directory) -> Record:
            asked = self._open_questions(now)
            pairs = "t" + asked["first"].astype("str") + "-t" + asked["second"].astype("str")
            asked = asked[~pairs.isin(skipped.split(","))]
            return _shown(now.snapshot, asked[:1]) | {"open": len(asked)}

        return self._read(best)

    def compare(self, one: Number, other: Number) -> Record:
        """Any two identities, as a question."""

        def weigh(now: Directory) -> Record:
            if one == other:
                raise InputError("Choose two different identities.")
            for identity in (one, other):
                if identity not in now.snapshot.judged.index:
                    raise InputError(f"There is no identity {identity}.")
            # A pair in the queue must read the same here, and that saw more of the store.
            asked, rows = self._open_questions(now), now.rows_of(np.array([one, other]))
            asked = asked[asked["first"].isin(rows["key"]) & asked["second"].isin(rows["key"])]
            asked = asked[asked["doubt"] == "split"][:1]
            if asked.empty:
                asked = asking.comparison(now.snapshot, one, other)
            return _shown(now.snapshot, asked)

        return self._read(weigh)

    def corrections(self, skip: Number = 0) -> Record:
        """A page of the log, the latest first."""

        def listing(now: Directory) -> Record:
            entries = [entry for entry in now.snapshot.log.entries if entry.answer != "erased"]
            shown = entries[: max(len(entries) - skip, 0)][-CORRECTIONS_A_PAGE:]
            return {"found": len(entries), "corrections": records.corrections(now.snapshot, shown)}

        return self._read(listing)

    def correct(self, said: Said) -> Record:
        """Record an answer. Returns its ``number``, if new, and its tracklets' ``identities``."""
        with self._lock:
            snapshot, entries = corrections.give(self._directory.snapshot, [said], self._author)
            self._directory = Directory(snapshot)
        rows = snapshot.rows["identity"].to_numpy()
        return {
            "number": entries[0].number if entries else None,
            "moved": sum(len(entry.moves) for entry in entries),
            "identities": rows[TrackletIndex(snapshot).locate(said.names)].tolist(),
        }

    def split_off(self, key: str) -> Record:
        """Say that a tracklet is not the person whom the rest of its identity shows."""

        def most_typical_other(now: Directory) -> str:
            rows = now.snapshot.rows
            (row,) = TrackletIndex(now.snapshot).locate([key])
            others = now.rows_of(rows["identity"].to_numpy()[[row]]).drop(row, errors="ignore")
            if others.empty:
                raise InputError(f"{key} shares its identity with no other tracklet.")
            features = now.snapshot.features(others)
            return f"t{others['key'].iloc[(features @ features.mean(axis=0)).argmax()]}"

        return self.correct(Said("different", (key, self._read(most_typical_other)), alone=True))

    def clip(self, key: str) -> bytes:
        """A tracklet's footage as MP4, with its box drawn."""

        def film(now: Directory) -> bytes:
            from reid_core.results.exports.video import write_clip

            file, row = io.BytesIO(), TrackletIndex(now.snapshot).locate([key])
            write_clip(now.snapshot, now.snapshot.rows.iloc[row], file)
            return file.getvalue()

        return self._read(film)

    def search(self, picture: bytes) -> Record:
        """The answer of ``reidnet search --image``, each match with its ``visit`` as it is now."""

        def look(now: Directory) -> Record:
            searcher, snapshot = self._searcher, now.snapshot
            if searcher is None or searcher.snapshot.manifest.version != snapshot.manifest.version:
                searcher = self._searcher = Searcher(snapshot)
            answer = answers.for_picture(searcher, picture, None, None, None, _MATCHES)
            rows = searcher.tracklets.locate([match["key"] for match in answer["matches"]])
            visits = records.tracklets(snapshot, snapshot.rows.iloc[rows].reset_index(drop=True))
            for match, visit in zip(answer["matches"], visits, strict=True):
                match["visit"] = visit
            return answer | {"pictures": records.pictures(snapshot, visits)}

        return self._read(look)

    def _open_questions(self, now: Directory) -> pd.DataFrame:
        return asking.still_open(self._questions.result(now.snapshot)[0], now.snapshot)

    def _read(self, work: Callable[[Directory], T]) -> T:
        """Do some work on the store as it is now, and again if a run clears that away."""
        while True:
            with self._lock:
                if (
                    snapshot := self._directory.snapshot.refreshed()
                ) is not self._directory.snapshot:
                    self._directory = Directory(snapshot)
                now = self._directory
            try:
                return work(now)
            except FileNotFoundError:
                if snapshot.store.latest().version == snapshot.manifest.version:
                    raise


def _shown(snapshot: Snapshot, asked: pd.DataFrame) -> Record:
    questions = records.questions(snapshot, asked, snapshot.rows)
    pictures = records.pictures(snapshot, records.visits_in(questions))
    return {"questions": questions, "pictures": pictures}
