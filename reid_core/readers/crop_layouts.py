"""Which folders of images are ``CAMERA/TRACKLET``, and which only lie as deep."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable

from reid_core.readers.columns import PERSON_CLASSES, plain
from reid_core.readers.datasets import SPLITS, Crops

LAYOUT = "Crops are read from CAMERA/TRACKLET/*.jpg, with one person in each TRACKLET folder."

_KINDS_OF_IMAGE = re.compile(
    r"(img|image|frame|crop|snap|snapshot|still|photo|picture|pic|thumbnail|detection|jpe?g|png)s?"
    r"|img1|rgb|data|persons"
)
_CAMERA = re.compile(r"(c|cam|camera|ch|channel)\d+|(cam|camera)[a-z]")
_DATE = re.compile(r"(19|20)\d\d([-_.]?)(0\d|1[0-2])\2([0-2]\d|3[01])")
# Trackers that save crops sort them by class: CAMERA/crops/person/TRACKLET.
_BY_CLASS = re.compile(r"(?P<camera>.+)/crops/(?P<kind>[^/]+)")


def by_folder(paths: Iterable[str]) -> list[Crops]:
    """A tracklet for each folder of images that lies in another folder, whatever their names."""
    folders = defaultdict(list)
    for path in paths:
        folders[path.rpartition("/")[0].removeprefix("/")].append(path)
    named = ((*posixpath.split(folder), members) for folder, members in folders.items())
    return [Crops("/", camera, camera, name, members) for camera, name, members in named if camera]


def cameras_of(folders: Iterable[str]) -> dict[str, str]:
    """The camera that each folder of tracklets stands for, or "" if it holds another class."""
    cameras = {folder: folder for folder in folders}
    classed = [match for folder in cameras if (match := _BY_CLASS.fullmatch(folder))]
    kinds = {match["kind"].lower() for match in classed}
    # In site/crops/0 and site/crops/1 alone, the numbers are more likely cameras than classes.
    is_numbered_by_class = "0" in kinds and len({match["camera"] for match in classed}) > 1
    if kinds & PERSON_CLASSES or is_numbered_by_class:
        for match in classed:
            is_person = match["kind"].lower() in {*PERSON_CLASSES, "0"}
            cameras[match[0]] = match["camera"] if is_person else ""
    return cameras


def why_no_tracklet(crops: Crops) -> str:
    """What a folder's name shows that it is instead of a tracklet, or "" if it may be one."""
    folder, camera = crops.tracklet, posixpath.basename(crops.camera)
    if camera.lower() in SPLITS:
        finding = f"'{camera}' is a split and not a camera, and the images' names give none."
    elif folder.lower() == "img1":
        finding = "'img1' holds whole frames. To read it as a video, put its seqinfo.ini beside it."
    elif _CAMERA.fullmatch(plain(folder)) and not _CAMERA.fullmatch(plain(camera)):
        finding = f"'{folder}' names a camera where a track id should be."
    elif (
        _KINDS_OF_IMAGE.fullmatch(plain(folder))
        or _DATE.fullmatch(folder)
        or folder.lower() in {*PERSON_CLASSES, *SPLITS}
    ):
        finding = f"'{folder}' is no track id, so its images may show different people."
    else:
        return ""
    return f"{finding} {LAYOUT}"
