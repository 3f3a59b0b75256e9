"""The accuracy floors on real footage, measured as the benchmark measures them."""

import footage
import pytest

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("detector", footage.DETECTORS)
@pytest.mark.parametrize("name", ["tud_stadtmitte", "pets_wide"])
def test_people_who_are_still_or_small_are_found(data, tmp_path, name, detector):
    assert footage.raw_video(data, tmp_path, name, detector)["Boxes found"] >= 85


@pytest.mark.parametrize(
    ("name", "idf1", "people"),
    [("epfl_terrace", 77, range(8, 12)), ("nlpr_mct3", 76, range(12, 18))],
)
def test_the_default_detector_is_within_two_of_the_floors(data, tmp_path, name, idf1, people):
    figures = footage.raw_video(data, tmp_path, name, "NanoDet")
    assert figures["IDF1"] >= idf1
    assert figures["People"] in people


def test_supplied_tracks_to_identities(data, tmp_path):
    assert footage.supplied_tracks(data, tmp_path)["F1"] >= 75


def test_lomo_runs_through_ccm(data, tmp_path):
    assert footage.lomo(data, tmp_path)["retrieval rank1"] > 10
