"""One drawn scene's tracks, as different tools write them."""

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from fixtures.footage import HEIGHT, WIDTH, draw
from reid_core._support.errors import InputError
from reid_core.readers.discovery import discover
from reid_core.readers.tracks.lines import parse
from reid_core.readers.tracks.reading import interpret, of_video
from reid_core.settings import Settings

FRAMES = 12
PEOPLE = pd.DataFrame(
    [
        (n + 1, k, x + 6 * n, y, 24, 64)
        for n in range(FRAMES)
        for k, x, y in ((3, 20, 10), (4, 220, 90))
    ],
    columns=["frame", "id", "x", "y", "w", "h"],
)
CAR = PEOPLE[PEOPLE["id"] == 3].assign(id=20, y=100, w=80, h=40)
MIXED = pd.concat([PEOPLE, CAR]).sort_values("frame", kind="stable")


def columns(table, spec, **options):
    """The table as text. Each word of ``spec`` is ``heading=expression``, or both in one."""
    table = table.assign(car=1 * (table["id"] == 20), W=WIDTH, H=HEIGHT, zero=0)
    pairs = [word.split("=") if "=" in word else (word, word) for word in spec.split()]
    values = [table.eval(f"zero + {expression}").rename(name) for name, expression in pairs]
    return pd.concat(values, axis=1).to_csv(**{"index": False} | options)


def bare(table, spec, **options):
    return columns(table, spec, header=False, **options)


def read(text, camera="door", names=()):
    lines = of_video(parse(text.encode()), camera, "door.mp4", is_shared=False)
    return interpret(lines, (WIDTH, HEIGHT), names, is_truth=False)


MOT = "frame id x y w h"
WRITTEN = {
    "any order": columns(PEOPLE, "h w top=y left=x track_id=id frame_id=frame"),
    "corners": columns(PEOPLE, "frame id x1=x y1=y x2=x+w y2=y+h conf=0.9"),
    "centres": columns(PEOPLE, "frame id cx=x+w/2 cy=y+h/2 w h", sep=" "),
    "bare corners": bare(PEOPLE, "frame id x y x+w y+h -1", sep=" "),
    "bare shares": bare(PEOPLE, "frame id (x+w/2)/W (y+h/2)/H w/W h/H"),
    "named shares": columns(PEOPLE, "frame id left=x/W top=y/H w=w/W h=h/H"),
    "supervision": columns(
        MIXED,
        "x_min=x y_min=y x_max=x+w y_max=y+h class_id=2*car confidence=0.9 tracker_id=id "
        "frame_index=frame-1",
    ),
    "class seventh": columns(MIXED, f"{MOT} class=car"),
    "bare class seventh": bare(MIXED, f"{MOT} 2*car"),
    "class eighth": bare(MIXED, f"{MOT} 0.9 2*car -1"),
    "class names": MIXED.assign(label=np.where(MIXED["id"] == 20, "car", "Person")).to_csv(),
    "MOT17": bare(MIXED, f"{MOT} 1 1+2*car 1"),
    "place on the ground": bare(PEOPLE, f"{MOT} 1 id 7 0"),
    "pandas index": columns(PEOPLE, MOT, index=True),
    "bare pandas index": bare(PEOPLE, MOT, index=True),
    "numbered columns": PEOPLE.set_axis(range(6), axis=1).to_csv(),
    "title": "Monday,,,,,\n,,,,,\n" + columns(PEOPLE, MOT),
    "labels of people": columns(PEOPLE, f"{MOT} label=id-3"),
    "id first": bare(PEOPLE, "id frame x y w h"),
    "unknown names": columns(PEOPLE, "frame who=id x y w h"),
    "decimal commas": columns(PEOPLE, "frame id x=1.0*x y w h", sep=";", decimal=","),
    "list": PEOPLE[["frame", "id"]].assign(bbox=PEOPLE.iloc[:, 2:].to_numpy().tolist()).to_csv(),
    "unconfirmed": "1,-1,5,5,9,9\n1,-1,7,7,9,9\n1,,7,7,9,9\n" + bare(PEOPLE, MOT),
    "Town Centre": bare(PEOPLE, "id frame-1 1 1 x y x+8 y+8 x y x+w y+h"),
    "KITTI": "".join(
        f"{f - 1} {k} {'Car' if k == 20 else 'Pedestrian'} 0 0 -1.5 {x} {y} {x + w} {y + h} 1 1\n"
        for f, k, x, y, w, h in MIXED.to_numpy()
    ),
}


@pytest.mark.parametrize("tool", WRITTEN)
def test_every_tool_gives_the_same_tracks(tool):
    np.testing.assert_allclose(read(WRITTEN[tool]).rows, PEOPLE, atol=1e-6)


def test_what_is_left_out_is_noted():
    assert read(bare(PEOPLE, MOT)).notes == []
    assert read(WRITTEN["unconfirmed"]).notes == ["Left out 3 lines whose id is -1 or no number."]
    assert "1 track of class 2, keeping class 0" in read(WRITTEN["class eighth"]).notes[0]
    assert not len(read(columns(CAR, f"{MOT} class=2")).rows)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (bare(PEOPLE, "frame id x+1000 y+500 w h"), "outside the frame, which is 320 x 160"),
        (bare(PEOPLE, "frame id 1 1 x y w h"), "as flags would"),
        (bare(PEOPLE, "frame -1 x y w h"), "may be detections"),
        (bare(MIXED, f"{MOT} car"), "seventh column"),
        (bare(PEOPLE[::2], "frame id (x+50)/W (y+50)/H w/W h/H"), "centre or their corner"),
        (columns(PEOPLE, "x_min=x y_min=y x_max=x+w y_max=y+h tracker_id=id"), "column 'frame'"),
        (columns(PEOPLE, "frame class=0 x y w h"), "column 'id'"),
        (columns(MIXED, f"{MOT} class=1-car"), "none is known to be people"),
        (columns(PEOPLE, f"{MOT} class=5"), "none is known to be people"),
        (bare(PEOPLE, "1 id frame x y w h") + bare(PEOPLE, "2 id frame x y w h"), "AI City"),
    ],
)
def test_tracks_that_cannot_be_right_are_refused(text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def scene(n):
    return [("red", 20 + 6 * n, 10), ("green", 220 + 6 * n, 90)]


def boxes_of(table):
    ids = table.rows["tracklet"].astype(int)
    rows = np.vstack([np.insert(boxes, 1, k, 1) for k, boxes in zip(ids, table.boxes, strict=True)])
    return rows[np.lexsort(rows.T[1::-1])]


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return {"tracks": str(folder)}


YOLO = "2*car (x+w/2)/W (y+h/2)/H w/W h/H 0.9 id"


@pytest.mark.parametrize(
    "files",
    [
        {f"labels/door_{n}.txt": bare(own, YOLO, sep=" ") for n, own in MIXED.groupby("frame")},
        {"door/gt/gt.txt": bare(MIXED, f"{MOT} 1 2-car 1"), "door/gt/labels.txt": "car\nperson\n"},
    ],
    ids=["Ultralytics", "CVAT"],
)
def test_tools_that_write_several_files(tmp_path, kit, files):
    video = kit.film(tmp_path / "door.mp4", scene, FRAMES)
    [table] = kit.read(video, footage=write(tmp_path / "tracks", files))
    np.testing.assert_allclose(boxes_of(table), PEOPLE, atol=1e-3)
    assert "Left out 1 track" in table.notes[0]


def test_one_file_for_all_cameras(tmp_path, kit):
    for camera in ("c001", "c002"):
        kit.film(tmp_path / "in" / camera / "vdo.mp4", scene, FRAMES)
    text = bare(PEOPLE, "1 id frame x y w h -1 -1") + bare(PEOPLE[::2], "2 id frame x y w h -1 -1")
    folder = write(tmp_path / "tracks", {"track1.txt": text.replace(",", " ")})
    for footage in (folder, {"tracks": str(tmp_path / "tracks/track1.txt")}):
        first, second = kit.read(tmp_path / "in", footage=footage)
        np.testing.assert_array_equal(boxes_of(first), PEOPLE)
        np.testing.assert_array_equal(boxes_of(second), PEOPLE[::2])


@pytest.mark.parametrize("kind", ["jpg", "png"])
def test_a_sequence_folder_is_a_video(tmp_path, kit, kind):
    folder = tmp_path / "train/MOT17-02"
    write(folder, {"seqinfo.ini": "[Sequence]\nframeRate=10\n", "gt/gt.txt": bare(PEOPLE, MOT)})
    (folder / "img1").mkdir()
    for n in range(FRAMES):
        Image.fromarray(draw(scene(n))).save(folder / f"img1/{n + 1}.{kind}")
    [table] = kit.read(tmp_path)
    [filmed] = kit.read(
        kit.film(tmp_path / "a.mp4", scene, FRAMES, 10), footage={"tracks": f"{folder}/gt/gt.txt"}
    )
    np.testing.assert_array_equal(boxes_of(table), PEOPLE)
    assert table.rows[["camera", "end"]].to_numpy().tolist() == [["train/MOT17-02", 1.1]] * 2
    assert (table.features @ filmed.features.T).argmax(axis=1).tolist() == [0, 1]

    [alone] = kit.read(folder, footage=write(tmp_path / "t", {"MOT17-02.txt": "1,9,20,10,24,64"}))
    assert alone.rows[["camera", "tracklet"]].to_numpy().tolist() == [["MOT17-02", "9"]]


def test_a_track_file_for_no_video_is_mentioned(tmp_path):
    write(tmp_path, {"in/a.mp4": ""})
    settings = Settings(footage=write(tmp_path / "tracks", {"a.txt": "", "b.txt": ""}))
    [left] = discover([str(tmp_path / "in")], settings).passed_over
    assert left.endswith("b.txt")
