import io
import os
import subprocess

import httpx

from fixtures.footage import film, walker
from harness import BIN, run
from reid_flows.meter import Tally


def test_the_tally_gives_footage_speed_and_time_left():
    now = 0
    tally = Tally(7200, clock=lambda: now)
    now = 60
    assert str(tally) == "0 s of 2 h read"
    for section, seconds in [("a", 5), ("b", 5), ("a", 900), ("b", 900), ("b", 5)]:  # b is retried.
        tally.report(section, seconds)
    assert (str(tally), tally.share) == ("30 min of 2 h read, 30 x real time, 3 min left", 0.25)
    tally.report("read by an interrupted run", 1800)
    assert str(tally) == "1 h of 2 h read, 30 x real time, 2 min left"


def two_clips(folder):
    (folder / "tracks").mkdir()
    for name in ("door", "hall"):
        film(folder / "in" / f"{name}.mp4", walker, frames=60, rate=5, title=name)
        lines = [f"{n + 1},1,{walker(n)[0][1]},40,24,64,1,-1,-1,-1\n" for n in range(60)]
        (folder / "tracks" / f"{name}.txt").write_text("".join(lines))
    return folder / "in", "--tracks", folder / "tracks", "--embedder", "lomo"


def test_a_terminal_gets_a_bar_with_the_footage(tmp_path, monkeypatch):
    monkeypatch.setattr("harness.io.StringIO", Terminal)
    monkeypatch.setenv("TERM", "xterm")
    shown = run(tmp_path / "s", *two_clips(tmp_path)).err
    assert "0 s of 24 s read" in shown
    assert "24 s of 24 s read" in shown


class Terminal(io.StringIO):
    def isatty(self):
        return True


def test_workers_report_to_the_terminal_and_to_an_artifact(prefect_server, tmp_path):
    options = "--store", tmp_path / "plaza.zarr", "--set", "workers=1"
    command = [BIN / "reidnet", "run", *two_clips(tmp_path), *options]
    ended = subprocess.run(command, env=os.environ | prefect_server, capture_output=True, text=True)
    assert "24 s of 24 s read" in ended.stderr
    assert "x real time" in ended.stderr

    def listed(kind):
        return httpx.post(f"{prefect_server['PREFECT_API_URL']}/{kind}/filter").json()

    (flow_run,) = (each for each in listed("flow_runs") if each["name"] == "plaza.zarr")
    (artifact,) = (
        each
        for each in listed("artifacts")
        if each["flow_run_id"] == flow_run["id"] and each["type"] == "progress"
    )
    assert artifact["data"] == 100
    assert "24 s of 24 s read" in artifact["description"]
