"""What both papers' methods do with pairs of cameras: check their number, batch and store them."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from typing import TypeAlias

import numpy as np

from reid_core._support import limits
from reid_core._support.types import Array, Arrays
from reid_core.algorithms.blocks import Distances
from reid_core.methods.base import Window
from reid_core.settings import Settings
from reid_core.tracklets.observations import Observations

Pair: TypeAlias = tuple[int, int]
_JOBS = 64  # a stage has about this many, enough to keep a cluster busy
_JOB_BYTES = 2**26  # and more, where the matrices of one would pass this


def check_size(window: Window, method: str, pair_bytes: int) -> None:
    """Refuse a site too large to compare camera by camera, before any work is done."""
    cameras, remedy = len(window.cameras), "Use `method` adaptive."
    limits.check(window.dimensions, limits.PAPER_DIMENSIONS, f"dimensions for {method}", remedy)
    limits.check(cameras, limits.PAPER_CAMERAS, f"cameras for {method}", remedy)
    limits.check(len(window.camera), limits.PAPER_ROWS, f"tracklets for {method}", remedy)
    busiest = np.diff(window.offsets).argmax()
    rows, name = int(np.diff(window.offsets)[busiest]), window.cameras[busiest]
    what = f"tracklets in camera {name} for {method}"
    limits.check(rows, limits.PAPER_ROWS_PER_CAMERA, what, remedy)
    limits.check(
        cameras * (cameras - 1) // 2 * pair_bytes // 10**6,
        limits.PAPER_MODEL_MEGABYTES,
        f"MB of matrices for the camera pairs of {method}",
        "Use fewer dimensions or cameras, or `method` adaptive.",
    )


def batches(window: Window, pairs: Sequence[Pair], pair_bytes: int) -> dict[str, list[Pair]]:
    """Named jobs, the same for any number of workers. A job's pairs mostly share a camera."""
    size = max(min(-(-len(pairs) // _JOBS), _JOB_BYTES // pair_bytes), 1)
    jobs: dict[str, list[Pair]] = {}
    for first in range(0, len(pairs), size):
        batch = list(pairs[first : first + size])
        name = " ~ ".join(window.cameras[camera] for camera in batch[0])
        name += f" and {len(batch) - 1} more" if len(batch) > 1 else ""
        jobs[f"{name} ({first})" if name in jobs else name] = batch
    return jobs


def stacked(by_pair: dict[Pair, Array], name: str) -> dict[str, Array]:
    """Arrays of one shape as one array, with ``pairs`` to say whose each is."""
    pairs = np.array(list(by_pair), np.int32).reshape(-1, 2)
    return {"pairs": pairs, name: np.array(list(by_pair.values()), np.float32)}


def unstacked(groups: Iterable[Arrays], name: str) -> dict[Pair, Array]:
    """Each pair's array, from groups that `stacked` made."""
    return {
        (left, right): values
        for group in groups
        for (left, right), values in zip(group["pairs"].tolist(), group[name], strict=True)
    }


class QuadraticScorer(ABC):
    """A model of the groups ``cameras``, with their ``names``, and ``pairs-0``, ``pairs-1``, ..."""

    def __init__(self, model: Mapping[str, Arrays], settings: Settings) -> None:
        self.model, self.settings = model, settings
        self.numbers = {name: at for at, name in enumerate(model["cameras"]["names"].tolist())}

    @abstractmethod
    def distances(self, query: Observations, gallery: Observations) -> Distances:
        """See `Scorer.distances`."""

    def reranked(self, query: Observations, gallery: Observations) -> Distances:
        """k-reciprocal re-ranking of `distances`."""
        from reid_core.algorithms.retrieval.k_reciprocal import rerank  # Numba is slow to import.

        return rerank(self.distances, query, gallery, self.settings.scoring)

    def pair(self, one: str, other: str) -> Pair:
        """Two cameras' numbers in order; a camera that the fit never saw is in no stored pair."""
        left, right = sorted(self.numbers.get(name, len(self.numbers)) for name in (one, other))
        return left, right

    def pair_groups(self) -> list[Arrays]:
        """The model's groups that hold the pairs' matrices."""
        return [group for name, group in self.model.items() if name.startswith("pairs-")]
