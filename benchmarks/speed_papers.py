"""Speed and memory of scoring, re-ranking and ``ccm``, beside their peers: cases of speed.py."""

from pathlib import Path

import numpy as np
import peers
import plain_ccm
from measure import measure, timed
from observed import observed_fit

from reid_core.algorithms.retrieval.scoring import rank
from reid_core.methods.camera_pairs import unstacked
from reid_core.methods.ccm import ConsistentMatching
from reid_core.methods.window import observe
from reid_core.results.evaluation import Euclidean, truth_of
from reid_core.settings import Settings
from reid_core.tracklets.table import Tracklets, unit_length


def scoring(data):
    """Market's 3,368 queries against its gallery of 15,913, from features to CMC and mAP."""
    return {"reidnet": measure(_score, data, False), "fastreid": measure(_peer_score, data, False)}


def reranking(data):
    """The same 19,281 rows, re-ranked and scored."""
    measure(_score, data, True)  # Numba compiles once after installation.
    return {"reidnet": measure(_score, data, True), "fastreid": measure(_peer_score, data, True)}


def ccm_512(data):
    """The whole fit on Market's 12,936 train rows."""
    return _ccm(data, 512, 6, _settings())


def ccm_2048(data):
    """Two rounds on three of Market's cameras, its features widened by a random ReLU layer."""
    return _ccm(data, 2048, 3, _settings(rounds=2))


CASES = [scoring, reranking, ccm_512, ccm_2048]


def _market(data):
    with np.load(Path(data) / "market1501" / "new_site.npz") as columns:
        return Tracklets.from_columns(dict(columns))


def _query_and_gallery(data):
    table = _market(data)
    seen = observe(table.features, table.rows)
    sides = [np.flatnonzero(table.rows["split"] == split) for split in ("query", "gallery")]
    return [seen[rows] for rows in sides], [truth_of(seen, table.rows)[rows] for rows in sides]


def _score(data, rerank):
    (sides, truths), scorer = _query_and_gallery(data), Euclidean(Settings())
    with timed():
        distances = (scorer.reranked if rerank else scorer.distances)(*sides)
        scores = rank(distances, *truths).summary()
    return {"rank1": scores["rank1"], "map": scores["map"]}


def _peer_score(data, rerank):
    (query, gallery), (asked, among) = _query_and_gallery(data)
    evaluate, re_ranking = peers.fastreid_evaluate(), peers.fastreid_rerank()
    with timed():
        if rerank:
            sides = (query, gallery), (query, query), (gallery, gallery)
            squares = [peers.squared_distances(a.features, b.features) for a, b in sides]
            matrix = re_ranking(*(np.sqrt(square, out=square) for square in squares))
        else:
            matrix = peers.squared_distances(query.features, gallery.features)
        labels = asked.person, among.person, asked.camera, among.camera
        cmc, precisions, _ = evaluate(matrix, *labels, 20)
    return {"rank1": 100 * float(cmc[0]), "map": 100 * float(np.mean(precisions))}


def _settings(**options):
    """With Eq. 1's clusters, which the plain version has too, so that both reach the same loss."""
    return Settings(method="ccm", ccm={"clusters": "first-neighbour", **options})


def _ccm(*case):
    return {"reidnet": measure(_fit, *case), "plain NumPy": measure(_plain_fit, *case)}


def _train_rows(data, dimensions, cameras):
    table = _market(data)
    kept = (table.rows["split"] == "train") & (table.rows["camera"].astype(int) <= cameras)
    features = table.features[kept]
    if dimensions != features.shape[1]:
        layer = np.random.default_rng(0).standard_normal((features.shape[1], dimensions), "f4")
        features = unit_length(np.maximum(features @ layer, 0))
    return Tracklets(features, table.rows[kept].reset_index(drop=True))


class _Remembering(ConsistentMatching):
    def update(self):
        self.learned_from = self.matches
        super().update()


def _fit(data, dimensions, cameras, settings):
    table = _train_rows(data, dimensions, cameras)
    columns = {"features": table.features, "camera": table.rows["camera"].to_numpy()}
    with timed():
        _, method, fit, _ = observed_fit(columns, settings, _Remembering)
    same = np.zeros((len(method.cluster_camera),) * 2, bool)
    same[method.learned_from.left, method.learned_from.right] = True
    losses = []
    for pair, metric in unstacked(
        method.scorer(fit.model, settings).pair_groups(), "metrics"
    ).items():
        pooled = [method.cameras[camera]["pooled"] for camera in pair]
        block = same[np.ix_(*(method.cluster_camera == camera for camera in pair))]
        losses.append(plain_ccm.Problem(*pooled, block, settings.ccm.pull).loss_of(metric))
    return {"loss": float(np.mean(losses))}


def _plain_fit(data, dimensions, cameras, settings):
    table = _train_rows(data, dimensions, cameras)
    with timed():
        views = [table.features[rows] for rows in table.rows.groupby("camera").indices.values()]
        metrics, problems = plain_ccm.fit(views, settings.ccm)
    return {"loss": float(np.mean([problems[pair].loss_of(metrics[pair]) for pair in problems]))}
