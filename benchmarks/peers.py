"""The peers that benchmarks compare against, installed into the ignored ``.peers`` folder.

``python benchmarks/peers.py`` installs them; the loaders do so on first use. fastreid comes without
its dependencies, since only its NumPy re-ranking and its Cython evaluator run here. Compiling the
evaluator needs a C compiler.
"""

import importlib
import os
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parent.parent
FOLDER = ROOT / ".peers"
EVALUATION = FOLDER / "fastreid" / "evaluation"
CYTHON = EVALUATION / "rank_cylib"
PACKAGES = ["fastreid==1.4.0", "faiss-cpu", "cython", "setuptools"]


def install():
    if any(CYTHON.glob("rank_cy.*.so")):
        return
    uv = shutil.which("uv", path=ROOT / ".tools" / "bin") or "uv"
    options = ["--python", sys.executable, "--target", FOLDER, "--no-deps"]
    subprocess.run([uv, "pip", "install", "--quiet", *options, *PACKAGES], check=True)
    # The package's own build script, outside the package so that the module keeps its plain name.
    (CYTHON / "__init__.py").unlink(missing_ok=True)
    subprocess.run(
        [sys.executable, "setup.py", "--quiet", "build_ext", "--inplace"],
        cwd=CYTHON,
        env=os.environ | {"PYTHONPATH": str(FOLDER)},
        stdout=sys.stderr,
        check=True,
    )


def _imported(name, folder):
    install()
    sys.path.append(str(folder))
    return importlib.import_module(name)


def faiss():
    """The ``faiss`` module."""
    return _imported("faiss", FOLDER)


def fastreid_evaluate():
    """``evaluate(distances, q_ids, g_ids, q_cameras, g_cameras, ranks) -> (cmc, aps, inps)``."""
    return _imported("rank_cy", CYTHON).evaluate_cy


def fastreid_rerank():
    """``re_ranking(q_g, q_q, g_g, k1, k2, lambda_value)``, which squares its distances."""
    install()
    return runpy.run_path(str(EVALUATION / "rerank.py"))["re_ranking"]


def squared_distances(left, right):
    """The whole matrix that the peers start from, for rows of unit length, made in place."""
    matrix = left @ right.T
    matrix *= -2
    matrix += 2
    return np.maximum(matrix, 0, out=matrix)


if __name__ == "__main__":
    install()
