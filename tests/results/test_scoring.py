from itertools import combinations

import numpy as np
import pytest
from sklearn.metrics import average_precision_score

from reid_core._support.errors import InputError
from reid_core.algorithms.retrieval.scoring import Truth, rank, score_identities
from reid_core.methods.window import observe
from reid_core.results.evaluation import Euclidean, curves, evaluate
from reid_core.settings import Settings
from reid_core.tracklets.table import Tracklets


def hit_lists(matrix, query, gallery):
    """Each scored query's ranking as a list of hit or miss, by a plain sort."""
    for distances, person, camera in zip(matrix, query.person, query.camera, strict=True):
        same = gallery.person == person
        counted = (gallery.person >= 0) & ~(same & (gallery.camera == camera))
        hits = same[counted][distances[counted].argsort()]
        if hits.any():
            yield hits


def trapezoid(hits):
    """The loop of Market-1501's own script."""
    area, recall, precision = 0, 0, 1
    for place in range(len(hits)):
        found = hits[: place + 1].sum()
        area += (found / hits.sum() - recall) * (precision + found / (place + 1)) / 2
        recall, precision = found / hits.sum(), found / (place + 1)
    return area


def scored(columns, function=evaluate, identity=-1, **options):
    table, settings = Tracklets.from_columns(columns), Settings()
    seen, rows = observe(table.features, table.rows), table.rows.assign(identity=identity)
    return function(seen, rows, Euclidean(settings), settings, **options)


@pytest.mark.parametrize("seed", range(3))
def test_scores_equal_those_of_a_plain_sort(seed):
    random = np.random.default_rng(seed)
    query, gallery = (
        Truth(random.integers(-1, 25, size), random.integers(3, size=size)) for size in (600, 70)
    )
    matrix = random.random((600, 70), np.float32)
    lists = list(hit_lists(matrix, query, gallery))
    precisions = [average_precision_score(hits, -np.arange(len(hits))) for hits in lists]
    expected = {f"rank{k}": np.mean([hits[:k].any() for hits in lists]) for k in (1, 5, 10, 20)}
    expected["map"] = np.mean(precisions)
    expected["minp"] = np.mean([hits.sum() / (np.flatnonzero(hits)[-1] + 1) for hits in lists])
    counts = {"queries": len(lists), "skipped": 600 - len(lists)}

    plain, official = (
        rank(lambda rows: matrix[rows].copy(), query, gallery, trapezoid=kind).summary()
        for kind in (False, True)
    )
    assert plain == pytest.approx({name: 100 * x for name, x in expected.items()} | counts)
    assert official["map"] == pytest.approx(100 * np.mean([trapezoid(hits) for hits in lists]))


def test_a_tie_never_favours_the_hit():
    query = Truth(np.array([0]), np.array([0]))
    for people in ([0, 1, 2], [1, 2, 0]):
        gallery = Truth(np.array(people), np.ones(3, int))
        assert rank(lambda rows: np.ones((1, 3)), query, gallery).first.tolist() == [3]


def test_identity_scores_count_pairs_across_cameras():
    random = np.random.default_rng(0)
    person, camera, identity = random.integers([-1, 0, 0], [6, 3, 9], (80, 3)).T
    known = np.flatnonzero(person >= 0)
    pairs = [(a, b) for a, b in combinations(known, 2) if camera[a] != camera[b]]
    claimed, real = ({(a, b) for a, b in pairs if x[a] == x[b]} for x in (identity, person))
    precision, recall = (100 * len(claimed & real) / len(side) for side in (claimed, real))
    f1 = 2 * precision * recall / (precision + recall)
    assert score_identities(identity, Truth(person, camera)) == pytest.approx(
        {"precision": precision, "recall": recall, "f1": f1, "found": 9, "true": 6}
    )


def test_distractors_are_misses_and_people_of_their_own():
    columns = {
        "features": [[1, 0], [1, 0.1], [1, 0.2], [1, 0.3], [1, 0.5]],
        "camera": [1, 2, 3, 2, 2],
        "label": [7, 0, 0, -1, 7],
        "distractor": [False, True, True, False, False],
    }
    scores = scored(columns, identity=[0, 1, 1, 0, 0])
    assert scores["baseline"]["queries"] == 2
    assert scores["baseline"]["map"] == pytest.approx(100 / 3)
    assert scores["identities"] == pytest.approx(
        {"precision": 50, "recall": 100, "f1": 200 / 3, "found": 2, "true": 3}
    )


@pytest.mark.parametrize("change", [{"label": None}, {"camera": np.arange(240) // 120}])
def test_what_the_labels_cannot_support_is_none(crowd, change):
    nothing = {"baseline": None, "retrieval": None, "identities": None}
    assert scored(crowd() | change, identity=0) == nothing
    assert scored(crowd() | change, curves) is None


def test_saved_distances_are_in_input_order_with_or_without_labels(crowd, tmp_path):
    columns = crowd(people=60) | {"label": None}
    columns["split"] = split = np.random.default_rng(0).choice(["train", "query", "gallery"], 720)
    split[:200] = "query"
    scored(columns, distances=tmp_path / "d.npy")
    unit = columns["features"] / np.linalg.norm(columns["features"], axis=1, keepdims=True)
    expected = ((unit[split == "query", None] - unit[split == "gallery"]) ** 2).sum(axis=2)
    np.testing.assert_allclose(np.load(tmp_path / "d.npy"), expected, atol=1e-5)
    assert [path.name for path in tmp_path.iterdir()] == ["d.npy"]


def test_distances_that_cannot_be_saved_are_refused(crowd, tmp_path):
    with pytest.raises(InputError, match="no distances to save"):
        scored(crowd() | {"label": None}, distances=tmp_path / "d.npy")
    with pytest.raises(InputError, match="Cannot write"):
        scored(crowd(), distances=tmp_path)
    assert not list(tmp_path.iterdir())


def test_curves_agree_with_scoring_each_pair_of_cameras_alone(crowd):
    columns = crowd(noise=0.8)
    drawn = scored(columns, curves)
    assert drawn.baseline[4] == pytest.approx(scored(columns)["baseline"]["rank5"])
    split = np.array(["train", "query", "train", "gallery"])[columns["camera"]]
    alone = scored(columns | {"split": split})["retrieval"]
    assert drawn.rank1[1, 3] == pytest.approx(alone["rank1"])
    assert np.isnan(np.diag(drawn.rank1)).all()
    assert scored(columns, curves, most_queries=50).queries == 50
