"""Each fault is planted in a simulated site, and must be found there and nowhere else."""

import io
import json

import numpy as np
import pandas as pd
import pytest

import reid_core
from fixtures.footage import film
from harness import cli, run, save
from reid_core import simulate
from reid_core.runs.checks.recent import Recent
from reid_core.runs.checks.silence import silent_cameras
from reid_core.vision.probing import probe

HOUR = np.timedelta64(3600, "s")


def day(number=0):
    return simulate(people=150, cameras=4, day=number, dimensions=64)


def faults(store):
    reasons = reid_core.status(store)["verdict"]["reasons"]
    return {reason["camera"]: reason["kind"] for reason in reasons}


def without(site, rows):
    return {name: values[~rows] for name, values in site.items()}


def closed_at_one(site):
    hour = (site["start"] - site["start"].astype("M8[D]")) / HOUR
    return without(site, (site["camera"] == "cam2") & (hour > 13))


def shifted(site, by):
    error = np.where(site["camera"] == "cam2", by, 0 * by)
    return site | {"start": site["start"] + error, "end": site["end"] + error}


def from_another_model(site, rows):
    features = site["features"].copy()
    features[rows] = features[rows][:, np.random.default_rng(0).permutation(features.shape[1])]
    return site | {"features": features}


def test_a_sound_site_is_trusted_and_shows_its_last_footage(store_of):
    site = day()
    store = store_of(site, options=("--set", "timezone=Europe/Paris"))
    status = json.loads(cli("status", store, "--json").out)
    assert status["verdict"]["trusted"]
    assert status["last_footage"] == {
        camera: str(site["end"][site["camera"] == camera].max())[:19].replace("T", " ")
        for camera in set(site["camera"])
    }
    assert status["last_footage"]["cam3"] in cli("status", store).out


@pytest.mark.parametrize(
    ("spoil", "kind", "words"),
    [
        (closed_at_one, "stopped", "stopped at 2026-01-01 12:5"),
        (lambda site: shifted(site, HOUR), "clock", "about 1 h ahead of"),
        (lambda site: shifted(site, -3 * HOUR), "clock", "about 3 h behind"),
        (lambda site: shifted(site, -26 * 365 * 24 * HOUR), "date", "dated 2000-01"),
        (lambda site: from_another_model(site, site["camera"] == "cam2"), "features", "model"),
    ],
)
def test_a_faulty_camera_is_named_with_its_fault(spoil, kind, words, tmp_path):
    ran = run(store := tmp_path / "s", save(tmp_path / "day.npz", spoil(day())))
    assert faults(store) == {"cam2": kind}
    verdict = reid_core.status(store)["verdict"]
    assert not verdict["trusted"]
    assert "cam2" not in verdict["summary"]
    for printed in (cli("status", store).out, ran.out + ran.err):
        assert verdict["summary"] in printed
        assert words in printed


def test_the_verdict_follows_the_nights(tmp_path):
    def night(number, site):
        run(tmp_path / "s", save(tmp_path / f"{number}.npz", site))
        return faults(tmp_path / "s")

    assert night(0, closed_at_one(day(0))) == {"cam2": "stopped"}
    assert night(1, closed_at_one(day(1))) == {}  # So those are its hours.
    assert night(2, without(day(2), day(2)["camera"] == "cam1")) == {"cam1": "stopped"}
    assert night(3, day(3)) == {}
    assert set(night(4, from_another_model(day(4), slice(None))).values()) == {"features"}
    assert night(12, without(day(12), day(12)["camera"] == "cam1")) == {}  # It is retired.


def test_a_set_aside_file_stays_in_the_verdict_until_it_is_gone(tmp_path):
    inbox = save(tmp_path / "in" / "day.npz", day()).parent
    (inbox / "broken.npz").write_text("no table")
    run(store := tmp_path / "s", inbox, code=3)
    assert "Needs attention: 1 file set aside." in run(store, inbox).out
    (inbox / "broken.npz").unlink()
    assert "No faults found" in run(store, inbox).out


def crossings(frame):
    """Someone crosses the view in every two seconds, at five frames a second."""
    return [("red", 20 + 25 * (frame % 10), 40)]


def furniture(frame):
    return [("green", 30 * place, 10 + 9 * place) for place in range(10)]


def test_videos_that_are_black_empty_or_stopped(tmp_path):
    (tracks := tmp_path / "tracks").mkdir()
    scenes = {"hall": crossings, "door": crossings, "yard": crossings}
    scenes |= {"dark": lambda frame: [], "wall": furniture}
    for camera, scene in scenes.items():
        name = f"{camera}/2026-01-05_{'09' if camera == 'yard' else '17'}-00-00"
        film(tmp_path / "in" / f"{name}.mp4", scene, frames=10, rate=5, title=camera)
        boxes = [f"{n + 1},1,{crossings(n)[0][1]},40,24,64,1,-1,-1,-1\n" for n in range(10)]
        (tracks / f"{camera}.txt").write_text("".join(boxes) * (scene is crossings))
    run(store := tmp_path / "s", tmp_path / "in", "--tracks", tracks, "--embedder", "lomo")
    assert faults(store) == {"dark": "black", "wall": "nobody", "yard": "stopped"}
    assert reid_core.status(store)["last_footage"]["dark"] == "2026-01-05 17:00:02"
    cli("forget", store, "--camera", "yard")
    assert "yard" not in cli("status", store).out


@pytest.mark.parametrize(
    ("people_until", "picture_until", "video_until", "expected"),
    [
        ([18], [24], [24], None),
        ([12], [12], [12], ("stopped", 12, 12)),
        ([12], [13], [24], ("black", 13, 11)),
        ([12], [24], [24], ("nobody", 12, 12)),
        ([18], [19], [24], None),  # The lights went off once everyone had left.
        ([12, 12], [13, 13], [24, 24], None),  # This room closes at one every day.
        ([12, 12], [12, 12], [12, 12], None),  # It records only while it is open.
        ([18, 12], [24, 13], [24, 24], ("black", 24 + 13, 11)),
        ([18, 12], [24, 12], [24, 12], ("stopped", 24 + 12, 12)),
    ],
)
def test_a_camera_that_falls_silent_during_a_day(
    people_until, picture_until, video_until, expected
):
    """Each list has an hour for each day. The other cameras see people from 8 to 18."""
    rows, videos = [], []
    for number, own in enumerate(zip(people_until, picture_until, video_until, strict=True)):
        for camera, hours in {"room": own, "door": (18, 24, 24), "hall": (18, 24, 24)}.items():
            midnight = 24 * number
            people, picture, video = 3600.0 * (midnight + np.array(hours))
            rows += [(camera, end) for end in np.arange(people, 3600 * (midnight + 8), -300)]
            videos.append((camera, True, 3600.0 * midnight, video, picture))
    rows = pd.DataFrame(rows, columns=["camera", "end"]).eval("start = end\nmoment = end")
    videos = pd.DataFrame(videos, columns=["camera", "timed", "start", "end", "picture_end"])
    found = silent_cameras(Recent(rows.assign(clock=""), videos, videos["end"].max(), {}))
    in_hours = {name: (f.kind, f.time / 3600, f.seconds / 3600) for name, f in found.items()}
    assert in_hours == ({"room": expected} if expected else {})


@pytest.mark.parametrize("ending", [".mp4", ".mkv", ".ts"])
def test_a_probe_finds_where_the_picture_ended(ending, tmp_path):
    def scene(frame):
        return furniture(frame) if frame < 600 else []

    # The encoder writes a key frame every 250 frames.
    with open(film(tmp_path / f"clip{ending}", scene, frames=1100, rate=100), "rb") as stream:
        extent = probe(stream)
    assert extent.seconds == pytest.approx(11, abs=0.1)
    assert extent.picture_seconds == pytest.approx(6, abs=2.5)


@pytest.mark.parametrize("ending", [".ts", ".h264"])
def test_a_probe_measures_a_stream_whose_recorder_restarted(ending, tmp_path):
    once = film(tmp_path / f"clip{ending}", furniture, frames=50).read_bytes()
    assert probe(io.BytesIO(once + once)) == pytest.approx((4, 4), abs=0.1)
