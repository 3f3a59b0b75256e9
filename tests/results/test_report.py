import json
import re
from html import unescape

import numpy as np
import pandas as pd
import pytest

from harness import cli, rows_of, tree
from reid_core import open_store, simulate
from reid_core.methods.window import observe
from reid_core.results.evaluation import Euclidean
from reid_core.results.report import embedded, records
from reid_core.results.report.charts import people_over_time
from reid_core.results.report.health import health, share_closed
from reid_core.results.snapshot import Snapshot
from reid_core.store import groups, parts


def report(store, folder, *options):
    cli("report", store, "--output", folder / "report.html", *options)
    return (folder / "report.html").read_text("utf-8")


def listed(html):
    return json.loads(re.search(r'type="application/json">(.*?)</script>', html)[1])["data"]


def visits_in(data):
    return [visit for person in data["people"] for visit in person["visits"]]


def test_the_figures_are_the_stores(store, tmp_path):
    html, rows = report(store, tmp_path), rows_of(store)
    assert f"<b>{rows['identity'].nunique()}</b><span>people" in html
    scores = json.loads(cli("evaluate", store, "--json").out)
    assert f"{scores['retrieval']['rank1']:.1f}%</b><span>rank-1" in html
    assert f"{scores['identities']['f1']:.1f}%</b><span>F1" in html
    assert str(store.parent) not in html
    assert html.index("the busiest") < html.index("Every route") < html.index("Rank-1")

    opened = open_store(store)
    table = re.search(r'aria-label="Routes">(.*?)</table>', html, re.DOTALL)[1]
    routes = re.findall(r'"name">(.*?)</span>.*?"name">(.*?)</span>.*?>(\d+)<', table, re.DOTALL)
    exported = opened.transitions()[["from_camera", "to_camera", "count"]].astype(str)
    assert sorted([*map(unescape, route)] for route in routes) == sorted(
        exported.to_numpy().tolist()
    )

    people = pd.DataFrame(listed(html)["people"])
    assert people["stay"].tolist() == pytest.approx(opened.people()["seconds"].tolist(), abs=0.01)
    assert people["last"].tolist() == opened.people()["last"].dt.strftime("%F %T").tolist()
    asked = [[side["visits"][0]["key"] for side in q["sides"]] for q in listed(html)["questions"]]
    assert asked == opened.questions()[["first", "second"]][:12].to_numpy().tolist()


def test_a_large_site_is_cut_short_by_whole_people(store, tmp_path, monkeypatch):
    for name, value in {"TRACKLETS": 100, "QUESTIONS": 1, "PICTURE_BYTES": 80_000}.items():
        monkeypatch.setattr(embedded, name, value)
    data, sizes = listed(report(store, tmp_path)), rows_of(store)["identity"].value_counts()
    assert 80 < len(visits_in(data)) <= 100
    assert all(len(person["visits"]) == sizes[person["identity"]] for person in data["people"])
    assert data["identities"] == len(sizes)
    assert 70_000 < sum(map(len, data["pictures"].values())) <= 80_000
    assert all(visit["key"] in data["pictures"] for visit in records.visits_in(data["questions"]))


def test_thumbnails_are_read_across_chunks(columns, store_of, monkeypatch):
    monkeypatch.setattr(groups, "_CHUNK_BYTES", 5000)
    snapshot = Snapshot(store_of({name: values[:40] for name, values in columns.items()}))
    pieces = parts.locate(snapshot.array_store, rows := snapshot.rows[::-1])
    whole = [jpeg.tobytes() for jpeg in parts.gather_ragged(pieces, "thumbnails")]
    assert snapshot.thumbnails(rows) == whole
    assert all(jpeg.endswith(b"\xff\xd9") for jpeg in whole)


def test_a_period_leaves_the_rest_out(store, columns, tmp_path):
    html = report(store, tmp_path, "--until", columns["start"][50])
    assert len(visits_in(listed(html))) == 50
    assert listed(html)["pictures"].keys() == {visit["key"] for visit in visits_in(listed(html))}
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
    assert chart["busiest"] == (2, "0:00:10")


@pytest.mark.parametrize(
    ("change", "options", "says"),
    [
        (lambda s: {n: s[n] for n in ("features", "camera")}, (), "have no times"),
        (lambda s: s | {"clock": s["camera"]}, (), "No times compare"),
        (lambda s: s | {"camera": np.zeros(len(s["camera"]))}, (), "no network to draw"),
        (lambda s: {name: values[:1] for name, values in s.items()}, (), "<b>1</b><span>tracklet,"),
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
    assert len(listed(first)["pictures"]) == len(visits_in(listed(first)))
    assert "Nothing new" in cli("demo", "--folder", tmp_path / "demo", "--in-process").out
    assert (tmp_path / "demo" / "report.html").read_text("utf-8") == first

    (tmp_path / "report.html").write_text("mine")
    before = tree(tmp_path)
    assert "--folder" in cli("demo", "--folder", tmp_path, code=2).err
    assert tree(tmp_path) == before
