import json
import time
from base64 import b64decode
from concurrent.futures import ThreadPoolExecutor
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy.linalg import expm

from harness import cli, identities, rows_of, run, save, tree
from reid_core import InputError, open_store, simulate
from reid_core.algorithms.matching import binding
from reid_core.methods.window import observe
from reid_core.results.corrections import Said
from reid_core.results.evaluation import identity_scores
from reid_core.results.review.session import Session
from reid_core.results.snapshot import Snapshot
from reid_core.runs import update
from reid_core.runs.match import Matcher
from reid_core.store.store import Store
from reid_core.store.writer import writing


def people(store):
    """The keys of each identity, the largest first."""
    rows = rows_of(store).sort_values("start")
    keys = ("t" + rows["key"].astype(str)).groupby(rows["identity"]).agg(list)
    return sorted(keys, key=len, reverse=True)


def identity_by_key(store):
    return open_store(store).identities().set_index("key")["identity"]


def next_day(folder, day=1):
    tomorrow = simulate(people=30, cameras=4, dimensions=32, noise=0.6, day=day)
    return save(folder / f"day{day}.npz", tomorrow)


def assert_obeyed(store):
    found, log = identity_by_key(store), open_store(store).corrections()
    for entry in log[log["undone_by"].isna()].itertuples():
        if entry.answer in ("same", "different"):
            assert (found[entry.first] == found[entry.second]) == (entry.answer == "same"), entry
    assert json.loads(cli("status", store, "--json").out)["identities"] == found.nunique()


def assert_changes_lead_from(before, store):
    replayed = before.to_dict()
    for change in open_store(store).changes().itertuples():
        assert replayed[change.key] == change.old
        replayed[change.key] = change.new
    assert replayed == identity_by_key(store)[before.index].to_dict()


def test_corrections_show_at_once_and_are_undone_exactly(store):
    before, (one, other, third, *_) = identity_by_key(store), people(store)
    said = cli("correct", store, "--same", one[0], other[0]).out
    assert f"correction 1: {one[0]} and {other[0]} are the same person" in said
    cli("correct", store, "--different", third[0], third[1], "--author", "=Night shift")
    found = identity_by_key(store)
    assert set(found[one + other]) == {before[one[0]]}
    assert set(found[third]) == {before[third[0]], before.max() + 1}
    assert found.drop(other + third).equals(before.drop(other + third))
    assert set(open_store(store).changes()["change"]) == {"merged", "split"}

    run(store)
    assert identity_by_key(store).equals(found)
    for number in (1, 2):
        cli("correct", store, "--undo", number)
    assert identity_by_key(store).equals(before)
    assert_changes_lead_from(before, store)

    cli("export", store, "--what", "corrections", "--output", listed := store.parent / "log.csv")
    log = pd.read_csv(listed)
    assert log["answer"].tolist() == ["same", "different", "undo", "undo"]
    assert log["undone_by"][:2].tolist() == [3, 4]
    assert log["author"][1] == "'=Night shift"
    assert abs(pd.Timestamp(log["time"][0]).timestamp() - time.time()) < 600


@pytest.mark.parametrize("seed", range(2))
def test_any_answers_hold_and_undoing_them_all_restores_everyone(seed, store):
    before, site, random = identity_by_key(store), open_store(store), np.random.default_rng(seed)
    keys, standing = [key for person in people(store)[:4] for key in person], []
    for step in range(30):
        if standing and random.random() < 0.25:
            site.correct(undo=standing.pop(random.integers(len(standing))))
        else:
            answer = {random.choice(["same", "different"]): random.choice(keys, 2, replace=False)}
            try:
                standing += site.correct(**answer)["number"].tolist()
            except InputError as error:
                assert "contradicts" in str(error)
        if step % 10 == 9:
            assert_obeyed(store)
            run(store)
    for number in random.permutation(standing):
        site.correct(undo=number)
    assert identity_by_key(store).equals(before)
    assert_changes_lead_from(before, store)


def test_an_answer_that_moved_nobody_may_be_the_last_to_hold_two_together(store):
    before, site, (one, other, *_) = identity_by_key(store), open_store(store), people(store)
    site.correct(same=(one[0], other[0]))
    assert site.correct(same=(one[1], other[1]))["moved"].tolist() == [0]
    site.correct(undo=1)
    assert identity_by_key(store)[[one[1], other[1]]].nunique() == 1
    site.correct(undo=2)
    assert identity_by_key(store).equals(before)


def test_an_undo_leaves_the_other_answers_as_they_were_given(store):
    session, (one, other, *_) = Session(store), people(store)
    for key in one[1:4]:
        session.correct(Said("different", (key, one[0]), alone=True))
    split = identity_by_key(store)
    assert split[one].value_counts().tolist() == [len(one) - 3, 1, 1, 1]
    session.correct(Said("same", (one[0], other[0])))
    session.correct(Said("undo", undoes=4))
    assert identity_by_key(store).equals(split)


@pytest.mark.parametrize("method", ["adaptive", "ccm", "joint-bayesian"])
def test_they_bind_later_runs_and_every_method(method, store, tmp_path):
    one, other, third, fourth, *_ = people(store)
    site = open_store(store)
    site.correct(same=(one[0], other[0]))
    site.correct(different=(third[0], third[1]))
    site.correct(ignore=fourth[0])
    run(store, next_day(tmp_path))
    assert_obeyed(store)
    run(store, "--refit", "--method", method)
    assert_obeyed(store)
    assert Snapshot(store).ignored == {identity_by_key(store)[fourth[0]]}


def test_the_next_fit_learns_to_match_people_whom_nobody_spoke_of(store_of, tmp_path):
    """One camera distorts looks too much for the method to find its first matches alone."""
    site = simulate(people=200, cameras=3, dimensions=32, noise=0.6)
    turn = np.random.default_rng(0).normal(size=(32, 32))
    site["features"][site["camera"] == "cam3"] @= expm((turn - turn.T) / 7)
    rows = rows_of(store := store_of(site))
    sides = ("t" + rows["key"].astype(str)).groupby([rows["label"], rows["camera"] == "cam3"])
    told = sides.first().unstack().dropna().set_axis(["first", "second"], axis=1)[:80]
    told.assign(answer="same").to_csv(tmp_path / "answers.csv", index=False)

    def f1_of_the_others():
        now = Snapshot(store)
        return identity_scores(now.rows[~now.rows["label"].isin(told.index)], now.settings)["f1"]

    open_store(store).correct(file=tmp_path / "answers.csv")
    before = f1_of_the_others()
    run(store, "--refit")
    assert before < 60 < 80 < f1_of_the_others()


def test_one_person_may_be_tied_across_days_that_a_run_does_not_load(store, tmp_path):
    early = people(store)[0]
    run(store, next_day(tmp_path, 9))
    late = f"t{rows_of(store)['key'].max()}"
    open_store(store).correct(same=(early[0], late))
    for day in (10, 1):
        run(store, next_day(tmp_path, day))
        assert_obeyed(store)
    assert identity_by_key(store)[[*early, late]].nunique() == 1
    open_store(store).correct(undo=1)
    run(store)
    now = Snapshot(store)
    assert now.manifest.identities == now.rows["identity"].nunique()
    assert now.manifest.head_count == now.head_count


def test_a_contradiction_is_refused_by_name(store):
    a, b, c, d = (person[0] for person in people(store)[:4])
    for answer in (["--same", a, b], ["--same", b, c], ["--different", c, d]):
        cli("correct", store, *answer)
    before = tree(store)
    refusal = cli("correct", store, "--different", a, c, code=2).err
    assert f"correction 1 ({a} and {b} are the same person), with correction 2" in refusal
    assert f"correction 3 ({c} and {d} are" in cli("correct", store, "--same", d, a, code=2).err
    assert "Nothing new" in cli("correct", store, "--same", b, a).out
    assert tree(store) == before
    cli("correct", store, "--undo", 2)
    cli("correct", store, "--same", d, a)
    assert "already undone" in cli("correct", store, "--undo", 2, code=2).err
    assert "itself an undo" in cli("correct", store, "--undo", 4, code=2).err


@pytest.mark.parametrize(
    ("options", "says"),
    [
        ([], "Give one of --same"),
        (["--same", "t1", "t1"], "Both are"),
        (["--ignore", "t99999"], "no tracklet t99999"),
        (["--undo", "1"], "no correction 1"),
        (["--file", "missing.csv"], "no such file"),
    ],
)
def test_mistakes_are_explained(options, says, awkward_store):
    assert says in cli("correct", awkward_store, *options, code=2).err


def test_a_file_is_recorded_whole_or_not_at_all(store, tmp_path):
    a, b, c, d = (person[0] for person in people(store)[:4])
    sheet = tmp_path / "answers.csv"
    good = f"\ufeffFirst;Second;note;Answer\r\n{a};{b};x; Same \r\n{a};{c};;\r\n{d};;;ignore\r\n"
    for bad, says in [
        (f"{b};{a};;different", "line 5: That"),
        (f"{b};{a};;different", "contradicts line 2"),
        (f"{b};{a};;perhaps", "Line 5 has the answer 'perhaps'"),
        (f"{b};;;same", "lacks a key"),
    ]:
        sheet.write_text(good + bad, "utf-8")
        assert says in cli("correct", store, "--file", sheet, code=2).err
    assert open_store(store).corrections().empty
    sheet.write_text(good, "utf-8")
    assert "corrections 1 to 2" in cli("correct", store, "--file", sheet).out
    assert "Nothing new" in cli("correct", store, "--file", sheet).out
    assert_obeyed(store)


def test_people_who_answer_at_once_lose_nothing_and_need_no_lock(store):
    keys = [person[0] for person in people(store)[:8]]
    with writing(Store(store)), ThreadPoolExecutor(4) as pool:
        pairs = zip(keys[::2], keys[1::2], strict=True)
        list(pool.map(lambda pair: open_store(store).correct(same=pair), pairs))
        assert open_store(store).corrections()["number"].tolist() == [1, 2, 3, 4]
        assert_obeyed(store)


@pytest.mark.parametrize("after", [(Matcher, "match"), (update, "number_groups")])
def test_one_given_during_a_run_holds_when_that_publishes(after, store, tmp_path, monkeypatch):
    person, step, shown = people(store)[0], getattr(*after), []

    def interrupted(*arguments):
        step(*arguments)
        open_store(store).correct(different=person[:2])
        shown.append(identity_by_key(store)[person])

    with monkeypatch.context() as patched:
        patched.setattr(*after, interrupted)
        run(store, next_day(tmp_path, 5))
    for _ in range(2):
        assert_obeyed(store)
        found = identity_by_key(store)
        assert found.isin(found[person]).sum() == len(person)
        assert after[1] != "match" or found[person].equals(shown[0])
        run(store)


def test_forgetting_goes_by_the_corrected_person_and_erases_their_corrections(store):
    one, other, third, *_ = people(store)
    cli("correct", store, "--same", one[0], other[0], "--author", "Author of one")
    cli("correct", store, "--different", third[0], third[1])
    person = identity_by_key(store)[other[0]]
    assert (
        f"{len(one + other)} tracklets"
        in cli("forget", store, "--identity", person, "--dry-run").out
    )
    cli("forget", store, "--identity", person)
    assert not set(one + other) & set(identity_by_key(store).index)
    assert open_store(store).corrections()["number"].tolist() == [2]
    assert not any(b"Author of one" in content for content in tree(store).values() if content)
    assert "correction 3" in cli("correct", store, "--undo", 2).out
    assert identity_by_key(store)[third].nunique() == 1


def test_retention_erases_corrections(store):
    cli("correct", store, "--ignore", "t1", "--author", "Author of one")
    run(store, "--set", "retention_days=1")
    assert not identities(store)
    assert open_store(store).corrections().empty
    assert not any(b"Author of one" in content for content in tree(store).values() if content)


def test_a_store_on_s3_is_reviewed_and_corrected(bucket, columns, tmp_path):
    run(bucket, save(tmp_path / "site.npz", columns, slice(40)))
    session, (one, other, *_) = Session(bucket), people(bucket)
    identity, _ = session.correct(Said("same", (one[0], other[0])))["identities"]
    assert_obeyed(bucket)
    pictures = session.person(identity)["pictures"]
    assert {one[0], other[0]} <= pictures.keys()
    assert all(b64decode(jpeg).endswith(b"\xff\xd9") for jpeg in pictures.values())


def test_a_session_outlasts_the_erasure_of_everyone(store):
    session = Session(store)
    cli("forget", store, "--before", "2030-01-01")
    assert session.people()["found"] == session.question()["open"] == 0
    assert "No tracklet" in session.overview()["html"]
    assert session.person(1) == {"person": None, "successor": None}
    assert '"times":null' in session.shell()


def seen_at(cameras, starts, ends):
    rows = pd.DataFrame({"camera": cameras, "start": starts, "end": ends, "clock": ""})
    return observe(np.empty((len(rows), 0)), rows)


def bound(identity, places, *, same=(), different=(), seen=None):
    """`bind`, for rows that lie on a line."""
    places, pairs = np.array(places, float), (same, different)
    answers = binding.Answers(*(np.array(each, int).reshape(-1, 2) for each in pairs))
    seen = seen or seen_at("a", places * np.nan, np.nan)
    group = binding.bind(
        np.array(identity), answers, seen, lambda a, b: abs(places[a, None] - places[b])
    )
    return pd.factorize(group)[0].tolist()


def test_a_cut_sends_each_row_to_the_side_that_it_is_like(monkeypatch):
    places = [0, 1, 10, 11, 2, 9, 5]
    assert bound([7] * 6 + [8], places, different=[(0, 3)]) == [0, 0, 1, 1, 0, 1, 2]
    assert bound([7] * 6, places[:6], different=[(0, 3)], same=[(3, 4)])[3:5] == [1, 1]
    monkeypatch.setattr(binding, "_MOST_LINKED", 2)
    assert bound([7] * 6, places[:6], different=[(0, 3)]) == [0, 0, 1, 1, 0, 1]


def test_a_join_never_shows_a_person_twice_in_one_camera_unless_told_to():
    seen = seen_at(["a", "b", "a", "b", "a"], [0, 20, 40, 22, 60], [9, 29, 49, 31, 69])
    identity, places = [1, 1, 2, 2, 2], [0, 1, 2, 9, 3]
    assert bound(identity, places, same=[(0, 2)], seen=seen) == [0, 0, 0, 1, 0]
    assert bound(identity, places, same=[(0, 3)], seen=seen) == [0, 1, 0, 0, 0]
    assert bound(identity, places, same=[(1, 3)], seen=seen) == [0] * 5


def test_seen_together_agrees_with_its_definition():
    random = np.random.default_rng(0)
    camera, start = random.choice(["a", "b"], 60), random.integers(0, 50, 60).astype(float)
    end = start + random.integers(0, 8, 60)
    expected = {
        frozenset((i, j))
        for i, j in combinations(range(60), 2)
        if camera[i] == camera[j] and min(end[i], end[j]) - max(start[i], start[j]) > 1
    }
    assert (
        set(map(frozenset, binding.seen_together(seen_at(camera, start, end)).tolist())) == expected
    )
