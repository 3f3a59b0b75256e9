"""Speed and memory of whole runs of the default method, through the API, the CLI and the flow."""

import io
import time
from collections import Counter
from contextlib import redirect_stderr
from operator import itemgetter

import numpy as np
import peers
from measure import measure, timed, watch
from scratch import PEOPLE_A_DAY, REIDNET, days, folder, market, named_store, saved

from reid_core import simulate
from reid_core._support.executors import Threads
from reid_core.algorithms.retrieval.scoring import Truth, score_identities
from reid_core.results.snapshot import Snapshot
from reid_core.runs.request import Request
from reid_core.runs.update import update
from reid_core.settings import Settings


def adaptive(data):
    """The whole fit on Market's 12,936 train rows, through the Python API."""
    measure(_fit, days(300, 6, 1)[0])  # Numba compiles once after installation.
    train = _market_train(data)
    return {"reidnet": measure(_fit, train), "Jaccard + DBSCAN": measure(_peer_fit, train)}


def runners(data):
    """One simulated day of 100 cameras and 100,000 tracklets, start-up aside; five turns."""
    return _by_runner(*days(PEOPLE_A_DAY, 100, 1), turns=5)


def runners_200(data):
    """The same for 200 cameras and 200,000 tracklets; one turn."""
    return _by_runner(*days(2 * PEOPLE_A_DAY, 200, 1), turns=1)


def million(data):
    """One, three and ten simulated days of 100 cameras and 100,000 tracklets, through the flow."""
    ten, results = days(PEOPLE_A_DAY, 100, 10), {}
    for name, inputs in (("1 day", ten[:1]), ("3 days", ten[:3]), ("10 days", ten)):
        store = named_store(name)
        results[name] = watch(REIDNET, "run", *inputs, "--store", store) | measure(_scores, store)
    results["10 days: report"] = watch(REIDNET, "report", store, "--output", f"{store}.html")
    results["10 days: export"] = watch(REIDNET, "export", store, "--output", f"{store}.parquet")
    return results


def busy_day(data):
    """One simulated day of 100 cameras and 200,000 tracklets without times, through the flow."""
    site = simulate(2 * PEOPLE_A_DAY, 100)
    day = saved({name: site[name] for name in ("features", "camera", "label")})
    for workers in (2, 1):
        store = folder() / "store"
        figures = watch(REIDNET, "run", day, "--store", store, f"--set=workers={workers}")
        yield f"workers={workers}", figures | measure(_scores, store)


def nightly(data):
    """Adding each of 30 simulated days, of 10 cameras and 8,000 tracklets, to one store."""
    run = REIDNET, "run", "--store", folder() / "store", "--in-process"
    nights = [watch(*run, day) for day in days(2000, 10, 30)]
    return {"day 2": nights[1], "day 30": nights[29]}


def growth(data):
    """One simulated day at 1,000 tracklets a camera, on threads: the figures of the cost model."""
    sizes = (25, 50, 100, 200)
    return {f"{n} cameras": measure(_in_process, days(242 * n, n, 1)) for n in sizes}


CASES = [adaptive, runners, runners_200, million, busy_day, nightly, growth]


def _market_train(data):
    with np.load(market(data)) as site:
        return saved({name: site[name][site["split"] == "train"] for name in site})


def _f1(identity, label, camera):
    numbers = (np.unique(column, return_inverse=True)[1] for column in (label, camera))
    return score_identities(identity, Truth(*numbers))["f1"]


def _scores(store):
    rows = Snapshot(store).rows
    return {
        "tracklets": len(rows),
        "f1": _f1(*(rows[n].to_numpy() for n in ("identity", "label", "camera"))),
    }


def _fit(table):
    from reid_core import Reidentifier

    site = dict(np.load(table))
    with timed():
        found = Reidentifier().fit_predict(
            site["features"], camera=site["camera"], start=site["start"]
        )
    return {"f1": _f1(found, site["label"], site["camera"])}


def _peer_fit(table):
    from sklearn.cluster import DBSCAN

    site, re_ranking = dict(np.load(table)), peers.fastreid_rerank()
    with timed():
        features = site["features"].astype(np.float32)
        features /= np.linalg.norm(features, axis=1, keepdims=True)
        distances = peers.squared_distances(features, features)
        np.sqrt(distances, out=distances)
        # With every row a query and no gallery, the result is a view of the whole Jaccard matrix.
        jaccard = re_ranking(distances[:, :0], distances, distances[:0, :0], 30, 6, 0).base
        np.maximum(jaccard, 0, out=jaccard)
        found = DBSCAN(0.5, min_samples=4, metric="precomputed", n_jobs=-1).fit_predict(jaccard)
    found = np.where(found < 0, len(found) + np.arange(len(found)), found)
    return {"f1": _f1(found, site["label"], site["camera"])}


def _by_runner(day, turns):
    """Each side's fastest turn, and the seconds of all its turns."""
    sides = {
        "threads": (_in_process, [day]),
        "flow, 2 workers": (_flow, day, 2),
        "flow, 1 worker": (_flow, day, 1),
    }
    taken = [[measure(*side) for side in sides.values()] for _ in range(turns)]
    for name, runs in zip(sides, zip(*taken, strict=True), strict=True):
        every = [round(run["seconds"], 1) for run in runs]
        yield name, min(runs, key=itemgetter("seconds")) | {"turns": every}


def _in_process(inputs):
    """A run on threads, and how much of it is not spread over several tasks."""
    from reid_core.methods.adaptive import Adaptive

    spent, barrier = Counter(), Adaptive.barrier

    def watch(stage, results, total):
        began = time.perf_counter()
        yield from results
        spent["parallel"] += (time.perf_counter() - began) * (total > 1)

    def timed_barrier(*arguments):
        began = time.perf_counter() - spent["parallel"]
        found = barrier(*arguments)
        spent["barrier"] += time.perf_counter() - spent["parallel"] - began
        return found

    update(Request(str(folder() / "warm"), _warm_up()), Threads())
    Adaptive.barrier, store = timed_barrier, folder() / "store"
    with timed():
        began = time.perf_counter()
        update(Request(str(store), [*map(str, inputs)]), Threads(watch=watch))
        serial = time.perf_counter() - began - spent["parallel"]
    return {"serial_seconds": serial, "barrier_seconds": spent["barrier"]} | _scores(store)


def _flow(table, workers):
    from reid_flows.launch import launch
    from reid_tasks.cluster import local_cluster

    with local_cluster(workers) as cluster, redirect_stderr(io.StringIO()):
        options = Settings(), cluster.scheduler_address
        launch(Request(str(folder() / "warm"), _warm_up()), *options)
        with timed():
            launch(Request(str(folder() / "store"), [str(table)]), *options)
    # A child of multiprocessing would end the server before Prefect has sent its last records.
    from prefect.events.worker import EventsWorker
    from prefect.logging.handlers import APILogWorker

    EventsWorker.drain_all()
    APILogWorker.drain_all()


def _warm_up():
    """A site large enough that every worker has imported and loaded each step before the timing."""
    return [str(days(3000, 12, 1)[0])]
