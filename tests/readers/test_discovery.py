import boto3
import numpy as np
import pytest
from moto.server import ThreadedMotoServer
from PIL import Image
from s3fs import S3FileSystem

from reid_core._support.errors import InputError
from reid_core.readers.discovery import find_sources
from reid_core.settings import Settings


def names(*inputs):
    return [source.name for source in find_sources(list(map(str, inputs)), Settings())]


def test_strays_side_files_and_stores_are_ignored(tmp_path):
    files = {
        "footage.csv": "path,camera,start\n",
        "truth.csv": "camera,track,label\n1,1,1\n",
        "tracks/a.csv": "1,1,10,10,20,40,1,-1,-1,-1\n",
        "detections.csv": "camera,frame,track,x1,y1,x2,y2\n1,1,1,10,10,30,50\n",
        "identities.csv": "key,tracklet,camera,source,start,end,identity,confidence\n",
    }
    empty = ["Thumbs.db", ".DS_Store", "._a.mp4", "a.mp4.part", "b.tmp.mp4", "~$t.csv", "t.npz"]
    empty += ["store/zarr.json", "store/x.npz", "cam/a.mp4", "cam/stills/1.jpg", ".cache/a.mp4"]
    for name, text in (files | dict.fromkeys(empty, "")).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    (tmp_path / "cam/loop").symlink_to(tmp_path)
    assert names(tmp_path) == ["t.npz", "cam/a.mp4"]
    assert names(tmp_path, tmp_path / "t.npz", tmp_path / "Thumbs.db") == ["t.npz", "cam/a.mp4"]


def test_empty_missing_and_unknown_inputs(tmp_path):
    assert names(tmp_path) == []
    with pytest.raises(InputError, match="no file or folder"):
        names(tmp_path / "missing")
    (tmp_path / "features.pkl").touch()
    with pytest.raises(InputError, match=r"features\.pkl is no input"):
        names(tmp_path / "features.pkl")


@pytest.fixture
def bucket(monkeypatch):
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    monkeypatch.setenv("AWS_ENDPOINT_URL", "http://{}:{}".format(*server.get_host_and_port()))
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "test")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "test")
    S3FileSystem.clear_instance_cache()
    client = boto3.client("s3", region_name="us-east-1")
    client.create_bucket(Bucket="footage")
    yield client
    S3FileSystem.clear_instance_cache()
    server.stop()


def test_s3_gives_what_a_folder_gives(tmp_path, kit, bucket):
    inbox = tmp_path / "inbox"
    kit.film(inbox / "a.mp4", lambda n: [("red", 4 * n, 40)], frames=10)
    (inbox / "footage.csv").write_text("path,camera,start\n./a.mp4,01,2024-01-31T09:00Z")
    (tmp_path / "tracks").mkdir()
    (tmp_path / "tracks/a.txt").write_text("3,5,8,40,24,64")
    np.savez(inbox / "t.npz", features=np.eye(2), camera=[1, 2])
    (inbox / "door/7").mkdir(parents=True)
    Image.new("RGB", (20, 50), "red").save(inbox / "door/7/1.jpg")
    (inbox / "store").mkdir()
    for name in ("zarr.json", "x.npz"):
        (inbox / "store" / name).touch()
    for path in tmp_path.rglob("*.*"):
        bucket.upload_file(str(path), "footage", str(path.relative_to(tmp_path)))
    local = kit.read(inbox, footage={"tracks": str(tmp_path / "tracks")})
    remote = kit.read("s3://footage/inbox/", footage={"tracks": "s3://footage/tracks"})
    assert [len(table) for table in remote] == [1, 2, 1]
    for ours, theirs in zip(local, remote, strict=True):
        assert ours.rows.equals(theirs.rows)
        np.testing.assert_array_equal(ours.features, theirs.features)
    assert names("s3://footage/inbox/a.mp4", "s3://footage/nothing-yet") == ["a.mp4"]
    assert len(names("s3://footage")) == 3
    with pytest.raises(InputError, match="no bucket"):
        names("s3://elsewhere/inbox")
