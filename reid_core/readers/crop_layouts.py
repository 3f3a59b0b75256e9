"""Which folders of images are ``CAMERA/TRACKLET``, and which only lie as deep."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence

from reid_core.readers.columns import PERSON_CLASSES, plain
from reid_core.readers.datasets import SPLITS, Crops

LAYOUT = "Crops are read from CAMERA/TRACKLET/*.jpg, with one person in each TRACKLET folder."

_KINDS_OF_IMAGE = re.compile(
    r"(img|image|frame|crop|snap|snapshot|still|photo|picture|pic|thumbnail|detection|jpe?g|png)s?"
    r"|img1|rgb|data|persons"
)
_CAMERA = re.compile(r"(c|cam|camera|ch|channel)\d+|(cam|camera)[a-z]")
_DATE = re.compile(r"(19|20)\d\d([-_.]?)(0\d|1[0-2])\2([0-2]\d|3[01])")
_ID_IN_NAME = re.compile(r"(?<![a-z])(?:[pt]?id|track(?:let|er|id)?|(person|obj))[ _-]?(\d+)", re.I)
_PERSON_FOLDER = re.compile(r"(person|p?id|p)\d+|0\d{3,}")
_FEWEST_PEOPLE = 5  # Fewer folders that hold the same few names may well be cameras. By judgement.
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


def faults(tracklets: Sequence[Crops]) -> list[str]:
    """For each folder, why it is no tracklet, or "" if it may be one."""
    of_all = _why_people_first(tracklets)
    return [_why_no_tracklet(each) or of_all for each in tracklets]


def _why_people_first(tracklets: Sequence[Crops]) -> str:
    """In PERSON/CAMERA, many folders hold the same few names, and those are not numbered."""
    outer = sorted({posixpath.basename(each.camera) for each in tracklets})
    inner = sorted({each.tracklet for each in tracklets})
    if len(outer) < 2 or any(re.search(r"\d", name) for name in inner):
        return ""
    are_many = len(outer) >= _FEWEST_PEOPLE and len(outer) > len(inner)
    if not are_many and not all(_PERSON_FOLDER.fullmatch(plain(name)) for name in outer):
        return ""
    return (
        f"The folders look like PERSON/CAMERA, with the person '{outer[0]}' and the camera "
        f"'{inner[0]}'. {LAYOUT} Swap the two, or if they are right, number the inner folders."
    )


def _names_several_people(paths: Sequence[str]) -> bool:
    """Whether images are named as id3_frame1 and id4_frame1. person_3 alone may count images."""
    found = [match for path in paths if (match := _ID_IN_NAME.search(path.rpartition("/")[2]))]
    ids = {int(match[2]) for match in found}
    return len(ids) > 1 and (len(ids) < len(found) or not found[0][1])


def _why_no_tracklet(crops: Crops) -> str:
    """What a folder's own names show that it is instead of a tracklet, or "" if it may be one."""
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
    elif _names_several_people(crops.paths):
        finding = "Its images' names have several track ids, so they show different people."
    else:
        return ""
    return f"{finding} {LAYOUT}"
