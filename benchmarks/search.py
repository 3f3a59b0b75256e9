"""Search: how well it tells that a person is absent, and speed.py's case beside FAISS.

python benchmarks/search.py TABLE.npz
"""

import argparse
import json
import os
import tempfile
import time

import numpy as np
import peers
from measure import measure, timed
from scratch import million_store
from threadpoolctl import threadpool_info

from reid_core import open_store
from reid_core._support.executors import Threads
from reid_core.algorithms.retrieval.gallery import Gallery
from reid_core.algorithms.retrieval.index import Index
from reid_core.results.search import LIKELY, Searcher
from reid_core.results.snapshot import Snapshot
from reid_core.runs.request import Request
from reid_core.runs.update import update

QUERIES, TOP = 1000, 10


def asked(site):
    return np.random.default_rng(0).choice(len(site.rows), QUERIES, replace=False)


def ours(store, singly):
    """Whole searches by key: shortlist, cameras and times, probabilities and the data frame."""
    site = Snapshot(store)
    keys = [f"t{key}" for key in site.rows["key"].to_numpy()[asked(site)]]
    del site
    began = time.perf_counter()
    opened = open_store(store)
    opened.search(keys[0])
    opening = time.perf_counter() - began
    with timed():
        for some in keys if singly else [keys]:
            opened.search(some, top=TOP)
    return {"opening_seconds": opening}


def theirs(store, singly):
    """Exact search over the same vectors."""
    # FAISS's own OpenBLAS is too old to know recent processors, and is five times slower untold.
    kernel = next(info["architecture"] for info in threadpool_info() if "architecture" in info)
    os.environ["OPENBLAS_CORETYPE"] = kernel
    faiss, site = peers.faiss(), Snapshot(store)
    vectors = site.scorer.points(site.observations(site.rows)).vectors
    index, queries = faiss.IndexFlatIP(vectors.shape[1]), vectors[asked(site)]
    index.add(vectors)
    index.search(queries[:50], TOP)
    with timed():
        for some in queries[:, None] if singly else [queries]:
            index.search(some, TOP)
    return {"tracklets": len(vectors), "dimensions": vectors.shape[1]}


def recall(store):
    """The share kept of FAISS's top ten, and of the top ten from scoring every row in full."""
    faiss, site = peers.faiss(), Snapshot(store)
    rows, points = asked(site), site.scorer.points(site.observations(site.rows))
    exact = faiss.knn(points.vectors[rows], points.vectors, TOP, faiss.METRIC_INNER_PRODUCT)[1]
    shortlists = Index(points.vectors).nearest(points.vectors[rows], 160)
    keys, everyone = "t" + site.rows["key"].astype("str"), np.arange(len(site.rows))
    found = open_store(store).search(keys[rows[:200]], top=TOP).groupby("query")["key"]
    kept = []
    for row, (_, matches) in zip(rows, found, strict=False):
        odds = site.scorer.log_odds(points, np.full(len(everyone), row), points, everyone)
        odds[row] = -np.inf
        kept.append(keys[np.argpartition(-odds, TOP)[:TOP]].isin(matches).mean())
    shortlisted = np.mean([np.isin(*pair) for pair in zip(exact, shortlists, strict=True)])
    return {"of_faiss_shortlisted": 100 * shortlisted, "of_full_scoring": 100 * np.mean(kept)}


def searches(data):
    """1,000 searches of an open store of a million simulated tracklets."""
    store = million_store()
    figures = {"top ten kept": measure(recall, store)}
    for name, singly in (("at once", False), ("one by one", True)):
        figures[f"reidnet, {name}"] = measure(ours, store, singly)
        figures[f"FAISS, {name}"] = measure(theirs, store, singly)
    return figures


def absent(table):
    with tempfile.TemporaryDirectory() as folder:
        update(Request(f"{folder}/site.zarr", [table]), Threads())
        return open_set(Snapshot(f"{folder}/site.zarr"))


def open_set(site):
    """Percentages, for a labelled store with query and gallery rows.

    A tenth of the people at a time leave the gallery. The others count as found if the best match
    is right and likely; and again, for a query each, without their rows from the query's camera.
    """
    rows, seen, threshold = site.rows, site.observations(site.rows), Searcher(site).threshold
    label = rows["label"].factorize()[0]
    queries = np.flatnonzero(rows["split"] == "query")
    gallery = rows[rows["split"] == "gallery"].sort_values("start").index.to_numpy()

    def best(asking, among):
        found = Gallery(site.scorer, [seen[among]]).search(seen[asking], TOP)
        likely = found.probability(threshold) >= LIKELY
        return likely.any(axis=1), likely[:, 0] & (label[among[found.row[:, 0]]] == label[asking])

    people, alarms = np.unique(label[queries]), []
    for gone in (people[tenth::10] for tenth in range(10)):
        left = np.isin(label, gone)
        alarms += [*best(queries[left[queries]], gallery[~left[gallery]])[0]]
    one_each = rows.loc[queries].groupby("label").sample(1, random_state=0).index.to_numpy()
    view = label * len(seen.cameras) + seen.camera
    elsewhere = gallery[~np.isin(view[gallery], view[one_each])]
    return {
        "absent_and_no_likely_match": 100 - 100 * np.mean(alarms),
        "present_and_found": 100 * best(queries, gallery)[1].mean(),
        "only_in_other_cameras_and_found": 100 * best(one_each, elsewhere)[1].mean(),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table")
    print(json.dumps(absent(parser.parse_args().table), indent=2))
