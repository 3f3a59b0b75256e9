"""Cameras and starts from paths, as recorders write them. The files are empty."""

import re
from datetime import datetime
from pathlib import Path

import pytest

from reid_core._support.errors import InputError
from reid_core.readers.discovery import discover
from reid_core.readers.recordings.recorders import RECORDERS
from reid_core.readers.recordings.stamps import seconds_of
from reid_core.settings import Settings

NINE = datetime.fromisoformat("2024-03-14T09:00:00-07:00").timestamp()
HOUR = 3600


@pytest.fixture
def place(tmp_path):
    """Each path's camera and its start in seconds after NINE, or else its fault."""

    def run(*names, pattern=None, known=(), given=""):
        for name in names:
            (tmp_path / "inbox" / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / "inbox" / name).touch()
        settings = Settings(timezone="America/Los_Angeles", footage={"pattern": pattern})
        sources = discover([str(tmp_path / "inbox" / given)], settings, known).sources
        found = {source.url: source.context.values() for source in sources}
        return [
            each.get("fault") or (each["camera"], each["start"] and each["start"] - NINE)
            for each in (found[str(tmp_path / "inbox" / name)] for name in names)
        ]

    return run


@pytest.mark.parametrize(
    ("name", "camera", "start"),
    [
        ("door/2024-03-14/001/dav/09/09.00.00-09.01.00[M][0@0][0].dav", "door", 0),
        ("nvr/2024-03-14/002/dav/10/10.00.00-10.01.00[M][0@0][0].dav", "nvr/002", HOUR),
        ("door/2024-03-14/09hour/09.00.00-09.01.00[M][0@0][0].mp4", "door", 0),
        ("2024-03-14/16/front_door/06.56.mp4", "front_door", 416),
        ("ch01_00000000123000000.mp4", "ch01", None),
        ("RecM02_20240314_090000_090100_6D28808_1A468F9.mp4", "inbox", 0),
        ("yard/2024-03-14/RecM02_DST20240314_090000_090100_6D28808_2240A8.mp4", "yard", 0),
        ("20240314_090000_tp00017.mp4", "inbox", 0),
        ("Front Door - 3-14-2024, 1.00.12pm.mp4", "Front Door", 4 * HOUR + 12),
        ("Yard - 3-4-2024, 12.00.00am.mp4", "Yard", -248 * HOUR),
        ("G4 3-14-2024, 17.00.00 GMT+1 - 3-14-2024, 17.05.00 GMT+1.mp4", "G4", 0),
        ("hall/record/20240314/09/05.mp4", "hall", 300),
        (f"2024031409/00M07S_{NINE + 7:.0f}.mp4", "inbox", 7),
        ("door/2024Y03M14D09H/22M37S23.mp4", "door", 22 * 60 + 37),
        ("1/2024-03-14/2735/2735-video.mp4", "1", None),
        ("7/24/03/14/09/00/05/2735-video.mp4", "7", 5),
        ("20240314/09/20240314_090000_1A2B_ACCC8E01/20240314_09/20240314_090500_3C4D.mkv",
         "ACCC8E01", 300),
        ("Door 3-14-2024, 12.00.00pm EDT - 3-14-2024, 12.05.00pm EDT.mp4", "Door", 0),
        ("Door 3-14-2024, 9.00.00am - 3-14-2024, 9.05.00am.mp4", "Door", 0),
        (f"door/2024/03/14/09/{NINE:.0f}500_60000.mkv", "door", 0.5),
        ("2024-03-14.09-00-00.09-05-00.bus.G331.r13.avi", "bus.G331", 0),
        ("2024-03-14/10/2024-03-14.09-55-00.10-00-00.bus.G331.r13.avi", "bus.G331", 3300),
        # These fit no recorder's pattern.
        ("20240314-090000-090500_192.0.2.11-CH1.mp4", "192.0.2.11-CH1", 0),
        ("Door_2024-03-14T17_00_00+01_00.mp4", "Door", 0),
        ("Roof_Rear_2024-03-14T08_00_00-0800.mp4", "Roof_Rear", 0),
        ("Door (a1) - 2024-03-14 - 11.00.00-0500.mp4", "Door (a1)", 0),
        ("door_20240314_110000-05:00.mp4", "door", 0),
        ("door_2024-03-14_09_00_00-09_30_00.mp4", "door", 0),
        ("door_2024-03-14_09-00-00-09-30-00.mp4", "door", 0),
        ("door_3-14-2024_9.00.00.mp4", "door", 0),
        ("lobby_2027-01-03.mp4", "lobby", None),
        ("20270103_lobby.mp4", "lobby", None),
        ("NVR_20240314_090000_ch2.mp4", "NVR_ch2", 0),
        ("door/2024-03-14/09/09.00.00.mp4", "door", 0),
        ("door/09/20240314_090000.mp4", "door", 0),
        ("door/2024/3/14/09.00.00.mp4", "door", 0),
        ("door/2024-3-14/clip.mp4", "door", None),
        ("door/2024-03-14_01-00-12_PM.mp4", "door", 4 * HOUR + 12),
        ("door_2024-03-14T17:00:00+01.mp4", "door", 0),
        ("door_2024-03-14T11:00:00-05.mp4", "door", 0),
        ("door_2024-03-14T11-00-00-05-00.mp4", "door", 0),
        ("door_2024-03-14T09-00-00-09-30-00.mp4", "door", 0),
        ("door_2024-03-14_11-00-00_EST.mp4", "door", 0),
        ("20240314_090000_WEST.mp4", "WEST", 0),
        ("Door 14 March 2024 09.00.00.mp4", "Door", 0),
    ],
)  # fmt: skip
def test_one_path(place, name, camera, start):
    assert place(name) == [(camera, start)]


def test_the_input_may_lie_inside_what_a_pattern_spans(place):
    name = "door/2024-03-14/001/dav/09/09.00.00-09.01.00[M][0@0][0].dav"
    for given in ("door", "door/2024-03-14", name):
        assert place(name, given=given) == [("door", 0)]
    assert place("yard/2024-03-14/090000.mp4", given="yard/2024-03-14") == [("yard", 0)]


@pytest.mark.parametrize(
    ("names", "cameras"),
    [
        ("site/ch01_20240314090000 site/ch02_20240314100000", "site/ch01 site/ch02"),
        ("site/ch01 site/ch02", "site/ch01 site/ch02"),
        ("site/back_20240314_0900 site/front_20240314_1000", "site/back site/front"),
        ("site/20240314_090000_1 site/20240314_090001_2", "site/1 site/2"),
        ("door/ch01_20240314090000 yard/ch01_20240314090000", "door yard"),
        ("door/alarm_20240314_090000 door/schedule_20240314_100000", "door door"),
        ("door/20240314_090000_a8f3c2 door/20240314_091000_77be01", "door door"),
        ("door/01-20240314090000 door/02-20240314091000", "door door"),
        ("site/hall_2027-01-03 site/yard_2027-01-03", "site/hall site/yard"),
        ("door/backup_20240314_0900 door/export_20240314_0900", "door door"),
        ("facade1 facade2 S01/c001/v S02/c001/v", "facade1 facade2 S01/c001 S02/c001"),
        ("door/morning door/evening", "door door"),
        ("2024-03-14/09/09.00.00 2024-03-14/10/09.00.00", "09 10"),
        ("camera_0001 camera_0002 video1 video2", "camera_0001 camera_0002 video1 video2"),
        ("cam_01 cam_02 View_001 View_002", "cam_01 cam_02 View_001 View_002"),
        ("room_001/a room_002/a", "room_001 room_002"),
        ("door/2024/3/14/9/20240314_090000 door/2024/3/14/10/20240314_100000", "door door"),
        ("door/take_001 door/take_002", "door door"),
        ("192.168.10.11 192.168.10.12", "192.168.10.11 192.168.10.12"),
        ("SN1234567_20240314_0900 SN1234999_20240314_0900", "SN1234567 SN1234999"),
    ],
)
def test_paths_together(place, names, cameras):
    found = place(*(f"{name}.mp4" for name in names.split()))
    assert [camera for camera, _ in found] == cameras.split()


def test_a_night_with_one_channel_keeps_its_camera(place):
    assert place("site/ch01_20240314090000.mp4", known={"site/ch01"}) == [("site/ch01", 0)]


@pytest.mark.parametrize(
    ("names", "mended"),
    [
        ("door_240314_090000 door_240314_100000", [("door", 0), ("door", HOUR)]),
        ("door/events/273/clip door/events/274/clip", [("door", None)] * 2),
        ("cam1_0900 cam1_1000 cam2_0900", [("cam1", None), ("cam1", None), ("cam2", None)]),
        ("back_door_09-00-00 back_door_10-00-00", [("back_door", None)] * 2),
        ("lobby_001 lobby_002", [("lobby", None)] * 2),
        ("door_00 door_01", [("door", None)] * 2),
        ("door1_000 door1_001 door2_000", [("door1", None), ("door1", None), ("door2", None)]),
        ("cam1_0000 cam1_0001 cam2_0000", [("cam1", None), ("cam1", None), ("cam2", None)]),
        ("door_000 door_001 yard_000 yard_001", [("door", None)] * 2 + [("yard", None)] * 2),
        (
            "s/door_000 s/door_001 s/yard_000 s/yard_001",
            [("door", None)] * 2 + [("yard", None)] * 2,
        ),
        ("GX010123 GX020123", [("GX", None)] * 2),
        ("door_2024-03-14/a door_2024-03-15/a", [("door", None)] * 2),
        ("00001 00002", [("inbox", None)] * 2),
        (
            " ".join(f"0{n}-202403140{n + 4}0000" for n in range(1, 6)),
            [("inbox", n * HOUR) for n in range(-4, 1)],
        ),
        ("N_20240314_090000_back N_20240314_090000_front", [("back", 0), ("front", 0)]),
        ("door_04-03-2024_09-00-00", [("door", -239 * HOUR)]),
    ],
)
def test_an_implausible_guess_is_refused_with_a_pattern_that_does(place, names, mended):
    names = [f"{name}.mp4" for name in names.split()]
    [pattern] = {re.search("footage.pattern='(.*)'", fault)[1] for fault in place(*names)}
    assert place(*names, pattern=pattern) == mended


def test_a_new_camera_each_night_is_refused_on_the_second(place):
    assert "footage.pattern" in place("door_240315_0900.mp4", known={"door_240314_0900"})[0]


def test_the_users_patterns_come_first_and_must_fit(place):
    names = "2024-03-14/09/door/00.15.mp4", "x/Yard 14Mar24 9h00 PM +0100.mp4", "other.mp4"
    pattern = "%Y-%m-%d/%H/{camera}/%M.%S | {camera} %d%b%y %Ih%M %p %z"
    door, yard, other = place(*names, pattern=pattern)
    assert (door, yard) == (("door", 15), ("Yard", 4 * HOUR))
    assert "does not end as footage.pattern says" in other


@pytest.mark.parametrize(
    ("pattern", "message"),
    [("{cam}", "means nothing"), ("%Q", "means nothing"), ("%H%M", "no %Y"), ("%I", "needs %p")],
)
def test_a_wrong_pattern_is_named(place, pattern, message):
    with pytest.raises(InputError, match=message):
        place("a.mp4", pattern=pattern)


def test_a_date_in_no_calendar_is_its_files_fault(place):
    assert "in no calendar" in place("door_20240231_090000.mp4")[0]


def test_a_zone_of_several_meanings_must_be_the_sites(place):
    assert "the zone CST" in place("door_20240114_090000_CST.mp4")[0]
    stamp = {"year": "1970", "month": "1", "day": "1", "hour": "8", "minute": "0", "zone": "CST"}
    assert seconds_of(stamp, "Asia/Shanghai") == 0
    assert seconds_of(stamp, "America/Chicago") == 14 * HOUR


def test_the_manual_lists_every_recorder():
    manual = (Path(__file__).parents[2] / "docs/cameras.md").read_text()
    assert [name for name in set(RECORDERS.values()) if f"| {name} |" not in manual] == []
