import os
import secrets
import shutil
import uuid
from unittest.mock import patch

import pytest
import s3fs

from harness import BIN, background, eventually, fetch, free_port, run, save
from reid_core.simulation import simulate


@pytest.fixture(scope="session")
def site():
    return simulate(people=60, cameras=4, dimensions=32, noise=0.6)


@pytest.fixture
def table(site, tmp_path):
    return save(tmp_path / "inbox" / "site.npz", site)


@pytest.fixture
def store(table, tmp_path):
    """A store that holds the table."""
    run(tmp_path / "store", table)
    return tmp_path / "store"


@pytest.fixture(scope="session")
def s3_server(tmp_path_factory):
    """The port of an S3 server: SeaweedFS where it is installed, and moto otherwise."""
    folder, port = tmp_path_factory.mktemp("s3"), free_port()
    command = [BIN / "moto_server", "-H", "127.0.0.1", "-p", port]
    if weed := shutil.which("weed"):
        ports = [f"-{role}.port={free_port()}" for role in ("master", "volume", "filer")]
        command = [
            *(weed, "server", f"-dir={folder}", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", *ports),
            *("-master.telemetry=false", "-master.volumeSizeLimitMB=64", "-volume.max=100"),
            *("-s3", f"-s3.port={port}", "-s3.port.iceberg=0"),
        ]
    settings = {
        "AWS_ACCESS_KEY_ID": "test",
        "AWS_SECRET_ACCESS_KEY": secrets.token_hex(),
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
    }
    with patch.dict(os.environ, settings), background(*command, log=folder / "log", cwd=folder):
        fs = s3fs.S3FileSystem(skip_instance_cache=True)
        eventually(lambda: fs.makedirs("test", exist_ok=True) or fs.pipe_file("test/up", b"1"))
        yield port


@pytest.fixture
def bucket(s3_server):
    """An empty folder on S3."""
    return f"s3://test/{uuid.uuid4().hex}"


@pytest.fixture(scope="session")
def prefect_server(tmp_path_factory):
    """The environment of a client of a real Prefect server."""
    folder, port = tmp_path_factory.mktemp("prefect"), free_port()
    env = {"PREFECT_HOME": str(folder), "PREFECT_API_URL": f"http://127.0.0.1:{port}/api"}
    command = [BIN / "prefect", "server", "start", "--host", "127.0.0.1", "--port", port, "--no-ui"]
    with background(*command, log=folder / "log", env=env):
        eventually(lambda: fetch(f"{env['PREFECT_API_URL']}/health"))
        yield env
