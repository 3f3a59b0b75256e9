import tracemalloc

import numpy as np
import pytest

from reid_core._support import limits
from reid_core._support.errors import InputError
from reid_core.algorithms.retrieval import k_reciprocal
from reid_core.methods.window import observe
from reid_core.results.evaluation import Euclidean, evaluate
from reid_core.settings import Settings
from reid_core.tracklets.table import Tracklets


def dense_rerank(squared, k1=20, k2=6, original_weight=0.3):
    """Zhong et al.'s Eq. 3 to 12 on a whole matrix, with each row nearest to itself."""
    scaled = (squared - squared.min(1, keepdims=True)) / np.ptp(squared, axis=1, keepdims=True)
    ranks = (scaled - 9 * np.eye(len(scaled))).argsort(1).tolist()

    def reciprocal(i, k):
        return {j for j in ranks[i][: k + 1] if i in ranks[j][: k + 1]}

    codes = np.zeros_like(scaled)
    for i in range(len(scaled)):
        own = reciprocal(i, k1)
        halves = [reciprocal(j, round(k1 / 2)) for j in own]
        members = list(own.union(*(half for half in halves if len(half & own) > 2 / 3 * len(half))))
        codes[i, members] = np.exp(-scaled[i, members]) / np.exp(-scaled[i, members]).sum()
    codes = np.array([codes[row[:k2]].mean(0) for row in ranks])
    jaccard = [1 - np.minimum(x, codes).sum(1) / np.maximum(x, codes).sum(1) for x in codes]
    return (1 - original_weight) * np.array(jaccard) + original_weight * scaled


def observed(columns):
    table = Tracklets.from_columns(columns)
    return observe(table.features, table.rows)


def squared(seen):
    return ((seen.features[:, None].astype(float) - seen.features) ** 2).sum(2)


@pytest.mark.parametrize(
    "options", [{}, {"k1": 5, "k2": 1}, {"k1": 3, "k2": 9, "original_weight": 0}]
)
@pytest.mark.parametrize("people", [1, 25])
def test_equals_the_dense_equations_across_tiles(crowd, monkeypatch, options, people):
    monkeypatch.setattr(k_reciprocal, "_TILE", 32)
    seen = observed(crowd(people=people, noise=0.8))
    distances = Euclidean(Settings(scoring=options)).reranked(seen[:9], seen[9:])
    expected = dense_rerank(squared(seen), **options)
    np.testing.assert_allclose(distances(slice(2, 9)), expected[2:9, 9:], atol=1e-5)


def test_without_a_split_each_row_counts_once(crowd, tmp_path):
    columns = crowd(noise=0.8)
    columns["label"][::7] = -1
    table, settings = Tracklets.from_columns(columns), Settings()
    seen, rows, path = observed(columns), table.rows.assign(identity=-1), tmp_path / "d.npy"
    evaluate(seen, rows, Euclidean(settings), settings, rerank=True, distances=path)
    expected = dense_rerank(squared(seen))[columns["label"] >= 0]
    np.testing.assert_allclose(np.load(path), expected, atol=1e-5)


@pytest.mark.parametrize("method", ["ccm", "joint-bayesian"])
def test_reranks_a_models_own_distances(fit, crowd, method):
    fitted = fit(crowd(noise=0.6), method)
    found = fitted.scorer.reranked(fitted.seen[:50], fitted.seen[50:])(slice(0, 50))
    np.testing.assert_allclose(found, dense_rerank(fitted.distances())[:50, 50:], atol=1e-4)


def test_identical_rows_give_finite_distances():
    seen = observed({"features": np.ones((60, 4)), "camera": np.arange(60) % 2})
    assert np.isfinite(Euclidean(Settings()).reranked(seen[:5], seen[5:])(slice(0, 5))).all()


def test_memory_stays_far_below_one_whole_matrix(crowd):
    seen, scorer = observed(crowd(people=1700)), Euclidean(Settings())
    scorer.reranked(seen[:5], seen[5:50])(slice(0, 5))
    tracemalloc.start()
    scorer.reranked(seen[:400], seen[400:])(slice(0, 256))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4 * len(seen) ** 2 / 5


def test_too_many_rows_are_refused(crowd, monkeypatch):
    monkeypatch.setattr(limits, "ROWS_RERANKED", 100)
    seen = observed(crowd())
    with pytest.raises(InputError, match="240 rows to re-rank"):
        Euclidean(Settings()).reranked(seen, seen)
