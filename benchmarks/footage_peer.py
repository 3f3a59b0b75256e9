"""The usual loop: OpenCV reads, YOLOX detects, ByteTrack follows, and every box is embedded.

It has reidnet's models, rate and thresholds, and converts only the frames that it examines.
"""

from collections import defaultdict

import cv2
import numpy as np
import onnxruntime
from supervision import Detections
from trackers import ByteTrackTracker

SIZE, RATE, CONFIDENCE = 416, 5, 0.5
CELLS = np.array(
    [(x, y, s) for s in (8, 16, 32) for y in range(SIZE // s) for x in range(SIZE // s)], np.float32
)
MEAN, DEVIATION = np.float32([0.485, 0.456, 0.406]), np.float32([0.229, 0.224, 0.225])


def session(path):
    """One thread a camera, which is faster than threads within a frame."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(str(path), options, ["CPUExecutionProvider"])


def detect(detector, image):
    zoom = SIZE / max(image.shape)
    small = cv2.resize(image, None, fx=zoom, fy=zoom)
    padded = np.full((SIZE, SIZE, 3), 114, np.uint8)
    padded[: small.shape[0], : small.shape[1]] = small
    rows = detector.run(None, {"images": cv2.dnn.blobFromImage(padded)})[0][0]
    scores = rows[:, 4] * rows[:, 5]
    found = scores >= 0.1
    centres = (rows[found, :2] + CELLS[found, :2]) * CELLS[found, 2:]
    halves = np.exp(rows[found, 2:4]) * CELLS[found, 2:] / 2
    boxes = np.hstack([centres - halves, centres + halves]) / zoom
    boxes = boxes.clip(0, image.shape[1::-1] * 2)
    return Detections(boxes, confidence=scores[found]).with_nms(0.45, class_agnostic=True)


def embed(embedder, crop):
    rgb = cv2.resize(crop, (128, 256))[..., ::-1].astype(np.float32)
    batch = ((rgb / 255 - MEAN) / DEVIATION).transpose(2, 0, 1)[None]
    return embedder.run(None, {"images": batch})[0][0]


def read(path, detector, embedder):
    """Each track's mean vector, and its boxes of frame, left, top, width and height."""
    capture = cv2.VideoCapture(str(path), cv2.CAP_FFMPEG, [cv2.CAP_PROP_N_THREADS, 1])
    step = max(round(capture.get(cv2.CAP_PROP_FPS) / RATE), 1)
    tracker = ByteTrackTracker(
        frame_rate=RATE, track_activation_threshold=CONFIDENCE, high_conf_det_threshold=CONFIDENCE
    )
    vectors, boxes, number = defaultdict(list), defaultdict(list), 0
    while capture.grab():
        number += 1
        if (number - 1) % step == 0:
            image = capture.retrieve()[1]
            found = tracker.update(detect(detector, image))
            for track, box in zip(found.tracker_id, found.xyxy.astype(int), strict=True):
                crop = image[box[1] : box[3], box[0] : box[2]]
                if track >= 0 and crop.size:
                    vectors[track].append(embed(embedder, crop))
                    boxes[track].append([number, *box[:2], *(box[2:] - box[:2])])
    return [np.mean(each, axis=0) for each in vectors.values()], [*map(_filled, boxes.values())]


def _filled(boxes):
    """A box for every frame, as the ground truth has."""
    known = np.array(boxes, float)
    frames = np.arange(known[0, 0], known[-1, 0] + 1)
    return np.stack([np.interp(frames, known[:, 0], column) for column in known.T], axis=1)
