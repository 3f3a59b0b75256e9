"""Files as recorders write them, and as disks and networks damage them."""

import io
from fractions import Fraction

import av
import numpy as np
import pytest

from fixtures.footage import HEIGHT, WIDTH, draw, film, walker
from reid_core._support.errors import FetchError, InputError
from reid_core.vision import decoding, packets
from reid_core.vision.decoding import decode


def frames_of(data):
    return list(decode(io.BytesIO(data)))


@pytest.mark.parametrize("name", ["a.mkv", "a.avi", "a.mp4"])
def test_metadata_need_not_be_utf8(tmp_path, name):
    data = film(tmp_path / name, walker, frames=5, title="Entr_e").read_bytes()
    assert b"Entr_e" in data
    assert len(frames_of(data.replace(b"Entr_e", "Entrée".encode("latin-1")))) == 5


@pytest.mark.parametrize("error", [TypeError, ValueError, IndexError])
def test_a_fault_of_ours_is_not_blamed_on_the_file(tmp_path, monkeypatch, error):
    def broken(*arguments):
        raise error("ours")

    monkeypatch.setattr(decoding.Geometry, "of", broken)
    with pytest.raises(error, match=r"^ours$"):
        frames_of(film(tmp_path / "a.mp4", walker, frames=3).read_bytes())


def test_nor_is_a_call_that_pyav_does_not_take(tmp_path, monkeypatch):
    monkeypatch.setattr(packets, "_ANY_METADATA", {"since_removed": True})
    with pytest.raises(TypeError):
        frames_of(film(tmp_path / "a.mp4", walker, frames=3).read_bytes())


@pytest.mark.parametrize("sound", [0, 9, 20])
@pytest.mark.parametrize("name", ["a.mp4", "fast.mp4", "a.mkv", "a.avi"])
def test_a_cut_video_is_refused_and_a_whole_one_is_not(tmp_path, name, sound):
    options = {"movflags": "faststart"} if name == "fast.mp4" else None
    data = film(tmp_path / name, walker, 90, 10, options=options, sound=sound).read_bytes()
    assert len(frames_of(data)) == 90
    for length in (0, len(data) // 3):
        with pytest.raises(InputError, match="cut short"):
            frames_of(data[:length])


def test_a_growing_recording_can_be_read_at_any_length(tmp_path):
    data = film(tmp_path / "a.ts", walker, frames=90, rate=10, sound=9).read_bytes()
    whole = [frame.time for frame in frames_of(data)]
    counts = []
    for length in [*range(len(data) // 10, len(data), 1777), len(data)]:
        times = [frame.time for frame in frames_of(data[:length])]
        assert times == whole[: len(times)]
        counts.append(len(times))
    assert counts == sorted(counts)
    assert counts[-1] == 90


@pytest.mark.parametrize("first_start", [0, 5000, 2**33 // 90_000 - 1])
def test_time_goes_on_when_a_recorders_clock_starts_again_or_wraps(tmp_path, first_start):
    parts = [
        film(
            tmp_path / "a.ts", walker, times=[1000 * start + 40 * n for n in range(75)], frames=75
        ).read_bytes()
        for start in (first_start, 0)
    ]
    times = [frame.time for frame in frames_of(b"".join(parts))]
    assert times == pytest.approx(np.arange(150) / 25, abs=0.01)


@pytest.mark.parametrize("rotation", [0, 90, 180, 270])
@pytest.mark.parametrize("mirrored", [False, True])
def test_frames_are_turned_and_mirrored_as_a_player_shows_them(tmp_path, rotation, mirrored):
    path = film(tmp_path / "a.mov", walker, frames=1, rotation=rotation, mirrored=mirrored)
    [frame] = frames_of(path.read_bytes())
    expected = draw(walker(0)).astype(int)
    assert frame.size == (WIDTH, HEIGHT)
    assert np.abs(frame.picture(frame.size) - expected).mean() < 2
    assert np.abs(frame.picture((24, 64), (10, 40, 34, 104)) - expected[40:104, 10:34]).mean() < 4


@pytest.mark.parametrize(
    ("codec", "pixels", "colorspace"),
    [
        ("libx264", "yuv420p", "ITU709"),
        ("libx264", "yuv420p10le", "ITU709"),
        ("mjpeg", "yuvj422p", "ITU601"),
        ("png", "rgb24", None),
    ],
)
def test_colours_are_true_in_any_pixel_format(codec, pixels, colorspace):
    colour = np.full((64, 64, 3), (230, 40, 10), np.uint8)
    frame = av.VideoFrame.from_ndarray(colour, "rgb24")
    with av.open(data := io.BytesIO(), "w", format="mov") as file:
        stream = file.add_stream(codec, Fraction(25), width=64, height=64, pix_fmt=pixels)
        if colorspace == "ITU709":
            stream.codec_context.colorspace = 1
        frame = frame.reformat(format=pixels, dst_colorspace=colorspace)
        file.mux([*stream.encode(frame), *stream.encode()])
    [frame] = frames_of(data.getvalue())
    np.testing.assert_allclose(frame.picture((8, 8)), colour[:8, :8], atol=4)


@pytest.mark.parametrize("name", ["a.mp4", "a.ts", "a.mkv"])
@pytest.mark.parametrize("good_reads", [1, 4, 12])
def test_an_outage_is_no_fault_of_the_video(tmp_path, kit, name, good_reads):
    class Failing(io.BytesIO):
        reads = 0

        def read(self, size):
            self.reads += 1
            if self.reads > good_reads:
                raise FetchError("outage")
            return super().read(min(size, 512))

    with pytest.raises(FetchError):
        list(decode(Failing(kit.film(tmp_path / name, walker).read_bytes())))


def test_frames_that_grow_past_the_limit_are_refused(tmp_path, kit, monkeypatch):
    small = kit.film(tmp_path / "small.h264", walker, frames=200).read_bytes()
    with av.open(large := io.BytesIO(), "w", format="h264") as file:
        stream = file.add_stream("libx264", 25, width=640, height=480)
        file.mux([*stream.encode(av.VideoFrame(640, 480, "yuv420p")), *stream.encode()])
    monkeypatch.setattr("reid_core._support.limits.PIXELS", 100_000)
    with pytest.raises(InputError, match="307,200 pixels a frame is past the limit"):
        list(decode(io.BytesIO(small + large.getvalue())))


def test_a_playlist_opens_no_other_file(tmp_path, kit, blobs):
    kit.film(tmp_path / "other.ts", walker)
    (tmp_path / "a.mp4").write_text("ffconcat version 1.0\nfile other.ts\n")
    with pytest.raises(InputError, match="cannot be read as a video"):
        kit.read(tmp_path / "a.mp4")
