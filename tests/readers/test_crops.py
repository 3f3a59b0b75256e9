import io
import shutil
import zipfile

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy.io import loadmat, savemat

from reid_core._support.errors import InputError
from reid_core.readers import datasets
from reid_core.readers.discovery import find_sources
from reid_core.readers.reading import read
from reid_core.settings import Settings
from reid_core.vision.images import open_image


def save(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (20, 50), (200, len(name) * 5, 40)).save(folder / name)


def rows(tables, *columns):
    return sorted(pd.concat(table.rows for table in tables)[list(columns)].itertuples(False, None))


def test_crop_folders_plain_zipped_and_camera_by_camera(tmp_path, kit):
    crops = tmp_path / "crops"
    save(crops, "01/7/a.jpg", "01/7/b.PNG", "01/008/a.webp", "1/7/a.bmp")
    expected = [("01", "008"), ("01", "7"), ("1", "7")]
    zipped = shutil.make_archive(tmp_path / "all", "zip", tmp_path, "crops")
    for inputs in ([crops], [zipped], [crops / "01", crops / "1"]):
        tables = kit.read(*inputs)
        assert rows(tables, "camera", "tracklet") == expected
        assert Image.open(io.BytesIO(tables[0].thumbnails[0])).size == (64, 128)
    assert kit.read(crops, footage={"thumbnails": False})[0].thumbnails is None
    with pytest.raises(InputError, match="CAMERA/TRACKLET"):
        kit.read(crops / "01")


def test_a_zip_keeps_top_folders_that_tell_cameras_apart(tmp_path, kit):
    save(tmp_path / "crops", "north/door/1/a.jpg", "south/door/1/a.jpg")
    zipped = shutil.make_archive(tmp_path / "all", "zip", tmp_path / "crops")
    assert rows(kit.read(zipped), "camera") == [("north/door",), ("south/door",)]


def test_more_crops_leave_earlier_sources_alone_and_a_broken_one_is_named(tmp_path):
    settings = Settings(embedder={"model": "lomo"}, footage={"crops": 2})
    save(tmp_path, *(f"a/2/{n}.jpg" for n in range(8, 12)))
    [before] = find_sources([str(tmp_path)], settings)
    assert [file.url.rpartition("/")[2] for file in before.files] == ["9.jpg", "11.jpg"]
    save(tmp_path, "a/1/0.jpg")
    (tmp_path / "a/1/0.jpg").write_bytes(b"\xff\xd8")
    broken, after = find_sources([str(tmp_path)], settings)
    assert after == before
    with pytest.raises(InputError, match=r"a/1: 0\.jpg: .* damaged"):
        read(broken, settings)


@pytest.mark.parametrize(
    ("mode", "kind"),
    [
        ("L", "JPEG"),
        ("CMYK", "JPEG"),
        ("RGBA", "PNG"),
        ("LA", "PNG"),
        ("P", "GIF"),
        ("I;16", "PNG"),
    ],
)
def test_colour_modes(mode, kind):
    grey, data = Image.new("RGB", (8, 16), (102, 102, 102)), io.BytesIO()
    image = Image.new(mode, (8, 16), 102 * 257) if mode == "I;16" else grey.convert(mode)
    image.save(data, kind)
    np.testing.assert_allclose(open_image(data.getvalue()), grey, atol=2)


def test_a_small_image_that_claims_to_be_huge_is_refused():
    with pytest.raises(InputError, match="past the limit"):
        open_image(b"P6 9000 9000 255 ")


@pytest.mark.parametrize("zipped", [False, True])
@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (
            [
                "bounding_box_train/0002_c1s2_000019_03.jpg",
                "bounding_box_test/-1_c1s1_000401_03.jpg",
                "bounding_box_test/0000_c6s1_000025_01.jpg",
                "query/1488_c5s1_000050_00.jpg.jpg",
                "gt_bbox/0001_c1s1_001051_00.jpg",
            ],
            [("gallery", "6", "0", 1, True), ("query", "5", "1488", 2, False),
             ("train", "1", "2", 2908, False)],
        ),
        (
            ["bounding_box_train/0001_c12_f0046182.jpg", "query/0005_c2_f0046985.jpg"],
            [("query", "2", "5", -1, False), ("train", "12", "1", -1, False)],
        ),
        (
            [
                "train/0001/0001/0001_C6_F0001_X30823.jpg",
                "train/0001/0001/0001_C6_F0002_X30835.jpg",
                "gallery/0002/2197/0002C10F0001X44158.jpg",
            ],
            [("gallery", "10", "2", -1, False), ("train", "6", "1", -1, False)],
        ),
    ],
    ids=["market", "duke", "duke-video"],
)  # fmt: skip
def test_published_layouts(tmp_path, kit, names, expected, zipped):
    where = tmp_path / "set"
    save(where / "v1", *names)
    (where / "v1/gt_query").mkdir()
    (where / "v1/gt_query/0001_good.mat").touch()
    tables = kit.read(shutil.make_archive(where, "zip", where) if zipped else where)
    for table in tables:
        table.rows.fillna({"start": -1}, inplace=True)
    assert rows(tables, "split", "camera", "label", "start", "distractor") == expected


def test_mars_queries_stay_in_the_gallery(tmp_path, kit):
    tracklets = ["00-1/00-1C1T0001", "0000/0000C2T0001", "0002/0002C1T0001", "0002/0002C1T0002"]
    save(tmp_path / "bbox_test", *(f"{name}F00{n}.jpg" for name in tracklets for n in (1, 2)))
    with pytest.raises(InputError, match="info folder"):
        kit.read(tmp_path)
    (tmp_path / "info").mkdir()
    table = [[1, 2, -1, 1], [3, 4, 0, 2], [5, 6, 2, 1], [7, 8, 2, 1]]
    savemat(tmp_path / "info/query_IDX.mat", {"query_IDX": [4]})
    savemat(tmp_path / "info/tracks_test_info.mat", {"track_test_info": [[1, 2, 3]]})
    with pytest.raises(InputError, match="four columns"):
        kit.read(tmp_path)
    savemat(tmp_path / "info/tracks_test_info.mat", {"track_test_info": table})
    expected = [("gallery", name[5:]) for name in tracklets[1:]] + [("query", "0002C1T0002")]
    assert rows(kit.read(tmp_path), "split", "tracklet") == expected
    shutil.make_archive(tmp_path / "bbox_test", "zip", tmp_path, "bbox_test")
    assert rows(kit.read(tmp_path / "bbox_test.zip"), "split", "tracklet") == expected


def test_the_official_mars_protocol_has_1980_queries_and_skips_none(data):
    info = loadmat(data / "mars/info/tracks_test_info.mat")["track_test_info"]
    table = pd.DataFrame(info[:, 2:], columns=["person", "camera"])
    table["number"] = table.groupby("person").cumcount() + 1
    table["person"] = table["person"].astype(str).str.rjust(4, "0")
    paths = [f"/bbox_test/{p}/{p}C{c}T{t:04}F001.jpg" for p, c, t in table.itertuples(False)]
    gallery = datasets.catalogue(sorted(paths))
    queries = datasets.mars_queries(gallery, lambda name: (data / "mars" / name).read_bytes())
    official = loadmat(data / "mars/info/query_IDX.mat")["query_IDX"].ravel() - 1
    assert len(gallery) == 12180
    assert len(queries) == 1980
    assert queries == {paths[row].split("/")[-1][:-8] for row in official}
    cameras = pd.DataFrame(each.name for each in gallery).groupby("label")["camera"].nunique()
    assert all(cameras[crops.label] > 1 for crops in gallery if crops.tracklet in queries)


def test_real_mars_crops(data, kit):
    [table] = kit.read(data / "mars/crops_subset.zip", footage={"crops": 1})
    assert (len(table), table.rows["label"].nunique()) == (52, 5)


@pytest.mark.parametrize("step", [6, pytest.param(1, marks=pytest.mark.slow)])
def test_market_crops_reproduce_the_published_features(data, real_models, kit, step):
    settings = Settings(**real_models)
    archive = data / "market1501/images_subset.zip"
    sources = find_sources([str(archive)], settings)
    [known] = kit.read(data / "market1501/new_site.npz")
    row_of = pd.Series(known.rows.index, known.rows["tracklet"])
    count = 0
    for source in sources[::step]:
        table = read(source, settings, threads=2)
        same = row_of[table.rows["tracklet"]].to_numpy()
        assert (table.features * known.features[same]).sum(axis=1).min() > 0.99
        pd.testing.assert_frame_equal(table.rows, known.rows.iloc[same].reset_index(drop=True))
        count += len(table)
    images = [name for name in zipfile.ZipFile(archive).namelist() if name.endswith("jpg")]
    assert count == sum("/-1" not in name for name in images) if step == 1 else count > 50


@pytest.mark.parametrize(
    "names",
    [
        "pytorch/train/0001/0001_c12s1_000003_00.jpg pytorch/query/0000/0000_c1s1_000001_00.jpg "
        "pytorch/gallery/0000/0000_c2s1_000002_00.jpg",
        "image_train/0001_c012_00000003_0.jpg image_query/0000_c001_00000001_0.jpg "
        "image_test/0000_c002_00000002_0.jpg",
        "train/0001/0001_000_12_0303morning_0003_0.jpg test/0000/0000_000_01_0303noon_0001_0.jpg "
        "test/0000/0000_001_02_0303noon_0002_0.jpg",
    ],
    ids=["sorted by person", "VeRi", "MSMT17"],
)
def test_data_sets_are_known_by_their_images_names(tmp_path, kit, names):
    save(tmp_path, *names.split())
    (tmp_path / "list_query.txt").write_text("0000/0000_000_01_0303noon_0001_0.jpg 0\n")
    tables = kit.read(tmp_path)
    assert rows(tables, "split", "camera", "label", "distractor") == [
        ("gallery", "2", "0", False),
        ("query", "1", "0", False),
        ("train", "12", "1", False),
    ]
    assert all(table.rows["start"].isna().all() for table in tables)


def test_of_crops_sorted_by_class_only_people_are_read(tmp_path, kit):
    save(tmp_path, "a/crops/person/7/1.jpg", "a/crops/car/8/1.jpg", "b/crops/person/7/1.jpg")
    assert rows(kit.read(tmp_path), "camera", "tracklet") == [("a", "7"), ("b", "7")]


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("train/0001/a.jpg", "a split and not a camera"),
        ("ann/cam1/a.jpg", "names a camera where a track id should be"),
        ("door/2024-01-31/a.jpg", "no track id"),
        ("track/crops/person/a.jpg", "no track id"),
        ("site/door/id0_frame1.jpg site/door/id1_frame1.jpg", "several track ids"),
        ("0001/door/1.jpg 0002/door/1.jpg 0002/yard/1.jpg", "PERSON/CAMERA"),
        (" ".join(f"{name}/door/1.jpg" for name in "abcde"), "PERSON/CAMERA"),
        ("MOT17-02/img1/000001.jpg", "seqinfo.ini"),
    ],
)
def test_a_layout_without_track_ids_is_refused(tmp_path, kit, name, message):
    save(tmp_path, *name.split())
    with pytest.raises(InputError, match=message):
        kit.read(tmp_path)


def test_numbered_cameras_and_images_are_not_taken_for_people(tmp_path, kit):
    save(tmp_path, "1/ann/person_1.jpg", "1/ann/person_2.jpg", "2/ann/id7_1.jpg", "2/ann/id7_2.jpg")
    assert rows(kit.read(tmp_path), "camera", "tracklet") == [("1", "ann"), ("2", "ann")]
