import subprocess
import sys
from pathlib import Path

import numpy as np


def test_one_command_prints_every_table_of_both_papers(crowd, tmp_path):
    np.savez(tmp_path / "site.npz", **crowd(cameras=3))
    script = Path(__file__).parents[2] / "benchmarks" / "papers.py"
    tables = subprocess.check_output([sys.executable, script, tmp_path / "site.npz"], text=True)
    assert tables.count("## ") == 11
    assert "| With constraints | 100.0 | 100.0 | 100.0 |" in tables
    assert "| 0 ~ 2 | 10 | 10 | 10 | 10 | 10 |" in tables
    assert "| Joint Bayesian per pair | 100.0 |" in tables
