"""What every part of one fit is given, and the records that they all understand."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from reid_core._support.types import Array
from reid_core.algorithms.similarity.transit import Sightings
from reid_core.methods.adaptive import history
from reid_core.methods.base import Window
from reid_core.methods.runner import Runner
from reid_core.methods.steps import Steps, Stored
from reid_core.settings import Settings
from reid_core.settings.adaptive import Ingredient

_SMALL_FIT = 1000  # Fewer rows than this make one job.
# Jobs come in fours. These are the rows that are worth a further four, and that demand one.
_FEWEST_FOR_FOUR, _MOST_FOR_FOUR = 6000, 50_000


class Rows(NamedTuple):
    """What steps need to know of the window's rows. Each field has the shape (rows,).

    Attributes
    ----------
    camera, start, end : as in `Sightings`.
    known : the identity that the fit before gave the row, or -1 for a new row.
    is_open : whether the row is matched afresh.
    is_listed : whether others can find it: it is open, or stands in for a settled identity.
    is_copy : whether it only repeats many others of its camera. Nothing is learned from it.
    """

    camera: Array
    start: Array
    end: Array
    known: Array
    is_open: Array
    is_listed: Array
    is_copy: Array

    def sightings(self) -> Sightings:
        """Where and when each row was seen."""
        return Sightings(self.camera, self.start, self.end)


class Identities(NamedTuple):
    """A round's result: (rows,) the ``identity`` of each row, named by one of its rows."""

    identity: Array


class Pairs(NamedTuple):
    """Pairs of the window's rows: two integer arrays of the shape (pairs,)."""

    first: Array
    second: Array


class Candidates(NamedTuple):
    """`Pairs` that are to be weighed, with the ``similarity`` of each pair's looks."""

    first: Array
    second: Array
    similarity: Array


class Context:
    """One fit's input and tools.

    Attributes
    ----------
    window, settings : as the method was given them.
    steps : runs jobs on the workers.
    rows, stored_rows : the `Rows`, here and for the workers.
    stand_in : (rows,) the row that stands for each row; see `history.openness`.
    camera_batches : ranges of cameras with about equal numbers of rows, a job each.
    """

    def __init__(self, window: Window, settings: Settings, runner: Runner) -> None:
        self.window = window
        self.settings = settings
        self.steps = Steps(runner)
        self.count = len(window.camera)
        self.stand_in, is_open = history.openness(window.known, window.moment)
        seen = Sightings.of(window.camera, window.start, window.end, window.clock)
        is_listed = self.stand_in == np.arange(self.count)
        is_copy = np.zeros(self.count, bool)
        self.rows = Rows(*seen, window.known, is_open, is_listed, is_copy)
        self.stored_rows = self.steps.put(self.rows)

        first_cameras = [window.camera[span.start] for span in job_spans(np.ones(self.count, bool))]
        cuts = np.unique([*first_cameras, len(window.cameras)]).tolist()
        self.camera_batches = [range(first, stop) for first, stop in pairwise(cuts)]

    def mark_copies(self, is_copy: Array) -> None:
        """Fill in `Rows.is_copy`, once the features have been read."""
        self.rows = self.rows._replace(is_copy=is_copy)
        self.stored_rows = self.steps.put(self.rows)

    def without_copies(self, identities: Stored[Identities]) -> Stored[Identities]:
        """Identities to learn from: each copy is alone, so that one thing cannot outvote all."""
        if not self.rows.is_copy.any():
            return identities
        alone = self.count + np.arange(self.count)
        identity = np.where(self.rows.is_copy, alone, identities.read().identity)
        _, first, number = np.unique(identity, return_index=True, return_inverse=True)
        return self.steps.put(Identities(first[number]))

    def uses(self, ingredient: Ingredient) -> bool:
        """Whether the settings leave an ingredient in."""
        return ingredient not in self.settings.adaptive.without


def job_spans(chosen: Array) -> list[slice]:
    """Runs of rows with equal shares of the ``chosen`` ones: a job each, whatever the workers.

    A job costs some milliseconds, so a small fit has one. Others have 4 to 16, and then one for
    every 12,500 rows, which bounds a job's memory.
    """
    rows = np.flatnonzero(chosen)
    fours = max(min(len(rows) // _FEWEST_FOR_FOUR, 4), len(rows) // _MOST_FOR_FOUR, 1)
    jobs = 1 if len(rows) < _SMALL_FIT else 4 * fours
    cuts = [0, *rows[np.arange(1, jobs) * len(rows) // jobs].tolist(), len(chosen)]
    return [slice(first, stop) for first, stop in pairwise(cuts)]
