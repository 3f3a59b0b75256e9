"""The accuracy floors, measured as the benchmark measures them."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import pytest

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def benchmark():
    return SimpleNamespace(**runpy.run_path(Path(__file__).parents[2] / "benchmarks/footage.py"))


def test_raw_video_to_identities(benchmark, data, tmp_path):
    scores = benchmark.raw_video(data, tmp_path)
    assert scores["f1"] >= 70
    assert scores["boxes found"] >= 90


def test_supplied_tracks_to_identities(benchmark, data, tmp_path):
    assert benchmark.supplied_tracks(data, tmp_path)["f1"] >= 75


def test_identities_within_one_camera(benchmark, data, tmp_path):
    scores = benchmark.pets(data, tmp_path)
    assert scores["idf1"] >= 55
    assert scores["idf1 by visit"] >= 75


def test_lomo_runs_through_ccm(benchmark, data, tmp_path):
    assert benchmark.lomo(data, tmp_path)["retrieval rank1"] > 10
