"""MOTChallenge sequence folders: a ``seqinfo.ini``, and the frames as images."""

import configparser
import io
import posixpath
import tempfile
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from fractions import Fraction
from typing import IO

from reid_core._support.errors import InputError, naming, parsing
from reid_core._support.files import File, read_bytes
from reid_core.readers import crops
from reid_core.vision.images import open_image

TRUTH = "gt/gt.txt"
_FASTEST = 1000  # Frames a second.
_JPEG_START = b"\xff\xd8"


def frames_in(folder: str, images: Mapping[str, File]) -> list[File]:
    """A sequence's frames in order: those of its folder that has the most, which is ``img1``."""
    own = [name for name in images if name.startswith(f"{folder}/")]
    folders = Counter(map(posixpath.dirname, own))
    chosen = (
        f"{folder}/img1"
        if f"{folder}/img1" in folders
        else max(folders, key=folders.__getitem__, default="")
    )
    return [images[name] for name in crops.in_order(own) if posixpath.dirname(name) == chosen]


@contextmanager
def as_video(files: Sequence[File]) -> Iterator[IO[bytes]]:
    """A sequence's frames as one Motion JPEG video, in a temporary file that has no name.

    ``files`` are the frames, and last the ``seqinfo.ini``. JPEG frames are copied as they are.
    """
    import av

    *frames, info = files
    crops.check_sizes(frames)
    rate = frame_rate(info)
    with tempfile.TemporaryFile() as stream:
        with av.open(stream, "w", format="nut") as video:
            track = video.add_stream("mjpeg", rate)
            assert isinstance(track, av.VideoStream)
            with naming(posixpath.basename(frames[0].url)):
                track.width, track.height = open_image(read_bytes(frames[0].url)).size
            track.pix_fmt = "yuvj420p"
            for number, frame in enumerate(frames):
                with naming(posixpath.basename(frame.url)):
                    packet = av.Packet(_as_jpeg(read_bytes(frame.url)))
                packet.stream, packet.time_base, packet.is_keyframe = track, 1 / rate, True
                packet.pts = packet.dts = number
                video.mux(packet)
        stream.seek(0)
        yield stream


def frame_rate(info: File) -> Fraction:
    """The frames a second that a ``seqinfo.ini`` states."""
    parser = configparser.ConfigParser(interpolation=None)
    with naming("seqinfo.ini"):
        data = read_bytes(info.url)
        with parsing("settings", configparser.Error):
            parser.read_string(data.decode("utf-8-sig"))
            rate = parser.getfloat("Sequence", "frameRate", fallback=0)
        if not 1 / _FASTEST <= rate <= _FASTEST:
            raise InputError("It gives no frame rate. Add frameRate=25, or such, under [Sequence].")
    return Fraction(rate).limit_denominator(_FASTEST + 1)


def _as_jpeg(data: bytes) -> bytes:
    """Every frame is opened, since one that the decoder skipped would shift all later boxes."""
    image = open_image(data)
    if data.startswith(_JPEG_START):
        return data
    image.save(jpeg := io.BytesIO(), "JPEG", quality=95)
    return jpeg.getvalue()
