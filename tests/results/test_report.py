import json
import re
import shutil

import numpy as np
import pandas as pd
import pytest

from harness import cli, rows_of, tree
from reid_core import simulate
from reid_core.methods.window import observe
from reid_core.results.evaluation import Euclidean
from reid_core.results.report import people
from reid_core.results.report.charts import people_over_time
from reid_core.results.report.health import health, share_closed
from reid_core.results.snapshot import Snapshot


def report(store, folder, *options):
    cli("report", store, "--output", folder / "report.html", *options)
    return (folder / "report.html").read_text("utf-8")


def listed(html):
    return json.loads(re.search(r'type="application/json">(.*?)</script>', html)[1])


@pytest.fixture(scope="module")
def browser():
    if not (program := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("there is no Chromium on the PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.mark.parametrize("width", [1280, 375])
def test_the_page_works_offline_in_a_browser(width, browser, store, columns, tmp_path):
    report(store, tmp_path)
    page, requests, trouble = browser.new_page(viewport={"width": width, "height": 800}), [], []
    page.on("request", lambda request: requests.append(request.url))
    for event in ("console", "pageerror", "dialog"):
        page.on(event, lambda happened: trouble.append(happened))
    page.goto(url := (tmp_path / "report.html").as_uri())

    rows = rows_of(store)
    person = rows[rows["identity"] == rows["identity"].mode()[0]].sort_values("start")
    page.fill("#search", f"t{person['key'].iloc[1]}")
    assert page.locator(".person b").all_inner_texts() == [f"Identity {person['identity'].iloc[0]}"]
    page.click(".person summary")
    page.wait_for_selector(".detail")
    assert page.locator(".detail .visit .name").all_inner_texts() == person["camera"].tolist()
    assert page.locator(".lane").count() == person["camera"].nunique()
    assert (
        page.locator(".detail img").last.evaluate("i => i.decode().then(() => i.naturalWidth)")
        == 64
    )

    page.fill("#search", "=1+1")
    assert (
        page.inner_text("#found") == f"8 of {rows['identity'][rows['camera'] == '=1+1'].nunique()}"
    )
    page.fill("#search", "nobody")
    assert "No identity" in page.inner_text("#found")
    page.locator(".link a").first.click()
    assert page.inner_text(".person[open] b") == page.locator(".link a").first.inner_text()

    assert set(page.locator("#cameras .name").all_inner_texts()) == set(columns["camera"])
    assert page.locator("script").count() == 2
    assert page.locator("#accuracy polyline").count() == 2
    assert page.evaluate("document.documentElement.scrollWidth") == width
    assert [asked for asked in requests if not asked.startswith("data:")] == [url]
    assert not trouble


def test_the_figures_are_the_stores(store, tmp_path):
    html, rows = report(store, tmp_path), rows_of(store)
    assert f"<b>{rows['identity'].nunique()}</b><span>people" in html
    scores = json.loads(cli("evaluate", store, "--json").out)
    assert f"{scores['retrieval']['rank1']:.1f}%</b><span>rank-1" in html
    assert f"{scores['identities']['f1']:.1f}%</b><span>F1" in html
    assert str(store.parent) not in html
    data = listed(html)
    site = Snapshot(store)
    seen = site.observations(rows := rows.sort_values(["identity", "start"]))
    points, later = site.scorer.points(seen), np.arange(1, len(seen))
    steps = -site.scorer.log_odds(points, later - 1, points, later)
    weakest = np.where(np.diff(rows["identity"]) == 0, steps, -np.inf).argmax()
    keys = [f"t{key}" for key in rows["key"].iloc[weakest : weakest + 2]]
    assert [data["visits"]["key"][end] for end in data["links"][0][:2]] == keys


def test_a_large_site_is_cut_short_and_says_so(store, tmp_path, monkeypatch):
    for name, value in {"IDENTITIES": 20, "VISITS_EACH": 3, "PICTURE_BYTES": 60_000}.items():
        monkeypatch.setattr(people, name, value)
    html = report(store, tmp_path)
    data = listed(html)
    assert len(data["identities"]) == 20
    assert len(data["visits"]["key"]) <= 20 * 3
    assert sum(map(len, data["visits"]["picture"])) <= 60_000 * 4 / 3 + 100
    assert all(data["visits"]["picture"][end] for link in data["links"] for end in link[:2])
    assert "This page lists 20 of" in html
    assert f"pictures for {data['pictures']} of" in html


def test_a_period_leaves_the_rest_out(store, columns, tmp_path):
    html = report(store, tmp_path, "--until", columns["start"][50])
    assert len(listed(html)["visits"]["key"]) == 50
    assert f"outside the period: {len(columns['start']) - 50}" in html
    assert "No tracklet" in report(store, tmp_path, "--since", "2040-01-01")


def test_a_camera_that_matches_nothing_is_pointed_out(store_of, tmp_path):
    site = simulate(people=200, cameras=5)
    broken = site["camera"] == "cam3"
    site["features"][broken] = np.random.default_rng(0).standard_normal((broken.sum(), 128))
    snapshot = Snapshot(store := store_of(site))
    table = health(snapshot, snapshot.rows)
    assert table["camera"][table["fault"] != ""].tolist() == ["cam3"]
    assert re.search(r'notice warning">\s*Camera <b>.*cam3', report(store, tmp_path))


def test_closure_agrees_with_its_definition():
    rng = np.random.default_rng(0)
    identity, camera = np.repeat(np.arange(15), 4), np.tile(np.arange(4), 15)
    features = rng.standard_normal((15, 8))[identity] + 0.8 * rng.standard_normal((60, 8))
    features = (features / np.linalg.norm(features, axis=1, keepdims=True)).astype(np.float32)
    rows = pd.DataFrame({"camera": camera.astype(str), "start": 0.0, "end": 0.0, "clock": ""})

    def nearest(row, allowed):
        return max(np.flatnonzero(allowed), key=lambda other: features[row] @ features[other])

    def closes(a):
        b = nearest(a, camera != camera[a])
        c = nearest(a, (camera != camera[a]) & (camera != camera[b]))
        return identity[nearest(b, camera == camera[c])] == identity[c]

    expected = np.reshape([closes(a) for a in range(60)], (15, 4)).mean(axis=0)
    found = share_closed(observe(features, rows), pd.Series(identity), Euclidean(None))
    assert found.tolist() == pytest.approx(expected)


def test_people_count_in_every_interval_they_span():
    times = {"start": [0.0, 5, 12, 700], "end": [25.0, 6, 14, 701]}
    chart = people_over_time(
        pd.DataFrame({"identity": [1, 1, 2, 3], "dated": False, **times}), "UTC"
    )
    counts = {time: count for _, _, time, count in chart["bars"]}
    assert counts == {"0:00:00": 1, "0:00:10": 2, "0:00:20": 1, "0:11:40": 1}


@pytest.mark.parametrize(
    ("change", "options", "says"),
    [
        (lambda s: {n: s[n] for n in ("features", "camera")}, (), "have no times"),
        (lambda s: s | {"clock": s["camera"]}, (), "No times compare"),
        (lambda s: s | {"camera": np.zeros(len(s["camera"]))}, (), "no network to draw"),
        (lambda s: {name: values[:1] for name, values in s.items()}, (), "No two tracklets"),
        (lambda s: s, ("--method", "ccm"), "Consistent"),
        (lambda s: s, ("--method", "joint-bayesian"), "method joint-bayesian"),
    ],
)
def test_every_kind_of_store_has_a_report(change, options, says, store_of, tmp_path):
    html = report(store_of(change(simulate(people=40, cameras=3)), options=options), tmp_path)
    assert says in html
    assert not re.search(r"\bnan\b", html, re.IGNORECASE)


def test_the_demo_can_run_twice_and_spares_other_files(tmp_path):
    cli("demo", "--folder", tmp_path / "demo", "--in-process")
    first = (tmp_path / "demo" / "report.html").read_text("utf-8")
    assert all(listed(first)["visits"]["picture"])
    assert "Nothing new" in cli("demo", "--folder", tmp_path / "demo", "--in-process").out
    assert (tmp_path / "demo" / "report.html").read_text("utf-8") == first

    (tmp_path / "report.html").write_text("mine")
    before = tree(tmp_path)
    assert "--folder" in cli("demo", "--folder", tmp_path, code=2).err
    assert tree(tmp_path) == before
