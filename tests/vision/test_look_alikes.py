"""Tracks that may have changed to a look-alike, on made-up vectors."""

import numpy as np
import pytest

from reid_core.vision.distance_scale import DistanceScale
from reid_core.vision.joining import chains
from reid_core.vision.pieces import Piece, vanished_beside
from reid_core.vision.sampling import Crop, Track
from reid_core.vision.splitting import Appearance, split

# Successive crops are 0.1 apart here, and strangers 1. Ann and her twin are 0.37 apart: less than
# what cuts a track by itself, and close enough to be joined.
SCALE = DistanceScale(0.1, 1, np.array([1.0, 1, 0]), 2, 2, 2)
ANN, TWIN, STRANGER = np.float32([[1, 0, 0], [0.63, (1 - 0.63**2) ** 0.5, 0], [0, 0, 1]])


def track_of(*people):
    """A box that stands still, with a sighting and a crop each second."""
    seconds, none = np.arange(len(people), dtype=float), np.zeros(len(people))
    boxes = np.tile([0.0, 0, 40, 100], (len(people), 1))
    crops = [Crop(sighting, 1.0, person) for sighting, person in enumerate(people)]
    return Track(1, seconds + 1, seconds, boxes, none + 1, none, none > 0, crops)


def piece(person, start, end, left=0):
    boxes = np.float32([[second + 1, left, 0, 40, 100] for second in (start, end)])
    return Piece("", start, end, person, 1.0, b"", boxes)


def starts(track, *others):
    spans = split(Appearance(track, np.array, 8), SCALE, vanished_beside(track, others))
    return [span.sightings.start for span in spans]


def test_a_track_is_cut_where_it_takes_on_the_looks_of_someone_who_vanished_beside_it():
    assert starts(track_of(*[ANN] * 4, *[TWIN] * 4), piece(TWIN, 0, 3, left=20)) == [0, 4]


@pytest.mark.parametrize(
    ("later", "other"),
    [(TWIN, piece(TWIN, 0, 3, left=90)), (TWIN, piece(STRANGER, 0, 3)), (ANN, piece(ANN, 0, 3))],
    ids=["far away", "someone else", "a doubled box"],
)
def test_but_not_wherever_another_track_ends(later, other):
    assert starts(track_of(*[ANN] * 4, *[later] * 4), other) == [0]


@pytest.mark.parametrize(("rival", "lengths"), [(STRANGER, [1, 2]), (ANN, [1, 1, 1])])
def test_a_piece_goes_on_from_neither_of_two_people_who_fit_it_alike(rival, lengths):
    pieces = [piece(ANN, 0, 3), piece(rival, 1, 3, left=30), piece(TWIN, 3.5, 6, left=15)]
    assert sorted(map(len, chains(pieces, [], SCALE))) == lengths
