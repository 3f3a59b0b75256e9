"""A site's videos and ground truth as a recorder would save them, with a file for each minute."""

from fractions import Fraction
from itertools import groupby

import av
import pandas as pd


def cut_into_minutes(site, folder):
    """Write ``truth/`` and a folder of footage for each minute, which are returned in order.

    The pictures are saved without loss, so only the cuts differ from the whole videos.
    """
    listed = []
    (folder / "truth").mkdir(parents=True)
    for path, camera, start in pd.read_csv(site / "footage/footage.csv").itertuples(index=False):
        truth = pd.read_csv(site / f"gt/{camera}.txt", header=None)
        with av.open(site / "footage" / path) as video:
            rate = video.streams.video[0].average_rate
            frames, length = enumerate(video.decode(video=0)), round(60 * rate)
            for minute, numbered in groupby(frames, lambda each, n=length: each[0] // n):
                name = f"{camera}-{minute}"
                _save((frame for _, frame in numbered), rate, folder / f"{minute}/{name}.mp4")
                own = truth[(truth[0] - 1) // length == minute].copy()
                own[0] -= minute * length
                own.to_csv(folder / f"truth/{name}.txt", header=False, index=False)
                begins = pd.Timestamp(start) + pd.Timedelta(minutes=minute)
                listed.append((minute, f"{name}.mp4", camera, begins.isoformat()))
    files = pd.DataFrame(listed, columns=["minute", "path", "camera", "start"])
    for minute, own in files.groupby("minute"):
        own.drop(columns="minute").to_csv(folder / f"{minute}/footage.csv", index=False)
    return [folder / str(minute) for minute in sorted(set(files["minute"]))]


def _save(frames, rate, path):
    path.parent.mkdir(exist_ok=True)
    with av.open(path, "w") as file:
        stream = file.add_stream("libx264", rate, {"qp": "0", "preset": "veryfast"})
        for number, frame in enumerate(frames):
            if not number:
                stream.width, stream.height = frame.width, frame.height
            frame.pts, frame.time_base = number, 1 / Fraction(rate)
            file.mux(stream.encode(frame))
        file.mux(stream.encode())
