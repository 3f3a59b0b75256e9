import numpy as np
import pytest

import harness
from reid_core import simulate
from reid_core.drawings import draw_people

HOSTILE = ["<script>alert(1)</script>", "=1+1", "../x", '"><img src=x>']


@pytest.fixture(scope="session")
def columns():
    """A small simulated site whose cameras have awkward names."""
    site = simulate(people=120, cameras=4)
    site["camera"] = np.array(HOSTILE)[np.unique(site["camera"], return_inverse=True)[1]]
    return site | {"thumbnail": draw_people(site)}


@pytest.fixture(scope="session")
def store(columns, tmp_path_factory):
    folder = tmp_path_factory.mktemp("views")
    table = harness.save(folder / "site.npz", columns)
    harness.run(folder / "site.zarr", table, "--set", "timezone=Asia/Kolkata")
    return folder / "site.zarr"


@pytest.fixture
def store_of(tmp_path):
    """Makes a store of some tables, each given as its columns."""

    def make(*tables, options=()):
        paths = [harness.save(tmp_path / "in" / f"{n}.npz", t) for n, t in enumerate(tables)]
        harness.run(tmp_path / "made.zarr", *paths, *options)
        return tmp_path / "made.zarr"

    return make


@pytest.fixture(scope="session")
def videos(data, models, tmp_path_factory):
    """A store of three real videos with their tracks."""
    site, store = data / "nlpr_mct3", tmp_path_factory.mktemp("videos") / "site.zarr"
    embedder = models / "osnet_x0_25_msmt17.onnx"
    harness.run(store, site / "footage", "--tracks", site / "tracks", "--embedder", embedder)
    return store
