"""A poster that was ignored once stays ignored, and no person goes with it."""

import shutil

import numpy as np
import pytest

from fixtures.browser import reviewing
from harness import cli, run, save
from reid_core import open_store
from reid_core.simulation.site import FIRST_DAY

LOOKS = np.random.default_rng(0).normal(size=(8, 64))
STAYS, STARTS_THERE = np.zeros(40), np.r_[np.zeros(34), np.arange(6) * 40]
WALKS = np.linspace(-150, 150, 40)
# By name: its camera, its look, and how far each box of its tracklets is from the poster's spot.
FIRST = {"poster": ("hall", 0, [STAYS] * 6), "guard": ("hall", 1, [WALKS] * 3)}
LATER = FIRST | {
    "one who waits there": ("hall", 2, [STAYS] * 3),
    "its twin beside it": ("hall", 0, [STAYS + 200] * 3),
    "its twin elsewhere": ("door", 0, [STAYS] * 3),
    "its twin who leaves": ("hall", 0, [STAYS, STARTS_THERE]),
}


def day_of(cast, day, folder):
    """Each of the cast comes on a day of their own, from ``day`` on. Every box sways."""
    random, rows = np.random.default_rng(day), []
    for number, (name, (camera, look, tracks)) in enumerate(cast.items(), day):
        for visit, shifts in enumerate(tracks):
            features = LOOKS[look] + random.normal(0, 0.2, 64)
            start = FIRST_DAY + 86400 * number + 100 * visit
            for n, shift in enumerate(shifts):
                box = [300 + shift + 8 * np.sin(n), 100, 40, 100]
                rows.append((features, camera, f"{name}/{day}/{visit}", start + n / 2, box))
    names = "features", "camera", "tracklet", "start", "box"
    columns = dict(zip(names, map(np.array, zip(*rows, strict=True)), strict=True))
    return save(folder / f"{day}.npz", columns)


def keys_of(store, name):
    rows = open_store(store).identities()
    return rows["key"][rows["tracklet"].str.startswith(name)].tolist()


def ignored(store):
    """Whom the ignored identities show, and from which batch."""
    opened = open_store(store)
    rows = opened.identities().merge(opened.people()[["identity", "kind"]])
    return {name.rpartition("/")[0] for name in rows["tracklet"][rows["kind"] == "ignored"]}


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("things")
    run(store := folder / "store", day_of(FIRST, 0, folder), day_of(LATER, 2, folder))
    lines = ["first,second,answer"]
    for name in [*(f"{name}/0" for name in FIRST), *(f"{name}/2" for name in LATER)]:
        first, *others = keys_of(store, name)
        lines += [f"{first},{other},same" for other in others]
    (folder / "answers.csv").write_text("\n".join(lines))
    open_store(store).correct(file=folder / "answers.csv")
    return store


@pytest.fixture
def store(made, tmp_path):
    return shutil.copytree(made, tmp_path / "store")


def test_only_the_thing_is_known_again_and_only_while_the_correction_stands(store, tmp_path):
    site, (poster, *_) = open_store(store), keys_of(store, "poster/0")
    assert ignored(store) == set()
    site.correct(ignore=keys_of(store, "guard/0")[0])
    given = site.correct(ignore=poster)
    run(store, day_of({"poster": FIRST["poster"]}, 9, tmp_path))
    assert ignored(store) == {"guard/0", "poster/0", "poster/2", "poster/9"}
    site.correct(undo=given["number"][0])
    assert ignored(store) == {"guard/0"}
    site.correct(ignore=poster)
    cli("forget", store, "--identity", site.identities().set_index("key")["identity"][poster])
    assert ignored(store) == {"guard/0"}


def test_its_page_says_why_and_can_deny_it(page, store):
    site, (poster, *_), (later, *_) = (
        open_store(store),
        *(keys_of(store, f"poster/{n}") for n in "02"),
    )
    site.correct(ignore=poster)
    with reviewing(store) as address:
        page.goto(f"{address}#/person/{site.identities().set_index('key')['identity'][later]}")
        page.wait_for_selector(f"text=the place and the looks of {poster}")
        assert "2026-01-03" in page.locator(".visit").first.inner_text()  # from Unix time
        page.click("text=Not that thing")
        page.wait_for_selector("button >> text=Ignore")
    assert ignored(store) == {"poster/0"}
