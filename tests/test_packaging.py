"""The README's path from videos to a report works from a wheel, away from the checkout.

These tests install from the package index, at both ends of what pyproject.toml allows.
"""

import os
import shutil
import subprocess
import tomllib
from pathlib import Path

import pandas as pd
import pytest

from fixtures.footage import film, save_blob_detector, walker
from harness import ROOT

pytestmark = pytest.mark.slow

UV = shutil.which("uv", path=f"{ROOT / '.tools' / 'bin'}{os.pathsep}{os.environ['PATH']}")
CLASSIFIERS = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["classifiers"]
OLDEST, *_, NEWEST = (line.split()[-1] for line in CLASSIFIERS if "Python :: 3." in line)
# What a desktop build of OpenCV would load, and a server lacks.
FIND_LIBGL = (
    "import reid_core.vision.video, psutil;"
    "print([each.path for each in psutil.Process().memory_maps() if 'libGL' in each.path])"
)


@pytest.fixture
def call(tmp_path):
    """Runs a command in an empty folder, with no way back to the checkout."""
    env = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    env["PREFECT_HOME"] = str(tmp_path / "prefect")

    def call(*command):
        done = subprocess.run(command, cwd=tmp_path, env=env, text=True, capture_output=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return call


@pytest.fixture
def wheel(call, tmp_path):
    call(UV, "build", "--wheel", "--out-dir", tmp_path, ROOT)
    (path,) = tmp_path.glob("*.whl")
    return path


def python(call, version):
    """The interpreter of that version on the path; .ci/run shows how to get the newest."""
    return call(UV, "python", "find", "--system", "--no-project", version).strip()


def drawn_footage(folder):
    """The arguments of a run on two simulated cameras, and their names."""
    for camera in ("door", "hall"):
        path = film(folder / f"videos/{camera}_20260131_090000.mkv", walker, title="Entr_e")
        path.write_bytes(path.read_bytes().replace(b"Entr_e", "Entrée".encode("latin-1")))
    detector = save_blob_detector(folder / "detector.onnx")
    return [folder / "videos", "--detector", detector, "--embedder", "lomo"], {"door", "hall"}


def best_footage(folder):
    """The same for the real office, where the data is at hand."""
    data = Path(os.environ.get("REIDNET_TEST_DATA", "missing")).resolve()
    if not data.is_dir():
        return drawn_footage(folder)
    detector = data.parent / "models/yolox_nano.onnx"
    embedder = data.parent / "models/osnet_x0_25_msmt17.onnx"
    arguments = [data / "nlpr_mct3/footage", "--detector", detector, "--embedder", embedder]
    return arguments, {"Cam1", "Cam3", "Cam4"}


def check_videos_to_report(call, folder, arguments, cameras):
    call("env/bin/reidnet", "run", *arguments, "--store", "site.zarr")
    call("env/bin/reidnet", "report", "site.zarr", "--output", "report.html")
    call("env/bin/reidnet", "export", "site.zarr", "--output", "identities.csv")
    assert set(pd.read_csv(folder / "identities.csv")["camera"]) == cameras
    assert all(camera in (folder / "report.html").read_text() for camera in cameras)


def test_plain_pip_with_the_newest_of_everything(call, wheel, tmp_path):
    call(python(call, NEWEST), "-m", "venv", "env")
    call("env/bin/pip", "install", "--no-compile", f"{wheel}[video]")
    assert call("env/bin/python", "-c", FIND_LIBGL).strip() == "[]"
    check_videos_to_report(call, tmp_path, *best_footage(tmp_path))


def test_the_lowest_versions_that_we_declare(call, wheel, tmp_path):
    call(UV, "venv", "--python", python(call, OLDEST), "env")
    # A wheel's own requirements count as indirect, so they are also given as a file.
    shutil.copy(ROOT / "pyproject.toml", tmp_path)
    lowest = [
        "--resolution",
        "lowest-direct",
        "--requirements",
        "pyproject.toml",
        "--extra",
        "video",
    ]
    call(UV, "pip", "install", "--python", "env", *lowest, wheel)
    check_videos_to_report(call, tmp_path, *drawn_footage(tmp_path))
    assert "F1" in call("env/bin/reidnet", "demo", "--in-process")
