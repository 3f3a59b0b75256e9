"""Exported video and searches by picture, on drawn scenes in which every box is known."""

import io
import json

import av
import numpy as np
import pytest
from PIL import Image

from fixtures.footage import BlobDetector, draw, film
from harness import cli, rows_of, run
from reid_core import open_store
from reid_core.vision import detection
from reid_core.vision.excerpts import frames_around
from reid_core.vision.stills import find_people

FRAMES = 40


def hall(frame):
    """Red passes from frame 10 to 29. Green is there throughout, and yellow has no track."""
    red = [("red", 20 + 4 * frame, 30)] if 10 <= frame < 30 else []
    return [*red, ("green", 200 + frame, 40), ("yellow", 280, 70)]


def door(frame):
    return [("red", 250 - 4 * frame, 50)] if frame >= 25 else []


def make_site(folder):
    (folder / "tracks").mkdir()
    for camera, scene, start in (("hall", hall, "09-00-00"), ("door", door, "09-00-10")):
        film(folder / "in" / camera / f"2026-01-05_{start}.mp4", scene, FRAMES)
        lines = [
            f"{frame + 1},{len(who)},{left},{top},24,64,1,-1,-1,-1\n"
            for frame in [*range(0, FRAMES, 5), 29, 39]  # The rest are interpolated.
            for who, left, top in scene(frame)
            if who != "yellow"
        ]
        (folder / "tracks" / f"{camera}.txt").write_text("".join(lines))
    run(store := folder / "s", folder / "in", "--tracks", folder / "tracks", "--embedder", "lomo")
    return store


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    """The store, and red's identity."""
    store = make_site(tmp_path_factory.mktemp("scene"))
    red = rows_of(store).query("tracklet == '3'")
    open_store(store).correct(same=tuple(f"t{key}" for key in red["key"]))
    return store, rows_of(store).query("tracklet == '3'")["identity"].iloc[0]


def frames_of(path):
    with av.open(str(path)) as file:
        return [(f.time, f.to_ndarray(format="rgb24").astype(int)) for f in file.decode(video=0)]


def sharp(picture, people):
    """Who still has the edge between their two garments."""

    def step(image, left, top):
        above, below = (image[top + row, left + 8 : left + 16].mean(axis=0) for row in (29, 35))
        return np.abs(above - below).max()

    drawn = draw(people).astype(int)
    return {who for who, *at in people if step(picture, *at) > 0.8 * step(drawn, *at)}


@pytest.mark.parametrize("options", [[], ["--no-blur"]])
def test_a_journey_is_one_clip_that_shows_nobody_else(scene, options, tmp_path):
    (store, red), clip = scene, tmp_path / "journey.mp4"
    printed = cli("export", store, "--what", "video", "--identity", red, "-o", clip, *options).out
    expected = [*map(hall, range(10, 30)), *map(door, range(25, 40))]
    assert f"{len(expected)} frames" in printed
    times, pictures = zip(*frames_of(clip), strict=True)
    assert np.diff(times) == pytest.approx(1 / 25)
    for picture, people in zip(pictures, expected, strict=True):
        assert sharp(picture, people) == ({who for who, *_ in people} if options else {"red"})
    assert clip.stat().st_mode & 0o007 == 0


def test_a_folder_gets_each_whole_recording_with_a_box_on_every_tracklet(scene, tmp_path):
    cli("export", scene[0], "--what", "video", "--output", tmp_path)
    assert {path.name for path in tmp_path.iterdir()} == {"hall.mp4", "door.mp4"}
    frames = frames_of(tmp_path / "hall.mp4")
    assert len(frames) == FRAMES
    for number, (_, picture) in enumerate(frames):
        added = np.abs(picture - draw(hall(number))).max(axis=2) > 80
        people = hall(number)
        labelled = {who for who, x, y in people if added[y - 10 : y - 2, x : x + 8].mean() > 0.3}
        assert labelled == {who for who, *_ in people} - {"yellow"}


def test_other_footage_under_the_old_name_is_never_shown(tmp_path):
    store, options = make_site(tmp_path), ("--what", "video", "-o", tmp_path / "out.mp4")
    film(video := next((tmp_path / "in" / "door").iterdir()), hall, FRAMES)
    assert "has changed since" in cli("export", store, *options, code=2).err
    video.unlink()
    assert "is gone" in cli("export", store, *options, code=2).err
    assert not (tmp_path / "out.mp4").exists()
    cli("export", store, *options, "--camera", "hall")


@pytest.mark.parametrize("ending", [".mp4", ".ts"])
def test_an_excerpt_has_the_frames_that_decoding_everything_gives(ending, tmp_path):
    with av.open(str(path := tmp_path / f"clip{ending}"), "w") as file:
        options = {
            "preset": "ultrafast",
            "x264-params": "keyint=30:scenecut=0:bframes=3:open-gop=1",
        }
        stream = file.add_stream("libx264", 25, options, width=64, height=64)
        for number in range(240):
            picture = np.full((64, 64, 3), number % 20 * 12, np.uint8)
            file.mux(stream.encode(av.VideoFrame.from_ndarray(picture, "rgb24")))
        file.mux(stream.encode())
    with open(path, "rb") as file:
        frames = frames_around(file, [(58, 61), (150, 150)])
        greys = {frame.number: frame.picture((4, 4)).mean() for frame in frames}
    assert {58, 59, 60, 61, 150} <= greys.keys()
    assert len(greys) < 200
    assert np.allclose([*greys.values()], (np.array([*greys]) - 1) % 20 * 12, atol=5)


def test_tables_have_no_video(store, tmp_path):
    refusal = cli("export", store, "--what", "video", "-o", tmp_path, code=2).err
    assert "do not come from videos" in refusal


def test_a_whole_frame_is_searched_person_by_person(scene, blobs, monkeypatch, tmp_path):
    monkeypatch.setattr(detection, "Detector", BlobDetector)
    people = [("green", 40, 60), ("red", 150, 20)]
    Image.fromarray(draw(people)).save(frame := tmp_path / "frame.png")
    found = json.loads(cli("search", scene[0], "--image", frame, "--top", 1, "--json").out)
    assert [each["box"] for each in found["people"]] == [[40, 60, 24, 64], [150, 20, 24, 64]]
    assert [(m["person"], m["tracklet"]) for m in found["matches"]] == [(1, "5"), (2, "3")]
    second = open_store(scene[0]).look_up(image=frame.read_bytes(), person=2, top=1)
    assert second["people"] == found["people"][1:]
    assert [(m["person"], m["tracklet"]) for m in second["matches"]] == [(2, "3")]
    assert "Person 2, at left 150" in cli("search", scene[0], "--image", frame).out
    assert "shows 2" in cli("search", scene[0], "--image", frame, "--person", 3, code=2).err

    Image.fromarray(draw([])).save(frame)
    assert "Nobody was found" in cli("search", scene[0], "--image", frame).out


def test_small_people_are_found_in_a_large_frame_and_nobody_twice(blobs):
    frame = Image.new("RGB", (2560, 1280))
    people = [[300, 200, 540, 840], [1270, 610, 1294, 674], [2536, 1216, 2560, 1280]]
    for box in people:
        frame.paste("white", box)
    found = find_people(frame, BlobDetector(None), confidence=0.5)
    assert np.allclose(sorted(found.tolist()), people, atol=8)


@pytest.mark.parametrize("grey", [0, 128, 255])
def test_a_grey_picture_matches_nobody(scene, grey):
    Image.new("RGB", (64, 128), (grey,) * 3).save(picture := io.BytesIO(), "PNG")
    found = open_store(scene[0]).look_up(image=picture.getvalue())
    assert found["verdict"] == "no likely match"
    assert {match["probability"] for match in found["matches"]} == {0}
