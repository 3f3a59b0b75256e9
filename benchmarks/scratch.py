"""The temporary inputs and stores that the cases of speed.py share."""

import functools
import sys
import tempfile
from pathlib import Path

import numpy as np
from measure import watch

from reid_core import simulate

REIDNET = Path(sys.executable).with_name("reidnet")
PEOPLE_A_DAY = 24_200  # about 100,000 tracklets
_root = functools.cache(lambda: tempfile.TemporaryDirectory(prefix="reidnet-"))


def folder():
    return Path(tempfile.mkdtemp(dir=_root().name))


def named_store(name):
    return Path(_root().name, f"{name}.zarr")


def saved(columns):
    np.savez(path := folder() / "table.npz", **columns)
    return path


@functools.cache
def days(people, cameras, count):
    return [saved(simulate(people, cameras, day=day)) for day in range(count)]


def market(data):
    return Path(data, "market1501", "new_site.npz")


def million_store():
    """The store of ten days, which the case `million` has made or else is made now."""
    if not (store := named_store("10 days")).exists():
        watch(REIDNET, "run", *days(PEOPLE_A_DAY, 100, 10), "--store", store)
    return store
