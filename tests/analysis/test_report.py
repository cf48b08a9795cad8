import pytest

import toolkit
from tests.boards import SCRIPT
from toolkit.core.records import Example
from toolkit.entailment.outlines import proof_outlines
from toolkit.entailment.scoring.alignment import score_proof


@pytest.mark.parametrize("width", [1280, 360])
def test_scores_slices_and_search(cli, workshop, visit, width):
    run = workshop.run("=1+1 <b>", range(0, 40, 4), output=f"</script>{SCRIPT}")
    page = visit(cli("report", run).out.strip(), width)
    assert page.inner_text("h1").startswith("=1+1 <b>") and page.inner_text(".headline strong") == "95.00"
    assert page.locator(".slice tr", has_text="Add").locator("td").all_inner_texts()[:2] == ["50", "80.00"]
    assert SCRIPT in page.locator(".example").first.inner_text()

    page.get_by_role("button", name="Add").click()
    assert page.inner_text("#count") == "1 to 25 of 50"
    page.get_by_role("button", name="Next").first.click()
    assert page.inner_text("#count") == "26 to 50 of 50"
    page.select_option("#outcome", "zero")
    assert page.inner_text("#count") == "1 to 10 of 10"
    page.fill("#search", "COUNTED 1008 pelicans")
    assert page.locator(".example header b").all_inner_texts() == ["#8"]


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
    page.fill("#search", "item 59999 ")
    assert page.locator(".example header b").all_inner_texts() == ["#59999"]
    cell = page.locator(".confusion [data-gold='3'][data-answer='5']")
    assert cell.inner_text() == "100"
    cell.click()
    assert page.inner_text("#count") == "1 to 25 of 100"


@pytest.mark.parametrize("width", [1280, 360])
def test_proofs_are_trees_with_their_faults_marked(workshop, visit, width):
    workshop.copy_sample("entailmentbank_task1")
    proof = f"sent3 & sent9 -> int1: {SCRIPT.replace(';', '')}; int1 & sent2 -> hypothesis;"
    run = workshop.run("prover", {0}, task="entailmentbank_task1", output=proof, metrics=["leaves", "steps"])
    page = visit(toolkit.report(run), width)
    predicted, gold = page.locator(".example").first.locator(".tree").all()
    assert predicted.locator(".wrong code").all_inner_texts() == ["int1", "sent9"]
    assert gold.locator(".missing code").all_inner_texts() == ["int1", "sent1"]
    assert predicted.locator("ul ul code").all_inner_texts() == ["sent3", "sent9"]
    assert (predicted.bounding_box()["y"] == gold.bounding_box()["y"]) == (width == 1280)
    assert page.get_by_role("heading", name="By proof depth").is_visible()


def test_a_step_used_twice_is_drawn_once():
    steps = [f"int{n} & int{n} -> int{n + 1}: step {n}" for n in range(1, 60)]
    example = Example(0, {"hypothesis": "h", "context": {"sent1": "a"}}, "sent1 -> hypothesis;", "")
    predicted, _ = proof_outlines(score_proof(example, "; ".join(["sent1 -> int1: first", *steps])))
    assert len(predicted) == 120 and sum(node.mark == "as above" for node in predicted) == 59


def test_a_trial_run_says_so_and_shows_its_prompts(visit):
    run = toolkit.evaluate("qqa", lambda prompt: "no idea", split="sample", limit=2)
    page = visit(toolkit.report(run))
    assert "limited to the first 2" in page.inner_text("header")
    assert "(unreadable)" in page.inner_text("#confusion")
    assert page.locator(".example details pre").first.text_content() == run.predictions()[0].prompt


def test_retrieved_facts_are_marked(workshop, visit):
    gold = workshop.copy_sample("entailmentbank_retrieval")[0].splitlines()
    run = workshop.run("finder", {0}, task="entailmentbank_retrieval", output=f"off topic\n{gold[0].upper()}")
    example = visit(toolkit.report(run)).locator(".example").first
    assert (example.locator(".found").count(), example.locator(".missing").count()) == (2, len(gold) - 1)
