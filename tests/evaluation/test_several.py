"""Limits, folds, groups and several models, with functions as the models."""

import pytest

import toolkit
from tests.files import review_task, write
from toolkit.analysis import summary


def good(prompt):
    return "good"


def test_a_limit_that_cuts_a_fold_weighs_every_row_alike():
    review_task()
    run = toolkit.evaluate("reviews", good, sets=["data.folds=2"], limit=3)
    assert run.metrics["accuracy"].value == pytest.approx(200 / 3)


def test_other_folds_make_another_run():
    review_task()
    toolkit.score("reviews", ["good"] * 4, sets=["data.folds=2"], out="run")
    with pytest.raises(toolkit.InputError, match="folds was 2, is 3"):
        toolkit.score("reviews", ["good"] * 4, sets=["data.folds=3"], out="run")


def test_a_group_of_files_has_an_overall_score_that_says_if_it_is_limited():
    review_task()
    write("tasks/reviews/notes.txt", "A folder with the name of a member.")
    write("tasks/more/other.yaml", "extends: reviews")
    write("tasks/both.yaml", "tasks: [reviews, more/other.yaml]")
    for limit, column, value in ((None, "both overall", "50.00"), (1, "both overall (limited)", "100.00")):
        results = toolkit.evaluate_all(["both"], [good], limit=limit)
        assert summary.overview_table(results.runs, results.groups).plain_rows[-1] == [column, value]


def test_models_of_one_name_are_not_averaged():
    review_task()
    results = toolkit.evaluate_all(["reviews"], [lambda prompt: "good", lambda prompt: "?"])
    rows = summary.overview_table(results.runs, []).plain_rows
    assert [(name, float(cell.split()[0])) for name, cell in rows] == [("lambda", 50), ("lambda (2)", 0)]


def test_tasks_of_one_name_are_refused():
    review_task()
    write("other/reviews.yaml", "extends: reviews")
    assert len(toolkit.evaluate_all(["reviews", "tasks/reviews.yaml"], [good]).runs) == 1
    with pytest.raises(toolkit.InputError, match="both named 'reviews'"):
        toolkit.evaluate_all(["reviews", "other/reviews.yaml"], [good])


def test_retrieved_facts_are_not_scored_by_the_ids_of_other_sentences():
    system = write("mine.yaml", "kind: proof_system\nprover: {model: gpt-6-luna}\nretriever: bm25")
    with pytest.raises(toolkit.InputError, match="gold_context"):
        toolkit.evaluate("entailmentbank_task2", system, split="sample")
