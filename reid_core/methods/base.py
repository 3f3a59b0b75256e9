"""What a method gives the loop, and what it is given."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, TypeAlias

from reid_core._support.types import Array, Arrays
from reid_core.algorithms.blocks import Distances
from reid_core.algorithms.matching.binding import NO_ANSWERS, Answers
from reid_core.methods.runner import Runner
from reid_core.settings import Settings
from reid_core.store.arrays import Ref
from reid_core.store.parts import BoxView
from reid_core.tracklets.observations import Observations

Model: TypeAlias = Mapping[str, Ref]


@dataclass(frozen=True)
class Window:
    """The tracklets of one fit, by camera, in an order that their content alone decides.

    Attributes
    ----------
    cameras : the names, sorted. Each has at least one row.
    views : per camera, the ``features`` of its rows, read from the store when asked for.
    offsets : camera ``c`` has the rows ``offsets[c]:offsets[c + 1]`` of the arrays below.
    camera, start, end, clock : for all rows, as in `Observations`.
    moment : where each row lies in the site's history, in seconds; rows without times have one too.
    known : each row's identity before this fit, numbered from 0, or -1 for a new row.
    labels : true identities from 0, or -1. None unless the method `reads_labels`.
    model : what the fit before this one learned, perhaps of other cameras; empty at first.
    boxes : per camera, its rows' boxes, read from the store when asked for.
    answers : what a person has said of pairs of these rows. A method may learn from it, and need
        not obey it: the run sees to that.
    """

    cameras: tuple[str, ...]
    views: Sequence[Arrays]
    dimensions: int
    offsets: Array
    camera: Array
    start: Array
    end: Array
    clock: Array
    moment: Array
    known: Array
    labels: Array | None
    model: Model
    boxes: Sequence[BoxView] = ()
    answers: Answers = NO_ANSWERS


@dataclass(frozen=True)
class Round:
    """What the barrier found: figures to keep and show, and whether to stop."""

    figures: dict[str, float]
    settled: bool


@dataclass(frozen=True)
class Fit:
    """An identity (any integers) and a confidence in [0, 1] for each row, and the model.

    A confidence of NaN keeps a known row's earlier one. ``notes`` are sentences for the user,
    such as a fallback that was taken.
    """

    identity: Array
    confidence: Array
    model: Model
    notes: tuple[str, ...] = ()


class Scorer(Protocol):
    """A fitted model as a distance. Cameras that it has never seen must work."""

    def distances(self, query: Observations, gallery: Observations) -> Distances:
        """Each depends on the two tracklets and the model alone; smaller is closer."""

    def reranked(self, query: Observations, gallery: Observations) -> Distances:
        """Each may also depend on the other rows."""


class Method(ABC):
    """The steps of one fit, called by `reid_core.methods.loop.fit`.

    Work on features goes through ``runner.map``; only the barrier runs in the calling process.
    """

    windowed = False
    """Whether each fit takes one horizon of new rows and looks back one more, and keeps an
    identity's moments within a horizon. Otherwise each fit takes every row."""

    def __init__(self, window: Window, settings: Settings, runner: Runner) -> None:
        self.window = window
        self.settings = settings
        self.runner = runner

    @classmethod
    def reads_labels(cls, settings: Settings) -> bool:
        """Whether the `Window` is to have ``labels``."""
        return False

    @classmethod
    @abstractmethod
    def scorer(cls, model: Mapping[str, Arrays], settings: Settings) -> Scorer:
        """A published model as a distance."""

    @abstractmethod
    def cluster(self) -> None:
        """Per camera, once."""

    @abstractmethod
    def match(self) -> Any:
        """Per camera pair. The result goes to `barrier`."""

    @abstractmethod
    def barrier(self, matches: Any) -> Round:
        """Gather every pair's matches and make them consistent. Settles at the round limit."""

    @abstractmethod
    def update(self) -> None:
        """Learn from what the barrier found."""

    @abstractmethod
    def result(self) -> Fit:
        """The identities and the model, once the barrier has settled."""
