"""Scores of boxes against MOTChallenge files, and of arrays from Python."""

import json
from itertools import combinations

import numpy as np
import pytest
from trackers.eval import evaluate_mot_sequence

from harness import cli, identities, run
from reid_core import InputError, open_store, score_identities, score_retrieval, score_tracks


def walk(identity, frames, left):
    return [[frame, identity, left, 10, 20, 50] for frame in frames]


def test_a_worked_example_over_two_cameras():
    """Ann has 10 boxes in each camera, and Bob 10 in the hall. There we swap Ann's last 4 for
    Bob's number, miss Bob's last 5, and see 5 boxes of nobody."""
    truth = {"door": walk(1, range(10), 0), "hall": walk(1, range(10), 0) + walk(2, range(10), 99)}
    hall = walk(7, range(6), 0) + walk(8, range(6, 10), 0) + walk(8, range(5), 99)
    found = {"door": walk(7, range(10), 0), "hall": hall, "yard": walk(9, range(5), 0)}
    association = (16 * 16 / 20 + 4 * 4 / (20 + 9 - 4) + 5 * 5 / (10 + 9 - 5)) / 25
    assert score_tracks(found, truth) == pytest.approx(
        {
            "idf1": 100 * 2 * (16 + 5) / (30 + 30),
            "hota": 100 * np.sqrt(25 / 35 * association),
            "mota": 100 * (1 - (5 + 5 + 1) / 30),
            "boxes_found": 100 * 25 / 30,
            "boxes_right": 100 * 25 / 30,
            "boxes": 30,
            "true_boxes": 30,
        }
    )


@pytest.mark.parametrize(("shift", "found"), [(6, 100), (7, 0)])
def test_a_box_is_found_from_an_iou_of_one_half(shift, found):
    scores = score_tracks({"a": walk(1, [1], shift)}, {"a": walk(1, [1], 0)})
    assert scores["boxes_found"] == scores["idf1"] == found


@pytest.fixture
def filmed(kit, tmp_path):
    """A store of three cameras that a drawn figure crosses. The tracker missed it in the third."""
    (tmp_path / "gt").mkdir()
    (tmp_path / "tracks").mkdir()
    for name, clothes in {"door": "red", "hall": "green", "yard": "yellow"}.items():
        kit.film(tmp_path / "in" / f"{name}.mp4", lambda frame, c=clothes: [(c, 4 * frame, 40)])
        lines = [f"{frame + 1},5,{4 * frame},40,24,64,1\n" for frame in range(50)]
        (tmp_path / "gt" / f"{name}.txt").write_text("".join(lines))
        (tmp_path / "tracks" / f"{name}.txt").write_text("" if name == "yard" else "".join(lines))
    options = "--embedder", "lomo", "--tracks", tmp_path / "tracks"
    run(tmp_path / "site.zarr", tmp_path / "in", *options)
    return tmp_path / "site.zarr", tmp_path / "gt"


def tracking(store, truth):
    return json.loads(cli("evaluate", store, "--truth", truth, "--json").out)["tracking"]


def test_files_are_paired_with_videos_and_an_empty_video_counts_as_missed(filmed):
    store, truth = filmed
    scores = tracking(store, truth)
    assert scores["true_boxes"] == 150 and scores["boxes_right"] == 100
    assert scores["boxes_found"] == pytest.approx(100 * 2 / 3)
    assert open_store(store).evaluate(truth=truth)["tracking"] == scores

    (truth / "yard.txt").rename(truth / "garden.txt")
    (truth / "hall/gt").mkdir(parents=True)
    (truth / "hall.txt").rename(truth / "hall/gt/gt.txt")
    text = cli("evaluate", store, "--truth", truth).out
    assert "Scored against door.txt, hall/gt/gt.txt." in text
    assert "no file: yard.mp4" in text and "no recording: garden.txt" in text
    assert tracking(store, truth / "door.txt")["idf1"] == 100


def test_the_boxes_of_what_is_ignored_count_as_missed(filmed):
    store, truth = filmed
    for key in identities(store):
        cli("correct", store, "--ignore", f"t{key}")
    scores = tracking(store, truth)
    assert (scores["boxes"], scores["true_boxes"], scores["idf1"]) == (0, 150, 0)


def test_truth_that_cannot_be_used_is_explained(filmed, awkward_store, tmp_path):
    store, truth = filmed
    assert "no file or folder" in cli("evaluate", store, "--truth", truth / "x", code=2).err
    assert "such as door.txt" in cli("evaluate", store, "--truth", tmp_path / "in", code=2).err
    assert "no boxes to score" in cli("evaluate", awkward_store, "--truth", truth, code=2).err
    (truth / "door.txt").write_text("1,2,3\n")
    assert "door.txt: Line 1" in cli("evaluate", store, "--truth", truth, code=2).err


def test_real_videos_score_as_their_export_does_when_laid_end_to_end(videos, data, tmp_path):
    cli("export", videos, "--what", "mot", "--output", tmp_path / "mot")
    for side, folder in {"ours": tmp_path / "mot", "true": data / "nlpr_mct3/gt"}.items():
        files = sorted(folder.glob("*.txt"))
        boxes = [np.loadtxt(file, delimiter=",", usecols=range(6)) for file in files]
        for number, own in enumerate(boxes):
            own[:, 0] += 6000 * number
        lines = np.pad(np.vstack(boxes), ((0, 0), (0, 3)), constant_values=1)
        np.savetxt(tmp_path / f"{side}.txt", lines, "%d,%d,%f,%f,%f,%f,%d,%d,%d")
    peer = evaluate_mot_sequence(tmp_path / "true.txt", tmp_path / "ours.txt", ["Identity", "HOTA"])
    scores = tracking(videos, data / "nlpr_mct3/gt")
    assert scores["idf1"] == pytest.approx(100 * peer.Identity.IDF1, abs=0.01)
    assert scores["hota"] == pytest.approx(100 * peer.HOTA.HOTA, abs=0.01)


def test_one_camera_is_scored_on_all_its_pairs(crowd, store_of):
    columns = crowd(cameras=1, each=4, noise=0.6)
    store = open_store(store_of(columns))
    scores, identity = store.evaluate(), store.identities()["identity"].to_numpy()
    claimed, real = (
        {(a, b) for a, b in combinations(range(80), 2) if groups[a] == groups[b]}
        for groups in (identity, columns["label"])
    )
    assert scores["identities"]["f1"] == pytest.approx(
        200 * len(claimed & real) / (len(claimed) + len(real))
    )
    assert scores["identities"] == score_identities(identity, columns["label"])
    assert scores["baseline"]["queries"] == 80


def test_labels_that_a_method_was_given_do_not_score_its_identities(crowd, store_of):
    store = store_of(crowd(), options=("--method", "joint-bayesian"))
    assert json.loads(cli("evaluate", store, "--json").out)["identities"] is None
    text = cli("evaluate", store).out
    assert "F1" not in text and "was given the labels" in text


def test_saved_distances_score_as_the_store_does(crowd, store_of, tmp_path):
    columns = crowd(people=40, noise=0.9)
    columns["split"] = split = np.resize(["train", "query", "gallery"], 480)
    columns["label"][::7] = -1
    printed = cli("evaluate", store_of(columns), "--json", "--distances", tmp_path / "d.npy").out
    sides = {
        f"{side}_{name}": columns[name][split == side]
        for side in ("query", "gallery")
        for name in ("label", "camera")
    }
    scores = score_retrieval(np.load(tmp_path / "d.npy"), **sides)
    assert scores == pytest.approx(json.loads(printed)["retrieval"])


def test_arrays_that_cannot_be_scored_are_explained():
    with pytest.raises(InputError, match="Give 3 values"):
        score_identities([0, 0, 1], [1, 2])
    with pytest.raises(InputError, match="two boxes in one frame"):
        score_tracks({"a": walk(1, [1, 1], 0)}, {"a": walk(1, [1], 0)})
    with pytest.raises(InputError, match="no boxes"):
        score_tracks({"a": walk(1, [1], 0)}, {})
