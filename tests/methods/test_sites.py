"""The public sites still score what docs/sites.md says."""

import re

import pytest
from sites import SITES, Bench

from harness import ROOT

SLACK = 2  # points; rounding on another processor can move a figure by about one
COUNT_SLACK = 0.03  # of the true head count, and one person at least
SLOW = {
    "epfl_terrace",
    "nlpr_mct3",
    "nlpr_mct3_minutes",
    "tud_stadtmitte",
    "new_site_noise",
    "ccm_new_site",
}


def documented(site):
    page = (ROOT / "docs/sites.md").read_text("utf-8").partition("\n## ")[0]
    rows = re.findall(rf"^\| `{site}` \| (.*?) \| (-?[\d.]+) \|", page, re.MULTILINE)
    return {measure: float(figure) for measure, figure in rows}


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[pytest.mark.slow] * (name in SLOW)) for name in SITES]
)
def test_a_site_scores_as_documented(name, data, tmp_path):
    site, promised = SITES[name], documented(name)
    assert promised.keys() == site.goals.keys()
    figures = site.figures(Bench(data, tmp_path, tmp_path))
    for measure, (floor, _) in site.goals.items():
        figure, promise = figures[measure], promised[measure]
        if measure == "People":
            allowed = abs(promise - site.people) + max(COUNT_SLACK * site.people, 1)
            assert abs(figure - site.people) <= allowed, measure
        elif floor.most < float("inf"):
            assert figure <= promise + SLACK, measure
        else:
            assert figure >= promise - SLACK, measure
