"""Average-link clustering on a sparse graph of probabilities."""

import heapq
from collections.abc import Callable

import numpy as np
from scipy import sparse

from reid_core.matching.camera_clusters import members_of
from reid_core.observations import Array


def average_link(
    graph: sparse.csr_array,
    group: Array,
    allowed: Callable[[Array, Array], bool],
    *,
    reach: int,
    threshold: float,
) -> Array:
    """Merge groups, likeliest first, while their mean probability is above ``threshold``.

    Parameters
    ----------
    graph : symmetric, with the probability that two rows show one person; 0 where missing.
    group : each row's group to begin with, numbered from 0.
    allowed : whether two sets of rows may merge.
    reach : the most links that a row is expected to have into one group.

    Examples
    --------
    >>> graph = sparse.csr_array([[0, 0.9, 0], [0.9, 0, 0.8], [0, 0.8, 0]])
    >>> average_link(graph, np.arange(3), lambda a, b: True, reach=5, threshold=0.5).tolist()
    [1, 1, 2]
    """
    rows, group = members_of(group), group.copy()
    gather = sparse.csr_array((np.ones(len(group)), (group, np.arange(len(group)))))
    sums = (gather @ graph @ gather.T).tolil()
    sums.setdiag(0)
    links = [dict(zip(*entry, strict=True)) for entry in zip(sums.rows, sums.data, strict=True)]
    queue: list[tuple[float, int, int]] = []

    def mean(one: int, other: int) -> float:
        small, large = sorted((len(rows[one]), len(rows[other])))
        return float(links[one][other] / (small * min(large, reach)))

    def offer(one: int, other: int) -> None:
        if (value := mean(one, other)) > threshold:
            heapq.heappush(queue, (-value, one, other))

    for one, others in enumerate(links):
        for other in others:
            if one < other:
                offer(one, other)
    while queue:
        value, one, other = heapq.heappop(queue)
        if other not in links[one]:
            continue
        if mean(one, other) != -value:
            offer(one, other)
        elif not allowed(rows[one], rows[other]):
            links[one][other] = links[other][one] = -np.inf
        else:
            if len(links[one]) < len(links[other]):
                one, other = other, one
            del links[one][other], links[other][one]
            rows[one], group[rows[other]] = np.concatenate([rows[one], rows[other]]), one
            for third, weight in links[other].items():
                del links[third][other]
                links[one][third] = links[third][one] = links[one].get(third, 0) + weight
                offer(one, third)
            links[other] = {}
    return group


def belonging(graph: sparse.csr_array, identity: Array, *, reach: int) -> Array:
    """Each row's mean probability with the rest of its identity; alone, that it matches nobody."""
    edges, others = graph.tocoo(), np.bincount(identity)[identity] - 1
    inside = edges.data * (identity[edges.row] == identity[edges.col])
    links = np.bincount(edges.row, inside > 0, len(identity))
    mean = np.bincount(edges.row, inside, len(identity)) / np.maximum(
        np.maximum(links, np.minimum(others, reach)), 1
    )
    return np.where(others, mean, 1 - graph.max(axis=1).toarray()).astype(np.float32)
