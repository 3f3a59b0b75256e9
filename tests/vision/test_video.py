import tracemalloc

import numpy as np
import pytest
from onnx.helper import make_node

from fixtures.footage import draw, walker
from harness import rows_of, run
from reid_core._support.errors import InputError
from reid_core.readers.discovery import find_sources
from reid_core.readers.reading import read
from reid_core.readers.tracks.reading import read_tracks
from reid_core.readers.videos import Video
from reid_core.settings import Settings
from reid_core.vision.embedders import lomo


def swap(n):
    """Green takes over exactly where red was heading, while yellow walks past below."""
    return [("red" if n < 48 else "green", 10 + 2 * n, 10), ("yellow", 280 - 2 * n, 90)]


def write_tracks(path, scene, frames):
    path.parent.mkdir(parents=True, exist_ok=True)
    boxes = [(n, k, x, y) for n in range(frames) for k, (_, x, y) in enumerate(scene(n), 7)]
    path.write_text("".join(f"{n + 1},{k},{x},{y},24,64,1,-1,-1,-1\n" for n, k, x, y in boxes))
    return str(path.parent)


def test_a_walker_becomes_one_tracklet_with_a_box_in_every_frame(tmp_path, kit, blobs):
    kit.film(tmp_path / "door/19700101_000100.mp4", walker, frames=49)
    [table] = kit.read(tmp_path)
    row = table.rows.iloc[0]
    assert (len(table), row["camera"], row["clock"], row["dated"]) == (1, "door", "", True)
    assert (row["start"], row["end"]) == pytest.approx((60, 60 + 48 / 25))
    expected = [[n + 1, 10 + 3 * n, 40, 24, 64] for n in range(49)]
    np.testing.assert_allclose(table.boxes[0], expected, atol=1.5)
    assert blobs.calls == 11


def test_times_are_the_frames_own(tmp_path, kit):
    times = [5000 + 40 * n + 3000 * (n >= 10) for n in range(20)]
    kit.film(tmp_path / "a.mkv", walker, frames=20, times=times)
    [table] = kit.read(tmp_path, footage={"tracks": write_tracks(tmp_path / "a.txt", walker, 20)})
    assert table.rows.loc[0, ["start", "end"]].tolist() == pytest.approx([0, 3.76])


@pytest.mark.parametrize(
    ("name", "rotation"), [("a.h264", 0), ("a.ts", 0), ("a.avi", 0), ("a.mov", 90)]
)
def test_other_containers_and_turned_cameras(tmp_path, kit, blobs, name, rotation):
    [table] = kit.read(kit.film(tmp_path / name, walker, frames=25, rotation=rotation))
    assert table.rows["end"].tolist() == pytest.approx([0.96])
    np.testing.assert_allclose(table.boxes[0][0], [1, 10, 40, 24, 64], atol=1.5)


def test_the_detector_sees_true_shapes_and_boxes_stay_in_stored_pixels(tmp_path, kit, blobs):
    [table] = kit.read(kit.film(tmp_path / "a.mp4", walker, frames=25, pixel_aspect=2))
    np.testing.assert_allclose(table.boxes[0][0], [1, 5, 40, 12, 64], atol=1.5)
    assert blobs.widths == pytest.approx([24] * len(blobs.widths), abs=3)


def test_recordings_without_a_start_have_clocks_of_their_own(tmp_path, kit, blobs):
    kit.film(tmp_path / "door/a.mp4", walker, frames=20)
    kit.film(tmp_path / "door/b.mp4", walker, frames=21)
    first, second = (table.rows.iloc[0] for table in kit.read(tmp_path))
    assert len({"", first["clock"], second["clock"]}) == 3
    assert (first["start"], first["dated"]) == (0, False)


def test_a_track_is_cut_where_it_changes_person(tmp_path, kit, blobs):
    kit.film(tmp_path / "a.mp4", swap, frames=100)
    [table] = kit.read(tmp_path)
    assert len(table) == 3
    assert table.rows["start"].iloc[-1] == pytest.approx(48 / 25, abs=0.4)
    assert len(kit.read(tmp_path, footage={"split": False})[0]) == 2


def test_supplied_tracks_stay_as_given_unless_the_user_asks(tmp_path, kit):
    def scene(n):
        return [*swap(n), ("green", -10, 120)]

    kit.film(tmp_path / "a.mp4", scene, frames=100)
    footage = {"tracks": write_tracks(tmp_path / "tracks/a.txt", scene, 100)}
    [table] = kit.read(tmp_path, footage=footage)
    assert table.rows["tracklet"].tolist() == ["7", "8", "9"]
    assert table.boxes[2].tolist() == [[n + 1, -10, 120, 24, 64] for n in range(100)]
    [table] = kit.read(tmp_path, footage=footage | {"split": True, "drop_still": True})
    assert table.rows["tracklet"].tolist() == ["7", "8", "7_2"]


def test_whoever_stands_still_is_kept_unless_the_user_says(tmp_path, kit, blobs):
    kit.film(tmp_path / "a.mp4", lambda n: [*walker(n), ("green", 280, 90)])
    [table] = kit.read(tmp_path)
    assert len(kit.read(tmp_path, footage={"drop_still": True})[0]) == 1
    [table] = kit.read(tmp_path, footage={"ignore": {"a": [[0, 0, 0.7, 1]]}})
    assert [boxes[0, 1] for boxes in table.boxes] == pytest.approx([280], abs=1.5)


def test_an_empty_scene_is_no_error_and_costs_little(tmp_path, kit, blobs):
    [table] = kit.read(kit.film(tmp_path / "a.mp4", lambda n: [], frames=100))
    assert (len(table), table.boxes, blobs.calls) == (0, [], 4)


def test_track_files_are_matched_by_name_and_decide_the_context(tmp_path, kit):
    for name in ("a/0900.mp4", "b/0900.mp4", "c/x.mp4"):
        kit.film(tmp_path / "in" / name, walker, frames=3)
    for name in ("a/0900.txt", "0900.txt", "x.txt"):
        write_tracks(tmp_path / "tracks" / name, walker, 3)
    settings = Settings(embedder={"model": "lomo"}, footage={"tracks": str(tmp_path / "tracks")})
    first, second, third = find_sources([str(tmp_path / "in")], settings)
    assert len(read(first, settings)) == len(read(third, settings)) == 1
    with pytest.raises(InputError, match=r"b/0900\.mp4: It has no track file"):
        read(second, settings)
    write_tracks(tmp_path / "tracks/x.txt", walker, 30)
    *same, changed = find_sources([str(tmp_path / "in")], settings)
    assert same == [first, second]
    assert changed.context != third.context
    with pytest.raises(InputError, match="3 frames, but its tracks reach frame 30"):
        read(changed, settings)


@pytest.mark.parametrize(
    "text",
    [
        "2,7,1.5,2,3,4,0.9,-1,-1,-1\n1,7,-1,2,3,4,0,-1,-1,-1",
        "\ufeffframe,id,x,y,w,h\r\n1, 7, -1, 2, 3, 4\r\n\r\n2, 7, 1.5, 2, 3, 4\r\n",
        "0 7.0 -1 2 3 4 -1 \n1 7.0 1.5 2 3 4 -1 \n",
        "1,7,-1,2,3,4,1,1,1\n1,8,9,9,9,9,0,7,1\n2,7,1.5,2,3,4,1,1,1\n",
    ],
)
def test_track_files_as_trackers_write_them(text):
    assert read_tracks(text.encode()).tolist() == [[1, 7, -1, 2, 3, 4], [2, 7, 1.5, 2, 3, 4]]


@pytest.mark.parametrize("line", ["2,7,1,2", "2,-2,1,2,3,4", "2,7,1,2,x,4", "1,7,9,9,9,9"])
def test_a_bad_track_line_is_named(line):
    with pytest.raises(InputError, match="Line 3"):
        read_tracks(f"1,7,1,2,3,4\n\n{line}\n".encode())


def test_a_detector_renamed_to_another_colour_order_changes_the_context(tmp_path):
    (tmp_path / "a.mp4").touch()
    contexts = []
    for name in ("a.onnx", "b.onnx", "object_detection_yolox.onnx"):
        (tmp_path / name).write_bytes(b"the same weights")
        settings = Settings(detector={"model": str(tmp_path / name)})
        contexts.append(find_sources([str(tmp_path)], settings)[0].context)
    assert contexts[0] == contexts[1] != contexts[2]


def test_no_thumbnail_is_made_unless_it_is_kept(tmp_path, kit, blobs, monkeypatch):
    monkeypatch.delattr("reid_core.vision.pieces.thumbnail")
    [table] = kit.read(kit.film(tmp_path / "a.mp4", walker, 20), footage={"thumbnails": False})
    assert (len(table), table.thumbnails) == (1, None)


def test_threads_change_nothing(tmp_path, kit, blobs):
    settings = Settings(embedder={"model": "lomo"})
    [source] = find_sources([str(kit.film(tmp_path / "a.mp4", swap, frames=100))], settings)
    one, many = read(source, settings), read(source, settings, threads=3)
    assert one.rows.equals(many.rows)
    np.testing.assert_array_equal(one.features, many.features)


def test_memory_does_not_grow_with_the_video(tmp_path, kit, blobs, monkeypatch):
    monkeypatch.setattr("reid_core.vision.video._TRACKS_AT_ONCE", 4)
    nodes = [make_node("GlobalAveragePool", ["images"], ["output"])]
    embedder = {"model": kit.save_model(tmp_path / "m.onnx", nodes, [1, 3, 256, 128])}
    peaks = []
    for frames in (12, 240, 720):  # the first run pays for imports
        path = kit.film(
            tmp_path / f"{frames}.mp4", lambda n: [("red", 8 * (n % 40), 40)], frames, 6
        )
        tracemalloc.start()
        kit.read(path, embedder=embedder)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.25 * peaks[1]


def test_a_passage_is_joined_across_a_short_absence(tmp_path, kit, blobs):
    def scene(n):
        red = [] if 35 < n < 55 else [("red", 10 + 2 * n, 10)]
        return [*red, ("yellow", 280 - 2 * n, 90)]

    [table] = kit.read(kit.film(tmp_path / "a.mp4", scene, frames=101))
    assert [len(boxes) for boxes in table.boxes] == [101, 101]


@pytest.mark.parametrize("rate", [1, 2])
def test_walkers_are_followed_in_slow_recordings(tmp_path, kit, blobs, rate):
    path = kit.film(tmp_path / "a.mp4", lambda n: [("red", 5 + 48 * n / rate, 40)], 6 * rate, rate)
    [table] = kit.read(path)
    assert [len(boxes) for boxes in table.boxes] == [6 * rate]


def test_small_people_far_apart_in_a_large_frame_are_found(tmp_path, kit, blobs):
    def wide(people):
        frame = np.full((720, 1920, 3), 20, np.uint8)
        frame[:160, :320], frame[-160:, -320:] = draw(people[:1]), draw(people[1:])
        return frame

    def scene(n):
        return [("red", 40 + 8 * n, 40), ("green", 250 - 8 * n, 60)]

    [table] = kit.read(kit.film(tmp_path / "a.mp4", scene, 15, rate=5, draw=wide))
    red, green = sorted(table.boxes, key=lambda boxes: boxes[0, 1])
    assert min(len(red), len(green)) >= 13
    np.testing.assert_allclose(red[-1], [15, 152, 40, 24, 64], atol=4)
    np.testing.assert_allclose(green[-1], [15, 1738, 620, 24, 64], atol=4)


def test_a_newcomer_just_too_small_for_the_whole_view_is_found(tmp_path, kit, blobs):
    def wide(people):
        frame = np.full((480, 1040, 3), 20, np.uint8)
        frame[:160, :320] = draw(people)
        return frame

    def scene(n):
        return [("red", 40 + 8 * n, 44)] if n >= 3 else []

    [table] = kit.read(kit.film(tmp_path / "a.mp4", scene, 12, rate=5, draw=wide))
    [boxes] = table.boxes
    np.testing.assert_allclose(boxes[-1], [12, 128, 44, 24, 64], atol=4)


def test_a_tracklet_costs_a_handful_of_crops_however_long(tmp_path, kit, blobs, monkeypatch):
    embedded, describe = [], lomo.describe
    monkeypatch.setattr(lomo, "describe", lambda crops: embedded.extend(crops) or describe(crops))
    path = kit.film(tmp_path / "a.mp4", lambda n: [("red", 150 + 90 * np.sin(n / 40), 40)], 500, 5)
    [table] = kit.read(path)
    assert (len(table), len(embedded)) == (1, 8)


def test_a_weak_detection_that_stays_put_is_nobody(tmp_path, kit, blobs, monkeypatch):
    detect = blobs.__call__

    def lucky_once(self, picture):
        boxes, scores = detect(self, picture)
        return boxes, scores if blobs.calls <= 2 else scores / 4

    monkeypatch.setattr(blobs, "__call__", lucky_once)
    [table] = kit.read(kit.film(tmp_path / "a.mp4", lambda n: [*walker(n), ("green", 280, 90)]))
    assert [boxes[0, 1] for boxes in table.boxes] == pytest.approx([10], abs=1.5)


def test_asking_to_drop_what_is_still_reads_the_videos_again(tmp_path, kit, blobs, monkeypatch):
    monkeypatch.setattr(Video, "prepare", lambda *_: None)
    video = kit.film(tmp_path / "a.mp4", lambda n: [*walker(n), ("green", 280, 80)])
    for setting, tracklets in [("workers=1", 2), ("footage.drop_still=true", 1)]:
        run(tmp_path / "store", video, "--embedder=lomo", "--set", setting)
        assert len(rows_of(tmp_path / "store")) == tracklets
