"""The mathematics of position, against pinhole cameras and slow, plain answers."""

from itertools import combinations

import numpy as np
import pytest
from scipy import optimize, stats
from scipy.special import expit

from plaza import CORNERS, Camera, film, paths_of, together
from reid_core.algorithms.position import (
    continuation,
    floor_maps,
    fragments,
    homography,
    rooms,
    triplets,
    walks,
)
from reid_core.algorithms.position.overlap import FloorMap, PathPairs, TwoViews
from reid_core.algorithms.position.paths import Paths, Spots, meeting
from reid_core.algorithms.similarity.transit import Sightings

FLOOR = np.column_stack([np.random.default_rng(0).uniform(-4, 4, (50, 2)), np.zeros(50)])


def true_homography(here, there):
    return there.projection()[:, [0, 1, 3]] @ np.linalg.inv(here.projection()[:, [0, 1, 3]])


def mapped(matrix, pixels):
    x, y, depth = matrix @ np.vstack([pixels, np.ones(pixels.shape[1])])
    return np.array([x, y]) / depth


def pixels_off(matrix, here, there):
    return np.median(np.hypot(*mapped(matrix, here.pixels(FLOOR)) - there.pixels(FLOOR)))


def spots(pixels, scale=1.0):
    return Spots(*pixels, *np.full((3, pixels.shape[1]), scale))


def learned(table, wrong=0.0, earlier=()):
    """The views of cameras 0 and 1, their labels, and the maps from partly ``wrong`` matches."""
    (here, one), (there, other) = paths_of(table, 0), paths_of(table, 1)
    random, views = np.random.default_rng(0), TwoViews(here, there)
    guessed = np.where(random.random(len(one)) < wrong, random.permutation(one), one)
    overlap = floor_maps.learn(views, floor_maps.sampled_matches(guessed, other), earlier)
    return views, one, other, overlap


def test_meeting_finds_each_pair_of_intervals_once():
    random = np.random.default_rng(0)
    (a, b), (c, d) = np.sort(random.integers(0, 30, (2, 2, 40)), axis=1)
    expected = np.argwhere((a[:, None] <= d) & (c <= b[:, None])).tolist()
    assert sorted(np.transpose(meeting(a, b, c, d)).tolist()) == expected


def test_a_path_is_interpolated_and_stops_at_its_ends():
    boxes = [np.array([[0, 0, 0, 10, 20], [2, 40, 10, 10, 30.0]]), np.empty((0, 5))]
    paths = Paths.of([boxes[1], boxes[0], boxes[0]], np.array([0, 100, np.nan]), np.arange(3))
    found = paths.at(np.zeros(3, int), np.array([0, 101, 500]))
    assert paths.row.tolist() == [1]
    assert (found.x.tolist(), found.y.tolist()) == ([5, 25, 45], [20, 30, 40])


def test_the_homography_through_exact_points_is_the_cameras_own():
    here, there, _ = CORNERS
    found = homography.through(spots(here.pixels(FLOOR)), spots(there.pixels(FLOOR)))
    assert pixels_off(found, here, there) < 1e-6


def test_the_misfit_is_the_least_move_that_makes_two_spots_one_place():
    here, there, _ = CORNERS
    matrix, random = true_homography(here, there), np.random.default_rng(0)
    one, other = (
        camera.pixels(FLOOR[:5]) + random.normal(0, 2, (2, 5)) for camera in (here, there)
    )
    found = homography.misfit(matrix, spots(one, 2.0), spots(other, 3.0)).squared
    for a, b, squared in zip(one.T, other.T, found, strict=True):
        least = optimize.least_squares(
            lambda p, a=a, b=b: np.r_[(p - a) / 2, (mapped(matrix, p[:, None])[:, 0] - b) / 3], a
        )
        assert squared == pytest.approx(2 * least.cost, rel=0.05)


@pytest.mark.parametrize("ahead", [0, 1.3, -47.6, 3600])
def test_the_map_and_the_clock_are_found_among_wrong_matches(ahead):
    here, there = CORNERS[0], CORNERS[1]._replace(ahead=ahead)
    views, one, other, overlap = learned(film([here, there]), wrong=0.4)
    (floor,) = overlap.floors
    assert floor.offset == pytest.approx(ahead, abs=0.05)
    assert pixels_off(floor.homography, here, there) < 2  # people are about 110 pixels tall
    pairs, log_ratio = views.compare(*overlap)
    same = one[pairs.here] == other[pairs.there]
    assert np.mean(log_ratio[same] > 0) > 0.97
    assert np.mean(log_ratio[~same] > 0) < 0.03


def test_a_moved_camera_gets_a_map_for_each_position():
    here, before, after = CORNERS
    table = together(film([here, before]), film([here, after], begins=200, seed=1))
    *_, overlap = learned(table)
    for there in (before, after):
        assert min(pixels_off(floor.homography, here, there) for floor in overlap.floors) < 2


def test_separate_views_get_no_map():
    rooms = film(CORNERS[:1]), film(CORNERS[:2], seed=1)
    rooms[1]["label"] -= 1000  # the same people, on other walks
    second = {name: values[rooms[1]["camera"] == 1] for name, values in rooms[1].items()}
    assert not learned(together(rooms[0], second))[-1].floors


def test_an_earlier_map_serves_a_quiet_day_unless_the_camera_has_moved():
    here, there, elsewhere = CORNERS
    earlier = [FloorMap(true_homography(here, there), 0.0, 0.02)]
    quiet = film([here, there], people=1)
    assert not learned(quiet)[-1].floors
    assert learned(quiet, earlier=earlier)[-1].floors
    assert not learned(film([here, elsewhere], people=1), earlier=earlier)[-1].floors


def test_the_ratio_of_a_spot_averages_one_over_anybodys_feet():
    here, there, _ = CORNERS
    table = film([here, there], people=200)
    views = TwoViews(paths_of(table, 0)[0], paths_of(table, 1)[0])
    floor, anybody = FloorMap(true_homography(here, there), 0, 0.1), Spots(*views.there.spots)
    ratios = [
        np.exp(views.log_ratio(floor, spots(here.pixels(point[None]), 110.0), anybody)).mean()
        for point in FLOOR
    ]
    assert np.mean(ratios) == pytest.approx(1, abs=0.15)


def test_pairs_never_in_view_together_have_no_evidence():
    views, *_, overlap = learned(film(CORNERS[:2]))
    apart = PathPairs(views.here.end.argmin(keepdims=True), views.there.start.argmax(keepdims=True))
    assert views.evidence(overlap.floors[0], apart).tolist() == [0]


def test_triplets_drop_the_one_wrong_map():
    people, cameras = 30, 4
    camera, person = np.divmod(np.arange(cameras * people), people)
    first, second = np.nonzero(camera[:, None] < camera)
    wrong = (camera[first] == 1) & (camera[second] == 3)
    log_ratio = np.where((person[first] + wrong) % people == person[second], 6, -4.0)
    assert np.array_equal(triplets.consistent(first, second, log_ratio, camera), ~wrong)


def test_a_broken_track_is_taken_up_by_its_own_person():
    paths, label = paths_of(film([Camera((0, -12, 6))], people=120), 0)
    earlier, later, _, log_ratio = continuation.continuations(paths)
    same = label[earlier] == label[later]
    assert stats.mannwhitneyu(log_ratio[same], log_ratio[~same]).statistic > (
        0.99 * same.sum() * (~same).sum()
    )


def test_the_prior_is_learned_without_labels():
    random = np.random.default_rng(0)
    looks = random.normal(size=20_000)
    same = random.random(len(looks)) < expit(-1.5 + 3 * looks)
    witness = random.normal(2 * same, 1)
    log_ratio = stats.norm.logpdf(witness, 2) - stats.norm.logpdf(witness, 0)
    slope, intercept = np.polyfit(looks, walks.prior_log_odds(log_ratio, looks[None]), 1)
    assert (intercept, slope) == pytest.approx((-1.5, 3), abs=0.25)


@pytest.mark.parametrize("seed", range(10))
def test_contraction_leaves_nothing_to_join_and_joins_nothing_forbidden(seed):
    random = np.random.default_rng(seed)
    first, second = np.array(list(combinations(range(25), 2)))[random.random(300) < 0.3].T
    log_odds = np.where(random.random(len(first)) < 0.1, -np.inf, random.normal(0, 3, len(first)))
    group = walks.contract(first, second, log_odds, 25, threshold=2)
    between = np.zeros((25, 25))
    np.add.at(between, tuple(np.sort([group[first], group[second]], axis=0)), log_odds)
    assert np.triu(between, 1).max() <= 2
    assert (between.diagonal() >= 2 * np.maximum(np.bincount(group, minlength=25) - 1, 0)).all()


def test_the_rows_of_a_group_that_were_in_view_together():
    random = np.random.default_rng(0)
    start, end = np.sort(random.integers(0, 20, (2, 60)), axis=0).astype(float)
    start[0], group = np.nan, random.integers(0, 4, 60)
    shared = np.minimum.outer(end, end) - np.maximum.outer(start, start)
    expected = (shared > 1) & np.equal.outer(group, group) & ~np.eye(60, dtype=bool)
    found = rooms.at_once(group, Sightings(np.zeros(60, int), start, end))
    assert sorted(np.transpose(found).tolist()) == np.argwhere(expected).tolist()


@pytest.mark.parametrize(
    ("people", "at_once", "overlap"), [(10, 2, False), (10, 5, True), (1, 1, True), (1, 0, False)]
)
def test_a_few_people_in_two_rooms_at_once_are_taken_for_mistakes(people, at_once, overlap):
    camera, person = np.divmod(np.arange(2 * people), people)
    start = 100.0 * person + 20 * camera * (person >= at_once)
    assert rooms.overlap_by_matches(person, Sightings(camera, start, start + 5))[0, 1] == overlap


@pytest.mark.parametrize(
    ("start", "shown", "attached"),
    [
        (6, 0.3, True),
        (2, 0.3, False),  # in view with that person
        (1000, 0.3, False),  # nobody was about
        (6, 9.0, False),  # seen well enough to have been matched
    ],
)
def test_a_fragment_joins_the_person_who_was_about_and_looks_least_unlike(start, shown, attached):
    looks = np.random.default_rng(0).normal(size=(21, 128)).astype(np.float32)
    looks[20] += looks[0] / 2
    starts = np.append(np.zeros(20), start)
    seen, rows = Sightings(np.zeros(21, int), starts, starts + 5), np.arange(21)
    first, second, pause = fragments.in_turn(seen, rows)
    takes_up = 4.0 * (np.maximum(first, second) == 20) * (np.minimum(first, second) < 3)
    near = fragments.Nearby(first, second, pause, takes_up)
    found = fragments.hosts(rows, seen, np.append(np.full(20, 10), shown), looks, near)
    assert list(zip(found.fragment, found.host, strict=True)) == [(20, 0)] * attached
