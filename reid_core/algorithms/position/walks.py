"""Walks: the tracklets that follow one person without a break, through one view or several."""

import numpy as np
from scipy import optimize, sparse
from scipy.special import expit

from reid_core._support.types import Array
from reid_core.algorithms.similarity.cameras import spread_over

# What `prior_log_odds` gives where a site has few pairs: the log-odds of a typical pair, and their
# rise with each standard deviation of looks and of any further clue. The sites of docs/sites.md
# learn -1.8 to -6.7, and 1.2 to 5. `_PULL` holds the weights there about as firmly as a few pairs.
_USUAL_WEIGHTS, _PULL = np.array([-3.0, 2.0, 0.0]), 0.1
_FITTED_PAIRS = 50_000  # three weights need no more


def prior_log_odds(log_ratio: Array, clues: Array) -> Array:
    """(pairs,) the log-odds of one person from the ``clues`` alone, learned without labels.

    ``clues`` is (1 or 2, pairs), with looks first. Position, whose ``log_ratio`` is an independent
    witness, stands in for labels: this is the logistic regression under which it is likeliest.
    """
    scaled = (clues - clues.mean(axis=1, keepdims=True)) / (clues.std(axis=1, keepdims=True) + 1e-6)
    design = np.vstack([np.ones(len(log_ratio)), scaled])
    usual, sample = _USUAL_WEIGHTS[: len(design)], spread_over(len(log_ratio), _FITTED_PAIRS)
    fitted, witness = design[:, sample], log_ratio[sample]

    def loss(weights: Array) -> tuple[float, Array]:
        prior, moved = weights @ fitted, weights - usual
        likelihood = np.logaddexp(0, prior + witness) - np.logaddexp(0, prior)
        gradient = fitted @ (expit(prior + witness) - expit(prior))
        return _PULL * moved @ moved - likelihood.sum(), 2 * _PULL * moved - gradient

    return np.asarray(optimize.minimize(loss, usual, jac=True, method="L-BFGS-B").x @ design)


def contract(first: Array, second: Array, log_odds: Array, rows: int, threshold: float) -> Array:
    """(rows,) groups, each named by a row, by greedy additive edge contraction.

    Two groups join if the log-odds of all the pairs between them add up to more than the
    ``threshold``, and neither has a better partner. So one pair cannot join two groups that others
    put in two places, and a pair of ``-inf`` keeps them apart for good.
    """
    every = np.arange(rows)
    group = every
    edges = sparse.coo_array((log_odds, (first, second)), (rows, rows))
    edges = (edges + edges.T).tocoo()
    while (good := edges.data > threshold).any():
        one, other = edges.row[good], edges.col[good]
        # Both ends of an edge break ties alike, so the best edge of all is always mutual.
        ascending = np.lexsort((np.maximum(one, other), np.minimum(one, other), edges.data[good]))
        best = every.copy()
        best[one[ascending]] = other[ascending]
        into = np.where(best[best] == every, np.minimum(best, every), every)
        group = into[group]

        one, other = into[edges.row], into[edges.col]
        may_join = np.zeros(rows, bool)
        may_join[one[edges.data > 0]] = True
        kept = (one != other) & may_join[one] & may_join[other]
        edges = sparse.csr_array((edges.data[kept], (one[kept], other[kept])), edges.shape).tocoo()
    return group
