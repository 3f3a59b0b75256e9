"""Published data sets, recognised by the names of their images wherever those lie."""

import io
import math
import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

from reid_core._support.errors import InputError, naming
from reid_core.readers.tables.matlab import MatlabFile

ReadInfo = Callable[[str], bytes | None]
"""Fetches one of a data set's own tables by its path in the set, if it is there."""


@dataclass(frozen=True, eq=False)
class Naming:
    """One way of naming images.

    Attributes
    ----------
    title : the data set that it is best known from.
    pattern : a file's name, with the groups ``person``, ``camera`` and perhaps ``tracklet``.
    depth : the most folders that may lie between a split's folder and an image.
    people_per_batch : chosen so that one task embeds about a thousand images. Stores know a
        batch by its first person, so a change has the data set read again.
    """

    title: str
    pattern: re.Pattern[str]
    depth: int
    people_per_batch: int


MARKET = Naming(
    "Market-1501",  # and DukeMTMC-reID, CUHK03-NP, VeRi, and the many that copy their names
    re.compile(
        r"(?P<tracklet>(?P<person>-?\d+)_c(?P<camera>\d+)(?:s(?P<run>\d+)_(?P<frame>\d+))?[^.]*).+"
    ),
    depth=1,
    people_per_batch=50,
)
MARS = Naming(
    "MARS",
    re.compile(r"(?P<tracklet>(?P<person>\d+|0*-1)C(?P<camera>\d+)T\d+)F\d+\.\w+"),
    depth=1,
    people_per_batch=10,
)
DUKE_VIDEO = Naming(
    "DukeMTMC-VideoReID",
    re.compile(r"(?P<person>\d+)_?C(?P<camera>\d+)_?F\d+.+"),
    depth=2,
    people_per_batch=50,
)
MSMT = Naming(
    "MSMT17",
    re.compile(
        r"(?P<tracklet>(?P<person>\d+)_\d+_(?P<camera>\d+)_\d{4}(?:morning|noon|afternoon)[^.]*).+"
    ),
    depth=1,
    people_per_batch=50,
)
NAMINGS = (MARS, MARKET, DUKE_VIDEO, MSMT)

_SPLIT_FOLDERS = {
    "train": "train training train_all val bounding_box_train bbox_train image_train mask_train_v2",
    "query": "query probe image_query",
    "gallery": "gallery test bounding_box_test bbox_test image_test mask_test_v2",
    "spare": "gt_bbox multi-query",
}
SPLITS = {folder: split for split, names in _SPLIT_FOLDERS.items() for folder in names.split()}
"""The split that a folder's name stands for. "spare" images are no part of the usual protocol."""

# The last frame that Market-1501 uses from each camera's sequences.
_MARKET_RUNS = {
    1: (72681, 74546, 74881, 74761, 74891, 54346),
    2: (163691, 164727, 98102),
    3: (161708, 161769, 104469),
    4: (72707, 72473, 74810, 74541, 74935, 50616),
    5: (161095, 161724, 103487),
    6: (87551, 131268, 95817, 30952),
}
_MARKET_FRAME_RATE = 25


class ImageName(NamedTuple):
    """What an image's path says.

    ``root`` is the data set's folder, with a final "/", and ``folder`` is the split's folder within
    it, or "" if there is none. ``run`` and ``frame`` are 0 where the name has none.
    """

    naming: Naming
    root: str
    folder: str
    split: str
    camera: str
    tracklet: str
    label: str
    run: int
    frame: int


@dataclass(slots=True)
class Crops:
    """The images of one tracklet, and the batch that it is read in.

    ``name`` is that of its first image, and None for a tracklet that is no part of a data set.
    """

    root: str
    batch: str
    camera: str
    tracklet: str
    paths: list[str] = field(default_factory=list)
    name: ImageName | None = None

    @property
    def label(self) -> str:
        """Its person: "" if unknown, and "-1" for junk."""
        return self.name.label if self.name else ""

    @property
    def split(self) -> str:
        """The split of its folder."""
        return self.name.split if self.name else "train"

    @property
    def market_start(self) -> float:
        """Its time in seconds, with each camera's sequences laid end to end, if it is Market's."""
        runs = _MARKET_RUNS.get(int(self.name.camera), ()) if self.name else ()
        if not (self.name and 0 < self.name.run <= len(runs)):
            return math.nan
        return (sum(runs[: self.name.run - 1]) + self.name.frame) / _MARKET_FRAME_RATE


def parse(path: str) -> ImageName | None:
    """Read a path that ends in one of the `NAMINGS`.

    >>> name = parse("/data/query/0002_c3s1_000451_03.jpg")
    >>> name.root, name.split, name.camera, name.label
    ('/data/', 'query', '3', '2')
    """
    parent, _, file = path.rpartition("/")
    for style in NAMINGS:
        if match := style.pattern.fullmatch(file):
            break
    else:
        return None
    found = match.groupdict("0")
    root, folder, split, label = _of_person(parent, style, found["person"])
    tracklet = found.get("tracklet") or "/".join(parent.split("/")[-2:])
    if style is not MARS and style is not MSMT:
        tracklet = f"{split}/{tracklet}"
    camera, run, frame = int(found["camera"]), int(found.get("run", 0)), int(found.get("frame", 0))
    return ImageName(style, root, folder, split, str(camera), tracklet, label, run, frame)


def catalogue(paths: Iterable[str]) -> list[Crops]:
    """The tracklets among sorted paths. One that is in two folders of a split counts once."""
    found: dict[tuple[str, ...], Crops] = {}
    for path in paths:
        if not (name := parse(path)):
            continue
        key = name.root, name.split, name.camera, name.tracklet
        if not (crops := found.get(key)):
            found[key] = Crops(name.root, _batch(name), name.camera, name.tracklet, [path], name)
        elif crops.name and crops.name.folder == name.folder:
            crops.paths.append(path)
    return list(found.values())


def published(paths: Iterable[str], base: str) -> list[Crops]:
    """The tracklets of the data sets below the folder ``base``, which ends in "/".

    Left out are spare images, copies that a script has sorted into a folder of the same data set,
    and crops that have kept such names in ``CAMERA/TRACKLET`` folders.
    """
    tracklets = [crops for crops in catalogue(paths) if crops.split != "spare"]
    loose = [crops for crops in tracklets if crops.name and not crops.name.folder]
    if _are_in_tracklet_folders(loose, base):
        tracklets = [crops for crops in tracklets if crops.name and crops.name.folder]
    roots = {crops.root for crops in tracklets}
    above = {root: posixpath.dirname(root[:-1]) + "/" for root in roots if root != "/"}
    if roots.isdisjoint(above.values()):
        return tracklets
    keys = {(crops.root, crops.split, crops.tracklet) for crops in tracklets}
    return [it for it in tracklets if (above.get(it.root), it.split, it.tracklet) not in keys]


def has_market_times(tracklets: Sequence[Crops]) -> bool:
    """Whether a data set's frame numbers are those of Market-1501's own recordings.

    Home-made sets copy its names, but put everything in sequence 1, or count images in that field.
    """
    names = [crops.name for crops in tracklets if crops.name]
    return (
        all(int(name.camera) in _MARKET_RUNS for name in names)
        and any(name.run > 1 for name in names)
        and any(name.frame > len(names) for name in names)
    )


def zero_is_distractors(splits: Iterable[str]) -> bool:
    """Whether label 0, which is in these splits, marks distractors as in Market-1501.

    Where people are counted from 0 instead, that person has queries.
    """
    return "query" not in set(splits)


def listed_queries(tracklets: Sequence[Crops], read_info: ReadInfo) -> set[str]:
    """The tracklets of a test folder that the data set's own tables name as queries."""
    queries = mars_queries(tracklets, read_info)
    if any(crops.name and crops.name.naming is MSMT for crops in tracklets):
        lines = (read_info("list_query.txt") or b"").decode(errors="replace").splitlines()
        queries |= {name.tracklet for line in lines if (name := parse(line.strip()))}
    return queries


def mars_queries(tracklets: Sequence[Crops], read_info: ReadInfo) -> set[str]:
    """The test tracklets that MARS's official tables name as queries.

    The table lists each person's tracklets in each camera in the order of their names.
    """
    test = [crops for crops in tracklets if crops.batch.startswith("bbox_test")]
    if not test:
        return set()
    table = _mars_table(read_info, "tracks_test_info.mat", "track_test_info")
    query_rows = {
        row for line in _mars_table(read_info, "query_IDX.mat", "query_IDX") for row in line
    }
    if any(len(line) != 4 for line in table):
        raise InputError("info/tracks_test_info.mat needs four columns. Take MARS-evaluation's.")
    official, ours = defaultdict(list), defaultdict(list)
    for row, (_, _, person_number, camera_number) in enumerate(table, 1):
        official[str(person_number), str(camera_number)].append(row)
    for crops in test:
        ours[crops.label, crops.camera].append(crops.tracklet)
    queries = set()
    for (person, camera), names in ours.items():
        rows = official[person, camera]
        if query_rows.isdisjoint(rows):
            continue
        if len(rows) != len(names):
            raise InputError(
                f"Person {person} has {len(names)} tracklets in camera {camera}, but MARS's tables "
                f"list {len(rows)}, so the query cannot be told. Unpack bbox_test again."
            )
        queries |= {name for row, name in zip(rows, names, strict=True) if row in query_rows}
    return queries


def _mars_table(read_info: ReadInfo, file: str, heading: str) -> list[list[int]]:
    if (data := read_info(f"info/{file}")) is None:
        raise InputError(
            f"MARS names its queries in info/{file}, which is missing. Put the info folder of "
            "MARS-evaluation beside bbox_test."
        )
    with naming(f"info/{file}"):
        matrix = MatlabFile(io.BytesIO(data)).matrices([heading])[heading]
        if matrix.ndim != 2 or matrix.dtype.kind not in "fiu":
            raise InputError("It is no matrix of numbers. Take MARS-evaluation's.")
    rows: list[list[int]] = matrix.astype(int).tolist()
    return rows


@lru_cache(maxsize=64)
def _of_person(parent: str, style: Naming, person: str) -> tuple[str, str, str, str]:
    """The root, the split's folder, the split and the label of a person's images in ``parent``."""
    root, folder = _place(parent, style.depth, person)
    label = "-1" if "-" in person else str(int(person))
    return root, folder, SPLITS.get(folder.lower(), "train"), label


def _place(parent: str, depth: int, person: str) -> tuple[str, str]:
    """The data set's root, and the split's folder if there is one, for an image in ``parent``."""
    folders = parent.split("/")
    above = range(len(folders) - 1, max(len(folders) - depth - 2, -1), -1)
    for at in above:
        if folders[at].lower() in SPLITS:
            return "/".join([*folders[:at], ""]), folders[at]
    own = (at for at in above if folders[at].lstrip("0") == person.lstrip("0") and folders[at])
    return "/".join([*folders[: next(own, None)], ""]), ""


def _batch(name: ImageName) -> str:
    person, folder = int(name.label), name.folder or name.split
    if person == 0:  # Market's person 0 is thousands of distractors.
        return f"{folder}/0000_c{name.camera}"
    return f"{folder}/{max(person - person % name.naming.people_per_batch, 1):04}"


def _are_in_tracklet_folders(tracklets: Sequence[Crops], base: str) -> bool:
    """Whether each image's folder holds one person, and the folder above that one camera."""
    people, cameras = defaultdict(set), defaultdict(set)
    for crops in tracklets:
        for path in crops.paths:
            folder = posixpath.dirname(path.removeprefix(base))
            people[folder].add(crops.label)
            cameras[posixpath.dirname(folder)].add(crops.camera)
    return "" not in cameras and all(
        len(each) == 1 for each in (*people.values(), *cameras.values())
    )
