"""The manual's commands and examples run, and its links lead somewhere."""

import re
import shlex
import shutil

import pytest
import typer

from harness import ROOT, cli, save
from reid_core.simulation.site import simulate
from reid_flows.cli import app

PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]


def examples(page):
    """Python examples as text, and reidnet commands as lists of arguments."""
    for language, code in re.findall(r"```(\w*)\n(.*?)```", page.read_text("utf-8"), re.DOTALL):
        if language == "python":
            yield code
        for line in re.findall(r"^(?:\.venv/bin/)?reidnet (.*)", code, re.MULTILINE):
            yield shlex.split(line, comments=True)


def follow(page):
    """Run a page's examples, but for those that wait for a schedule or need a cluster."""
    names, done = {}, 0
    for example in examples(page):
        if isinstance(example, str):
            exec(example, names)
        elif example[0] in ("serve", "review") or "--scheduler" in example:
            continue
        else:
            cli(*example, *(["--in-process"] if example[0] in ("run", "demo") else []))
        done += 1
    assert done


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_commands_parse_and_links_resolve(page):
    commands = typer.main.get_command(app).commands
    for example in examples(page):
        if isinstance(example, list):
            commands[example[0]].make_context(example[0], example[1:])
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


@pytest.mark.parametrize(
    "page", ["api.md", "evaluation.md", "people.md", "results.md", "review.md", "store.md"]
)
def test_the_pages_about_the_demo(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cli("demo", "--in-process")
    follow(ROOT / "docs" / page)


def test_the_pages_about_running_a_site(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    site = simulate(people=100, cameras=3)
    save(
        tmp_path / "inbox" / "day.npz",
        site,
        camera=[c.replace("cam1", "lobby") for c in site["camera"]],
    )
    follow(ROOT / "docs" / "operating.md")
    follow(ROOT / "docs" / "privacy.md")


def test_the_readme_leads_from_three_videos_to_a_report(data, models, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("REIDNET_EMBEDDER__MODEL", str(models / "osnet_x0_25_msmt17.onnx"))
    monkeypatch.setenv("REIDNET_DETECTOR__MODEL", str(models / "yolox_nano.onnx"))
    shutil.copytree(data / "nlpr_mct3" / "footage", "videos", copy_function=shutil.copyfile)
    follow(ROOT / "README.md")
    assert "Cam4" in (tmp_path / "report.html").read_text("utf-8")
