import pandas as pd
import pytest

from reid_core._support.errors import InputError
from reid_core.readers.labels import attach, read_labels

ROWS = pd.DataFrame(
    {
        "source": ["a/mon.mp4", "a/tue.mp4", "b.mp4", "b.mp4"],
        "camera": ["01", "01", "2", "2"],
        "tracklet": ["1", "1", "1", "2"],
        "label": ["", "", "old", "kept"],
    },
    index=[9, 8, 7, 6],
)


@pytest.fixture
def labelled(tmp_path):
    def apply(text):
        (tmp_path / "labels.csv").write_text(text)
        labels = attach(ROWS, read_labels(str(tmp_path / "labels.csv")))
        assert labels.index.equals(ROWS.index)
        return labels.tolist()

    return apply


def test_labels_replace_only_those_of_their_tracks(labelled):
    assert labelled("camera,track,label\n2,1,Ann\n9,9,Bob") == ["", "", "Ann", "kept"]
    assert labelled("Label;Camera;Track ID\n-1;2;1.0\n5.0;2;2") == ["", "", "", "5"]
    assert labelled("camera,track,label\n") == ROWS["label"].tolist()


def test_a_row_without_an_id_goes_by_its_place():
    rows = ROWS[2:].assign(tracklet="", position=[0, 1])
    labels = pd.DataFrame({"camera": ["2"], "tracklet": ["0"], "label": ["Ann"]})
    assert attach(rows, labels).tolist() == ["Ann", "kept"]


def test_source_tells_repeated_ids_apart(labelled):
    text = "camera,track,label,source\n01,1,Ann,a\\mon.mp4\n01,1,Bob,tue\n2,1,Cy,"
    assert labelled(text) == ["Ann", "Bob", "Cy", "kept"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("camera,track,label\n01,1,Ann", "a/mon.mp4 and a/tue.mp4"),
        ("camera,track,label\n2,1,Ann\n2,1,Bob", "Line 3 .* second label"),
        ("camera,track,label\n1,1,Ann", "leading zeros"),
        ("camera,track,label\n2,1.2E+11,Ann", "may have rounded"),
        ("camera,track,label\n2,1,Ann\nTotal,1,", "Line 3 .* totals"),
        ("camera,track,label\n2,,Ann", "Line 2 has no track"),
        ("camera,track\n2,1", "header that names"),
    ],
)
def test_ambiguous_labels_are_refused(labelled, text, message):
    with pytest.raises(InputError, match=message):
        labelled(text)


def test_start_tells_apart_an_id_that_repeats_in_one_file():
    rows = ROWS[:2].assign(source="day.npz", start=[0.0, 500.0], end=[9.0, 509.0])
    labels = pd.DataFrame({"camera": "01", "tracklet": "1", "label": ["Bob", "Ann"]})
    with pytest.raises(InputError, match=r"2 tracklets in day\.npz.* column 'start'"):
        attach(rows, labels[:1])
    assert attach(rows, labels.assign(start=["503", "0"])).tolist() == ["Ann", "Bob"]
    assert attach(rows, labels.assign(start=["503", "9000"])).tolist() == ["", "Bob"]


def test_a_camera_in_another_case_is_the_same_camera():
    labels = pd.DataFrame({"camera": ["front door"], "tracklet": ["2"], "label": ["Ann"]})
    assert attach(ROWS[3:].assign(camera="FrontDoor"), labels).tolist() == ["Ann"]
