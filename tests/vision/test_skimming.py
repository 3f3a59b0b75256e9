"""Still footage costs little, and nobody is skipped for it."""

import numpy as np
import pytest

from fixtures.footage import HEIGHT, WIDTH, draw, film
from reid_core.vision import decoding
from reid_core.vision.motion import Motion
from reid_core.vision.packets import open_video
from reid_core.vision.skimming import skim

RATE, GROUP = 10, 20
TEXTURE = np.random.default_rng(0).integers(0, 80, (HEIGHT, WIDTH, 1), np.uint8).repeat(3, axis=2)
H264 = {"g": str(GROUP), "sc_threshold": "0", "crf": "20"}
H265 = {"x265-params": f"keyint={GROUP}:scenecut=0:log-level=0:pools=none", "crf": "20"}
# At a fixed quality the encoder never touches up a still picture, so only changes take bytes.
FIXED = {"g": str(GROUP), "sc_threshold": "0", "qp": "26"}
ENCODINGS = {
    "quiet": ("libx264", H264, 0),
    "noisy": ("libx264", H264 | {"crf": "10"}, 4),
    "B-frames": ("libx264", H264 | {"preset": "veryfast", "bf": "3"}, 0),
    "H.265, open groups": ("libx265", H265, 0),
}


def record(path, scene, frames, kind="quiet"):
    """A scene on a textured background, so that key frames are large, as a camera's are."""
    codec, encoding, noise = ENCODINGS[kind]
    random = np.random.default_rng(0)

    def textured(people):
        grain = random.integers(0, noise + 1, (HEIGHT, WIDTH, 1), np.uint8)
        return np.maximum(draw(people), TEXTURE + grain)

    return film(path, scene, frames, RATE, codec=codec, encoding=encoding, draw=textured)


@pytest.fixture
def decoded(monkeypatch):
    """The packets that were decoded in turn, and not alone."""
    packets, decode = [], decoding.Decoder._decode

    def counting(self, codec, packet):
        packets.extend([packet] if packet else [])
        return decode(self, codec, packet)

    monkeypatch.setattr(decoding.Decoder, "_decode", counting)
    return packets


@pytest.mark.parametrize("kind", ENCODINGS)
def test_a_seconds_visit_is_found_wherever_it_falls_in_a_group(tmp_path, kit, blobs, kind):
    arrivals = [4 * GROUP * visit + offset for visit, offset in enumerate((1, 6, 10, 15), 1)]

    def scene(n):
        return [("red", 100 + 3 * (n - at), 40) for at in arrivals if at <= n < at + RATE]

    [table] = kit.read(record(tmp_path / "a.mp4", scene, 19 * GROUP, kind))
    assert table.rows["start"].tolist() == pytest.approx(np.divide(arrivals, RATE), abs=0.21)
    for at, boxes in zip(arrivals, table.boxes, strict=True):
        np.testing.assert_allclose(boxes[:, 1], 100 + 3 * (boxes[:, 0] - 1 - at), atol=2)


def skimmed(path, ignore=(), threads=1):
    """The indices of the frames that a detector would be offered."""
    motion, nobody, indices = Motion(ignore), np.empty((0, 4)), []
    with path.open("rb") as stream, open_video(stream) as demuxer:
        for frame in skim(demuxer.groups(), decoding.Decoder(demuxer, threads), motion):
            motion.examined(frame, motion.changes(frame), nobody, nobody)
            indices.append(frame.number - 1)
    return indices


def test_an_arrival_at_the_end_of_a_group_is_not_forgotten(tmp_path):
    """The next group paints nothing, as the visitor stands there throughout it."""
    arrival = 4 * GROUP - 3

    def scene(n):
        return [("red", 100, 40)] if arrival <= n < 5 * GROUP else []

    def textured(people):
        return np.maximum(draw(people), TEXTURE)

    path = film(tmp_path / "a.mp4", scene, 8 * GROUP, RATE, encoding=FIXED, draw=textured)
    assert arrival in skimmed(path)


def test_an_arrival_is_seen_though_other_packets_are_larger(tmp_path):
    arrival = 4 * GROUP + 3
    screens = np.random.default_rng(0).integers(0, 256, (4, 64, 64, 1), np.uint8)

    def beside_a_screen(indices):
        n = sum(indices)
        frame = np.maximum(draw([("red", 100, 40)] * (arrival <= n < 5 * GROUP)), TEXTURE)
        frame[:64, :64] = screens[max(n % GROUP - 16, 0)]  # It changes as each group ends.
        return frame

    path = film(
        tmp_path / "a.mp4", lambda n: [n], 8 * GROUP, RATE, encoding=FIXED, draw=beside_a_screen
    )
    assert arrival in skimmed(path, ignore=[(0, 0, 80 / WIDTH, 80 / HEIGHT)])


@pytest.mark.parametrize("kind", ["quiet", "B-frames"])
def test_decoding_stops_at_the_same_frame_with_any_threads(tmp_path, kind):
    """Someone stops 1.2 s before the key frame at 40. Threads hold back the frames before it."""
    path = record(tmp_path / "a.mp4", lambda n: [("red", 20 + 5 * min(n, 28), 40)], 5 * GROUP, kind)
    one = skimmed(path)
    assert 39 in one
    assert 41 not in one
    assert skimmed(path, threads=4) == one


@pytest.mark.parametrize(("kind", "share"), [("quiet", 0.15), ("noisy", 0.7)])
def test_little_of_an_empty_scene_is_decoded(tmp_path, kit, blobs, decoded, kind, share):
    [table] = kit.read(record(tmp_path / "a.mp4", lambda n: [], 20 * GROUP, kind))
    assert not len(table)
    assert len(decoded) < share * 20 * GROUP
    assert blobs.calls < 10


def test_someone_who_waits_is_one_tracklet_throughout(tmp_path, kit, blobs, decoded):
    def scene(n):
        return [("red", 20 + 5 * (min(n, 20) + max(n - 380, 0)), 40)]

    [table] = kit.read(record(tmp_path / "a.mp4", scene, 400))
    [boxes] = table.boxes
    assert boxes[:, 0].tolist() == list(range(1, 401))
    np.testing.assert_allclose(boxes[:, 1], [scene(n)[0][1] for n in range(400)], atol=7)
    assert len(decoded) < 200


def test_a_burnt_in_clock_does_not_keep_the_detector_busy(tmp_path, kit, blobs):
    def with_clock(ticks):
        frame = TEXTURE.copy()
        frame[4:12, 4:12] = 20 + 60 * (sum(ticks) % 2)
        return frame

    path = film(
        tmp_path / "a.mp4", lambda n: [n // RATE], 600, RATE, encoding=H264, draw=with_clock
    )
    kit.read(path)
    assert blobs.calls < 20


def test_nor_does_traffic_in_an_ignored_region(tmp_path, kit, blobs):
    path = record(tmp_path / "a.mp4", lambda n: [("red", 150 + 4 * (n % 30), 40)], 200)
    [table] = kit.read(path, footage={"ignore": {"a": [[0.4, 0, 1, 1]]}})
    assert not len(table)
    assert blobs.calls < 10
