import json
import os
import re
import sqlite3
import subprocess
import sys
from contextlib import closing

import httpx
import psutil
import pytest
from distributed import Security

from harness import (
    BIN,
    background,
    cli,
    dask_cluster,
    eventually,
    fetch,
    identities,
    listeners,
    rows_of,
    run,
    save,
)


def reidnet(*arguments, env):
    command = [BIN / "reidnet", *map(str, arguments)]
    return subprocess.run(command, env=os.environ | env, capture_output=True, text=True)


def test_the_flow_serves_its_dashboard_and_listens_on_loopback_alone(table, store, tmp_path):
    log, heard = tmp_path / "log", set()
    command = [BIN / "reidnet", "run", table, "--store", tmp_path / "flow", "--set", "workers=2"]
    with background(*command, log=log, env={"PREFECT_HOME": str(tmp_path / "home")}) as process:
        link = eventually(lambda: re.search(r"dashboard: (\S+)", log.read_text()))[1]
        heard |= listeners(process)
        page = fetch(link)
        assert eventually(lambda: heard.update(listeners(process)) or process.poll() is not None)
    assert process.returncode == 0, log.read_text()
    assert "Bokeh.safely" in page
    assert len(heard) >= 5  # Prefect's server, the scheduler, its dashboard and two workers
    assert {host for host, _ in heard} == {"127.0.0.1"}
    assert identities(tmp_path / "flow") == identities(store)
    # The server records tasks in batches, and must not end with the last one unwritten.
    with closing(sqlite3.connect(tmp_path / "home/prefect.db")) as database:
        stages = dict(database.execute("SELECT name, state_name FROM task_run"))
    assert stages["result"] == stages["ingest"] == "Completed"


def test_two_first_runs_share_prefect_s_database_and_outlive_a_killed_server(
    table, store, tmp_path
):
    home = {"PREFECT_HOME": str(tmp_path / "home")}

    def started(name):
        command = "run", table, "--store", tmp_path / name, "--set", "workers=1"
        return background(BIN / "reidnet", *command, log=tmp_path / f"{name}.log", env=home)

    with started("one") as one, started("other") as other:
        eventually(lambda: "dashboard" in (tmp_path / "one.log").read_text())
        family = psutil.Process(one.pid).children()
        (server,) = (p for p in family if "prefect.db" in str(p.open_files()))
        server.kill()
        assert (one.wait(180), other.wait(180)) == (0, 0)
    assert identities(tmp_path / "one") == identities(tmp_path / "other") == identities(store)
    assert "Traceback" not in (tmp_path / "other.log").read_text()


def test_a_damaged_prefect_database_is_named_in_one_message(table, tmp_path):
    (tmp_path / "prefect.db").write_text("damaged" * 1000)
    options = "--store", tmp_path / "s", "--set", "workers=1"
    ended = reidnet("run", table, *options, env={"PREFECT_HOME": str(tmp_path)})
    assert ended.returncode == 1
    (message,) = ended.stderr.splitlines()
    assert str(tmp_path / "prefect.db") in message


def test_the_flow_records_its_stages_and_rounds(prefect_server, table, tmp_path):
    options = ["--method", "ccm", "--set", "workers=3"]
    ended = reidnet("run", table, "--store", tmp_path / "flow", *options, env=prefect_server)
    assert ended.returncode == 0, ended.stderr
    run(tmp_path / "threads", table, "--method", "ccm")
    assert identities(tmp_path / "flow") == identities(tmp_path / "threads")

    def listed(kind):
        return httpx.post(f"{prefect_server['PREFECT_API_URL']}/{kind}/filter").json()

    status = json.loads(reidnet("status", tmp_path / "flow", "--json", env={}).stdout)
    assert status["rounds"] in [json.loads(artifact["data"]) for artifact in listed("artifacts")]
    assert eventually(
        lambda: (
            {"ingest", "cluster", "match"} <= {t["name"].split("-")[0] for t in listed("task_runs")}
        )
    )


def test_a_mistake_found_on_a_worker_is_one_message(prefect_server, site, tmp_path):
    bad = save(tmp_path / "bad.npz", site, features=site["features"] * 0)
    ended = reidnet("run", bad, "--store", tmp_path / "s", "--set", "workers=1", env=prefect_server)
    assert ended.returncode == 2
    assert ended.stderr.splitlines()[-1].startswith("Error: bad.npz")
    assert "Traceback" not in ended.stderr
    assert not (tmp_path / "s").exists()


def test_a_cluster_with_tls_that_cannot_see_the_store(
    prefect_server, bucket, table, store, tmp_path
):
    made, tls = Security.temporary(), {"DASK_DISTRIBUTED__COMM__REQUIRE_ENCRYPTION": "True"}
    (pem := tmp_path / "tls.pem").write_text(made.tls_client_key + made.tls_client_cert)
    for setting in ("CA_FILE", "CLIENT__CERT", "SCHEDULER__CERT", "WORKER__CERT"):
        tls[f"DASK_DISTRIBUTED__COMM__TLS__{setting}"] = str(pem)
    keyless = {"AWS_ACCESS_KEY_ID": "", "AWS_SECRET_ACCESS_KEY": ""}
    with dask_cluster(tmp_path, tls | keyless, scheme="tls") as cluster:
        command = ["run", table, "--scheduler", cluster.address, "--store"]
        unseen = reidnet(*command, bucket, env=prefect_server | tls)
        seen = reidnet(*command, tmp_path / "shared", env=prefect_server | tls)
    assert unseen.returncode == 2
    assert "cannot see the store" in unseen.stderr
    assert seen.returncode == 0, seen.stderr
    assert identities(tmp_path / "shared") == identities(store)


@pytest.mark.parametrize(
    ("command", "unwanted"),
    [
        ("--help", {"numpy", "pydantic"}),
        ("status {store}", {"numpy", "pandas"}),
        ("run {table} --store {store}", set()),
        ("run {table} --store {store} --refit --in-process", set()),
        ("evaluate {store}", set()),
    ],
)
def test_commands_import_only_what_they_need(store, table, command, unwanted):
    arguments = command.format(store=store, table=table).split()
    ended = subprocess.run(
        [sys.executable, "-X", "importtime", BIN / "reidnet", *arguments],
        capture_output=True,
        text=True,
        check=True,
    )
    imported = {line.split("|")[-1].strip() for line in ended.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"prefect", "dask", "distributed", *unwanted}


SECRET = "Jane-" + "Doe"  # In two, since a traceback may quote this line.


def test_prefect_learns_the_verdict_but_nothing_that_the_inputs_hold(site, table, tmp_path):
    home = {"PREFECT_HOME": str(tmp_path / "home"), "PREFECT_LOGGING_LOG_PRINTS": "true"}
    broken = save(tmp_path / "broken.npz", site, start=[SECRET] * len(site["camera"]))
    options = "--store", tmp_path / "s", "--set", "workers=1"
    failed = reidnet("run", broken, *options, env=home)
    # The shell has expanded a pattern to far more than Prefect takes as parameters.
    many = [f"{table.parent}{'/.' * 200}/{table.name}"] * 1500
    features = -site["features"][:1]
    misdated = save(
        tmp_path / "old.npz", {}, features=features, camera=[SECRET], start=["2000-01-01"]
    )
    partly = reidnet("run", broken, misdated, *many, *options, env=home)
    assert (failed.returncode, partly.returncode) == (2, 3), partly.stderr
    assert SECRET in failed.stderr
    assert f"Camera {SECRET} has footage dated 2000" in partly.stderr
    assert SECRET in cli("status", tmp_path / "s").out
    with closing(sqlite3.connect(tmp_path / "home/prefect.db")) as database:
        recorded = "".join(database.iterdump())
        assert SECRET not in recorded
        assert "Needs attention: 1 camera with a wrong date, 1 file set aside." in recorded
        states = database.execute("SELECT state_type, state_name FROM flow_run ORDER BY created")
        assert states.fetchall() == [("FAILED", "Failed"), ("COMPLETED", "NeedsAttention")]


def test_a_deployed_run_shows_errors_in_full_but_only_on_its_own_machine(prefect_server, tmp_path):
    script = f"""
import sys
from reid_flows import run as module
from reid_tasks.stages import DaskStages
module.update = lambda request, stages, _: stages.as_one("stage", lambda: {{}}[{SECRET!r}])
module.run(sys.argv[1], [])
"""
    command = [sys.executable, "-c", script, tmp_path / "s"]
    ended = subprocess.run(command, env=os.environ | prefect_server, capture_output=True, text=True)
    assert f"KeyError: '{SECRET}'" in ended.stderr

    def recorded(kind):
        return httpx.post(f"{prefect_server['PREFECT_API_URL']}/{kind}/filter").text

    for kind in ("flow_runs", "task_runs", "logs", "events"):
        assert eventually(lambda kind=kind: "failed with KeyError" in recorded(kind)), kind
        assert SECRET not in recorded(kind)


def test_any_name_works_in_an_ascii_locale(site, tmp_path):
    env = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    cameras = [name.replace("cam", "Café") for name in site["camera"]]
    table, store = save(tmp_path / "entrée.npz", site, camera=cameras), tmp_path / "s"
    assert reidnet("run", table, "--store", store, "--in-process", env=env).returncode == 0
    assert set(rows_of(store)["source"]) == {"entrée.npz"}
    assert "Caf\\xe91" in reidnet("status", store, env=env).stdout
    found = reidnet("search", store, "--tracklet", 0, "--camera", cameras[0], env=env)
    assert "Caf\\xe9" in found.stdout
