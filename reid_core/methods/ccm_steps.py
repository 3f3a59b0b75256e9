"""The steps of consistent cross-view matching that read features, and so run on workers."""

from collections.abc import Mapping, Sequence

import numpy as np

from reid_core._support.types import Array, Arrays
from reid_core.algorithms.blocks import Distances, euclidean
from reid_core.algorithms.matching import camera_clusters
from reid_core.algorithms.matching.apart import separate
from reid_core.algorithms.matching.assignment import assign, closest_costs, closest_rows
from reid_core.algorithms.matching.likely_neighbours import likely_neighbour_clusters
from reid_core.algorithms.similarity import mlapg
from reid_core.algorithms.similarity.quadratic import Form
from reid_core.methods.camera_pairs import Pair, stacked, unstacked
from reid_core.settings.papers import CcmSettings
from reid_core.tracklets.observations import Observations

EVERY_PAIR = (-1, -1)
"""Stands for the pair of a metric that all pairs share."""
_SAMPLE = 256


def cluster_camera(
    view: Arrays, times: tuple[Array, Array, Array], labels: Array | None, settings: CcmSettings
) -> Arrays:
    """Each row's ``cluster``; the ``order`` that sorts them; the sorted and ``pooled`` features."""
    features = view["features"]
    if labels is not None:
        cluster = labels
    elif settings.clusters == "none":
        cluster = np.full(len(features), -1)
    elif settings.clusters == "likely-neighbour":
        cluster = likely_neighbour_clusters(features)
    elif settings.clusters == "first-neighbour":
        cluster = camera_clusters.first_neighbour_clusters(features)
    else:
        cluster = camera_clusters.density_clusters(
            features, hierarchical=settings.clusters == "hdbscan", radius=settings.dbscan_radius
        )
    seen = Observations(features, ("",), np.zeros(len(features)), *times)
    cluster = separate(camera_clusters.with_loners(cluster), seen)
    members = camera_clusters.members_of(cluster)
    order = np.concatenate(members)
    pooled = np.stack([features[rows].mean(axis=0) for rows in members])
    cluster, features = cluster[order], features[order]
    return {"cluster": cluster, "order": order, "features": features, "pooled": pooled}


def match_pairs(
    pairs: Sequence[Pair], cameras: Mapping[int, Arrays], learned: Sequence[Arrays]
) -> Arrays:
    """Assign each pair's clusters.

    ``matches`` holds (left camera, right camera, left cluster, right cluster) with ``costs``
    relative to the pair's mean. ``nearest`` holds, pair by pair, `Costs`' nearest clusters.
    """
    metrics = unstacked(learned, "metrics")
    matches, relative, nearest = [], [], []
    for pair in pairs:
        left, right = cameras[pair[0]], cameras[pair[1]]
        distances = _distances(left, right, metrics.get(pair, metrics.get(EVERY_PAIR)))
        costs = closest_costs(distances, left["cluster"], right["cluster"])
        rows, columns = assign(costs.matrix)
        matches.append(np.column_stack([np.tile(pair, (len(rows), 1)), rows, columns]))
        relative.append(costs.matrix[rows, columns] / max(costs.matrix.mean(), 1e-6))
        nearest += [costs.left_nearest, costs.right_nearest]
    return {
        "matches": np.vstack(matches).astype(np.int32),
        "costs": np.concatenate(relative),
        "nearest": np.concatenate(nearest).astype(np.int32),
    }


def learn_metrics(
    matches: Mapping[Pair, Array],
    cameras: Mapping[int, Arrays],
    learned: Sequence[Arrays],
    settings: CcmSettings,
) -> Arrays:
    """A metric per pair, or one for all, from (2, matches) clusters of the left and right camera.

    A pair gets none unless it has both a match and a mismatch.
    """
    earlier = unstacked(learned, "metrics")
    groups = {pair: [pair] for pair in matches}
    metrics = {}
    for name, group in ({EVERY_PAIR: list(matches)} if settings.global_metric else groups).items():
        examples = [
            _examples(cameras[p], cameras[q], matches[p, q], earlier.get(name), settings)
            for p, q in group
        ]
        if 0 < sum(part.same.sum() for part in examples) < sum(part.same.size for part in examples):
            metrics[name] = mlapg.learn(
                examples,
                pull=settings.pull,
                steps=settings.steps,
                margin_from_matches=settings.margin == "matches",
                start=earlier.get(name),
            )
    return stacked(metrics, "metrics")


def average_metrics(cameras: Sequence[Arrays], learned: Sequence[Arrays]) -> Arrays:
    """Put the metrics on one scale: a mean distance of 1 between the rows that each compares.

    Returns ``scales`` per pair, 0 for a pair without a metric; the ``mean`` of the scaled
    metrics; and the ``mean_scales`` for it, between cameras and within one.
    """
    features = (camera["features"] for camera in cameras)
    samples = [rows[:: -(-len(rows) // _SAMPLE)].copy() for rows in features]
    scales = np.zeros((len(samples), len(samples)), np.float32)
    total = np.zeros((samples[0].shape[1],) * 2, np.float32)
    for group in learned:
        for (left, right), metric in unstacked([group], "metrics").items():
            if (left, right) == EVERY_PAIR:
                total += metric
                continue
            distances = Form(metric).distances(samples[left], samples[right])(slice(None))
            scales[left, right] = 1 / max(distances.mean(), 1e-6)
            total += scales[left, right] * metric
    mean = total / np.diag(total).mean() if total.any() else np.eye(len(total), dtype=np.float32)
    centres = np.stack([rows.mean(axis=0) for rows in samples])
    spreads = [Form(mean).lengths(rows - rows.mean(axis=0)).sum() for rows in samples]
    within = 2 * sum(spreads) / max(sum(len(rows) - 1 for rows in samples), 1)
    offsets = Form(mean).lengths(centres - centres.mean(axis=0)).sum()
    between = within + 2 * offsets / max(len(centres) - 1, 1)
    # A site of single rows says nothing of distances within a camera.
    typical = np.maximum([between, within if within > 1e-6 else between], 1e-6)
    return {"scales": scales, "mean": mean, "mean_scales": 1 / typical}


def _distances(left: Arrays, right: Arrays, metric: Array | None) -> Distances:
    measure = euclidean if metric is None else Form(metric).distances
    return measure(left["features"], right["features"])


def _examples(
    left: Arrays, right: Arrays, matches: Array, metric: Array | None, settings: CcmSettings
) -> mlapg.Pairs:
    same = np.zeros((len(left["pooled"]), len(right["pooled"])), bool)
    same[matches[0], matches[1]] = True
    if settings.learn_from == "pooled":
        return mlapg.Pairs(left["pooled"], right["pooled"], same)
    chosen = closest_rows(_distances(left, right, metric), left["cluster"], right["cluster"])
    return mlapg.Pairs(left["features"], right["features"], same, chosen)
