"""Each feature through the command line and the Python API, small and large: cases of speed.py."""

import statistics
import sys
import time

import numpy as np
from measure import measure, timed, watch
from scratch import REIDNET, days, folder, market, saved

import reid_core
from reid_core import simulate


def commands(data):
    """Each command from a cold start, on 1,200 simulated tracklets and on all of Market."""
    results = {"import numpy, zarr": _median(sys.executable, "-c", "import numpy, zarr")}
    results["--help"] = _median(REIDNET, "--help")
    for size, table in _tables(data):
        out = folder()
        store, run = out / "store", ("run", table, "--store")
        each = {
            "run --in-process": (*run, store, "--in-process"),
            "run": (*run, out / "flow"),
            "run, nothing new": (*run, store),
            "ccm --in-process": (*run, out / "ccm", "--method=ccm", "--in-process"),
            "ccm": (*run, out / "ccm flow", "--method=ccm"),
            "joint-bayesian --in-process": (
                *run,
                out / "j",
                "--method=joint-bayesian",
                "--in-process",
            ),
            "joint-bayesian": (*run, out / "j flow", "--method=joint-bayesian"),
            "status": ("status", store),
            "evaluate": ("evaluate", store),
            "evaluate --rerank": ("evaluate", store, "--rerank"),
            "export": ("export", store, "--output", out / "identities.csv"),
            "search": ("search", store, "--tracklet", "t1"),
            "report": ("report", store, "--output", out / "report.html"),
            "forget": ("forget", store, "--identity", "1"),
        }
        results |= {f"{size}: {name}": watch(REIDNET, *command) for name, command in each.items()}
    return results


def api(data):
    """The same features from Python, on the same inputs: seconds for each one's second call."""
    results = {}
    for size, table in _tables(data):
        watch(REIDNET, "run", table, "--store", store := folder() / "store", "--in-process")
        results[size] = measure(_call_each, table, store)
    return results


def reranking_100k(data):
    """`evaluate --rerank` on 100,000 simulated rows of 512 dimensions, 5,000 of them queries."""
    return {"reidnet": watch(REIDNET, "evaluate", _held_out(5_000, 95_000), "--rerank")}


def scoring_500k(data):
    """`evaluate` with 3,368 queries and a simulated gallery of 500,000 rows of 512 dimensions."""
    return {"reidnet": watch(REIDNET, "evaluate", _held_out(3_368, 500_000))}


CASES = [commands, api, reranking_100k, scoring_500k]


def _tables(data):
    return ("small", days(300, 6, 1)[0]), ("Market", market(data))


def _median(*command):
    return {"seconds": statistics.median(watch(*command)["seconds"] for _ in range(5))}


def _call_each(table, store):
    site, opened = dict(np.load(table)), reid_core.open_store(store)
    train = site["split"] == "train" if "split" in site else slice(None)
    features, label, camera, start = (
        site[name][train] for name in ("features", "label", "camera", "start")
    )

    def fit(method):
        return lambda: reid_core.Reidentifier(method).fit(
            features, label, camera=camera, start=start
        )

    calls = {method: fit(method) for method in ("adaptive", "ccm", "joint-bayesian")} | {
        "identities": opened.identities,
        "search": lambda: opened.search("t1"),
        "report": lambda: opened.report(store.with_name("report.html")),
    }
    seconds = {}
    with timed():
        for name, call in calls.items():
            call()
            began = time.perf_counter()
            call()
            seconds[name] = time.perf_counter() - began
    return seconds


def _held_out(queries, gallery):
    """A store fitted on one simulated day, whose queries and gallery are other people."""
    fitted, rest = simulate(3000, 6, dimensions=512), queries + gallery
    others = simulate(rest // 4, 6, dimensions=512, day=1)
    split = np.random.default_rng(0).permutation(
        np.repeat(["query", "gallery"], [queries, gallery])
    )
    tables = saved(fitted), saved({name: others[name][:rest] for name in others} | {"split": split})
    watch(REIDNET, "run", *tables, "--store", store := folder() / "store", "--in-process")
    return store
