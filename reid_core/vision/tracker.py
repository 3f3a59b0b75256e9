"""ByteTrack (Zhang et al., ECCV 2022), on frames that come at any interval.

Each track's box is predicted by a Kalman filter. Confident detections are assigned to tracks first,
by overlap, and weak ones may then continue the tracks that are left.

The ``trackers`` package has this too, and the benchmark's peer uses it. It is not used here
because it requires OpenCV's desktop build, which cannot be imported on a server without libGL.
"""

from dataclasses import dataclass
from itertools import count

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment

from reid_core.vision.boxes import Boxes, overlaps, widened

# The filter works in box heights and seconds, so that it suits any distance and frame rate.
# These were chosen on the footage in docs/footage.md.
_JITTER = 0.04  # the deviation of a detected centre
_WALKING_SPEED = 0.6  # the deviation of a newcomer's unknown speed
_SWERVE = 0.15  # the deviation of the change in speed over a second
_LONGEST_STEP_SECONDS = 1.0  # Frames are further apart than this when nothing has moved.
_SIZE_GAIN = 0.5  # the share of each new width and height that is believed

# Strict, since `joining` can mend a broken track, and a swap between look-alikes stays unnoticed.
_LEAST_OVERLAP = 0.35  # intersection over union, for a confident detection
_LEAST_WEAK_OVERLAP = 0.5  # weak ones are often false, so they must fit better
_LOST_SECONDS = 0.6  # an unseen track ends after this; `joining` bridges longer gaps, by looks


@dataclass
class _Track:
    """A constant-velocity filter of a box's centre. Both axes share one covariance."""

    id: int
    centre: NDArray[np.float64]
    size: NDArray[np.float64]
    seen: float
    velocity: NDArray[np.float64]
    covariance: NDArray[np.float64]
    sightings: int = 1

    @classmethod
    def starting(cls, id: int, box: Boxes, time: float) -> "_Track":
        corners = box.astype(np.float64).reshape(2, 2)
        covariance = np.diag([_JITTER**2, _WALKING_SPEED**2])
        return cls(id, corners.mean(axis=0), corners[1] - corners[0], time, np.zeros(2), covariance)

    @property
    def box(self) -> Boxes:
        return np.concatenate([self.centre - self.size / 2, self.centre + self.size / 2])

    @property
    def doubt(self) -> float:
        """The deviation of the centre, in pixels."""
        return float(np.sqrt(self.covariance[0, 0]) * self.size[1])

    def predict(self, seconds: float) -> None:
        motion = np.array([[1, seconds], [0, 1]])
        noise = np.array([[seconds**3 / 3, seconds**2 / 2], [seconds**2 / 2, seconds]])
        self.centre = self.centre + self.velocity * seconds
        self.covariance = motion @ self.covariance @ motion.T + _SWERVE**2 * noise

    def correct(self, box: Boxes, time: float) -> None:
        gain = self.covariance[0] / (self.covariance[0, 0] + _JITTER**2)
        error = (box[:2] + box[2:]) / 2 - self.centre
        self.centre = self.centre + gain[0] * error
        self.velocity = self.velocity + gain[1] * error
        self.covariance = self.covariance - np.outer(gain, self.covariance[0])
        self.size = self.size + _SIZE_GAIN * (box[2:] - box[:2] - self.size)
        self.seen = time
        self.sightings += 1


class Tracker:
    """Gives each detection a track. A score of ``confidence`` or more may start one."""

    def __init__(self, confidence: float) -> None:
        self._confidence = confidence
        self._tracks: list[_Track] = []
        self._ids = count(1)
        self._time = 0.0

    def predict(self, time: float) -> Boxes:
        """Move on to a frame at ``time`` seconds. Returns where each track is expected in it."""
        for track in self._tracks:
            track.predict(min(time - self._time, _LONGEST_STEP_SECONDS))
        self._time = time
        return np.reshape([track.box for track in self._tracks], (-1, 4))

    def update(
        self, boxes: Boxes, scores: NDArray[np.float32]
    ) -> tuple[NDArray[np.int64], list[int]]:
        """Take in that frame's detections.

        Returns each box's track, or -1, and the tracks that have ended.
        """
        time = self._time
        ids = np.full(len(boxes), -1, np.int64)
        confident = scores >= self._confidence
        known = [track for track in self._tracks if track.sightings > 1]
        new = [track for track in self._tracks if track.sightings == 1]
        known = self._assign(known, boxes, confident, ids, _LEAST_OVERLAP)
        known = self._assign(known, boxes, ~confident, ids, _LEAST_WEAK_OVERLAP)
        new = self._assign(new, boxes, confident, ids, _LEAST_OVERLAP)

        lost = [track for track in known if time - track.seen >= _LOST_SECONDS]
        ended = sorted(track.id for track in lost + new)
        self._tracks = [track for track in self._tracks if track.id not in ended]
        for index in np.flatnonzero(confident & (ids < 0)):
            ids[index] = next(self._ids)
            self._tracks.append(_Track.starting(int(ids[index]), boxes[index], time))
        return ids, ended

    def _assign(
        self,
        tracks: list[_Track],
        boxes: Boxes,
        eligible: NDArray[np.bool_],
        ids: NDArray[np.int64],
        least_overlap: float,
    ) -> list[_Track]:
        """Give tracks the eligible boxes that have none, in ``ids``. Returns the tracks left."""
        free = np.flatnonzero(eligible & (ids < 0))
        if not tracks or not len(free):
            return tracks
        # A walker's boxes in frames far apart do not overlap, so both are widened by the doubt
        # about where the track is (the buffered IoU of Yang et al., WACV 2023).
        expected = np.array([track.box for track in tracks])
        doubts = np.array([track.doubt for track in tracks])
        found = np.array([widened(boxes[free], doubt) for doubt in doubts])
        fit = overlaps(widened(expected, doubts), found)
        fit[fit < least_overlap] = 0
        left = dict(enumerate(tracks))
        for row, column in zip(*linear_sum_assignment(fit, maximize=True), strict=True):
            if fit[row, column]:
                track = left.pop(row)
                track.correct(boxes[free[column]], self._time)
                ids[free[column]] = track.id
        return list(left.values())
