"""Videos and crop folders that change between runs."""

import av
import numpy as np
import pytest
from PIL import Image

from harness import cli, rows_of, run, tree
from reid_core.results.snapshot import Snapshot


def picture(seed, index):
    return np.random.default_rng([seed, index]).integers(0, 255, (96, 128, 3), np.uint8)


def crops(folder, count, seed=0):
    folder.mkdir(parents=True, exist_ok=True)
    for index in range(count):
        Image.fromarray(picture(seed, index)).save(folder / f"{index}.png")


def film(path, tracks, spans, seed=0):
    """A video, and a track file with one track for each span of frames."""
    for file in (path, tracks):
        file.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w") as file:
        stream = file.add_stream("ffv1", 5)
        stream.width, stream.height = 128, 96
        for index in range(max(last for _, last in spans)):
            file.mux(stream.encode(av.VideoFrame.from_ndarray(picture(seed, index), "rgb24")))
        file.mux(stream.encode())
    boxes = ((n, frame) for n, span in enumerate(spans, 1) for frame in range(*span))
    tracks.write_text("".join(f"{frame},{n},{25 * n},10,24,64\n" for n, frame in boxes))


def lomo(store, *arguments, code=0):
    return run(store, *arguments, "--embedder", "lomo", code=code)


def test_a_crop_folder_that_grows_stays_one_tracklet(tmp_path):
    store, inbox = tmp_path / "store", tmp_path / "inbox"
    crops(inbox / "door" / "1", 3)
    lomo(store, inbox, "--set", "footage.crops=2")
    crops(inbox / "door" / "1", 20)
    assert "1 tracklet corrected" in run(store, inbox).out
    run(store, inbox, "--set", "footage.crops=1")
    assert list(rows_of(store)["key"]) == [1]

    cli("forget", store, "--camera", "door")
    crops(inbox / "door" / "1", 30)
    run(store, inbox)
    assert rows_of(store).empty
    crops(inbox / "door" / "1", 30, seed=1)
    assert "1 tracklet added" in run(store, inbox).out


def test_a_forgotten_person_stays_out_of_a_video_that_grows(tmp_path):
    store, video, tracks = tmp_path / "store", tmp_path / "door.mkv", tmp_path / "door.txt"
    film(video, tracks, [(1, 9), (2, 10)])
    lomo(store, video, "--tracks", tracks)
    before = Snapshot(store)
    gone = before.rows[before.rows["tracklet"] == "2"]
    traces = [before.thumbnails(gone)[0], before.boxes(gone)[0].tobytes()]

    def found():
        return [any(trace in (b or b"") for b in tree(store).values()) for trace in traces]

    assert all(found())
    cli("forget", store, "--identity", gone["identity"].item())
    assert not any(found())
    film(video, tracks, [(1, 9), (2, 14), (15, 19)])
    run(store, video)
    assert list(rows_of(store)["tracklet"]) == ["1", "3"]
    tracks.write_text(tracks.read_text().replace(",2,", ",7,").replace(",24,", ",25,"))
    run(store, video)
    assert list(rows_of(store)["tracklet"]) == ["1", "3"]
    assert not any(found())


@pytest.mark.parametrize("own_tracks", [False, True])
def test_a_changed_setting_reads_each_batch_as_it_came(tmp_path, own_tracks):
    store = tmp_path / "store"
    for seed, day in enumerate(["monday", "tuesday"]):
        tracks = tmp_path / f"tracks{seed * own_tracks}" / "door.txt"
        film(tmp_path / day / "door.mkv", tracks, [(1, 4)], seed)
        lomo(store, tmp_path / day, "--tracks", tracks.parent)
    result = run(store, "--set", "footage.thumbnails=false", code=2 * own_tracks)
    after = Snapshot(store)
    assert ("--refit" in result.err) == own_tracks
    assert list(map(bool, after.thumbnails(after.rows))) == [own_tracks] * 2
    assert list(after.rows["camera"]) == ["door", "door"]


def test_a_link_names_its_camera(tmp_path):
    film(tmp_path / "1f3a.mkv", tracks := tmp_path / "tracks.txt", [(1, 4)])
    (link := tmp_path / "door.mkv").symlink_to(tmp_path / "1f3a.mkv")
    lomo(tmp_path / "store", link, "--tracks", tracks)
    assert list(rows_of(tmp_path / "store")["camera"]) == ["door"]


def test_remembered_tracks_never_go_to_another_video(tmp_path):
    film(tmp_path / "monday" / "door.mkv", tmp_path / "tracks" / "door.txt", [(1, 4)])
    film(tmp_path / "tuesday" / "door.mkv", tmp_path / "unused.txt", [(1, 4)], seed=1)
    lomo(store := tmp_path / "store", tmp_path / "monday", "--tracks", tmp_path / "tracks")
    assert "would get the tracks of" in run(store, tmp_path / "tuesday", code=2).err
    (tmp_path / "tracks" / "door.txt").write_text("1,5,25,10,24,64\n2,5,25,10,24,64\n")
    run(store, tmp_path / "tuesday")
    assert list(rows_of(store)["tracklet"]) == ["1", "5"]
