"""What a term of the log-odds must do. ``docs/adaptive.md`` has a recipe for adding one."""

from abc import ABC, abstractmethod
from typing import Protocol

from reid_core._support.types import Array
from reid_core.methods.adaptive.context import Candidates, Context, Identities, Pairs
from reid_core.methods.base import Model
from reid_core.methods.steps import Stored


class Evidence(Protocol):
    """What a term knows at present. It travels to the workers.

    Make it a frozen dataclass of numbers, small arrays and `Stored` records.
    """

    def log_odds(self, pairs: Candidates) -> Array:
        """(pairs,) the log of how much likelier what the term sees is for one person than for two.

        It is 0 where the term knows nothing, and the same whichever row of a pair comes first.
        Infinity is a ruling: ``-inf`` keeps the two rows' whole identities apart, and ``+inf``
        joins them before all else, unless that would break a ruling against or a rule of time.
        """


class Term(ABC):
    """One kind of evidence about pairs of rows: how it is learned, applied and stored.

    A term lives in the calling process for one fit, and hands heavy work to ``context.steps``.
    What it stored after the fit before is in ``context.window.model``.
    """

    def __init__(self, context: Context) -> None:
        self.context = context

    @abstractmethod
    def evidence(self) -> Evidence | None:
        """The term as it stands, for the coming round; None while it has nothing to say."""

    def learn(self, identities: Stored[Identities]) -> None:  # noqa: B027
        """Learn from a round's identities. It is called after every round, the last included."""

    def proposals(self) -> list[Stored[Pairs]]:
        """Pairs that the coming round must weigh, though their looks may not shortlist them.

        Each list is a job. Pairs may repeat, in either order.
        """
        return []

    def model(self) -> Model:
        """Groups to keep in the store's model, by name. They must hold aggregates only."""
        return {}
