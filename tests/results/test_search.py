import json
import runpy
from pathlib import Path

import numpy as np
import onnx.parser
import pytest
from PIL import Image

from harness import ROOT, cli, rows_of, run
from reid_core import InputError, open_store, simulate
from reid_core.algorithms.retrieval import bytewise, gallery
from reid_core.algorithms.retrieval.index import Index
from reid_core.results.snapshot import Snapshot


def answer(store, *options):
    return json.loads(cli("search", store, *options, "--json").out)


def scored_in_full(store, count):
    """Each tracklet's best keys and their distances, from every pair."""
    site = Snapshot(store)
    seen = site.observations(site.rows)
    if site.settings.method == "adaptive":
        points, (i, j) = site.scorer.points(seen), np.indices((len(seen),) * 2)
        distances = -site.scorer.log_odds(points, i.ravel(), points, j.ravel()).reshape(i.shape)
    else:
        distances = site.scorer.distances(seen, seen)(slice(0, len(seen)))
    np.fill_diagonal(distances, np.inf)
    keys = np.array([f"t{key}" for key in site.rows["key"]])
    return keys, keys[distances.argsort(axis=1)[:, :count]], np.sort(distances)[:, :count]


def test_the_model_of_byte_products_is_built_from_its_source():
    stored = onnx.load(Path(bytewise.__file__).with_suffix(".onnx"))
    assert stored == onnx.parser.parse_model(bytewise.MODEL)


@pytest.mark.parametrize(("rows", "queries", "width"), [(9000, 301, 37), (65, 7, 2), (5, 1, 256)])
def test_a_shortlist_holds_the_largest_products(rows, queries, width):
    rng = np.random.default_rng(rows)
    vectors = (rng.standard_normal((rows, width)) * rng.random(width) + 3).astype(np.float32)
    asked = rng.standard_normal((queries, width), np.float32)
    index, chosen = (
        Index(vectors),
        np.sort(rng.integers(rows + 1, size=(queries, 2))),
    )
    for spans in (None, chosen):
        found = index.nearest(asked, 20, spans)
        for number, (query, shortlist) in enumerate(zip(asked, found, strict=True)):
            first, stop = (0, rows) if spans is None else spans[number]
            best = first + np.argsort(-(vectors[first:stop] @ query))
            assert len({*shortlist} - {-1}) == min(20, stop - first)
            assert {*best[:10]} <= {*shortlist} - {-1} <= {*best[:40]}


@pytest.mark.parametrize("exhaustive", [10**9, 0])
def test_search_ranks_as_the_model_does(exhaustive, store, monkeypatch):
    monkeypatch.setattr(gallery, "EXHAUSTIVE", exhaustive)
    keys, best, distances = scored_in_full(store, 5)
    found = open_store(store).search(keys, top=5)
    assert found["query"].tolist() == np.repeat(range(len(keys)), 5).tolist()
    assert np.mean(found["key"] == best.ravel()) > 0.99
    assert np.mean(np.abs(found["distance"] - distances.ravel()) < 0.01) > 0.99


def test_a_stranger_has_no_likely_match_and_a_visitor_has(store_of):
    site = simulate(people=400, cameras=5, look_alikes=0, seen_once=0)
    first = np.unique(site["label"], return_index=True)[1]
    held = (site["label"] < 60) | np.isin(np.arange(len(site["label"])), first[60:120])
    opened = open_store(store_of({name: values[~held] for name, values in site.items()}))
    asked = first[:120]
    found = opened.search(
        features=site["features"][asked], camera=site["camera"][asked], at=site["end"][asked], top=1
    )
    right = site["label"][found["tracklet"].astype(int)] == site["label"][asked]
    assert found["likely"][:60].mean() <= 0.1
    assert (found["likely"] & right)[60:].mean() >= 0.7


def test_someone_seen_very_often_is_found(store_of):
    site = simulate(people=300, cameras=4, staff=3)
    regular = site["label"] == site["label"].max()
    twice = {name: np.concatenate([values, values[regular]]) for name, values in site.items()}
    twice["tracklet"] = np.arange(len(twice["label"]))
    twice["features"][len(regular) :] += np.random.default_rng(0).normal(
        0, 0.03, (regular.sum(), 128)
    )
    for name in ("start", "end"):
        twice[name][len(regular) :] += np.timedelta64(20, "s")
    assert open_store(store_of(twice)).search(np.flatnonzero(regular), top=1)["likely"].mean() > 0.9


def test_the_command_gives_its_verdict(store):
    rows = rows_of(store)
    sizes = rows.groupby("identity")["key"].transform("size")
    often = rows[sizes > 3].nlargest(1, "confidence").iloc[0]
    found = answer(store, "--tracklet", f"t{often['key']}", "--top", 3)
    assert (found["verdict"], found["query"]["camera"]) == ("likely match", often["camera"])
    assert [match["identity"] for match in found["matches"]] == [often["identity"]] * 3
    assert "Likely match" in cli("search", store, "--tracklet", f"t{often['key']}").out

    once = rows[sizes == 1].nlargest(1, "confidence").iloc[0]
    assert answer(store, "--tracklet", once["tracklet"])["verdict"] == "no likely match"
    assert "No likely match" in cli("search", store, "--tracklet", once["tracklet"]).out


@pytest.mark.parametrize("method", ["ccm", "joint-bayesian"])
def test_the_papers_methods_rank_without_probabilities(method, store_of):
    site = simulate(people=40, cameras=3)
    store = store_of(site, options=("--method", method))
    _, best, _ = scored_in_full(store, 10)
    found = answer(store, "--tracklet", "t1")
    assert [match["key"] for match in found["matches"]] == best[0].tolist()
    assert found["verdict"] is found["matches"][0]["probability"] is None
    assert "has no probabilities" in cli("search", store, "--tracklet", "t1").out
    assert open_store(store).search(features=site["features"][4])["tracklet"][0] == "4"


def test_a_query_row_searches_the_gallery_rows(store_of):
    site = simulate(people=60, cameras=3)
    site["split"] = np.array(["train", "gallery", "query"])[site["tracklet"] % 3]
    found = open_store(store_of(site)).search([2, 0], top=1000)
    splits = site["split"][found["tracklet"].astype(int)]
    assert set(splits[found["query"] == 0]) == {"gallery"}
    assert sum(found["query"] == 1) == len(site["split"]) - 1
    assert found["identity"].isna().tolist() == (splits != "train").tolist()


def test_a_repeated_id_names_its_candidates(store_of):
    table = {
        "camera": np.array(["a", "b"]),
        "tracklet": np.array([7, 7]),
        "start": np.array([5, 90]),
    }
    store = store_of({"features": np.eye(2), **table})
    refusal = cli("search", store, "--tracklet", 7, code=2).err
    assert "t1 (a, 0:00:05, 0.npz); t2 (b, 0:01:30, 0.npz)" in refusal
    assert answer(store, "--tracklet", 7, "--camera", "b")["query"]["key"] == "t2"
    assert answer(store, "--tracklet", 7, "--at", 5)["query"]["key"] == "t1"
    assert "not seen there" in cli("search", store, "--tracklet", "t1", "--camera", "b", code=2).err


def test_a_camera_tells_an_id_from_a_key_that_is_spelt_alike(store_of):
    store = store_of({"features": np.eye(2), "camera": ["a", "b"], "tracklet": ["t0", "t1"]})
    assert answer(store, "--tracklet", "t1")["query"]["key"] == "t1"
    assert answer(store, "--tracklet", "t1", "--camera", "b")["query"]["key"] == "t2"


def test_a_lone_tracklet_matches_nothing(store_of):
    found = answer(store_of({"features": np.ones((1, 4)), "camera": [1]}), "--tracklet", "t1")
    assert (found["verdict"], found["matches"]) == ("no likely match", [])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ([], "either --tracklet"),
        (["--tracklet", "t999999"], "no tracklet t999999"),
        (["--tracklet", "t1", "--camera", "roof"], "no camera roof"),
        (["--tracklet", "t1", "--at", "noon"], "--at"),
        (["--image", "person.jpg"], "ready-made features"),
    ],
)
def test_mistakes_are_explained(options, message, store):
    assert message in cli("search", store, *options, code=2).err


def test_features_must_fit_the_store(store):
    with pytest.raises(InputError, match="3 dimensions, and the store's have 128"):
        open_store(store).search(features=[1, 2, 3])
    with pytest.raises(InputError, match="one for each of 2"):
        open_store(store).search(features=np.ones((2, 128)), at=[1, 2, 3])


def test_an_image_finds_its_own_crops(columns, tmp_path):
    for row in range(24):
        (folder := tmp_path / "crops" / f"camera{row % 2}" / str(row)).mkdir(parents=True)
        (folder / "1.jpg").write_bytes(columns["thumbnail"][row])
    run(store := tmp_path / "site.zarr", tmp_path / "crops", "--embedder", "lomo")
    Image.open(tmp_path / "crops/camera1/5/1.jpg").resize((96, 192)).save(tmp_path / "who.png")
    found = answer(store, "--image", tmp_path / "who.png", "--camera", "camera1")
    assert found["matches"][0]["tracklet"] == "5"
    assert "no such image" in cli("search", store, "--image", tmp_path / "none.png", code=2).err


@pytest.mark.slow
def test_absent_people_on_market(data):
    absent = runpy.run_path(ROOT / "benchmarks" / "search.py")["absent"]
    rates = absent(str(data / "market1501" / "new_site.npz"))
    assert rates["absent_and_no_likely_match"] >= 90
    assert min(rates["present_and_found"], rates["only_in_other_cameras_and_found"]) >= 70
