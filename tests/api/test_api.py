import json
import logging
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone, is_clusterer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer
from sklearn.utils import estimator_checks

import reid_core
from harness import cli, rows_of, run, save, tree
from reid_core import InputError, Reidentifier, forget, open_store, simulate


def described(site):
    return {name: site[name] for name in ("camera", "start", "end")}


def test_importing_loads_nothing_heavy():
    code = "import sys, reid_core; assert not {'numpy', 'pydantic', 'zarr'} & {*sys.modules}"
    subprocess.run([sys.executable, "-c", code], check=True)
    assert all(getattr(reid_core, name).__doc__ for name in reid_core.__all__)


@pytest.mark.parametrize(
    ("method", "days", "dimensions"),
    [("adaptive", 3, 128), ("adaptive", 1, 5000), ("ccm", 1, 32), ("joint-bayesian", 1, 32)],
)
def test_arrays_get_the_identities_of_a_store_run(method, days, dimensions, store_of):
    each = [simulate(people=50, cameras=3, day=day, dimensions=dimensions) for day in range(days)]
    site = {name: np.concatenate([day[name] for day in each]) for name in each[0]}
    del site["tracklet"]
    stored = rows_of(store_of(site, options=("--method", method)))
    model = Reidentifier(method).fit(site["features"], site["label"], **described(site))
    assert np.array_equal(model.labels_ + 1, stored["identity"])
    assert np.array_equal(model.confidence_, stored["confidence"])


def test_it_follows_scikit_learns_conventions(columns, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = Reidentifier(settings={"horizon_hours": 12})
    assert is_clusterer(model)
    estimator_checks.check_no_attributes_set_in_init("Reidentifier", model)
    estimator_checks.check_set_params("Reidentifier", model)
    features = columns["features"].copy()
    labels = model.fit_predict(features, **described(columns))
    assert np.array_equal(features, columns["features"])
    assert set(labels) == set(range(labels.max() + 1))
    assert np.array_equal(pickle.loads(pickle.dumps(model)).labels_, labels)
    assert not tree(tmp_path)

    fresh = clone(model).set_params(workers=1)
    assert not hasattr(fresh, "labels_")
    frame = pd.DataFrame(described(columns), index=np.arange(len(labels))[::-1])
    assert np.array_equal(fresh.fit_predict(pd.DataFrame(features), labels * 0, **frame), labels)
    given = {f"reidentifier__{name}": values for name, values in described(columns).items()}
    assert make_pipeline(Normalizer(), fresh).fit_predict(features, **given).shape == labels.shape


@pytest.mark.parametrize(
    ("model", "features", "message"),
    [
        (Reidentifier(), np.ones((3, 4)), "'camera' has shape"),
        (Reidentifier(), np.full((2, 4), np.nan), "NaN"),
        (Reidentifier("best"), np.eye(2), "method"),
        (Reidentifier(settings={"method": "ccm"}), np.eye(2), "method="),
        (Reidentifier(settings={"horizon": 1}), np.eye(2), "horizon_hours"),
    ],
)
def test_bad_input_is_explained(model, features, message):
    with pytest.raises(InputError, match=message):
        model.fit(features, camera=[1, 2])


@pytest.mark.parametrize("what", ["identities", "journeys", "transitions", "changes"])
def test_tables_are_the_exported_ones(what, store, tmp_path):
    since = "2026-01-01 12:00"
    cli("export", store, "--what", what, "--output", tmp_path / "t.parquet", "--since", since)
    table = getattr(open_store(store), what)(since=pd.Timestamp("2026-01-01T06:30Z"))
    pd.testing.assert_frame_equal(table, pd.read_parquet(tmp_path / "t.parquet"))


def test_an_open_store_outlives_its_version(columns, tmp_path):
    run(store := tmp_path / "site.zarr", save(tmp_path / "site.npz", columns))
    opened = open_store(store)
    cli("forget", store, "--identity", 1)
    assert 1 not in opened.identities()["identity"].to_numpy()
    assert opened.version == 2


@pytest.mark.parametrize("method", ["adaptive", "ccm"])
def test_a_row_given_twice_is_one_sighting(columns, method):
    count = len(columns["camera"])
    rows = np.append(np.arange(count), np.arange(0, count, 3))
    doubled = {name: values[rows] for name, values in columns.items()}
    once, twice = (
        Reidentifier(method).fit_predict(site["features"], **described(site))
        for site in (columns, doubled)
    )
    assert np.array_equal(once[rows], twice)


def test_an_error_names_the_parameter_in_python_and_the_flag_in_a_shell(store, tmp_path):
    with pytest.raises(InputError, match="`since` must be earlier than `until`"):
        open_store(store).journeys(since="2026-01-02", until="2026-01-01")
    period = "--since", "2026-01-02", "--until", "2026-01-01"
    refusal = cli("export", store, "-o", tmp_path, *period, code=2).err
    assert "--since must be earlier than --until" in refusal


def test_python_and_the_command_give_one_verdict(store):
    printed = json.loads(cli("search", store, "--tracklet", "t7", "--json").out)
    assert open_store(store).look_up("t7") == printed


def test_forget_guards_and_erases_as_the_command_does(columns, tmp_path, caplog, capsys):
    run(store := tmp_path / "site.zarr", save(tmp_path / "site.npz", columns))
    before = open_store(store).identities()
    with pytest.raises(InputError, match="`before` 2099030109 lies in the future"):
        forget(store, before=2099030109)
    theirs = set(before["key"][before["identity"] == 3])
    assert set(forget(store, identity=3, dry_run=True)["key"]) == theirs
    with caplog.at_level(logging.INFO, "reid_core"):
        assert set(forget(store, identity=3)["key"]) == theirs
    assert set(open_store(store).identities()["key"]) == set(before["key"]) - theirs
    assert caplog.messages
    assert capsys.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda store: store.search("t1", top=2.5), "`top` should be a valid integer"),
        (lambda store: store.search("t1", top=0), "`top` should be greater"),
        (lambda store: store.search([]), "`tracklet` is empty"),
        (lambda store: store.search(features=[[1, 2], [3]]), "differ in length"),
        (lambda store: store.search(features=["a"] * 128), "features"),
        (lambda store: store.journeys(identity="x"), "no identity x"),
        (lambda store: store.export("out.csv", "nothing"), "`what` must be one of"),
        (lambda store: simulate(people=0), "`people` should be greater"),
        (lambda store: simulate(noise=float("nan")), "`noise`"),
    ],
)
def test_a_wrong_argument_is_named(call, message, store):
    with pytest.raises(InputError, match=message):
        call(open_store(store))


def test_a_whole_number_may_be_a_float(store):
    assert open_store(store).search("t1", top=2.0)["rank"].tolist() == [1, 2]
