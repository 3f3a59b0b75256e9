import os
import tempfile
from pathlib import Path

import pytest

os.environ.update(
    PREFECT_HOME=tempfile.mkdtemp(prefix="prefect-"),
    PREFECT_SERVER_ANALYTICS_ENABLED="false",
    DO_NOT_TRACK="1",
    AWS_EC2_METADATA_DISABLED="true",
)
os.environ.pop("PREFECT_API_URL", None)

pytest_plugins = [
    f"fixtures.{name}" for name in ("browser", "fits", "footage", "gateway", "results", "stores")
]


@pytest.fixture(scope="session")
def data():
    """The folder of real data."""
    folder = Path(os.environ.get("REIDNET_TEST_DATA", "missing")).resolve()
    if not folder.is_dir():
        pytest.skip("REIDNET_TEST_DATA names no folder")
    return folder


@pytest.fixture(scope="session")
def models(data):
    """The folder of small ONNX models beside the real data."""
    return data.parent / "models"
