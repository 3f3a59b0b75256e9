import io

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet
from scipy.io import savemat

from reid_core._support.errors import FetchError, InputError
from reid_core._support.files import filesystem
from reid_core.readers.discovery import find_sources
from reid_core.readers.reading import prepare, read
from reid_core.settings import Settings

FEATURES = np.array([[0.6, 0.8, 0], [0, -0.6, 0.8], [0.8, 0, 0.6]])
COLUMNS = {
    "camera": ["01", "1", "NA"],
    "tracklet": ["7", "7", "8"],
    "start": [1.5, 2.25, 3],
    "label": ["4", "", "5"],
}
CSV = """camera,tracklet,start,label,f0,f1,f2
01,7,1.5,4,0.6,0.8,0
1,7,2.25,,0,-0.6,0.8
NA,8,3,5,0.8,0,0.6
"""


def check(table):
    np.testing.assert_allclose(table.features, FEATURES, atol=1e-6)
    assert table.rows[list(COLUMNS)].to_dict("list") == COLUMNS


def test_every_format_gives_the_same_table(tmp_path, kit):
    frame = pd.DataFrame(COLUMNS)
    np.savez_compressed(tmp_path / "a.npz", features=FEATURES * 9, **COLUMNS)
    frame.assign(features=list(FEATURES)).to_parquet(tmp_path / "lists.parquet")
    wide = frame.join(pd.DataFrame(FEATURES).add_prefix("emb_").iloc[:, ::-1])
    wide.assign(label=pd.array([4, None, 5], "Int64")).to_parquet(tmp_path / "wide.parquet")
    wide.assign(label=[4.0, None, 5.0]).to_csv(tmp_path / "wide.csv")
    frame.assign(features=FEATURES.tolist()).to_csv(tmp_path / "lists.csv", index=False)
    frame.assign(features=list(FEATURES)).to_csv(tmp_path / "printed.csv", index=False)
    tables = kit.read(tmp_path)
    assert len(tables) == 6
    for table in tables:
        check(table)


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CSV.replace("\n", "\r\n"),
        CSV.replace(",", ";").replace(".", ","),
        CSV.replace(",", "\t"),
        CSV.replace("f2\n", "f2,camera_name\n"),
        CSV.replace("f2\n", "f2,person_id,person_name,source_id,source_name\n"),
        CSV.replace("0.6", "0.6e-50").replace("0.8", "0.8e-50"),
        CSV.replace(",", " , "),
        "sep=,\nMy export, January\n\n" + CSV.replace("\n", ",,\n,,,\n\n"),
        CSV.replace("camera,tracklet,start,label", "Camera ID,Track,Start Time,LABEL"),
        CSV.replace("\nNA", "\n" + CSV.splitlines()[0] + "\nNA"),
        CSV.replace("2.25,,", "2.25,#N/A,"),
    ],
)
def test_csv_as_people_save_it(tmp_path, kit, text):
    (tmp_path / "a.csv").write_bytes(text.encode())
    check(*kit.read(tmp_path))


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "empty"),
        (CSV.encode("utf-16"), "UTF-8"),
        (CSV[:-5].encode(), "Line 4 has nothing"),
        (CSV.replace("-0.6", "-0,6").encode(), "Line 3 has 8 values"),
        (CSV.replace("-0.6", "nan").encode(), "line 3 hold NaN"),
        (CSV.replace("2.25", '"2,250"').encode(), "thousands or decimals"),
        (CSV.replace("camera", "place").encode(), "names camera"),
        (CSV.replace("label", "Camera").encode(), "Two columns"),
        (b"camera,start,f0,f1\n1,45322.37505787,1,2", "count of days"),
        (b'camera,x,y,w,h,f0,f1\n1,"1,210",2,3,4,1,2\n1,980,2,3,4,1,2', "Line 2 has the left"),
        (b"camera,box,f0,f1\n1,[1 2 3],1,2", "Line 2 has a box that is not four"),
        (CSV.replace("NA,", ",").encode(), "Line 4 has no camera"),
    ],
)
def test_unclear_csv_is_refused(tmp_path, kit, data, message):
    (tmp_path / "a.csv").write_bytes(data)
    with pytest.raises(InputError, match=f"a.csv: .*{message}"):
        kit.read(tmp_path)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"features": FEATURES * [[1], [np.nan], [1]]}, "Row 1 .* NaN"),
        ({"features": FEATURES * [[1], [1], [0]]}, "Row 2 .* zeros"),
        ({"camera": [1, 2]}, "one value per row"),
        ({"camera": None}, "'camera' is missing"),
        ({"camera": np.array([1, "a", None], object)}, "Python objects"),
        ({"thumbnail": [b"", b"<svg>", b""]}, "Row 1 of 'thumbnail'"),
        ({"thumbnail": np.zeros((3, 8, 4, 3), "u1")}, "'thumbnail' has shape"),
        ({"thumbnail": b"\xff\xd8"}, "'thumbnail' has shape"),
        ({"camera": [b"caf\xe9"] * 3}, "'camera' must hold .* UTF-8"),
        ({"label": np.zeros(3, "i4,i4")}, "'label' holds records"),
        ({"start": ["0001-01-01"] * 3}, "Row 0 .* centuries"),
        ({"start": np.array(["2026", "9999", "2026"], "M8[D]")}, "Row 1 .* centuries"),
        ({"start": ["2026-01-01"] * 3, "end": ["9999-12-31T23:00Z"] * 3}, "centuries"),
        ({"start": [5] * 3, "end": ["2026-01-01 09:00"] * 3}, "one as a date"),
    ],
)
def test_bad_arrays_are_named(tmp_path, kit, change, message):
    arrays = {"features": FEATURES, "camera": [1, 2, 3]} | change
    np.savez(tmp_path / "a.npz", **{k: v for k, v in arrays.items() if v is not None})
    with pytest.raises(InputError, match=f"a.npz: .*{message}"):
        kit.read(tmp_path)


def test_missing_values_saved_as_text_and_big_endian_numbers(tmp_path, kit):
    columns = {"tracklet": [7, np.nan, np.nan], "label": [4.0, -1.0, None], "start": [1, None, 3]}
    text = {name: np.array(values).astype(str) for name, values in columns.items()}
    np.savez(tmp_path / "a.npz", features=FEATURES, camera=np.ones(3, ">i4"), **text)
    [table] = kit.read(tmp_path)
    assert table.rows[["camera", "tracklet", "label"]].sum(axis=1).tolist() == ["174", "1", "1"]
    np.testing.assert_array_equal(table.rows["start"], [1, np.nan, 3])


def test_thumbnails_follow_their_tracklets(tmp_path, kit):
    jpeg = b"\xff\xd8\x00\xff\xd9"
    columns = {"camera": [1, 1, 1], "tracklet": [1, 1, 2], "thumbnail": [b"", jpeg, b""]}
    np.savez(tmp_path / "a.npz", features=FEATURES, **columns)
    frame = pd.DataFrame(columns | {"features": list(FEATURES), "thumbnail": [None, jpeg, None]})
    frame.to_parquet(tmp_path / "b.parquet")
    assert [table.thumbnails for table in kit.read(tmp_path)] == [[jpeg, b""]] * 2


@pytest.mark.parametrize("kind", ["npz", "parquet", "mat"])
@pytest.mark.parametrize("share", [0, 0.1, 0.6, 0.97])
def test_cut_files_are_the_files_fault(tmp_path, kit, kind, share):
    path, features = tmp_path / f"a.{kind}", np.random.default_rng(0).random((50, 8))
    np.savez(tmp_path / "a.npz", features=features, camera=np.arange(50))
    pd.DataFrame({"features": list(features), "camera": 1}).to_parquet(tmp_path / "a.parquet")
    parts = {"f": features, "cam": np.arange(50), "label": np.arange(50)}
    savemat(tmp_path / "a.mat", {f"{s}_{k}": parts[k] for s in ("query", "gallery") for k in parts})
    assert len(kit.read(path)[0]) >= 50
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(InputError, match=path.name):
        kit.read(path)


def test_a_csv_may_hold_long_lists(tmp_path, kit):
    features = np.random.default_rng(0).random((2, 26_960))
    pd.DataFrame({"camera": 1, "features": features.tolist()}).to_csv(tmp_path / "a.csv")
    assert kit.read(tmp_path)[0].features.shape == features.shape


def test_parquet_columns_of_other_types(tmp_path, kit):
    frame = pd.DataFrame(COLUMNS | {"features": list(FEATURES)})
    frame.astype({"camera": "category", "label": "category"}).to_parquet(tmp_path / "a.parquet")
    check(*kit.read(tmp_path))
    parquet.write_table(pa.table(frame)[:0], tmp_path / "a.parquet")
    assert not len(*kit.read(tmp_path))
    frame.assign(camera=[[1], [2], [3]]).to_parquet(tmp_path / "a.parquet")
    with pytest.raises(InputError, match="'camera' holds lists"):
        kit.read(tmp_path)


def test_what_may_not_be_read_is_named(tmp_path, monkeypatch):
    def forbid(path, *_, **__):
        raise PermissionError(13, "Permission denied", path)

    (tmp_path / "a.csv").write_text(CSV)
    monkeypatch.setattr(filesystem(str(tmp_path))[0], "open", forbid)
    [source] = find_sources([str(tmp_path)], Settings())
    with pytest.raises(InputError, match=r"a\.csv is not permitted"):
        read(source, Settings())
    with monkeypatch.context() as patch, pytest.raises(InputError, match="is not permitted"):
        patch.setattr("os.scandir", forbid)
        find_sources([str(tmp_path)], Settings())


def test_a_failing_disk_is_not_the_files_fault(tmp_path, monkeypatch):
    np.savez(tmp_path / "a.npz", features=FEATURES, camera=[1, 2, 3])
    [source] = find_sources([str(tmp_path)], Settings())
    assert prepare(Settings(), [source]) is None

    class Failing(io.FileIO):
        def readinto(self, buffer):
            raise OSError(5, "Input/output error")

    fs, _ = filesystem(str(tmp_path))
    monkeypatch.setattr(fs, "open", lambda path, *_, **__: Failing(path))
    with pytest.raises(FetchError):
        read(source, Settings())


def test_a_real_matlab_export(data, kit):
    [table] = kit.read(data / "exports")
    assert table.rows["split"].value_counts().to_dict() == {"query": 100, "gallery": 86}
    assert table.features.shape == (186, 1536)
    assert table.rows["distractor"].equals(table.rows["label"] == "0")
    assert table.rows["camera"].min() == "0"


def test_the_fields_usual_names_and_shapes(tmp_path, kit):
    usual = dict(zip(("camids", "Track ID", "timestamp", "pids"), COLUMNS.values(), strict=True))
    np.savez(tmp_path / "a.npz", feats=FEATURES[:, :, None, None], **usual)
    printed = [str([*vector.astype(np.float32)]) for vector in FEATURES]
    pd.DataFrame(usual | {"vector": printed}).to_csv(tmp_path / "b.csv.gz")
    np.save(tmp_path / "c_features.npy", FEATURES)
    pd.DataFrame(usual).to_csv(tmp_path / "c_meta.csv")
    tables = kit.read(tmp_path)
    assert len(tables) == 3
    for table in tables:
        check(table)


def test_an_array_beside_a_list_of_images(tmp_path, kit):
    np.save(tmp_path / "features.npy", FEATURES)
    with pytest.raises(InputError, match=r"np\.savez"):
        kit.read(tmp_path / "features.npy")
    names = "0002_c1s1_000451_03.jpg", "0002_c12s1_000001_01.jpg", "0007_c3_f1.jpg"
    (tmp_path / "names.txt").write_text("\n".join(names))
    [table] = kit.read(tmp_path)
    assert table.rows["camera"].tolist() == ["1", "12", "3"]
    assert table.rows["label"].tolist() == ["2", "2", "7"]
    (tmp_path / "names.txt").write_text("\n".join(names[:2]))
    with pytest.raises(InputError, match=r"3 rows, but names\.txt has 2"):
        kit.read(tmp_path)


@pytest.mark.parametrize(
    "box",
    [
        {"box": [[10, 20, 30, 60], [12, 20, 30, 60], None]},
        {"xyxy": [[10, 20, 40, 80], [12, 20, 42, 80], None]},
        {"x1": [10, 12, None], "y1": 20, "x2": [40, 42, None], "y2": 80},
        {"cx": [25, 27, None], "cy": 50, "w": 30, "h": 60},
    ],
)
def test_every_form_of_box(tmp_path, kit, box):
    frames = {"camera": 1, "tracklet": 7, "start": [0, 1, 2], "features": FEATURES.tolist()}
    pd.DataFrame(frames | box).to_parquet(tmp_path / "a.parquet")
    pd.DataFrame(frames | box).to_csv(tmp_path / "b.csv")
    found = [table.boxes[0][:, 1:].tolist() for table in kit.read(tmp_path)]
    assert found == [[[10, 20, 30, 60], [12, 20, 30, 60]]] * 2


def test_spellings_of_one_camera_are_one(tmp_path, kit):
    cameras = ["Caf\u00e9 1", "cafe\u03011", "Caf\u00e9 1"]
    np.savez(tmp_path / "a.npz", features=FEATURES, camera=cameras)
    assert set(kit.read(tmp_path)[0].rows["camera"]) == {"Caf\u00e9 1"}


@pytest.mark.parametrize(
    ("name", "data", "remedy"),
    [
        ("a.mat", b"MATLAB 7.3 MAT-file".ljust(600), "'-v7'"),
        ("a.csv", b"camera,features\n1,[0.1 0.2 ... 0.9]", "cut short .*tolist"),
        ("a.feather", b"", "read_feather"),
    ],
)
def test_what_stays_unread_comes_with_the_line_that_converts_it(tmp_path, kit, name, data, remedy):
    (tmp_path / name).write_bytes(data)
    with pytest.raises(InputError, match=remedy):
        kit.read(tmp_path / name)


def frames(folder, **columns):
    """Six rows of one camera, as a CSV and as Parquet. Each row's features are its own axis."""
    table = pd.DataFrame({"camera": "door", "features": np.eye(6).tolist(), **columns})
    table.to_csv(folder / "a.csv", index=False)
    table.to_parquet(folder / "b.parquet")


@pytest.mark.parametrize(
    ("columns", "pooled", "note"),
    [
        ({"track_id": [7, 7, -1, -1, 8, 8]}, ["01", "45"], "2 frames whose id is -1"),
        ({"track_id": [7, 8, -1, -1, -1, 9]}, [*"012345"], ""),
        ({"track_id": 1, "video": [*"aaabbb"]}, ["012", "345"], ""),
        ({"track_id": 1, "frame": 1, "file": ["a.mp4", "b.mp4"] * 3}, ["024", "135"], ""),
        ({"track_id": 1, "frame": 1, "file": [f"{n}.jpg" for n in range(6)]}, ["012345"], ""),
        ({"id": [1, 2] * 3, "frame": [1, 1, 2, 2, 3, 3]}, ["024", "135"], ""),
        ({"id": range(6)}, [*"012345"], ""),
        ({"class_name": ["car", "Person"] * 3, "class_id": [2, 0] * 3}, [*"135"], "class car"),
    ],
)
def test_only_the_frames_of_one_person_are_pooled(tmp_path, kit, columns, pooled, note):
    frames(tmp_path, **columns)
    for table in kit.read(tmp_path):
        assert ["".join(map(str, np.flatnonzero(row))) for row in table.features] == pooled
        assert [note in each for each in table.notes] == [True] * bool(note)


def test_rows_with_no_id_keep_their_places_when_others_are_left_out(tmp_path, kit):
    frames(tmp_path, category=["car", "person"] * 3)
    assert kit.read(tmp_path)[0].rows["tracklet"].tolist() == ["1", "3", "5"]


@pytest.mark.parametrize("name", ["id", "class_id"])
def test_a_column_that_may_be_the_label_is_refused(tmp_path, kit, name):
    frames(tmp_path, **{name: [0, 2] * 3})
    with pytest.raises(InputError, match="'label'"):
        kit.read(tmp_path)
