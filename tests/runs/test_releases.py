"""What a later release does with the stores, caches and set-aside files of this one."""

import json

import pytest

from harness import cli, identities, run
from reid_core._support.errors import InputError
from reid_core.methods import runner
from reid_core.readers.source import Context
from reid_core.runs import contexts, plan, read_step
from reid_core.store.arrays import ArrayStore


class Then(Context):
    rate: int


class Now(Then):
    tiles: bool = False


def test_a_field_added_to_a_context_is_no_change_while_it_has_its_default():
    stored = contexts.describe(Then(rate=6))
    assert contexts.is_described_by(Now(rate=6), stored)
    assert not contexts.is_described_by(Now(rate=6, tiles=True), stored)
    assert not contexts.is_described_by(Now(rate=5), stored)


@pytest.mark.parametrize("section", ["embedder", "detector", "footage", "adaptive"])
def test_settings_that_a_store_predates_have_their_defaults(store, table, section):
    document = store / "versions" / "1" / "zarr.json"
    manifest = json.loads(document.read_text())
    manifest["attributes"]["settings"][section].popitem()
    document.write_text(json.dumps(manifest))
    assert "Nothing new" in run(store, table).out


def test_other_code_reuses_no_step(store, monkeypatch):
    before, written, put = identities(store), [], ArrayStore.put
    model = {path.name for path in store.glob("arrays/*-*")}
    monkeypatch.setattr(runner, "release", lambda: "next")
    monkeypatch.setattr(ArrayStore, "put", lambda *given: written.append(given[1]) or put(*given))
    run(store, "--refit")
    assert {path.name for path in store.glob("arrays/*-*")} & set(written) - model
    assert identities(store) == before


@pytest.mark.parametrize("retry", ["--refit", "a new release"])
def test_a_file_that_was_set_aside_is_tried_again(store, tmp_path, monkeypatch, retry):
    def refuse(*arguments, **options):
        raise InputError("more.csv: cannot be read")

    width = json.loads(cli("status", store, "--json").out)["dimensions"]
    header = ",".join(["camera", *(f"f{n}" for n in range(width))])
    (tmp_path / "inbox" / "more.csv").write_text(f"{header}\ndoor,{','.join('1' * width)}\n")
    before = len(identities(store))
    with monkeypatch.context() as patch:
        patch.setattr(read_step, "read", refuse)
        run(store, tmp_path / "inbox", code=3)
    assert "Nothing new" in run(store, tmp_path / "inbox").out
    if retry == "--refit":
        run(store, "--refit")
    else:
        for module in (plan, runner):
            monkeypatch.setattr(module, "release", lambda: "next")
        run(store, tmp_path / "inbox")
    assert len(identities(store)) == before + 1


def test_a_fault_of_ours_sets_nothing_aside(table, tmp_path, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(TypeError):
        patch.setattr(read_step, "read", None)
        run(tmp_path / "store", table)
    run(tmp_path / "store", table)
    assert identities(tmp_path / "store")
