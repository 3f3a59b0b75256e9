"""An installed reidnet works away from its checkout. These install from the package index."""

import subprocess
import sys

import pytest

from harness import ROOT

UV = ROOT / ".tools" / "bin" / "uv"


@pytest.mark.slow
@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_the_demo_runs_from_an_install(origin, tmp_path):
    def call(*command):
        return subprocess.check_output(command, cwd=tmp_path, text=True)

    package = f"git+{ROOT.as_uri()}"
    if origin == "wheel":
        call(UV, "build", "--quiet", "--wheel", "--out-dir", tmp_path, ROOT)
        (package,) = tmp_path.glob("*.whl")
    call(UV, "venv", "--quiet", "--python", sys.executable, "env")
    call(UV, "pip", "install", "--quiet", "--python", "env", package)
    assert "F1" in call(tmp_path / "env" / "bin" / "reidnet", "demo")
    assert any(tmp_path.glob("reidnet-demo/*.html"))
