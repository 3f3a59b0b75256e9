import json
import os
import re
import shutil
import signal
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import httpx
import psutil
import pytest
import s3fs
import yaml

from harness import (
    BIN,
    ROOT,
    background,
    cli,
    dask_cluster,
    eventually,
    fetch,
    identities,
    listeners,
    save,
)
from reid_core._support.executors import Threads
from reid_core.runs.request import Request
from reid_core.runs.update import update
from reid_core.store.store import Store


def test_serve_starts_a_server_and_publishes_what_arrives(table, store, tmp_path):
    (inbox := tmp_path / "arrivals").mkdir()
    served, log = tmp_path / "served", tmp_path / "log"
    command = [
        "serve",
        inbox,
        "--store",
        served,
        "--every",
        5,
        *("--set", "workers=1", "--set", "settle_seconds=1"),
    ]
    env = {"PREFECT_HOME": str(tmp_path / "home")}
    with background(BIN / "reidnet", *command, log=log, env=env) as process:
        eventually(lambda: "Nothing new" in log.read_text())
        shutil.copy(table, inbox)
        assert eventually(lambda: identities(served)) == identities(store)
        assert {host for host, _ in listeners(process)} == {"127.0.0.1"}
        origin = re.search(r"server at (\S+)", log.read_text())[1]
        assert "Prefect" in fetch(origin)
        elsewhere = httpx.get(f"{origin}/api/health", headers={"Origin": "http://example.invalid"})
        assert "access-control-allow-origin" not in elsewhere.headers
        started = psutil.Process(process.pid).children(recursive=True)
        process.send_signal(signal.SIGTERM)
        process.wait(90)
        assert not psutil.wait_procs(started, timeout=30)[1]
    assert "Flow run 'served'" in log.read_text()
    assert "Dask dashboard" in log.read_text()
    assert not re.findall(r"INFO .*(?:distributed|task_runner|Task run).*", log.read_text())


def test_a_deployment_on_a_work_pool_with_dask_and_s3(
    prefect_server, bucket, data, models, tmp_path
):
    """The arrangement of infra/compose.yaml, as plain processes, with video in the inbox."""
    clips = data / "nlpr_mct3"
    deployment = yaml.safe_load((ROOT / "deployments" / "prefect.yaml").read_text())
    nightly = deployment["deployments"][0]
    nightly["schedules"] = [{"interval": 10}]
    nightly["parameters"]["settings"] = {
        "settle_seconds": 0,
        "embedder": {"model": str(models / "osnet_x0_25_msmt17.onnx")},
        "footage": {"tracks": str(clips / "tracks")},
    }
    (tmp_path / "prefect.yaml").write_text(yaml.safe_dump(deployment))
    with dask_cluster(tmp_path) as cluster:
        site = {"SITE_INBOX": f"{bucket}/inbox", "SITE_STORE": f"{bucket}/site"}
        env = (
            prefect_server
            | site
            | {"SITE_SCHEDULER": cluster.address, "PREFECT_WORKER_QUERY_SECONDS": "2"}
        )
        for command in ("work-pool create reidnet --type process", "--no-prompt deploy --all"):
            subprocess.run(
                [BIN / "prefect", *command.split()], env=os.environ | env, cwd=tmp_path, check=True
            )
        worker = [BIN / "prefect", "worker", "start", "--pool", "reidnet"]
        with background(*worker, log=tmp_path / "log", env=env, cwd=tmp_path):
            for name in ("footage.csv", "Cam3.mp4", "Cam4.mp4"):
                s3fs.S3FileSystem().put_file(
                    str(clips / "footage" / name), f"{bucket}/inbox/{name}"
                )
            eventually(
                lambda: [*Store(site["SITE_STORE"]).latest().cameras] == ["Cam3", "Cam4"], 400
            )
    status = json.loads(cli("status", site["SITE_STORE"], "--json").out)
    assert 5 < status["identities"] < status["tracklets"]


def test_a_file_still_being_written_waits(site, table, tmp_path):
    os.utime(table, (0, 0))
    save(table.with_name("growing.npz"), site, features=-site["features"])
    outcome = update(Request(str(tmp_path / "s"), [str(table.parent)], scheduled=True), Threads())
    assert (outcome.added, outcome.waiting) == (len(site["camera"]), 1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ([], "one schedule"),
        (["--cron", "nightly"], "not a cron"),
        (["--every", 5, "--method", "x"], "method"),
    ],
)
def test_serve_refuses_mistakes_at_once(table, tmp_path, options, message):
    assert message in cli("serve", table.parent, "--store", tmp_path / "s", *options, code=2).err


@pytest.mark.skipif(not shutil.which("docker-compose"), reason="docker-compose is not installed")
def test_compose_publishes_on_loopback_and_has_no_default_password():
    command = [
        "docker-compose",
        "--env-file",
        os.devnull,
        "-f",
        ROOT / "infra" / "compose.yaml",
        "config",
        "--format=json",
    ]
    chosen = dict.fromkeys(["S3_ACCESS_KEY", "S3_SECRET_KEY", "PREFECT_PASSWORD"], "chosen")
    for name in chosen:
        refused = subprocess.run(command, env=os.environ | chosen | {name: ""}, capture_output=True)
        assert name.encode() in refused.stderr
        assert refused.returncode
    services = json.loads(subprocess.check_output(command, env=os.environ | chosen))["services"]
    assert [name for name in services if "build" in services[name]] == ["prefect-server"]
    ports = [port for service in services.values() for port in service.get("ports", ())]
    assert {port["host_ip"] for port in ports} == {"127.0.0.1"}
    assert 8786 not in {port["target"] for port in ports}


def test_the_automation_notifies_of_a_run_that_set_files_aside(prefect_server, table, tmp_path):
    api, env, notifications = prefect_server["PREFECT_API_URL"], os.environ | prefect_server, []

    class Webhook(BaseHTTPRequestHandler):
        def do_POST(self):
            notifications.append(self.rfile.read(int(self.headers["Content-Length"])).decode())
            self.send_response(200)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Webhook) as listener:
        threading.Thread(target=listener.serve_forever, daemon=True).start()
        kind = httpx.get(f"{api}/block_types/slug/custom-webhook").json()["id"]
        chosen = {"block_schemas": {"block_type_id": {"any_": [kind]}}}
        schema = httpx.post(f"{api}/block_schemas/filter", json=chosen).json()[0]["id"]
        url = f"http://127.0.0.1:{listener.server_port}"
        data = {"name": "alert", "url": url, "json_data": {"text": "{{subject}} {{body}}"}}
        block = {"name": "alert", "block_type_id": kind, "block_schema_id": schema, "data": data}
        automation = yaml.safe_load((ROOT / "deployments" / "alert.yaml").read_text())
        block_id = httpx.post(f"{api}/block_documents/", json=block).json()["id"]
        automation["actions"][0]["block_document_id"] = block_id
        (file := tmp_path / "alert.yaml").write_text(yaml.safe_dump(automation))
        create = [BIN / "prefect", "automation", "create", "--from-file", file]
        subprocess.run(create, env=env, check=True)

        table.with_name("broken.npz").write_text("not a table")
        script = (
            "import sys; from reid_flows.run import run\n"
            "run(sys.argv[1], sys.argv[2:], in_process=True, scheduled=False)"
        )
        command = [sys.executable, "-c", script, tmp_path / "s", table.parent]
        subprocess.run(command, env=env, check=True)
        eventually(lambda: "Needs attention: 1 file set aside" in "".join(notifications), 60)
        listener.shutdown()
