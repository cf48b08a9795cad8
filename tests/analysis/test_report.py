import json
from pathlib import Path

import pytest

import toolkit
from tests.boards import SCRIPT
from tests.servers import completion
from toolkit.core.records import Example
from toolkit.entailment.outlines import proof_outlines
from toolkit.entailment.scoring.alignment import score_proof


def shown(page):
    return [int(text[1:]) for text in page.locator(".example header b").all_inner_texts()]


def choose(page, name, value):
    page.evaluate("document.getElementById('more').open = true")
    page.select_option(f"[name='{name}']", value)


def follow(page, link):
    link.click()
    page.wait_for_function("document.getElementById('examples').getBoundingClientRect().top < 700")


def totals(page):
    """The numbers of rows under each kind of error."""
    return {
        row.locator("th").inner_text().splitlines()[0]: [
            int(cell.split()[0]) for cell in row.locator("td").all_inner_texts()
        ]
        for row in page.locator("#errors tbody tr").all()
    }


@pytest.mark.parametrize("width", [1280, 360])
def test_scores_slices_and_search(cli, workshop, visit, width):
    run = workshop.run("=1+1 <b>", range(0, 40, 4), output=f"</script>{SCRIPT}")
    page = visit(cli("report", run).out.strip(), width)
    assert page.inner_text("h1").startswith("=1+1 <b>") and page.inner_text(".headline strong") == "95.00"
    assert page.locator(".slice tr", has_text="Add").locator("td").all_inner_texts()[:2] == ["50", "80.00"]
    assert SCRIPT in page.locator(".example").first.inner_text()

    follow(page, page.get_by_role("link", name="Add"))
    assert page.inner_text("#count") == "1 to 25 of 50"
    page.get_by_role("button", name="Next").first.click()
    assert page.inner_text("#count") == "26 to 50 of 50"
    choose(page, "score.accuracy", "0")
    assert page.inner_text("#count") == "1 to 10 of 10"
    page.fill("[name=q]", "COUNTED  1008 pelicans")
    assert shown(page) == [8] and page.inner_text(".example .hit") == "counted 1008 pelicans"
    page.fill("[name=q]", "onerror='window")
    assert len(shown(page)) == 10
    page.fill("[name=q]", "news")
    assert page.inner_text("#count") == "No example matches."


def test_every_view_has_a_link_and_survives_back(workshop, visit):
    page = visit(toolkit.report(workshop.run("run", [70, 150, 151])))
    choose(page, "sort", "worst:accuracy")
    assert shown(page)[:4] == [70, 150, 151, 0]
    page.locator("[name=q]").press_sequentially("115")
    assert shown(page)[:4] == [150, 151, 115, 152]
    address = page.url
    follow(page, page.get_by_role("link", name="#151"))
    assert shown(page) == [151]
    page.goto("about:blank")
    page.go_back()
    assert shown(page) == [151]
    page.go_back()
    assert shown(page)[:3] == [150, 151, 115] and page.input_value("[name=q]") == "115"
    page.go_back()
    assert shown(page)[:2] == [70, 150] and page.input_value("[name=q]") == ""
    page.goto("about:blank")
    page.goto(f"{address}&error=nonsense&page=99")
    assert shown(page)[:3] == [150, 151, 115]


def test_the_answer_is_marked_where_it_was_read(workshop, visit):
    outputs = [
        "🦤🦤 7 and  3? The answer is 1,000, not 7.",
        "No idea",
        "7",
        *workshop.golds("numhg_reasoning")[3:],
    ]
    page = visit(toolkit.report(toolkit.score("numhg_reasoning", outputs, name="prose")))
    first = page.locator(".example").first
    assert first.locator("mark.answer").all_inner_texts() == ["1,000"]
    assert first.locator(".reading").inner_text().endswith("(reading: stated)")
    assert totals(page) == {"unreadable": [1], "wrong answer": [1]}
    assert "counts as wrong" in page.inner_text("#key")
    for name, value, rows in [("error", "unreadable", [1]), ("error", "", None), ("step", "stated", [0])]:
        choose(page, name, value)
        assert rows is None or shown(page) == rows
    page.fill("[name=q]", "and 3? the")
    assert shown(page) == [0]


def test_a_headlines_numerals_are_marked(workshop, visit):
    gold = "COVID-19 Shuts 40 Ports"
    outputs = ["Headline: COVID-19 Shuts 14 Ports", "Ports Shut", "40 Ports Shut in 2 Days", "40 Ports Shut"]
    news = [f"Story {letter}: 40 ports shut." for letter in "abcd"]
    workshop.write("numhg_headline", [{"news": text, "headline": gold} for text in news])
    masked = {"masked headline": "COVID-19 Shuts ____ Ports", "calculation": "Copy(40)", "ans": "40"}
    workshop.write("numhg_reasoning", [{"news": text, **masked} for text in news])
    run = toolkit.score("numhg_headline", outputs, name="editor", metrics=["numerals", "rouge"])
    page = visit(toolkit.report(run))
    assert totals(page) == {"missing numeral": [2], "wrong numeral": [1], "extra numeral": [1]}
    assert page.locator(".output mark.wrong").all_inner_texts() == ["14", "2"]
    assert page.locator(".gold mark.missing").all_inner_texts() == ["40", "40"]
    choose(page, "score.numeral_accuracy", "0")
    choose(page, "sort", "worst:rouge1")
    assert shown(page) == [2, 1, 0]


@pytest.mark.parametrize("width", [1280, 360])
def test_two_runs_side_by_side(cli, workshop, visit, width):
    old, new = workshop.run("old", [1, 2, 3], output="7"), workshop.run("new", [3, 9], output="8")
    path = Path(cli("report", old, new).out.strip())
    assert path == new / "comparison.html"
    assert toolkit.report(new, "same.html", baseline=old).read_text() == path.read_text()
    page = visit(path, width)
    assert page.locator(".headline strong").all_inner_texts() == ["98.50", "99.00"]
    assert totals(page) == {"wrong answer": [3, 2]}
    follow(page, page.get_by_role("link", name="Fixed by B"))
    assert shown(page) == [1, 2]
    choose(page, "change", "broken:accuracy")
    assert shown(page) == [9] and page.locator(".output pre").all_inner_texts() == ["1009", "8"]
    first, second = (result.bounding_box()["y"] for result in page.locator(".result").all())
    assert (first == second) == (width == 1280)
    follow(page, page.locator("#errors a").first)
    assert shown(page) == [1, 2, 3]
    page.click("#clear")
    choose(page, "sort", "loss:accuracy")
    assert shown(page)[:2] == [9, 0]


def test_each_sample_has_its_own_answer_and_marks(workshop, visit):
    outputs = [
        [gold, "So it is 7." if gold == "1005" else gold] for gold in workshop.golds("numhg_reasoning")
    ]
    page = visit(toolkit.report(toolkit.score("numhg_reasoning", outputs, name="twice")))
    follow(page, page.locator("#errors a"))
    assert shown(page) == [5] and page.inner_text(".score") == "accuracy 50"
    assert page.locator(".sample summary").all_inner_texts() == ["Sample 0 1005", "Sample 1 wrong answer 7"]
    page.get_by_text("Sample 1").click()
    assert page.inner_text("mark.answer:not(#key *)") == "7"


def test_capped_outputs_are_a_filter(workshop, visit, scripted_server):
    scripted_server.script = lambda request: completion("7", "length") if "1001" in request.query else "7"
    settings = [f"model.base_url={scripted_server.url}"]
    page = visit(toolkit.report(toolkit.evaluate("numhg_reasoning", "openai:m", limit=3, sets=settings)))
    choose(page, "error", "capped")
    assert shown(page) == [1] and totals(page) == {"wrong answer": [3], "capped": [1]}
    page.fill("[name=q]", "missing from its headline")
    assert "missing from its headline" in page.content() and not shown(page)


def test_a_perturbed_run_shows_its_own_input_and_gold(workshop, visit):
    plain, changed = (
        toolkit.evaluate("numhg_reasoning", lambda prompt: "1001", limit=2, perturb=name, out=name or "plain")
        for name in (None, "replace_number")
    )
    page = visit(toolkit.report(changed, baseline=plain))
    choose(page, "change", "broken:accuracy")
    golds = ["1001", changed.examples()[1].gold]
    assert page.locator(".gold").all_inner_texts() == golds
    assert [
        text.split("counted ")[1].split()[0] for text in page.locator(".input").all_inner_texts()
    ] == golds


def test_runs_on_other_rows_are_refused(workshop):
    old = workshop.run("old")
    workshop.write_numbers(first=5000)
    new = workshop.run("new")
    with pytest.raises(toolkit.InputError, match="differ in data"):
        toolkit.report(new, baseline=old)
    with pytest.raises(toolkit.InputError, match="given as the baseline"):
        toolkit.report(old, new)


def test_no_local_path_is_printed(cli, workshop, tmp_path):
    (predictions := tmp_path / "mine.json").write_text(json.dumps(workshop.golds("numhg_reasoning")))
    runs = [tmp_path / folder / "run" for folder in "ab"]
    for run in runs:
        toolkit.score("numhg_reasoning", predictions, data_dir=workshop.data, out=run)
    text = Path(cli("report", *runs).out.strip()).read_text()
    assert "mine.json" in text and tmp_path.name not in text


def test_sixty_thousand_rows_stay_usable(workshop, visit):
    rows = [
        {"masked": f"Item {n} rose by [Num]", "comment_char": "", "magnitude": n % 8} for n in range(60_000)
    ]
    workshop.write("qp_comment", rows)
    path = toolkit.report(
        workshop.run("large", range(3, 800, 8), task="qp_comment", output="5"), "large.html"
    )
    page = visit(path)
    assert path.stat().st_size < 5_000_000 and page.locator("*").count() < 2000
    assert page.inner_text("#count") == "1 to 25 of 60,000"
    page.fill("[name=q]", "item 59999 ")
    assert shown(page) == [59999]
    cell = page.locator(".confusion [href='#gold=3&answer=5']")
    assert cell.inner_text() == "100"
    follow(page, cell)
    assert page.inner_text("#count") == "1 to 25 of 100"


@pytest.mark.parametrize("width", [1280, 360])
def test_proofs_are_trees_with_their_faults_marked(workshop, visit, width):
    workshop.copy_sample("entailmentbank_task1")
    proof = f"sent3 & sent9 -> int1: {SCRIPT.replace(';', '')}; int1 & sent2 -> hypothesis;"
    run = workshop.run("prover", {0}, task="entailmentbank_task1", output=proof, metrics=["leaves", "steps"])
    page = visit(toolkit.report(run), width)
    gold, predicted = page.locator(".example").first.locator(".tree").all()
    assert predicted.locator(".wrong code").all_inner_texts() == ["int1", "sent9"]
    assert gold.locator(".missing code").all_inner_texts() == ["int1", "sent1"]
    assert predicted.locator("ul ul code").all_inner_texts() == ["sent3", "sent9"]
    assert (predicted.bounding_box()["y"] == gold.bounding_box()["y"]) == (width == 1280)
    assert page.get_by_role("heading", name="By proof depth").is_visible()
    assert totals(page) == {
        name: [1] for name in ("wrong leaf", "wrong step", "missing leaf", "missing step")
    }


def test_a_step_used_twice_is_drawn_once():
    steps = [f"int{n} & int{n} -> int{n + 1}: step {n}" for n in range(1, 60)]
    example = Example(0, {"hypothesis": "h", "context": {"sent1": "a"}}, "sent1 -> hypothesis;", "")
    predicted, _ = proof_outlines(score_proof(example, "; ".join(["sent1 -> int1: first", *steps])))
    assert (
        len(predicted) == 120 and [node.mark and node.mark.name for node in predicted].count("as above") == 59
    )


def test_a_trial_run_says_so_and_shows_its_prompts(visit):
    run = toolkit.evaluate("qqa", lambda prompt: "no idea", split="sample", limit=2)
    page = visit(toolkit.report(run))
    assert "limited to the first 2" in page.inner_text("header")
    assert "(unreadable)" in page.inner_text(".confusion")
    assert page.locator(".prompt pre").first.text_content() == run.predictions()[0].prompt


def test_retrieved_facts_are_marked_under_their_hypothesis(workshop, visit):
    gold = workshop.copy_sample("entailmentbank_retrieval")[0].splitlines()
    respaced = gold[1].replace(" ", "", 1)
    output = f"off topic\n{gold[0].upper()}\n{respaced}"
    run = workshop.run("finder", {0}, task="entailmentbank_retrieval", output=output)
    page = visit(toolkit.report(run), 360)
    example = page.locator(".example").first
    counts = [example.locator(f".node.{tone}").count() for tone in ("right", "missing")]
    assert counts == [2, len(gold)] and totals(page)["differs in spacing"] == [1]
    assert "Differs from 3 only in spacing" in example.locator(".gold").inner_text()
    text = example.inner_text()
    assert text.index(toolkit.load_run(run).examples()[0].fields["hypothesis"]) < text.index(gold[0])


def test_a_leaderboard_entry_stands_beside_a_run(cli, workshop, visit):
    workshop.submit("Published one", range(50))
    mine = workshop.run("mine", range(40))
    page = visit(cli("report", "Published one", mine).out.strip())
    assert page.url.endswith("runs/mine/comparison.html")
    assert page.locator(".headline strong").all_inner_texts() == ["75.00", "80.00"]
    assert totals(page)["wrong answer"] == [50, 40]
    choose(page, "change", "fixed:accuracy")
    assert shown(page) == [*range(40, 50)]
    page = visit(cli("report", mine, "Published one").out.strip())
    assert page.inner_text("h1").startswith("mine and Published one")
    with pytest.raises(toolkit.InputError, match="neither a run folder nor"):
        toolkit.report(mine, baseline="Unpublished one")


def test_steps_among_prose_are_marked_and_an_unknown_sentence_is_explained(visit):
    steps = ["sent1 & sent9 -> int1: it is so", "int1 & sent2 -> hypothesis"]
    output = f"First, {steps[0]};\nand then {steps[1]};\nDone."
    run = toolkit.evaluate("entailmentbank_task1", lambda prompt: output, split="sample", metrics=["steps"])
    first = visit(toolkit.report(run)).locator(".example").first
    assert first.locator("mark.answer").all_text_contents() == steps
    assert "The context has no such sentence." in first.locator(".node", has_text="sent9").inner_text()
