import csv
import io
import re
import shlex
from pathlib import Path

import pytest

import toolkit
from tests.boards import SCRIPT
from toolkit.core.places import BUILTIN

SHOW = "leaderboard", "show", "--leaderboard", "leaderboard"
TABLE = "#numhg_reasoning-dev"
REPOSITORY = "https://example.org/owner/name"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """The packaged leaderboard, without any data."""
    folder = tmp_path_factory.mktemp("site")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        patch.setenv("TOOLKIT_CACHE", str(folder / "cache"))
        patch.delenv("TOOLKIT_DATA_DIR", raising=False)
        return toolkit.build_site(folder, repository=REPOSITORY)


def names(page):
    shown = "(all) => all.filter((e) => e.checkVisibility()).map((e) => e.innerText)"
    return page.eval_on_selector_all(f"{TABLE} summary", shown)


@pytest.mark.parametrize("width", [1280, 360])
def test_it_opens_with_how_to_join_and_leads_to_each_table(site, visit, width):
    page = visit(site, width)
    assert page.locator("#add pre", has_text="toolkit submit").bounding_box()["y"] < 700
    assert page.locator(".links a", has_text="How to submit").get_attribute("href").startswith(REPOSITORY)
    if width == 360:
        page.locator("nav button", has_text="Tables").click()
    page.locator("nav a", has_text="numhg_reasoning dev").click()
    assert 0 < page.locator(f"{TABLE} h2").bounding_box()["y"] < 100
    assert "verified at release" in page.locator(f"{TABLE} .entry").first.inner_text()

    page.evaluate("document.querySelectorAll('details').forEach((each) => each.open = true)")
    boxes = "[...document.querySelectorAll('.scroll, .plot span')]"
    cut = f"{boxes}.filter((e) => e.scrollWidth > e.clientWidth + 1)"
    may_scroll = {"overview"} if width == 360 else set()
    assert set(page.evaluate(f"{cut}.map((e) => e.closest('section').id)")) <= may_scroll


def test_each_sort_and_filter_has_a_link_that_survives_back(site, visit):
    page = visit(site, 360)
    status, search, order = map(page.locator, ["nav select", "nav input", f"{TABLE} select"])

    def state():
        return names(page), status.input_value(), search.input_value(), order.input_value()

    states = [state()]
    for step in [
        lambda: order.select_option("accuracy_complex"),
        lambda: page.locator(f"{TABLE} [data-column=accuracy_complex] button").click(),
        lambda: search.press_sequentially("lora flan"),
        lambda: status.select_option("reported"),
    ]:
        step()
        states.append(state())
    ranked, best_first, worst_first, found, reported = (each[0] for each in states)
    assert ranked != best_first != worst_first and best_first[0] == worst_first[-1] == "CLULab"
    assert (
        found == [name for name in worst_first if "flan" in name and "LoRA" in name]
        and found
        and not reported
    )
    for expected in reversed(states[:-1]):
        page.go_back()
        assert state() == expected
    for _ in range(3):
        page.go_forward()
    page.reload()
    assert state() == states[3]
    page.goto("about:blank")
    page.go_back()
    assert state() == states[3]


def test_a_rows_link_opens_its_commands(site, visit):
    page = visit(site, 360)
    page.goto(f"{site.as_uri()}{TABLE}--flan-t5-large-lora-operator-executed")
    about = page.locator(".about:visible").inner_text()
    assert re.search(r"toolkit train .* operator_excerpt .*\ntoolkit eval .*\ntoolkit score", about)
    assert "flan-t5-large@0613663" in about


def test_without_a_repository_it_links_to_none(cli, workshop):
    workshop.submit("mine")
    page = toolkit.build_site(leaderboard="leaderboard").read_text()
    assert "docs/leaderboard.md" in page and "http" not in page
    assert "web address" in cli("leaderboard", "build", "--repository", "owner/name", status=2).err


def test_names_stay_text_in_every_format(cli, workshop, visit):
    run = workshop.run("run", range(20))
    toolkit.submit(run, "=1+1", description=SCRIPT, precision="@SUM(A1)")
    toolkit.submit(run, SCRIPT, training_data=f'"><{SCRIPT}')
    page = visit(cli("leaderboard", "build", "--leaderboard", "leaderboard").out.strip())
    assert {"=1+1", SCRIPT} == set(page.locator(".sortable summary").all_inner_texts())
    assert "<script>" not in cli(*SHOW, "--format", "markdown").out
    for text in cli(*SHOW, "--format", "csv").out, Path("site/leaderboard.csv").read_text():
        cells = {cell for row in csv.reader(io.StringIO(text)) for cell in row}
        assert {"'=1+1", "'@SUM(A1)"} <= cells


def test_the_site_sorts_and_plots_from_disk(workshop, visit):
    workshop.submit_three()
    site = toolkit.build_site()
    for page in (visit(site, 1280), visit(site, 360)):
        section = page.locator("section", has=page.locator("summary", has_text="close"))
        assert (
            section.locator(".plot circle").count() == 3
            and section.get_by_text("tied", exact=True).count() == 2
        )
        for column, order in [
            ("accuracy", "best close far"),
            ("accuracy", "far close best"),
            ("System", "best close far"),
        ]:
            section.get_by_role("button", name=re.compile(f"^{column}[^a-z]*$")).click()
            assert section.locator("summary").all_inner_texts() == order.split()
        reported = page.locator("#numhg_reasoning-test")
        assert "94.17" in reported.inner_text() and "Chen et al. 2024, Table 6" in reported.inner_text()


def test_the_newcomers_path_as_the_docs_give_it(cli, workshop, visit):
    workshop.copy_sample("qqa")
    guide = (BUILTIN / "docs/leaderboard.md").read_text()
    Path("models").mkdir()
    Path("models/my-model.yaml").write_text(re.search(r"```yaml\n(.*?)```", guide, re.S)[1])
    for line in re.search(r"```sh\n(.*?)```", guide, re.S)[1].splitlines():
        cli(*shlex.split(line, comments=True)[1:])
    entry = visit("site/index.html").locator("tr", has_text="My model").filter(has_text="float32")
    assert "verified" in entry.inner_text().split()
