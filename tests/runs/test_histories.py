"""Whatever happens to an inbox, a store holds each sighting once, under one key, until erased.

The model is a dictionary. A recording is a list of sightings, and a file shows its first few.
"""

import itertools
import shutil
import tempfile
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from unittest.mock import patch

import av
import numpy as np
import pytest
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    precondition,
    rule,
    run_state_machine_as_test,
)
from onnx import helper

from fixtures.footage import save_model
from harness import cli, rows_of, run, save
from reid_core.results.snapshot import Snapshot
from reid_core.simulation.site import FIRST_DAY, simulate
from reid_core.store.arrays import ArrayStore

CHOICE = st.integers(0, 100)


class Killed(BaseException):
    pass


@dataclass(frozen=True)
class File:
    """The first ``length`` steps of a recording, with a clock that is ``shift`` seconds ahead."""

    recording: int
    length: int = 2
    shift: int = 0


class Inbox(RuleBasedStateMachine):
    """Subclasses say how a file is written, what it shows, and which sighting a stored row is."""

    options = ()

    def __init__(self):
        super().__init__()
        self.folder = Path(tempfile.mkdtemp())
        self.inbox, self.store = self.folder / "inbox", self.folder / "store"
        self.numbers = itertools.count()
        self.files = {}
        self.starts, self.keys, self.erased = {}, {}, set()

    def teardown(self):
        shutil.rmtree(self.folder)

    @initialize(dated=st.booleans())
    def begin(self, dated):
        self.dated = dated
        self.overwrite(then_run=True)

    @rule(then_run=st.booleans())
    def overwrite(self, then_run):
        self.put("current", File(next(self.numbers)), then_run)

    @precondition(lambda self: "current" in self.files and self.files["current"].length < 5)
    @rule(then_run=st.booleans())
    def grow(self, then_run):
        file = self.files["current"]
        self.put("current", replace(file, length=file.length + 1), then_run)

    @precondition(lambda self: "current" in self.files)
    @rule(then_run=st.booleans())
    def rename(self, then_run):
        self.remove("current")
        self.put(f"kept{next(self.numbers)}", self.files.pop("current"), then_run)

    @rule(choice=CHOICE, then_run=st.booleans())
    def correct(self, choice, then_run):
        name = sorted(self.files)[choice % len(self.files)]
        self.put(name, replace(self.files[name], shift=self.files[name].shift + 37), then_run)

    @precondition(lambda self: self.starts.keys() - self.erased)
    @rule(choice=CHOICE)
    def forget(self, choice):
        rows = self.stored()
        person = rows["identity"].iloc[choice % len(rows)]
        cli("forget", self.store, "--identity", person)
        self.erased.update(rows["sighting"][rows["identity"] == person])
        self.check()

    @rule(writes=st.integers(0, 12))
    def kill(self, writes):
        put, count = ArrayStore.put, itertools.count()

        def put_or_die(*arguments):
            if next(count) >= writes:
                raise Killed
            return put(*arguments)

        with patch.object(ArrayStore, "put", put_or_die), suppress(Killed):
            run(self.store, self.inbox, *self.options)
        self.run()

    def put(self, name, file, then_run):
        self.files[name] = file
        self.write(name, file)
        if then_run:
            self.run()

    def run(self):
        run(self.store, self.inbox, *self.options)
        for file in self.files.values():
            self.starts |= self.shown(file)
        self.check()

    def check(self):
        rows = self.stored()
        expected = {name: at for name, at in self.starts.items() if name not in self.erased}
        assert sorted(rows["sighting"]) == sorted(expected)
        assert dict(zip(rows["sighting"], rows["start"], strict=True)) == pytest.approx(
            expected, abs=0.01, rel=0
        )
        for sighting, key in zip(rows["sighting"], rows["key"], strict=True):
            assert self.keys.setdefault(sighting, key) == key
        assert len(set(self.keys.values())) == len(self.keys)

    def origin(self, file):
        """Undated recordings all start at 0, so their times repeat as their ids do."""
        return file.shift + (FIRST_DAY + 86_400 * file.recording if self.dated else 0)


class Tables(Inbox):
    """Each step is eight rows. A row's label, which matching never sees, names its sighting."""

    def table(self, file):
        day = simulate(15, 3, dimensions=16, day=file.recording)
        rows = np.arange(8 * file.length)
        start = self.origin(file) + 10.0 * rows
        return {
            "features": day["features"][rows],
            "camera": rows % 3,
            "tracklet": rows,
            "start": start,
            "end": start + 5,
            "label": 100 * file.recording + rows,
        }

    def write(self, name, file):
        save(self.inbox / f"{name}.npz", self.table(file))

    def remove(self, name):
        (self.inbox / f"{name}.npz").unlink()

    def shown(self, file):
        table = self.table(file)
        return dict(zip(map(str, table["label"]), table["start"], strict=True))

    def stored(self):
        rows = rows_of(self.store)
        return rows.assign(sighting=rows["label"])


class Videos(Inbox):
    """In each step of 2 s a person enters, and stays for 3 s. Tracks are numbered from the last.

    Everyone takes the same places in every recording. Only a box's height, to within a pixel,
    tells the test which recording it is of.
    """

    def __init__(self):
        super().__init__()
        stripes = {"kernel_shape": [8, 16], "strides": [8, 16]}
        colours = [
            helper.make_node("AveragePool", ["images"], ["stripes"], **stripes),
            helper.make_node("Flatten", ["stripes"], ["output"]),
        ]
        embedder = save_model(self.folder / "colours.onnx", colours, [1, 3, 32, 16])
        self.options = "--embedder", embedder, "--tracks", self.folder / "tracks"

    def write(self, name, file):
        frames, lines = 10 * file.length, []
        for path in (self.inbox, self.folder / "tracks"):
            path.mkdir(exist_ok=True)
        colours = np.random.default_rng(file.recording).integers(0, 255, (5, 4, 3))
        with av.open(str(self.inbox / f"{name}.ts"), "w") as video:
            stream = video.add_stream("libx264", 5, {"preset": "ultrafast", "qp": "0"})
            stream.width, stream.height = 128, 96
            for frame in range(frames):
                picture = np.zeros((96, 128, 3), np.uint8)
                for person in range(file.length):
                    if 0 <= frame - 10 * person < 15:
                        left, height = 25 * person, 64 + file.recording / 64
                        picture[10:74, left : left + 24] = colours[person].repeat(16, 0)[:, None]
                        lines.append(f"{frame + 1},{file.length - person},{left},10,24,{height}\n")
                video.mux(stream.encode(av.VideoFrame.from_ndarray(picture, "rgb24")))
            video.mux(stream.encode())
        (self.folder / "tracks" / f"{name}.txt").write_text("".join(lines))
        sheet = [f"{name}.ts,door,{self.origin(file)}\n" for name, file in self.files.items()]
        (self.inbox / "footage.csv").write_text("file,camera,start\n" + "".join(sheet))

    def remove(self, name):
        (self.inbox / f"{name}.ts").unlink()
        (self.folder / "tracks" / f"{name}.txt").unlink()

    def shown(self, file):
        return {(file.recording, n): self.origin(file) + 2 * n for n in range(file.length)}

    def stored(self):
        snapshot = Snapshot(self.store)
        firsts = [boxes[0] for boxes in snapshot.boxes(snapshot.rows)]
        sightings = [(round((box[4] - 64) * 64), round(box[1] / 25)) for box in firsts]
        return snapshot.rows.assign(sighting=sightings)


@pytest.mark.parametrize("dated", [False, True])
def test_the_next_night_s_video_with_people_in_the_same_places(dated):
    inbox = Videos()
    inbox.begin(dated)
    inbox.overwrite(then_run=True)
    assert len(inbox.stored()) == 4
    inbox.teardown()


@pytest.mark.parametrize("examples", [5, pytest.param(30, marks=pytest.mark.slow)])
@pytest.mark.parametrize("inbox", [Tables, Videos])
def test_any_history(inbox, examples):
    seeded = settings(
        max_examples=examples,
        stateful_step_count=12,
        derandomize=True,
        deadline=None,
        database=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(inbox, settings=seeded)
