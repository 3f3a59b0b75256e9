"""A video's packets in groups of pictures, placed in time without decoding them."""

from bisect import bisect_left
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from itertools import accumulate, dropwhile, pairwise
from typing import IO, Any, TypeAlias

import av
from av.container import InputContainer

from reid_core._support import limits
from reid_core._support.errors import InputError, parsing
from reid_core.vision.places import Mark

Packet: TypeAlias = "av.Packet[Any]"

_OPTIONS = {
    # A playlist in a video's clothing must not make FFmpeg open other files or hosts.
    "protocol_whitelist": "none",
    # FFmpeg would take a recorder's restart for its 33-bit counter wrapping, and add 26 hours.
    "correct_ts_overflow": "0",
}
# Before version 19, PyAV refused a file whose title is not UTF-8 unless it was told otherwise.
_ANY_METADATA: dict[str, Any] = {}
if int(av.__version__.partition(".")[0]) < 19:
    _ANY_METADATA["metadata_errors"] = "ignore"

_USUAL_RATE = 25  # frames a second, for a bare stream that states none
_RESTART_SECONDS = 1.0  # timestamps that go back further have started again; less is jitter
_SHORTEST_GROUP_SECONDS = 0.9  # Key frames that come sooner, as in Motion JPEG, start no group.
_SEEK_MARGIN_SECONDS = 1.0  # Some containers seek by the time of decoding, which is earlier.
_LARGEST_GROUP_BYTES = 2**26  # Bounds memory where key frames are rare or missing.
# Headers round their lengths, and recorders drop their last frames. A file is cut short if it
# lacks more than this share of what it promises, and a second besides.
_MISSING_SHARE = 0.1


@dataclass(frozen=True)
class Group:
    """Packets in the order of decoding, usually from one key frame up to the next.

    ``end`` is the time of the frame after them. ``is_whole`` says that they begin with a key frame
    and that another follows, so that nothing else depends on decoding them.
    """

    start: Mark
    end: float
    packets: list[Packet]
    is_whole: bool


class Clock:
    """Seconds that never go back, from timestamps that may. The first frame is at ``start``."""

    def __init__(self, frame_seconds: float, start: float = 0.0) -> None:
        self._frame_seconds = frame_seconds
        self._time = start - frame_seconds
        self._offset: float | None = None

    def advance(self, timestamp: float | None) -> float:
        """The time of the next frame. Those of a bare stream have no timestamps."""
        expected = self._time + self._frame_seconds
        if timestamp is None:
            self._time = expected
            return self._time
        if self._offset is None or timestamp + self._offset < self._time - _RESTART_SECONDS:
            self._offset = expected - timestamp
        self._time = max(self._time, timestamp + self._offset)
        return self._time


class Demuxer:
    """The main video stream of an open file."""

    def __init__(self, file: InputContainer) -> None:
        video = file.streams.best("video")
        if not isinstance(video, av.VideoStream) or video.codec_context is None:
            raise InputError("It holds no video that FFmpeg can decode. Remove or convert it.")
        self._file, self.video = file, video
        self.frame_seconds = 1 / float(video.guessed_rate or video.average_rate or _USUAL_RATE)
        self.check_size()

    def check_size(self) -> None:
        """Refuse frames past the limit, as far as their size is known by now."""
        pixels = self.video.codec_context.width * self.video.codec_context.height
        limits.check(pixels, limits.PIXELS, "pixels a frame", "Scale it down.")

    @property
    def promised_seconds(self) -> float | None:
        """Its length by its header. MPEG-TS and its kin have none, and may still be growing."""
        file, video = self._file, self.video
        if file.format.flags & av.format.Flags.ts_discont.value:  # type: ignore[operator]
            return None
        if file.format.name == "avi":  # FFmpeg scales an AVI's duration to the bytes it finds.
            return video.frames * float(video.time_base or 0) or None
        if video.duration:
            end = ((video.start_time or 0) + video.duration) * float(video.time_base or 0)
        else:
            end = (file.duration or 0) / av.time_base
        return end - self._first_timestamp if end else None

    def groups(self, start: Mark | None = None, stop: Mark | None = None) -> Iterator[Group]:
        """The groups from one mark up to another. The last of them is never whole.

        At the end of the file, an `InputError` says if it is shorter than it promised.
        """
        packets = self._packets()
        if start:
            packets = dropwhile(lambda packet: packet.pos != start.position, packets)
        number, time = start[:2] if start else (1, 0.0)
        clock = Clock(self.frame_seconds, time)
        previous: tuple[Mark, list[Packet]] | None = None
        for batch in self._batches(packets):
            leading, shown = _timestamps(batch)
            for timestamp in leading if previous else ():
                number, time = number + 1, clock.advance(timestamp)
            times = [clock.advance(timestamp) for timestamp in shown] or [time]
            mark = Mark(number, times[0], batch[0].pos, batch[0].pts)
            number, time = number + len(shown), times[-1]
            is_last = bool(stop and mark.number >= stop.number)
            if previous:
                at_keys = previous[1][0].is_keyframe and batch[0].is_keyframe
                yield Group(previous[0], mark.time, previous[1], at_keys and not is_last)
            if is_last:
                return
            previous = mark, batch
        if previous:
            yield Group(previous[0], time + self.frame_seconds, previous[1], is_whole=False)

    def _batches(self, packets: Iterator[Packet]) -> Iterator[list[Packet]]:
        """The packets of each group. Any before the first key frame cannot be decoded."""
        batch: list[Packet] = []
        size, began = 0, False
        for packet in packets:
            if packet.is_keyframe and not began:
                batch, size = [], 0
            is_long = len(batch) * self.frame_seconds >= _SHORTEST_GROUP_SECONDS
            if (packet.is_keyframe and is_long) or size > _LARGEST_GROUP_BYTES:
                yield batch
                batch, size, began = [], 0, True
            began |= packet.is_keyframe
            batch.append(packet)
            size += packet.size
        if batch:
            yield batch

    def seek(self, mark: Mark) -> bool:
        """Go to somewhere before a mark. It may fail where timestamps are missing or restart."""
        if mark.timestamp is None or mark.position is None:
            return False
        before = mark.timestamp - round(_SEEK_MARGIN_SECONDS / float(self.video.time_base or 1))
        try:
            self._file.seek(before, stream=self.video)
            landed = next(self._file.demux(self.video)).pos
            self._file.seek(before, stream=self.video)
        except av.FFmpegError:
            return False
        return landed is not None and landed <= mark.position

    def _packets(self) -> Iterator[Packet]:
        ends: dict[int, int] = {}  # of each stream, since sound may go on after the pictures
        video = self.video.index
        with reading():
            for packet in self._file.demux():
                stream = packet.stream_index
                timestamp = packet.dts if packet.pts is None else packet.pts
                if timestamp is not None:
                    end = timestamp + (packet.duration or 0)
                    ends[stream] = max(ends.get(stream, 0), end)
                if stream == video and packet.size:
                    yield packet
        units = {stream.index: float(stream.time_base or 0) for stream in self._file.streams}
        reached = max((end * units[stream] for stream, end in ends.items()), default=0.0)
        promised, found = self.promised_seconds, reached - self._first_timestamp
        if promised and promised - found > _MISSING_SHARE * promised + 1:
            raise cut_short(f"it ends after {found:.0f} of {promised:.0f} s")

    @property
    def _first_timestamp(self) -> float:
        return (self._file.start_time or 0) / av.time_base


@contextmanager
def open_video(stream: IO[bytes], near: Mark | None = None) -> Iterator[Demuxer]:
    """The video in a stream, at its start or somewhere before the mark.

    An `InputError` means that the file is no video, or has frames past the limit.
    """
    stream.seek(0)
    with reading():
        options = _OPTIONS | {"max_pixels": str(limits.PIXELS)}
        file = av.open(stream, "r", options=options, **_ANY_METADATA)
    with file:
        demuxer = Demuxer(file)
        if near is None or demuxer.seek(near):
            yield demuxer
            return
    with open_video(stream) as demuxer:
        yield demuxer


def reading() -> AbstractContextManager[None]:
    """Blames the file for FFmpeg's errors, and for no others."""
    return parsing("a video", av.FFmpegError)


def cut_short(finding: str) -> InputError:
    """The error for a file that lacks some of its frames."""
    return InputError(f"It is cut short or damaged: {finding}. Save or copy it again.")


def _timestamps(packets: list[Packet]) -> tuple[list[float | None], list[float | None]]:
    """Those of the frames that are shown before the first packet's, and those of the rest.

    The former lead a key frame of an open group, and need the previous group to be decoded.
    """
    shown = [packet for packet in packets if not packet.is_discard]
    if not shown or any(packet.pts is None for packet in packets):
        return [], [None] * len(shown)
    unit = float(packets[0].time_base)
    stamps = [(packet.pts or 0) * unit for packet in shown]
    # Frames are reordered by far less than a restart, so each run between restarts sorts alone.
    runs = accumulate(b < a - _RESTART_SECONDS for a, b in pairwise([stamps[0], *stamps]))
    ordered = sorted(zip(runs, stamps, strict=True))
    leading = bisect_left(ordered, (0, (packets[0].pts or 0) * unit))
    return [stamp for _, stamp in ordered[:leading]], [stamp for _, stamp in ordered[leading:]]
