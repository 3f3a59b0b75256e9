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
from reid_core.results import originals
from reid_core.results.exports import video as exported
from reid_core.results.snapshot import Snapshot
from reid_core.vision import detection, sections
from reid_core.vision.decoding import decode
from reid_core.vision.excerpts import frames_around
from reid_core.vision.packets import Demuxer
from reid_core.vision.places import marks_in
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


def long_film(path):
    """Half a minute at an uneven rate, with B-frames that reach across its key frames."""
    times = np.cumsum(np.random.default_rng(0).choice([80, 100, 140], 300)).tolist()
    encoding = {"x264-params": "keyint=15:scenecut=0:bframes=3:b-adapt=0:open-gop=1"}
    return film(path, lambda n: [("red", n, 40)], 300, rate=10, times=times, encoding=encoding)


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "restarted.ts"])
def test_an_excerpt_has_the_frames_that_decoding_everything_gives(name, tmp_path, monkeypatch):
    monkeypatch.setattr(sections, "_SHORTEST_SECONDS", 8)
    path = long_film(tmp_path / name)
    if name == "restarted.ts":
        path.write_bytes(2 * path.read_bytes())

    def described(frames):
        return {
            each.number: (round(each.time, 6), each.grey((80, 40)).tobytes()) for each in frames
        }

    with path.open("rb") as file:
        every, marks = described(decode(file)), marks_in(sections.divide(file))
        cut, late = marks[0].number, marks[-1].number
        ranges = [(3, 5), (cut - 2, cut + 2), (cut + 4, cut + 5), (late, late), (late + 40, 999)]
        wanted = {n for n in every for first, last in ranges if first <= n <= last}
        for known in (marks, []):
            found = described(frames_around(file, ranges, known))
            assert wanted <= found.keys()
            assert found.items() <= every.items()
            assert len(found) < len(every)


def test_a_late_clip_is_read_from_nearby_and_is_the_same(tmp_path, monkeypatch):
    monkeypatch.setattr(sections, "_SHORTEST_SECONDS", 4)
    video, tracks = long_film(tmp_path / "hall.mp4"), tmp_path / "hall.txt"
    tracks.write_text("".join(f"{n + 1},1,{n},40,24,64,1,-1,-1,-1\n" for n in range(270, 290, 3)))
    run(store := tmp_path / "s", video, "--tracks", tracks, "--embedder", "lomo")
    packets, demux = [], Demuxer._packets
    monkeypatch.setattr(Demuxer, "_packets", lambda it: (packets.append(p) or p for p in demux(it)))

    def clip():
        packets.clear()
        shots, snapshot = [], Snapshot(store)
        monkeypatch.setattr(exported, "encode", lambda given, _: shots.extend(given))
        exported.write_clip(snapshot, snapshot.rows, io.BytesIO())
        return [(round(shot.time, 6), hash(shot.picture.tobytes())) for shot in shots]

    sought = clip()
    assert len(sought) == 19
    assert len(packets) < 100
    monkeypatch.setattr(originals, "read_marks", lambda text: [])
    assert clip() == sought
    assert len(packets) > 290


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
