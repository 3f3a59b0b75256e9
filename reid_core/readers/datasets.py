"""Market-1501, MARS, DukeMTMC-reID and DukeMTMC-VideoReID, from the paths of their images."""

import io
import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

from reid_core._support.errors import InputError, naming, parsing
from reid_core.readers.packed import load_mat

_ROOT = r"(?P<root>.*/)"
_STILLS = re.compile(
    _ROOT + r"(?P<split>bounding_box_train|bounding_box_test|query)/"
    r"(?P<tracklet>(?P<person>-?\d+)_c(?P<camera>\d+)(?:s(?P<run>\d+)_(?P<frame>\d+))?[^/.]*)[^/]+"
)
_MARS = re.compile(
    _ROOT + r"(?P<split>bbox_train|bbox_test)/[^/]+/"
    r"(?P<tracklet>(?P<person>\d+|0*-1)C(?P<camera>\d+)T\d+)F\d+\.\w+"
)
_DUKE_VIDEO = re.compile(
    _ROOT + r"(?P<split>train|query|gallery)/(?P<tracklet>(?P<person>\d+)/\d+)/"
    r"\d+_?C(?P<camera>\d+)_?F\d+[^/]+"
)
_PEOPLE_PER_BATCH = {_STILLS: 50, _MARS: 10, _DUKE_VIDEO: 50}
_SPLITS = {
    "bounding_box_train": "train",
    "bounding_box_test": "gallery",
    "bbox_train": "train",
    "bbox_test": "gallery",
}
# The last frame that Market-1501 uses from each camera's sequences, at 25 frames a second.
_MARKET_RUNS = {
    1: (72681, 74546, 74881, 74761, 74891, 54346),
    2: (163691, 164727, 98102),
    3: (161708, 161769, 104469),
    4: (72707, 72473, 74810, 74541, 74935, 50616),
    5: (161095, 161724, 103487),
    6: (87551, 131268, 95817, 30952),
}


@dataclass(frozen=True)
class Crops:
    """The images of one tracklet, what their paths say of it, and the batch that it is read in."""

    root: str
    batch: str
    camera: str
    tracklet: str
    label: str = ""
    split: str = "train"
    start: float = math.nan
    paths: list[str] = field(default_factory=list)


def catalogue(paths: Iterable[str]) -> list[Crops]:
    """The tracklets of any published data set among sorted paths. Junk has the label -1."""
    found: dict[tuple[str, ...], Crops] = {}
    for path in paths:
        for layout in _PEOPLE_PER_BATCH:
            if match := layout.fullmatch(path):
                key = match.group("root", "split", "camera", "tracklet")
                if key not in found:
                    found[key] = _describe(match)
                found[key].paths.append(path)
                break
    return list(found.values())


def mars_queries(tracklets: Sequence[Crops], read_info: Callable[[str], bytes | None]) -> set[str]:
    """The test tracklets that the official tables name as queries; they stay in the gallery too.

    The table lists each person's tracklets in each camera in the order of their names.
    """
    test = [crops for crops in tracklets if crops.batch.startswith("bbox_test")]
    if not test:
        return set()

    tables = []
    for name, key in (("tracks_test_info.mat", "track_test_info"), ("query_IDX.mat", "query_IDX")):
        if (data := read_info(f"info/{name}")) is None:
            raise InputError(
                f"MARS names its queries in info/{name}, which is missing. Put the info folder of "
                "MARS-evaluation beside bbox_test."
            )
        with naming(f"info/{name}"), parsing("a table of MARS"):
            tables.append(load_mat(io.BytesIO(data), [key])[key].astype(int))
    if tables[0].shape[1:] != (4,):
        raise InputError("info/tracks_test_info.mat needs four columns. Take MARS-evaluation's.")
    official, ours = defaultdict(list), defaultdict(list)
    for row, (_, _, person, camera) in enumerate(tables[0].tolist(), 1):
        official[str(person), str(camera)].append(row)
    for crops in test:
        ours[crops.label, crops.camera].append(crops.tracklet)
    chosen, queries = set(tables[1].ravel().tolist()), set()
    for (person, camera), names in ours.items():
        rows = official[person, camera]
        if chosen.isdisjoint(rows):
            continue
        if len(rows) != len(names):
            raise InputError(
                f"Person {person} has {len(names)} tracklets in camera {camera}, but MARS's tables "
                f"list {len(rows)}, so the query cannot be told. Unpack bbox_test again."
            )
        queries |= {name for row, name in zip(rows, names, strict=True) if row in chosen}
    return queries


def _describe(match: re.Match[str]) -> Crops:
    person = -1 if "-" in match["person"] else int(match["person"])
    camera, split = int(match["camera"]), _SPLITS.get(match["split"], match["split"])
    first = person - person % _PEOPLE_PER_BATCH[match.re]
    # Person 0 is thousands of distractors.
    batch = f"0000_c{camera}" if person == 0 else f"{max(first, 1):04}"
    start, runs = math.nan, _MARKET_RUNS.get(camera, ())
    if match.re is _STILLS and 0 < int(match["run"] or 0) <= len(runs):
        start = (sum(runs[: int(match["run"]) - 1]) + int(match["frame"])) / 25
    return Crops(
        root=match["root"],
        batch=f"{match['split']}/{batch}",
        camera=str(camera),
        tracklet=match["tracklet"] if match.re is _MARS else f"{split}/{match['tracklet']}",
        label=str(person),
        split=split,
        start=start,
    )
