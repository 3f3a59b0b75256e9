"""The usual loop: OpenCV reads, YOLOX detects, a tracker follows, and every box is embedded.

It has reidnet's models, rate and thresholds, and converts only the frames that it examines.
"""

from collections import defaultdict
from types import SimpleNamespace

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


def embed(embedder, boxes, image):
    vectors = []
    for left, top, right, bottom in np.asarray(boxes).astype(int):
        crop = image[top : bottom + 1, left : right + 1]
        rgb = cv2.resize(crop, (128, 256))[..., ::-1].astype(np.float32)
        batch = ((rgb / 255 - MEAN) / DEVIATION).transpose(2, 0, 1)[None]
        vectors.append(embedder.run(None, {"images": batch})[0][0])
    return np.array(vectors)


def byte_track(embedder):
    """The ``trackers`` package's: from detections and their frame, to each box and its track."""
    tracker = ByteTrackTracker(
        frame_rate=RATE, track_activation_threshold=CONFIDENCE, high_conf_det_threshold=CONFIDENCE
    )

    def follow(found, image):
        found = tracker.update(found)
        kept = (found.tracker_id >= 0) & (found.box_area > 1)
        embed(embedder, found.xyxy[kept], image)
        return found.xyxy[kept], found.tracker_id[kept]

    return follow


def bot_sort(embedder):
    """The same by BoxMOT's BoT-SORT, which embeds for itself. The camera is known to be fixed."""
    from boxmot import BotSort

    model = SimpleNamespace(get_features=lambda boxes, image: embed(embedder, boxes, image))
    tracker = BotSort(new_track_thresh=CONFIDENCE, frame_rate=RATE, use_cmc=False, reid_model=model)

    def follow(found, image):
        tracks = tracker.update(np.c_[found.xyxy, found.confidence, np.zeros(len(found))], image)
        return tracks[:, :4], tracks[:, 4]

    return follow


def read(path, detector, follow):
    """Each track's boxes of frame, left, top, width and height."""
    capture = cv2.VideoCapture(str(path), cv2.CAP_FFMPEG, [cv2.CAP_PROP_N_THREADS, 1])
    step = max(round(capture.get(cv2.CAP_PROP_FPS) / RATE), 1)
    boxes, number = defaultdict(list), 0
    while capture.grab():
        number += 1
        if (number - 1) % step == 0:
            image = capture.retrieve()[1]
            for box, track in zip(*follow(detect(detector, image), image), strict=True):
                boxes[track].append([number, *box[:2], *(box[2:] - box[:2])])
    return [*map(_filled, boxes.values())]


def _filled(boxes):
    """A box for every frame, as the ground truth has."""
    known = np.array(boxes, float)
    frames = np.arange(known[0, 0], known[-1, 0] + 1)
    return np.stack([np.interp(frames, known[:, 0], column) for column in known.T], axis=1)
