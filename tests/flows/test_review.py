"""The review app and the report, as a person uses them in a browser."""

import http.client
import io
import json
import re
import shutil
import signal
import threading
from itertools import pairwise
from types import SimpleNamespace
from urllib.parse import urlencode, urlsplit

import pandas as pd
import pytest
from PIL import Image

from fixtures.browser import reviewing
from fixtures.footage import draw, film, save_blob_detector, walker
from fixtures.results import HOSTILE
from harness import BIN, background, cli, eventually, fetch, listeners, rows_of, run, save
from reid_core import open_store, simulate
from reid_core.results.review.background import Background


@pytest.fixture
def store(awkward_store, tmp_path):
    return shutil.copytree(awkward_store, tmp_path / "site.zarr")


@pytest.fixture(scope="module")
def app(awkward_store):
    with reviewing(awkward_store) as address:
        yield address


@pytest.fixture(scope="module", params=["app", "report"])
def pages(request, app, awkward_store, tmp_path_factory):
    """The address of the same pages, served and as a file."""
    if request.param == "app":
        return app
    report = tmp_path_factory.mktemp("report") / "report.html"
    cli("report", awkward_store, "--output", report)
    return report.as_uri()


def visit(page, address, path=""):
    page.goto("about:blank")
    page.goto(f"{address}#/{path}")
    page.wait_for_selector("main[aria-busy=false]")


def listed(page):
    return [int(text.split()[1]) for text in page.locator(".person b").all_inner_texts()]


def identity_of(store, key):
    return open_store(store).identities().set_index("key")["identity"][key]


def largest(store):
    journeys = open_store(store).journeys()
    return journeys[journeys["identity"] == journeys["identity"].mode()[0]]


def test_every_page_fits_a_telephone_and_names_stay_text(page, pages, awkward_store):
    person = largest(awkward_store)
    page.set_viewport_size({"width": 375, "height": 800})
    for path in ("", "people", "questions", "corrections", f"person/{person['identity'].iloc[0]}"):
        visit(page, pages, path)
        assert page.evaluate("document.documentElement.scrollWidth") == 375
        assert page.locator("script").count() == 2
        assert not re.search(r"\b(undefined|null|NaN|nan|false)\b", page.inner_text("main"))
        if not path:
            assert set(page.locator("#cameras .name").all_inner_texts()) == set(HOSTILE)
    assert page.locator(".visit .name").all_inner_texts() == person["camera"].tolist()
    assert page.locator(".lane").count() == person["camera"].nunique()
    assert page.locator(".figure b").first.inner_text() == f"{person['start'].min():%H:%M:%S}"
    assert (
        page.locator(".visit img").last.evaluate("i => i.decode().then(() => i.naturalWidth)") == 64
    )


def test_the_filters_agree_with_the_export(page, pages, awkward_store):
    opened = open_store(awkward_store)
    rows = opened.identities()
    edges = pd.date_range(rows["start"].min().floor("h"), rows["end"].max(), freq="20min")
    windows = [
        {"camera": HOSTILE[n % 4], "since": f"{since:%FT%H:%M}", "until": f"{until:%FT%H:%M}"}
        for n, (since, until) in enumerate(pairwise(edges))
    ]
    expected = [opened.people(present=True, **window)["identity"].tolist() for window in windows]
    visit(page, pages, "people")
    found = page.evaluate("all => Promise.all(all.map(each => ask('people', each)))", windows)
    assert [sorted(each["identity"] for each in one["people"]) for one in found] == expected

    window, people = max(zip(windows, expected, strict=True), key=lambda each: len(each[1]))
    page.select_option("[name=camera]", window["camera"])
    page.fill("[name=since]", window["since"])
    page.fill("[name=until]", window["until"])
    page.wait_for_selector(f"text=1 to {len(people)} of {len(people)}")
    assert page.url.endswith(f"#/people?{urlencode(window)}")
    page.reload()
    page.wait_for_selector(".person")
    assert sorted(listed(page)) == people

    visit(page, pages, "people?order=stay&skip=20")
    by_stay = opened.people().sort_values("seconds", ascending=False, kind="stable")
    assert listed(page) == by_stay["identity"][20:40].tolist()


def test_times_into_a_recording_are_typed_as_they_are_shown(page, site, store_of, tmp_path):
    seconds = {
        name: (site[name] - site["start"][0]).astype("m8[s]").astype(int)
        for name in ("start", "end")
    }
    opened = open_store(store_of(site | seconds))
    opened.report(report := tmp_path / "report.html")
    visit(page, report.as_uri(), "people?since=1:00:00&until=7200")
    expected = opened.people(since=3600, until=7200, present=True)["identity"].tolist()
    assert sorted(listed(page)) == expected != []


def test_nobody_is_shown_in_place_of_not_found(page, pages, awkward_store):
    rows = open_store(awkward_store).identities()
    row = rows[rows["tracklet"].astype(int) > rows["identity"].max()].iloc[0]
    owners = sorted(set(rows["identity"][rows["tracklet"] == row["tracklet"]]))
    for name, found in [
        (row["tracklet"], []),
        (f"tracklet {row['tracklet']}", owners),
        (row["key"], [row["identity"]]),
        ("7", [7]),
    ]:
        visit(page, pages, f"people?{urlencode({'name': name})}")
        assert sorted(listed(page)) == found
    visit(page, pages, f"person/{row['tracklet']}")
    assert "There is no such identity" in page.inner_text("main")


def test_an_answer_by_keyboard_survives_a_restart_and_the_next_run(page, store, tmp_path):
    questions = open_store(store).questions()
    keys = questions[["first", "second"]].iloc[0].tolist()
    was_one = questions["doubt"][0] == "merge"

    def is_changed():
        return (identity_of(store, keys[0]) == identity_of(store, keys[1])) != was_one

    with reviewing(store) as address:
        visit(page, address, "questions")
        assert [text.split()[-1] for text in page.locator(".side p").all_inner_texts()] == keys
        assert page.locator(".terms .scale").count() == 4
        for key, says, changed in [
            ("d" if was_one else "s", "Undo no. 1", True),
            ("u", "Correction 1 is undone", False),
            ("d" if was_one else "s", "Undo no. 3", True),
        ]:
            page.keyboard.press(key)
            page.wait_for_selector(f"#toast >> text={says}")
            shown = [text.split()[-1] for text in page.locator(".side p").all_inner_texts()]
            assert (is_changed(), shown != keys) == (changed, changed)
        page.keyboard.press("k")
        page.wait_for_function(
            "keys => !keys.every(key => main.innerText.includes(key + '\\n'))", arg=shown
        )

    tomorrow = simulate(people=30, cameras=4, day=1)
    run(store, save(tmp_path / "tomorrow.npz", tomorrow))
    assert is_changed()
    with reviewing(store) as address:
        visit(page, address, "corrections")
        assert page.locator("main tr").count() == 4
        page.click("main button >> text=Undo")
        page.wait_for_selector("text=Correction 3 is undone")
    assert not is_changed()


def test_splitting_off_comparing_and_ignoring(page, store):
    person = largest(store)
    identity, key = person["identity"].iloc[0], person["key"].iloc[1]
    people = json.loads(cli("status", store, "--json").out)["people"]
    with reviewing(store) as address:
        visit(page, address, f"person/{identity}")
        page.locator("text=Split off").nth(1).click()
        page.wait_for_selector(f"text={key} is now")
        assert page.locator(".visit").count() == len(person) - 1

        page.fill(".actions input", str(alone := identity_of(store, key)))
        page.keyboard.press("Enter")
        page.wait_for_selector(".question")
        page.keyboard.press("s")
        page.wait_for_selector("text=contradicts correction 1")
        page.keyboard.press("u")
        page.wait_for_selector("text=Correction 1 is undone")
        visit(page, address, f"person/{alone}")
        page.click(f"main >> text=Identity {identity}")

        page.click("button >> text=Ignore")
        page.wait_for_selector("text=Count again")
        page.click("nav >> text=Overview")
        page.wait_for_selector(f"a.figure b:text-is('{people - 1}')")

        cli("forget", store, "--identity", identity)
        visit(page, address, f"person/{identity}")
        assert "There is no such identity" in page.inner_text("main")


def test_clips_play_and_a_dropped_picture_is_found(page, tmp_path):
    (videos := tmp_path / "videos").mkdir()
    film(videos / "door.mp4", walker)
    film(videos / "hall.mp4", lambda n: [("green", 250 - 3 * n, 60)])
    detector = save_blob_detector(tmp_path / "detector.onnx")
    run(store := tmp_path / "site.zarr", videos, "--detector", detector, "--embedder", "lomo")
    green = rows_of(store).set_index("camera")["identity"]["hall"]
    Image.fromarray(draw([("green", 0, 0)])[:64, :24]).save(crop := io.BytesIO(), "PNG")

    with reviewing(store) as address:
        visit(page, address, "search")
        for content, result in [
            (b"text", "text=cannot be read as an image"),
            (crop.getvalue(), ".visit a"),
        ]:
            file = {"name": "crop.png", "mimeType": "image/png", "buffer": content}
            page.set_input_files("input", file)
            page.wait_for_selector(result)
        page.locator(".visit a").first.click()
        page.wait_for_selector(f"h1 >> text=Identity {green}")
        page.click("text=Play")
        page.wait_for_function("() => document.querySelector('video')?.currentTime > 0")
        assert page.evaluate("document.querySelector('video').videoWidth") == 320
        page.keyboard.press("Escape")
        (videos / "hall.mp4").unlink()
        page.click("text=Play")
        page.wait_for_selector("dialog >> text=is gone")


@pytest.mark.parametrize(
    ("method", "path", "headers", "status"),
    [
        ("GET", "/?token=secret", {}, 200),
        ("GET", "/api/people?token=secret", {"Host": "localhost:9"}, 200),
        ("GET", "/", {}, 403),
        ("GET", "/api/people?token=s%C3%A9cret", {}, 403),
        ("POST", "/api/ignore", {}, 403),
        ("GET", "/?token=secret", {"Host": "rebound.example"}, 403),
        ("POST", "/api/ignore?token=secret", {"Origin": "http://127.0.0.1:9"}, 403),
        ("POST", "/api/ignore?token=secret", {"Origin": "null"}, 403),
        ("POST", "/api/search?token=secret", {"Content-Length": str(2**30)}, 413),
        ("POST", "/api/undo?token=secret", {}, 400),
        ("GET", "/api/people?token=secret&since=soon", {}, 400),
        ("GET", f"/api/person?token=secret&identity={10**30}", {}, 400),
        ("GET", "/api/clip?token=secret&key=t1", {}, 400),
        ("GET", "/docs?token=secret", {}, 404),
    ],
)
def test_only_its_own_pages_get_in(method, path, headers, status, app, awkward_store):
    connection = http.client.HTTPConnection(urlsplit(app).netloc)
    body = '{"key": "t1"}' if method == "POST" else None
    connection.request(method, path, body, {"Content-Type": "application/json"} | headers)
    response = connection.getresponse()
    assert (response.status, response.getheader("Cache-Control")) == (status, "no-store")
    connection.close()
    assert open_store(awkward_store).corrections().empty


def test_the_command_prints_an_address_on_loopback_and_stops(awkward_store, tmp_path):
    with background(BIN / "reidnet", "review", awkward_store, log=(log := tmp_path / "log")) as app:
        address = eventually(lambda: re.search(r"http://\S+token=\S{32}", log.read_text()))[0]
        assert "Questions" in fetch(address)
        port = urlsplit(address).port
        assert listeners(app) == {("127.0.0.1", port)}
        assert "another --port" in cli("review", awkward_store, "--port", port, code=2).err
        app.send_signal(signal.SIGINT)
        assert app.wait(60) == 0
    assert log.read_text().count("token") == 1


def test_slow_work_may_lag_behind_corrections_but_never_behind_a_version():
    first, corrected, erased = (
        SimpleNamespace(manifest=SimpleNamespace(version=version), name=name)
        for version, name in [(1, "first"), (1, "corrected"), (2, "erased")]
    )
    may_end = threading.Event()
    slow = Background(lambda now: (now is first or may_end.wait()) and now.name)
    assert slow.result(first) == ("first", True)
    assert slow.result(corrected) == ("first", False)
    threading.Timer(0.5, may_end.set).start()
    assert slow.result(erased) == ("erased", True)
