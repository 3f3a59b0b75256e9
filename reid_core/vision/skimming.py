"""Decoding only as much of a still scene as it takes to know that nobody came."""

import math
from collections.abc import Generator, Iterable, Iterator
from itertools import chain, compress

import numpy as np

from reid_core.vision.decoding import Decoder
from reid_core.vision.frames import Frame
from reid_core.vision.motion import Motion
from reid_core.vision.packets import Group, Packet

# Someone who is in view for a second cannot hide in this much of a group, just before a key frame.
_BLIND_SECONDS = 0.9
_PROBE_SECONDS = 0.25  # between the frames that are compared
# Where the usual packet is under this share of a key frame, painting a person takes a packet that
# stands out, and only the largest are decoded. In simulated 1080p, that showed people 60 pixels
# tall at shares of 0.0016, and missed them at 0.01.
_QUIET_SHARE = 0.0025
_LARGEST_SHARE = 0.15


def skim(groups: Iterable[Group], decoder: Decoder, motion: Motion) -> Iterator[Frame]:
    """Every frame while the scene changes, and only the key frames while it is still.

    The caller shows ``motion`` the frames as they come, and so decides what is decoded next.
    """
    groups = iter(groups)
    changed = [group] if (group := next(groups, None)) else []
    while changed:
        packets = chain(
            *(group.packets for group in changed), _until_still(changed[-1], groups, motion)
        )
        yield from decoder.frames(changed[0].start, packets)
        changed = yield from _while_still(groups, decoder, motion)


def _until_still(group: Group, groups: Iterator[Group], motion: Motion) -> Iterator[Packet]:
    """The packets after ``group``, up to the first key frame at which the scene is still."""
    while not (group.is_whole and motion.is_still) and (following := next(groups, None)):
        group = following
        yield from group.packets


def _while_still(
    groups: Iterator[Group], decoder: Decoder, motion: Motion
) -> Generator[Frame, None, list[Group]]:
    """Yields the key frames of unchanged groups. Returns the next groups that must be decoded.

    A group counts as unchanged only once the key frame after it has proved to be so too.
    """
    held: list[tuple[Group, Frame]] = []
    for group in groups:
        probes = _probes(group, decoder)
        key = next(probes, None)
        if key is None or len(motion.changes(key)):
            return [*(earlier for earlier, _ in held), group]
        yield from (frame for _, frame in held)
        if not group.is_whole or any(len(motion.changes(frame)) for frame in probes):
            return [group]
        held = [(group, key)]
    return []


def _probes(group: Group, decoder: Decoder) -> Iterator[Frame]:
    """The key frame, and then enough frames to show anyone who stays for a second."""
    sizes = np.array([packet.size for packet in group.packets])
    frame_seconds = max(group.end - group.start.time, 1e-3) / len(sizes)
    if decoder.tolerates_gaps and np.median(sizes) < _QUIET_SHARE * sizes[0]:
        # These lack their references, so they are wrong where anything moved, and only there.
        largest = sizes >= np.quantile(sizes, 1 - _LARGEST_SHARE)
        yield from decoder.frames(group.start, compress(group.packets, largest))
        return
    count = max(len(sizes) - math.floor(_BLIND_SECONDS / frame_seconds) + 1, 1)
    frames = decoder.frames(group.start, group.packets[:count])
    yield from spaced(frames, _PROBE_SECONDS)


def spaced(frames: Iterable[Frame], seconds: float) -> Iterator[Frame]:
    """The first frame, then each that is this long after the one before, and the last."""
    taken, passed = -math.inf, None
    for frame in frames:
        passed = frame
        if frame.time - taken >= seconds:
            taken, passed = frame.time, None
            yield frame
    if passed:
        yield passed
