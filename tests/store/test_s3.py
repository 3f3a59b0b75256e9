"""What S3 really does: refusing deletes, archiving, conflicts, folder markers and odd names."""

import json
import os

import pytest
import s3fs

from fixtures.gateway import refusal, refused_keys
from harness import BIN, background, cli, eventually, free_port, rows_of, run, save
from reid_core._support.files import filesystem, list_folder
from reid_core.simulation.site import simulate
from reid_core.store.nodes import Nodes
from reid_core.store.store import Store


@pytest.fixture
def small(tmp_path):
    return save(tmp_path / "inbox" / "small.npz", simulate(people=12, cameras=2, dimensions=16))


def stored_groups(url):
    """The groups of which any file is left."""
    fs, root = filesystem(url)
    files = [path.removeprefix(f"{root}/arrays/") for path in fs.find(f"{root}/arrays")]
    return {file.partition("/")[0] for file in files} - {"zarr.json"}


def test_forget_fails_until_the_bucket_lets_it_delete(gateway, bucket, small):
    def deny_deleting_arrays(request):
        if request.command == "POST" and b"/arrays/" in request.body:
            return refused_keys(request.body, "AccessDenied")
        if request.command == "DELETE" and "/arrays/" in request.path:
            return refusal(403, "AccessDenied")
        return None

    run(bucket, small)
    (day,) = Store(bucket).latest().days.values()
    gateway.intercept = deny_deleting_arrays
    for _ in range(2):
        refused = cli("forget", bucket, "--before", "2026-02-01", code=1)
        assert "s3:DeleteObject" in refused.err
        assert "Erased" not in refused.out
    assert set(day.parts) <= stored_groups(bucket)

    gateway.intercept = lambda request: None
    cli("forget", bucket, "--before", "2026-02-01")
    assert not set(day.parts) & stored_groups(bucket)


def test_a_key_that_a_bulk_delete_happens_to_miss_is_deleted(gateway, bucket):
    nodes = Nodes(bucket)
    nodes.write("group", {})
    gateway.intercept = lambda r: r.command == "POST" and refused_keys(r.body, "InternalError")
    nodes.remove(["group"])
    assert nodes.read("group") is None


def test_a_conflict_on_a_conditional_write_is_retried(gateway, bucket):
    conflicts = [refusal(409, "ConditionalRequestConflict")] * 2
    gateway.intercept = lambda r: "If-None-Match" in r.headers and conflicts and conflicts.pop()
    nodes = Nodes(bucket)
    assert nodes.create("versions/1", {"by": "us"})
    assert not conflicts
    conflicts.append(refusal(409, "ConditionalRequestConflict"))
    assert not nodes.create("versions/1", {"by": "another"})
    assert nodes.read("versions/1") == {"by": "us"}


@pytest.mark.parametrize("name", ["site[1]", "site*", "site?"])
def test_a_name_is_not_a_pattern(bucket, name):
    named, neighbour = Nodes(f"{bucket}/{name}"), Nodes(f"{bucket}/site1")
    for nodes in (named, neighbour):
        nodes.write("group", {})
        nodes.write("group/inner", {})
    named.remove(["group"])
    assert named.read("group") is named.read("group/inner") is None
    assert neighbour.read("group") == neighbour.read("group/inner") == {}


@pytest.mark.parametrize("place", ["disk", "s3"])
def test_brackets_work_from_input_to_export(request, place, small, tmp_path):
    root = request.getfixturevalue("bucket") if place == "s3" else str(tmp_path)
    fs, path = filesystem(root)
    (tmp_path / "in[1]").mkdir()
    fs.pipe_file(f"{path}/in[1]/day[2].npz", small.read_bytes())
    run(store := f"{root}/site[1]", f"{root}/in[1]")
    cli("forget", store, "--camera", "cam1")
    assert stored_groups(store) == Store(store).latest().groups()
    cli("export", store, "--output", f"{root}/out[1].csv")
    assert fs.cat_file(f"{path}/out[1].csv").count(b"day[2].npz") == len(rows_of(store)) > 0


@pytest.fixture
def moto(tmp_path, monkeypatch):
    """A server that has Glacier and lists folder markers as Amazon's does, with a bucket."""
    port = free_port()
    for name, value in {
        "AWS_ACCESS_KEY_ID": "test",
        "AWS_SECRET_ACCESS_KEY": "test",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
    }.items():
        monkeypatch.setenv(name, value)
    s3fs.S3FileSystem.clear_instance_cache()
    with background(BIN / "moto_server", "-H", "127.0.0.1", "-p", port, log=os.devnull):
        fs = s3fs.S3FileSystem(skip_instance_cache=True)
        eventually(lambda: fs.call_s3("create_bucket", Bucket="site"))
        yield fs
    s3fs.S3FileSystem.clear_instance_cache()


def test_a_folder_made_in_the_console_is_empty(moto):
    for key in ("store/", "inbox/", "inbox/door.mp4/"):
        moto.call_s3("put_object", Bucket="site", Key=key, Body=b"")
    assert not Store("s3://site/store").exists
    assert list_folder("s3://site/inbox") == {}


def test_an_archived_input_is_set_aside_until_it_is_restored(moto, small, tmp_path):
    old = save(tmp_path / "old.npz", simulate(people=12, cameras=2, dimensions=16, day=1))
    moto.pipe_file("site/inbox/new.npz", small.read_bytes())
    moto.pipe_file("site/inbox/old.npz", old.read_bytes(), StorageClass="GLACIER")
    store = tmp_path / "store"
    assert "old.npz is archived" in run(store, "s3://site/inbox", code=3).err
    assert set(rows_of(store)["source"]) == {"new.npz"}
    assert "Nothing new" in run(store, "s3://site/inbox").out

    moto.call_s3("restore_object", Bucket="site", Key="inbox/old.npz", RestoreRequest={"Days": 1})
    run(store, "s3://site/inbox")
    assert set(rows_of(store)["source"]) == {"new.npz", "old.npz"}
    assert json.loads(cli("status", store, "--json").out)["set_aside"] == []
