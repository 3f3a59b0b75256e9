"""What a column's heading means. Feature tables, tracks, labels and ``footage.csv`` share this.

Letter case, spaces and punctuation do not count, so "Track ID" is ``track_id``.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence

from reid_core._support.errors import InputError

SYNONYMS = {
    "features": "feature embedding feat emb vector descriptor featurevector reidfeature",
    "camera": "camera cam channel cid",
    "tracklet": "tracklet track trackerid trackingid tid objectid objid targetid localid",
    "label": "label pid personid person globalid gtid",
    "start": "start starttime starttimestamp timestart timestamp time datetime ts firstseen",
    "end": "end endtime endtimestamp timeend lastseen",
    "date": "date",
    "clock": "clock",
    "split": "split",
    "distractor": "distractor",
    "thumbnail": "thumbnail",
    "key": "key",
    "path": "path filepath filename file imagepath imgpath image img video videopath",
    "video": "video videopath videofile clip recording",
    "id": "id",
    "source": "source",
    "frame": "frame",
    "class": "classname class cls category",
    "score": "score confidence conf",
    "box": "box bbox tlwh ltwh",
    "corners": "xyxy tlbr ltrb",
    "left": "left xmin x1 xtl bbleft bboxleft bboxx bboxx1 boxx1 x",
    "top": "top ymin y1 ytl bbtop bboxtop bboxy bboxy1 boxy1 y",
    "width": "bbwidth bboxwidth bboxw width w",
    "height": "bbheight bboxheight bboxh height h",
    "right": "right xmax x2 xbr bbright bboxright bboxx2 boxx2",
    "bottom": "bottom ymax y2 ybr bbbottom bboxbottom bboxy2 boxy2",
    "centre_x": "cx xc xcenter xcentre centerx centrex",
    "centre_y": "cy yc ycenter ycentre centery centrey",
    "first": "first",
    "second": "second",
    "answer": "answer",
}
"""Each column's spellings. Where a file has several of them, the earliest is used."""

_OF_NAMES = ("", "s", "id", "ids", "name", "names", "index", "idx", "no", "num", "number")
_UNITS = {
    **dict.fromkeys(("s", "sec", "secs", "seconds"), 1),
    **dict.fromkeys(("ms", "msec", "millis", "milliseconds"), 10**3),
    "us": 10**6,
    "ns": 10**9,
}
_OF_TIMES = ("", *_UNITS)
# What may follow a spelling: "camids" is a camera, but "start_index" is no time.
_ENDINGS = {
    **dict.fromkeys(("camera", "tracklet", "label", "frame", "class"), _OF_NAMES),
    **dict.fromkeys(
        ("clock", "split", "source", "path", "video"), ("", "s", "id", "name", "names")
    ),
    **dict.fromkeys(("start", "end"), _OF_TIMES),
    "box": ("", "es"),
    "features": ("", "s"),
}
_PUNCTUATION = re.compile(r"[\W_]+")

PERSON_CLASSES = frozenset({"person", "people", "pedestrian", "human", "man", "woman", "child"})
"""What detectors and annotation tools call the class that is kept."""

BOX_FORMS = (
    ("left", "top", "right", "bottom"),
    ("centre_x", "centre_y", "width", "height"),
    ("left", "top", "width", "height"),
)
"""The columns that make a box. Corners come first: a width beside them may be a frame's."""


def plain(heading: str) -> str:
    """A heading in lower case, without spaces or punctuation."""
    return _PUNCTUATION.sub("", heading.lower())


class Vocabulary:
    """The columns that one kind of file may have, and their spellings.

    ``also`` gives spellings that have this meaning only in this kind of file: a bare "id" is a
    track in a track file, but could be anything in a feature table.

    >>> Vocabulary(["camera", "label", "start"]).match(["PID", "Cam ID", "note"])
    {'label': 0, 'camera': 1}
    """

    def __init__(self, names: Iterable[str], also: Mapping[str, str] | None = None) -> None:
        self._meanings: dict[str, tuple[str, int]] = {}
        for name in names:
            stems, endings = SYNONYMS[name].split(), _ENDINGS.get(name, ("",))
            spellings = [stem + ending for stem in stems for ending in endings]
            for rank, spelling in enumerate(spellings + (also or {}).get(name, "").split()):
                self._meanings.setdefault(spelling, (name, rank))

    def names_in(self, headings: Iterable[str]) -> set[str]:
        """The columns that some headings stand for."""
        return {found[0] for heading in headings if (found := self._meanings.get(plain(heading)))}

    def match(self, headings: Sequence[str]) -> dict[str, int]:
        """The position of each column that is there. Two equal claims to one are refused."""
        claims = defaultdict(list)
        for position, heading in enumerate(headings):
            if found := self._meanings.get(plain(heading)):
                name, rank = found
                claims[name].append((rank, position))
        for name, rivals in claims.items():
            rivals.sort()
            if len(rivals) > 1 and rivals[0][0] == rivals[1][0]:
                raise InputError(f"Two columns stand for '{name}'. Remove or rename one.")
        return {name: rivals[0][1] for name, rivals in claims.items()}


def is_person(class_name: str) -> bool:
    """Whether a class's name is one of the `PERSON_CLASSES`, however it is spelled."""
    return plain(class_name).removesuffix("s") in PERSON_CLASSES


def box_form(names: Collection[str]) -> tuple[str, ...]:
    """The first of `BOX_FORMS` whose four columns are all among ``names``, or nothing."""
    return next((form for form in BOX_FORMS if all(name in names for name in form)), ())


def unit_of(heading: str) -> int | None:
    """How many of a time's units make a second, if its heading says so, as "timestamp_ms" does.

    >>> unit_of("start_ms"), unit_of("Time (s)"), unit_of("timestamps")
    (1000, 1, None)
    """
    stems = (*SYNONYMS["start"].split(), *SYNONYMS["end"].split())
    ending = min((plain(heading).removeprefix(stem) for stem in stems), key=len)
    is_plural = ending == "s" and heading.strip().isalpha()
    return None if is_plural else _UNITS.get(ending)
