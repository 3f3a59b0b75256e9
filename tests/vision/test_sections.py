"""A long video is shared among workers, with the result of reading it in one go."""

import numpy as np
import pytest

from fixtures.footage import film
from harness import run
from reid_core.readers.videos import Video
from reid_core.results.snapshot import Snapshot
from reid_core.vision import sections
from reid_core.vision.decoding import Decoder, decode
from reid_core.vision.packets import open_video

B_FRAMES = {"g": "20", "sc_threshold": "0", "preset": "veryfast", "bf": "3"}


def passing(n):
    return [("red", 10 + 2 * n, 10), ("yellow", 280 - 2 * n, 90)]


@pytest.fixture(autouse=True)
def short_sections(monkeypatch):
    monkeypatch.setattr(sections, "_SHORTEST_SECONDS", 4)


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts", "a.h264", "restarted.ts"])
def test_sections_hold_each_frame_once_with_its_own_number_and_time(tmp_path, name):
    path = film(tmp_path / name, passing, 130, rate=10, encoding=B_FRAMES)
    if name == "restarted.ts":
        path.write_bytes(2 * path.read_bytes())

    def described(frames):
        return [(frame.number, frame.time, frame.grey((80, 40)).std()) for frame in frames]

    with path.open("rb") as stream:
        found, divided = [], sections.divide(stream)
        for _, start, stop, _ in divided:
            with open_video(stream, start) as demuxer:
                groups = list(demuxer.groups(start, stop))
                packets = (packet for group in groups for packet in group.packets)
                found += described(Decoder(demuxer).frames(groups[0].start, packets))
        assert len(divided) >= 3
        np.testing.assert_allclose(found, described(decode(stream)), atol=1e-6)
        assert sum(section.seconds for section in divided) == pytest.approx(len(found) / 10)


def test_people_are_followed_across_the_cuts(tmp_path, kit, blobs):
    path = film(tmp_path / "a.mp4", passing, 130, rate=10, encoding=B_FRAMES)
    [table] = kit.read(path, footage={"split": False})
    assert [boxes[[0, -1], 0].tolist() for boxes in table.boxes] == [[1, 130], [1, 130]]


def test_an_interrupted_run_resumes_within_a_video(tmp_path, blobs, monkeypatch):
    path = film(tmp_path / "a.mp4", passing, 130, rate=10, encoding=B_FRAMES)
    began, read_section, failures = [], Video.read_section, [OSError("the power failed")]

    def failing_once(self, section, *arguments):
        began.append(section.start.time if section.start else 0)
        if section.stop is None and failures:
            raise failures.pop()
        return read_section(self, section, *arguments)

    monkeypatch.setattr(Video, "prepare", lambda *_: None)
    monkeypatch.setattr(Video, "read_section", failing_once)
    run(tmp_path / "resumed", path, "--embedder=lomo", "--set=workers=1", code=1)
    run(tmp_path / "resumed", path, "--embedder=lomo", "--set=workers=1")
    assert began == pytest.approx([0, 6, 10, 10])
    run(tmp_path / "shared", path, "--embedder=lomo", "--set=workers=3")
    resumed, shared = (Snapshot(tmp_path / name).rows for name in ("resumed", "shared"))
    assert len(resumed) == 2
    assert resumed[["start", "end", "digest"]].equals(shared[["start", "end", "digest"]])
