"""Stores keep a digest of each context, so a change of its values has every source read again."""

import zipfile

import pytest

from reid_core._support.fingerprint import fingerprint
from reid_core.readers.discovery import find_sources
from reid_core.settings import Settings

CROPS = {"crops": 8, "thumbnails": True}
VIDEO = {"split": False, "drop_still": False, "thumbnails": True}
TRACKS = {"name": "", "digest": "99aa06d3014798d86001c324468d497f"}


@pytest.mark.parametrize(
    ("path", "released"),
    [
        ("site.npz", {"timezone": "UTC"}),
        ("hall/7/1.jpg", CROPS | {"camera": "hall", "tracklet": "7"}),
        ("query/0001_c1s2_000451_00.jpg", CROPS | {"queries": []}),
        ("crops.zip", CROPS | {"queries": []}),
        (
            "yard.mp4",
            VIDEO
            | {"camera": "yard", "start": None, "dated": False, "ignore": [], "tracks": TRACKS},
        ),
        (
            "hall/20240131_090000.mp4",
            VIDEO
            | {"camera": "hall", "start": 1706691600.0, "dated": True}
            | {"ignore": [[0.0, 0.0, 1.0, 0.5]], "tracks": TRACKS},
        ),
    ],
)
def test_a_context_has_the_values_that_released_stores_hold(tmp_path, path, released):
    file = tmp_path / "in" / path
    file.parent.mkdir(parents=True)
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("hall/7/1.jpg", b"")
    (tmp_path / "tracks.txt").touch()
    footage = {"tracks": str(tmp_path / "tracks.txt"), "ignore": {"hall": [[0, 0, 1, 0.5]]}}
    [source] = find_sources([str(tmp_path / "in")], Settings(footage=footage))
    context = source.context
    assert fingerprint(context.values()) == fingerprint(released)
    assert type(context).model_validate(context.values()) == context
