import math
from datetime import datetime

import numpy as np
import pytest

from reid_core._support.errors import InputError
from reid_core.readers.discovery import find_sources
from reid_core.readers.reading import read
from reid_core.settings import Settings
from reid_core.tracklets.times import to_seconds

PARIS = Settings(timezone="Europe/Paris")
NINE = datetime.fromisoformat("2024-01-31T09:00:00+01:00").timestamp()


def placed(folder, *names, inputs=("",)):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()
    sources = find_sources([str(folder / each) for each in inputs], PARIS)
    contexts = [source.context.values() for source in sources]
    return [(each.get("camera"), each.get("start")) for each in contexts]


@pytest.mark.parametrize(
    "text",
    [
        "2024-01-31T09:00:00",
        "2024-01-31 08:00:00Z",
        "2024-01-31T03:00:00-05:00",
        "20240131T080000Z",
        "2024/01/31 9:00",
        "31/01/2024 09:00",
        "1/31/2024 9:00:00\u202fAM",
        "31.1.2024 09:00",
        "31 Jan 2024 09:00",
        "January 31, 2024 9:00 AM",
        "2024-01-31 10:00 UTC+2",
        "Wed, 31 Jan 2024 08:00:00 GMT",
    ],
)
def test_spellings_of_one_time(text):
    seconds, dated = to_seconds([text, "", None], timezone="Europe/Paris", name="start")
    np.testing.assert_array_equal(seconds, [NINE, math.nan, math.nan])
    assert dated


def test_a_column_may_cross_daylight_saving_and_mix_zones():
    times = ["2024-10-27T02:30:00+02:00", "2024-10-27T02:30:00+01:00", "2024-10-27 03:30:00"]
    seconds, _ = to_seconds(times, timezone="Europe/Paris", name="start")
    assert np.diff(seconds).tolist() == [3600, 3600]


def test_one_clear_date_settles_the_order_of_a_column():
    seconds, _ = to_seconds(["31/01/2024 09:00", "01/02/2024 09:00"], timezone="UTC", name="start")
    assert seconds[1] - seconds[0] == 86400


@pytest.mark.parametrize(
    ("texts", "message"),
    [
        (["01/02/2024 09:00"], "day or the month"),
        (["13/02/2024", "02/13/2024"], "day or the month"),
        (["2024-10-27 02:30"], "daylight saving"),
        (["2024-03-31 02:30"], "daylight saving"),
        (["09:00:00"], "not a date"),
        (["1/2/24 09:00"], "not a date"),
        (["2024-01-31 09:00 IST"], "not a date"),
        (["now"], "not a date"),
        (["12", "2024-01-31"], "mixes"),
    ],
)
def test_unclear_times_are_refused(texts, message):
    with pytest.raises(InputError, match=message):
        to_seconds(texts, timezone="Europe/Paris", name="start")


@pytest.mark.parametrize(
    ("name", "camera", "start"),
    [
        ("01.mp4", "01", None),
        ("lobby/a.MP4", "lobby", None),
        ("2001/a.mp4", "2001", None),
        ("floor1/east/20240131_090000.mkv", "floor1/east", NINE),
        ("door_2024-01-31_09-00-00.mp4", "door", NINE),
        ("2024-01-31T08-00-00Z_door.mp4", "door", NINE),
        ("door-20240131T030000-0500.mp4", "door", NINE),
        ("door_20240131_0900-0930.mp4", "door", NINE),
        ("NVR_ch12_main_20240131090000_20240131093000.dav", "NVR_ch12_main", NINE),
        ("ch01_20240131090000250.mp4", "ch01", NINE + 0.25),
        ("door 2024-01-31 at 9.00.00 PM.mov", "door", NINE + 12 * 3600),
        ("door_31-01-2024_09-00-00.avi", "door", NINE),
        (f"door-{NINE:.0f}.ts", "door", NINE),
        ("door/2024/01/31/090000.mp4", "door", NINE),
        ("2024-01-31/01/09.00.00.mp4", "01", NINE),
        ("2024-01/31/09/door/00.15.mp4", "door", NINE + 15),
        ("door/2024-01-31/0001.mp4", "door", None),
        ("2001/2024-01-31/090000.mp4", "2001", NINE),
        ("2001/2024/01/31/090000.mp4", "2001", NINE),
        ("2024/2024-01-31/door/090000.mp4", "door", NINE),
        ("2024-01-31/090000.mp4", "inbox", NINE),
        ("2024-01-31/09.00.00_door.mp4", "door", NINE),
        ("2024-01-31/0099.mp4", "inbox", None),
        ("2024-01-31/101.mp4", "101", None),
        ("rec_20240131_090000.mp4", "inbox", NINE),
        ("20240131_090000.mp4", "inbox", NINE),
    ],
)
def test_names_as_recorders_write_them(tmp_path, name, camera, start):
    assert placed(tmp_path / "inbox", name) == [(camera, start)]


def test_a_folder_per_camera_may_be_given_one_by_one(tmp_path):
    assert placed(tmp_path, "a/x.mp4", "b/x.mp4", inputs="ab") == [("a", None), ("b", None)]


@pytest.mark.parametrize("name", ["a_20241027_023000.mp4", "a_01-02-2024_09-00-00.mp4"])
def test_an_ambiguous_name_is_that_files_fault_alone(tmp_path, name):
    assert placed(tmp_path, name, "b_20240131_090000.mp4")[1] == ("b", NINE)
    with pytest.raises(InputError, match=f"{name}: .*footage.csv"):
        read(find_sources([str(tmp_path)], PARIS)[0], PARIS)


@pytest.mark.parametrize(
    "text",
    [
        "path,camera,start\nday/a.mp4,01,2024-01-31T08:00:00Z\n",
        "\ufeffSite\r\n\r\nStart;Path;Camera\r\n31.01.2024 09:00;.\\day\\A.mp4;01\r\n;;;\r\n",
    ],
)
@pytest.mark.parametrize("inputs", [[""], ["day"], ["day/a.mp4", "footage.csv"]])
def test_footage_csv_comes_first(tmp_path, text, inputs):
    (tmp_path / "footage.csv").write_bytes(text.encode())
    assert placed(tmp_path, "day/a.mp4", inputs=inputs) == [("01", NINE)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("path,camera,begin\na.mp4,1,0", "no column 'start'"),
        ("path,camera,start\na.mp4,1,45322.375", "Line 2 .* count of days"),
        ("path,camera,start\na.mp4,1,0\na.mp4,2,0", "Line 3 lists a.mp4 again"),
        ("path,camera,start\naa.mp4,1,0", "aa.mp4, a file that is not there"),
    ],
)
def test_a_wrong_footage_csv_is_never_passed_over(tmp_path, kit, text, message):
    (tmp_path / "footage.csv").write_text(text)
    (tmp_path / "a.mp4").touch()
    with pytest.raises(InputError, match=message):
        kit.read(tmp_path)
