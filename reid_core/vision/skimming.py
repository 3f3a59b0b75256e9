"""Decoding only as much of a still scene as it takes to know that nobody came."""

import math
from collections import deque
from collections.abc import Generator, Iterable, Iterator
from itertools import chain

import numpy as np

from reid_core._support.types import Array
from reid_core.vision.decoding import Decoder
from reid_core.vision.frames import Frame
from reid_core.vision.motion import Motion
from reid_core.vision.packets import Group, Packet

# Someone who is in view for a second cannot hide in this much of a group, just before a key frame.
_BLIND_SECONDS = 0.9
_PROBE_SECONDS = 0.25  # between the frames that are compared
# Where the usual packet is under this share of a key frame, painting a person takes a packet that
# stands out, and only those are looked at. In simulated 1080p, they showed people 60 pixels tall at
# shares of 0.002, and missed them at 0.01.
_QUIET_SHARE = 0.0025
# A packet stands out by its excess over the usual size at its place in a group, since those after a
# key frame, or with a clock's tick, are always large. This share with the most excess is looked at,
# and so is any with an excess of this many usual packets. In simulated 720p, the arrivals that
# noise crowded out of that share had 1.6 or more.
_LARGEST_SHARE, _STANDS_OUT = 0.05, 1.25
_FEWEST_GROUPS, _MOST_GROUPS = 3, 9  # the latest blank ones, which tell those usual sizes
_KEY_SECONDS = 30.0  # Even then a key frame is compared this often, for changes too slow to show.
_ROUNDING_SECONDS = 1e-4  # A frame's time and its packet's are summed from different starts.


def skim(groups: Iterable[Group], decoder: Decoder, motion: Motion) -> Iterator[Frame]:
    """Every frame while the scene changes, and only some key frames while it is still.

    The caller shows ``motion`` the frames as they come, and so decides what is decoded next.
    """
    groups = iter(groups)
    changed = [group] if (group := next(groups, None)) else []
    while changed:
        read_ahead = yield from _until_still(changed, groups, decoder, motion)
        groups = chain(read_ahead, groups)
        changed = yield from _while_still(groups, decoder, motion)


def _until_still(
    changed: list[Group], groups: Iterator[Group], decoder: Decoder, motion: Motion
) -> Generator[Frame, None, list[Group]]:
    """Yields the ``changed`` groups' frames, and goes on up to a key frame where all is still.

    Returns the groups from there on that the decoder had begun. It reads further ahead the more
    threads it has, so stillness is judged as frames come out, and not as packets go in.
    """
    unfinished = deque(changed[-1:])

    def packets() -> Iterator[Packet]:
        yield from (packet for group in changed for packet in group.packets)
        for group in groups:
            unfinished.append(group)
            yield from group.packets

    for frame in decoder.frames(changed[0].start, packets()):
        while len(unfinished) > 1 and frame.time > unfinished[0].end - _ROUNDING_SECONDS:
            if unfinished.popleft().is_whole and motion.is_still:
                return list(unfinished)
        yield frame
    return []


def _while_still(
    groups: Iterator[Group], decoder: Decoder, motion: Motion
) -> Generator[Frame, None, list[Group]]:
    """Yields key frames while nothing changes. Returns the next groups that must be decoded.

    If a key frame has changed, that includes the group before it, whose end was not watched.
    """
    previous: list[Group] = []
    compared: Frame | None = None
    earlier: deque[Array] = deque(maxlen=_MOST_GROUPS)
    due = -math.inf  # the time from which a key frame is compared even if its group is blank
    for group in groups:
        is_blank = group.is_whole and _paints_nothing(group, earlier, decoder, motion)
        if not is_blank or group.start.time >= due:
            probes = spaced(_watched(group, decoder), _PROBE_SECONDS)
            key = next(probes, None)
            if key is None or len(motion.changes(key)):
                return [*previous, group]
            if compared:  # Only now is it sure that its group will not be decoded again.
                yield compared
            changes = (len(motion.changes(frame)) for frame in probes)
            if not is_blank and (not group.is_whole or any(changes)):
                return [group]
            # Whoever came in the unwatched end of a group shows only in the next key frame.
            compared, due = key, key.time + (_KEY_SECONDS if is_blank else 0)
        previous = [group]
    return []


def _paints_nothing(group: Group, earlier: deque[Array], decoder: Decoder, motion: Motion) -> bool:
    """Whether the stream is quiet, and none of the packets that stand out shows a change.

    If so, the sizes of its packets join those of the ``earlier`` such groups.
    """
    key, *rest = group.packets
    sizes = np.array([packet.size for packet in rest])
    if not rest or (usual := np.median(sizes)) > _QUIET_SHARE * key.size:
        return False
    alike = [each for each in earlier if len(each) == len(sizes)]
    excess = sizes - (np.median(alike, axis=0) if len(alike) >= _FEWEST_GROUPS else usual)
    count = math.ceil(max(_LARGEST_SHARE * len(rest), np.sum(excess > _STANDS_OUT * usual)))
    largest = np.argsort(-excess, kind="stable")[:count]
    frames = decoder.painted_by((rest[place] for place in largest), key)
    is_blank = all(frame and not len(motion.marks(frame)) for frame in frames)
    if is_blank:
        earlier.append(sizes)
    return is_blank


def _watched(group: Group, decoder: Decoder) -> Iterator[Frame]:
    """A group's frames up to its last moments, which are too short to hide anyone."""
    for frame in decoder.rough_frames(group.start, group.packets):
        yield frame
        if frame.time >= group.end - _BLIND_SECONDS:
            return


def spaced(frames: Iterable[Frame], seconds: float) -> Iterator[Frame]:
    """The first frame, then the one nearest to this long after the one before, and the last."""
    taken, previous, passed = -math.inf, 0.0, None
    for frame in frames:
        half_a_frame, previous, passed = (frame.time - previous) / 2, frame.time, frame
        if frame.time + half_a_frame - taken > seconds:
            taken, passed = frame.time, None
            yield frame
    if passed:
        yield passed
