import re

import pytest

import toolkit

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
    page.goto(f"{site.as_uri()}{TABLE}--flan-t5-small-lora-cot")
    about = page.locator(".about:visible").inner_text()
    assert (
        re.search(r"toolkit train .* --limit 1100.*\ntoolkit eval", about)
        and "flan-t5-small@0fc9ddf" in about
    )


def test_without_a_repository_it_links_to_none(cli, workshop):
    workshop.submit("mine")
    page = toolkit.build_site(leaderboard="leaderboard").read_text()
    assert "docs/leaderboard.md" in page and "http" not in page
    assert "web address" in cli("leaderboard", "build", "--repository", "owner/name", status=2).err
