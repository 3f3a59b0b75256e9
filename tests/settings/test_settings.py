import runpy

import pytest

from harness import ROOT
from reid_core._support.errors import InputError
from reid_core.settings.loading import fields, overrides, resolve


def test_set_beats_the_environment_beats_the_file_beats_the_store(tmp_path, monkeypatch):
    (config := tmp_path / "site.toml").write_text(
        "horizon_hours = 1\nworkers = 1\n[ccm]\ntheta = 2"
    )
    monkeypatch.setenv("REIDNET_WORKERS", "2")
    monkeypatch.setenv("REIDNET_CCM__THETA", "3")
    stored = {"horizon_hours": 9, "timezone": "Asia/Tokyo"}
    settings = resolve(stored, overrides(config, ["workers=3"]))
    assert (settings.timezone, settings.horizon_hours) == ("Asia/Tokyo", 1)
    assert (settings.ccm.theta, settings.workers) == (3, 3)


@pytest.mark.parametrize(
    ("assignment", "message"),
    [
        ("horizon_hour=3", "Did you mean horizon_hours"),
        ("theta=2", "Did you mean ccm.theta"),
        ("cmm.theta=2", "Did you mean ccm.theta"),
        ("ccm.thetta=2", "Did you mean ccm.theta"),
        ("horizon_hours=-1", "horizon_hours = -1"),
        ("horizon_hours=nan", "finite"),
        ("retention_days=true", "retention_days takes a number"),
        ("ccm.theta=true", "ccm.theta takes a number"),
        ("timezone=Paris", "Europe/Paris"),
        ("method=best", "'adaptive', 'ccm' or 'joint-bayesian'"),
        ("workers", "KEY=VALUE"),
    ],
)
def test_a_mistake_is_named(assignment, message):
    with pytest.raises(InputError, match=message):
        overrides(assignments=[assignment])


def test_a_misspelt_variable_is_named(monkeypatch):
    monkeypatch.setenv("REIDNET_TIMEZOME", "UTC")
    with pytest.raises(InputError, match="Did you mean timezone"):
        overrides()


def test_a_file_from_windows_with_a_path_beside_it(tmp_path):
    (tmp_path / "net.onnx").touch()
    (config := tmp_path / "site.toml").write_bytes(
        b"\xef\xbb\xbf[embedder]\r\nmodel = 'net.onnx'\r\n"
    )
    assert overrides(config) == {"embedder": {"model": str(tmp_path / "net.onnx")}}


def test_an_empty_value_unsets():
    assert (
        resolve({"retention_days": 3}, overrides(None, ["retention_days="])).retention_days is None
    )


def test_every_setting_is_described():
    assert [name for name, field in fields() if not field.description] == []


def test_the_settings_page_is_current():
    script = runpy.run_path(str(ROOT / "docs" / "settings.py"))
    assert script["PAGE"].read_text("utf-8") == script["page"]()
