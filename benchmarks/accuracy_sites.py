"""The labelled sites of the accuracy benchmark, and the usual recipes to compare with.

A site is a dict of columns, as `Tracklets.from_columns` takes them.
"""

from functools import cache

import numpy as np
import pandas as pd
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import squareform
from sklearn.cluster import DBSCAN
from sklearn.neighbors import radius_neighbors_graph

from reid_core._support.cpus import cores
from reid_core.algorithms.blocks import blocks
from reid_core.algorithms.retrieval.scoring import score_identities
from reid_core.methods.window import observe
from reid_core.readers.discovery import find_sources
from reid_core.readers.labels import attach, read_labels
from reid_core.readers.reading import read
from reid_core.results.evaluation import Euclidean, truth_of
from reid_core.settings import Settings
from reid_core.tracklets.table import Tracklets


@cache
def market(data, name):
    return dict(np.load(data / "market1501" / f"{name}.npz"))


def crowd(data, name):
    """Rows whose people the embedder has never seen: train for new_site, gallery for in_domain."""
    site = market(data, name)
    part = take(site, site["split"] == ("train" if name == "new_site" else "gallery"))
    return without(part, "split")


@cache
def office(data):
    """The tracks of nlpr_mct3, embedded with the OSNet beside the data."""
    folder = data / "nlpr_mct3"
    settings = Settings(
        embedder={"model": str(data.parent / "models/osnet_x0_25_msmt17.onnx")},
        footage={"tracks": str(folder / "tracks")},
    )
    sources = find_sources([str(folder / "footage")], settings)
    tables = [read(source, settings, cores()) for source in sources]
    parts = [t.rows.assign(source=s.name) for t, s in zip(tables, sources, strict=True)]
    rows = pd.concat(parts, ignore_index=True)
    rows["label"] = attach(rows, read_labels(folder / "labels.csv"))
    columns = {name: rows[name].to_numpy() for name in ("camera", "start", "end", "label")}
    return columns | {"features": np.vstack([table.features for table in tables])}


def take(site, rows):
    return {name: values[rows] for name, values in site.items()}


def without(site, *names):
    return {name: values for name, values in site.items() if name not in names}


def subset(site, seed, people=300, cameras=6, one_a_camera=False, seen_once=0.0):
    rng = np.random.default_rng(seed)
    site = take(site, rng.permutation(np.flatnonzero(~site["distractor"])))
    site = take(site, np.isin(site["camera"], rng.permutation(np.unique(site["camera"]))[:cameras]))
    chosen = rng.permutation(np.unique(site["label"]))[:people]
    rows = pd.DataFrame({name: site[name] for name in ("label", "camera")})
    dropped = rows.duplicated() & one_a_camera
    dropped |= rows.duplicated("label") & rows["label"].isin(chosen[: int(seen_once * len(chosen))])
    return take(site, (rows["label"].isin(chosen) & ~dropped).to_numpy())


def seen_and_truth(site):
    table = Tracklets.from_columns(site)
    seen = observe(table.features, table.rows)
    return seen, truth_of(seen, table.rows)


def usual_recipes(site):
    """The best F1 of each usual recipe, over thresholds that only the labels could choose."""
    seen, truth = seen_and_truth(site)

    def best(groupings):
        return max(score_identities(grouping, truth)["f1"] for grouping in groupings)

    tree = linkage(squareform(1 - seen.features @ seen.features.T, checks=False).clip(0), "average")
    linked = best(fcluster(tree, cut, "distance") for cut in np.arange(0.02, 0.9, 0.01))

    jaccard = Euclidean(Settings(scoring={"k1": 30, "k2": 6, "original_weight": 0}))
    distances = jaccard.reranked(seen, seen)
    matrix = np.vstack([distances(rows) for rows in blocks(len(seen), len(seen))]).clip(1e-6)
    near = radius_neighbors_graph(matrix, 0.85, mode="distance", metric="precomputed")
    alone = len(seen) + np.arange(len(seen))
    scans = (DBSCAN(eps, min_samples=4, metric="precomputed") for eps in np.arange(0.1, 0.85, 0.05))
    found = (scan.fit_predict(near) for scan in scans)
    return {"Average link": linked, "DBSCAN": best(np.where(f < 0, alone, f) for f in found)}
