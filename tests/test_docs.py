"""The manual's examples, run as they stand."""

import json
import re
import shlex
from pathlib import Path

import pytest

from tests.files import write

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.DOTALL | re.MULTILINE)


def run_commands(cli, page):
    lines = [line for block in blocks(page, "sh") for line in block.splitlines()]
    return [cli(*shlex.split(line, comments=True)[1:]) for line in lines if line.startswith("toolkit ")]


def test_the_readme_commands_run(cli):
    assert len(run_commands(cli, "README.md")) >= 4
    recipe = re.search(r"^sample:.*\n\t\$\(BIN\)/toolkit (.*)", (ROOT / "Makefile").read_text(), re.MULTILINE)
    assert "95% interval" in cli(*recipe[1].split()).out


def test_the_pages_on_evaluating_and_scoring_run(cli):
    evaluated, table, sampled = run_commands(cli, "docs/evaluating.md")
    _, scored = run_commands(cli, "docs/scoring.md")
    assert "maj_at_5" in sampled.out
    # The exported answers are bare, so only the outputs have another official figure.
    scores = re.findall(r"^accuracy.*?\]", evaluated.out, re.MULTILINE)
    assert len(scores) == 3 and all(score in scored.out for score in scores)
    assert r"\begin{tabular}" in table.out
    names = {}
    for block in blocks("docs/python.md", "python"):
        exec(block, names)
    assert names["scored"].metrics["accuracy"].value == names["constant"].metrics["accuracy"].value == 12.5


def test_the_spreadsheet_walkthrough_runs(cli):
    write("tasks/reviews.csv", blocks("docs/tasks.md", "csv")[0])
    write("tasks/reviews.yaml", blocks("docs/tasks.md", "yaml")[0])
    assert re.search(r"accuracy +100.00", run_commands(cli, "docs/tasks.md")[-1].out)


@pytest.mark.parametrize("kind", ["task", "group", "model", "metric"])
def test_the_published_schemas_are_current(cli, kind):
    assert json.loads((ROOT / f"docs/schemas/{kind}.json").read_text()) == cli("schema", kind).json


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings
            ]


def test_the_readme_lists_every_page():
    table = (ROOT / "README.md").read_text().split("## The manual")[1]
    assert set(re.findall(r"\]\(docs/([\w-]+\.md)\)", table)) == {page.name for page in PAGES[1:]}
