import tomllib
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from reid_core._support import limits
from reid_core._support.errors import InputError
from reid_core.methods.camera_pairs import unstacked
from reid_core.simulation.site import simulate

PAPER = tomllib.loads((Path(__file__).parents[2] / "examples" / "paper.toml").read_text())["ccm"]


def taken(columns, rows):
    return {name: values[rows] for name, values in columns.items()}


@pytest.mark.parametrize(
    "options",
    [
        {},
        PAPER,
        {"clusters": "hdbscan"},
        {"clusters": "dbscan", "dbscan_radius": 0.5},
        {"clusters": "labels"},
        {"constraints": False},
        {"theta": 0},
        {"theta": 9},
        {"global_metric": True},
        {"learn_from": "closest", "test_distance": "mean"},
    ],
    ids=str,
)
def test_every_variant_finds_the_people_of_a_clear_site(fit, crowd, options):
    fitted = fit(crowd(), "ccm", **options)
    assert fitted.scores()["identities"]["f1"] > 95
    assert fitted.scores()["retrieval"]["map"] > 95


def test_without_clusters_single_tracklets_are_matched(fit, crowd):
    assert fit(crowd(each=1), "ccm", clusters="none").scores()["identities"]["f1"] == 100


@pytest.mark.parametrize("dimensions", [600, 2048])
def test_wide_features(fit, crowd, dimensions):
    scores = fit(crowd(cameras=3, dimensions=dimensions, noise=1), "ccm").scores()
    assert scores["identities"]["f1"] == scores["retrieval"]["rank1"] == 100


def test_learning_beats_euclidean_distance_and_confidence_tells_right_from_wrong(fit, crowd):
    columns = crowd(people=80, dimensions=32, noise=0.8)
    fitted = fit(columns, "ccm")
    scores, label = fitted.scores(), columns["label"]
    assert scores["retrieval"]["map"] > scores["baseline"]["map"] + 5
    purity = np.array(
        [
            (label[fitted.identity == i] == own).mean()
            for i, own in zip(fitted.identity, label, strict=True)
        ]
    )
    assert fitted.confidence[purity > 0.5].mean() > fitted.confidence[purity <= 0.5].mean() + 0.1


def test_on_many_cameras_the_default_theta_keeps_chance_triplets_out(fit):
    columns = simulate(500, 20, dimensions=32, visits=8)
    default, papers = (fit(columns, "ccm", clusters="none", rounds=2, theta=t) for t in (None, 1))
    baseline, retrieval, identities = default.scores().values()
    assert retrieval["map"] > baseline["map"]
    assert identities["f1"] > 1.5 * papers.scores()["identities"]["f1"]


def test_rounds_stop_when_matches_settle_or_at_the_limit(fit, crowd):
    assert [row["changed"] for row in fit(crowd(), "ccm").rounds] == [1, 0]
    assert len(fit(crowd(noise=2), "ccm", rounds=3, tolerance=0).rounds) == 3


def test_eq_12_takes_the_least_distance_over_all_metrics(fit, crowd):
    fitted = fit(crowd(people=8), "ccm", test_distance="minimum")
    metrics = np.array(list(unstacked(fitted.scorer.pair_groups(), "metrics").values()))
    gaps = fitted.seen.features[:, None] - fitted.seen.features
    assert len(metrics) == 6
    expected = np.einsum("abi,mij,abj->mab", gaps, metrics, gaps).min(0)
    np.testing.assert_allclose(fitted.distances(), expected, atol=1e-4)


def test_each_pair_is_ranked_by_its_own_metric_and_unseen_cameras_by_the_mean(fit, crowd):
    fitted = fit(taken(crowd(), np.random.default_rng(0).permutation(240)), "ccm")
    seen, metrics = fitted.seen, unstacked(fitted.scorer.pair_groups(), "metrics")
    renamed = replace(seen, cameras=("0", "1", "2", "new"))
    distances = fitted.scorer.distances(renamed, renamed)(slice(0, 240))
    for p, q, metric in (2, 0, metrics[0, 2]), (1, 3, fitted.fit.model["average"]["mean"]):
        gaps = seen.features[seen.camera == p, None] - seen.features[seen.camera == q]
        expected = np.einsum("abi,ij,abj->ab", gaps, metric, gaps)
        found = distances[seen.camera == p][:, seen.camera == q]
        np.testing.assert_allclose(found, expected / expected.mean(), rtol=0.05)


def test_one_camera_keeps_its_clusters(fit, crowd):
    fitted = fit(crowd(cameras=1), "ccm")
    assert len(set(fitted.identity)) == 20
    assert "one camera" in fitted.fit.notes[0]
    assert np.isfinite(fitted.distances()).all()


@pytest.mark.parametrize("third_camera_rows", [0, 1])
def test_without_triplets_direct_matches_are_kept_and_it_says_so(fit, crowd, third_camera_rows):
    columns = crowd(cameras=3)
    kept = np.argsort(columns["camera"], kind="stable")[: 120 + third_camera_rows]
    fitted = fit(taken(columns, kept), "ccm")
    assert fitted.scores()["identities"]["f1"] == 100
    assert "direct matches" in fitted.fit.notes[0]


def test_with_no_consistent_match_clusters_stay_apart_and_distance_stays_euclidean(fit):
    # Three cameras whose assignments form one ring of six clusters, and so no triplet.
    angles = np.radians([0, 180, 60, 240, 120, 300])
    features = np.column_stack([np.cos(angles), np.sin(angles)])
    fitted = fit({"features": features, "camera": [0, 0, 1, 1, 2, 2]}, "ccm", clusters="none")
    assert len(set(fitted.identity)) == 6
    assert "No match" in fitted.fit.notes[0]
    assert fitted.distances()[0, 3] == pytest.approx(3 * fitted.distances()[0, 2])


def test_duplicate_rows_share_an_identity_although_seen_together(fit, crowd):
    columns = crowd(each=1) | {"start": np.arange(80) * 10, "end": np.arange(80) * 10 + 5}
    fitted = fit(taken(columns, np.arange(160) // 2), "ccm")
    assert fitted.scores()["identities"]["f1"] == 100


@pytest.mark.parametrize("options", [{}, PAPER, {"clusters": "hdbscan"}, {"clusters": "dbscan"}])
@pytest.mark.parametrize("camera", [[0], [0, 1], [0, 0, 1, 1, 2, 2], [0, 1, 1, 1, 1, 2, 2, 2]])
def test_tiny_sites_of_identical_rows(fit, camera, options):
    fitted = fit({"features": np.ones((len(camera), 3)), "camera": camera}, "ccm", **options)
    assert np.isfinite(fitted.distances()).all()
    assert ((fitted.confidence > 0) & (fitted.confidence < 1)).all()


@pytest.mark.parametrize("seed", range(4))
def test_identities_are_consistent(fit, seed):
    columns = simulate(80, 2 + seed, dimensions=16, seed=seed)
    columns["end"] = columns["start"] + 3000
    fitted = fit(columns, "ccm")
    assert fitted.contradictions() == 0
    clusters = set(zip(fitted.fit.identity, fitted.method.row_cluster, strict=True))
    cameras = {(identity, fitted.method.cluster_camera[cluster]) for identity, cluster in clusters}
    assert len(clusters) == len(cameras) == len(fitted.method.cluster_camera)


def test_order_labels_and_workers_change_no_bit_even_with_pairs_in_batches(fit, crowd):
    columns, order = (
        crowd(people=10, cameras=13, noise=0.7),
        np.random.default_rng(0).permutation(390),
    )
    one = fit(columns, "ccm", rounds=3)
    other = fit(taken(columns, order) | {"label": None}, "ccm", workers=3, rounds=3)
    assert len(one.method.jobs) < len(one.method.pairs)
    assert np.array_equal(one.identity[order], other.identity)
    assert np.array_equal(one.confidence[order], other.confidence)
    assert np.array_equal(one.fit.model["average"]["mean"], other.fit.model["average"]["mean"])


def test_true_clusters_need_labels(fit, crowd):
    with pytest.raises(InputError, match="needs labels"):
        fit(crowd() | {"label": None}, "ccm", clusters="labels")


@pytest.mark.parametrize("method", ["ccm", "joint-bayesian"])
@pytest.mark.parametrize(
    ("shape", "message"),
    [
        ({"cameras": 65}, "65 cameras"),
        ({"dimensions": 4097}, "4,097 dimensions"),
        ({"cameras": 1, "each": 10_001}, "20,002 tracklets in camera 0"),
        ({"cameras": 11, "each": 10_000, "dimensions": 2}, "220,000 tracklets"),
        ({"cameras": 40, "dimensions": 1024}, "MB of matrices"),
    ],
)
def test_sites_past_the_limits_are_refused(fit, crowd, method, shape, message):
    options = {} if method == "ccm" else {"dimensions": 1024}
    with pytest.raises(InputError, match=f"{message}.*adaptive"):
        fit(crowd(people=2, **shape), method, **options)


@pytest.mark.parametrize("limit", ["CCM_CLUSTERS_PER_CAMERA", "CCM_CLUSTERS_PER_METRIC"])
def test_too_many_clusters_are_refused(fit, crowd, monkeypatch, limit):
    monkeypatch.setattr(limits, limit, 19)
    with pytest.raises(InputError, match="clusters"):
        fit(crowd(), "ccm", global_metric=True)


@pytest.mark.parametrize("each", [1, 3])
def test_a_first_neighbour_counts_only_if_it_is_likely(fit, crowd, each):
    columns = crowd(people=60, cameras=2, each=each, dimensions=64)
    fitted = fit(columns, "ccm", rounds=1)
    assert fitted.rounds[0]["clusters"] == 120
    assert fitted.scores()["identities"]["f1"] == 100
