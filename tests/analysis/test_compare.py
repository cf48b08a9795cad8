import csv
import io

import pytest

import toolkit
from tests.boards import edit_json


def test_differences_and_the_examples_behind_them(cli, workshop):
    runs = workshop.run("old", {1, 2}), workshop.run("new", {2, *range(10, 20)}), workshop.run("same", {1, 2})
    new, same = (each["metrics"]["accuracy"] for each in cli("compare", *runs, "--json").json["comparisons"])
    assert (new["fixed"], new["broken"]) == ([1], [*range(10, 20)])
    assert new["low"] < new["delta"] == pytest.approx(-4.5) and new["high"] < 0
    assert new["p"] == pytest.approx(2 * 12 / 2**11)  # McNemar's exact test, on 1 against 10
    assert (same["delta"], same["p"]) == (0, 1)

    shown = cli("compare", *runs).out
    assert "-4.50" in shown and "Fixed by new" in shown and "5 of 10" in shown


def test_tables_for_papers_and_spreadsheets(cli, workshop):
    runs = workshop.run("a_b"), workshop.run("=1+1", {3})
    assert r"a\_b & 100.00" in cli("compare", *runs, "--format", "latex").out
    assert "| =1+1 | 99.50 | -0.50 |" in cli("compare", *runs, "--format", "markdown").out
    row = next(csv.DictReader(io.StringIO(cli("compare", *runs, "--format", "csv").out)))
    assert (row["run"], float(row["difference"])) == ("'=1+1", pytest.approx(-0.5))


def test_other_data_is_refused_by_name(cli, workshop):
    first = workshop.run("first")
    workshop.write_numbers(first=5000)
    assert "fingerprint" in cli("compare", first, workshop.run("second"), status=2).err
    workshop.copy_sample("qqa")
    assert "differ in task" in cli("compare", first, workshop.run("third", task="qqa"), status=2).err
    limited = toolkit.evaluate("qqa", lambda prompt: "Option 1", limit=2)
    assert "number of rows" in cli("compare", "runs/third", limited.folder, status=2).err


def test_other_signatures_are_refused_by_name(cli, workshop):
    first, second = workshop.run("first"), workshop.run("second")
    edit_json(second / "run.json", lambda run: run["scores"]["signatures"].update(accuracy="accuracy|v99"))
    error = cli("compare", first, second, status=2).err
    assert "signature of 'accuracy'" in error and "accuracy|v99" in error
    cli("compare", first, second, "--metric", "accuracy_simple")


def test_a_folder_of_runs_is_compared_task_by_task(cli, workshop):
    workshop.copy_sample("qqa")
    for name, task in [("a", "qqa"), ("b", "numhg_reasoning"), ("c", "qqa"), ("d", "numhg_reasoning")]:
        workshop.run(name, task=task)
    found = cli("compare", "runs", "--json").json["comparisons"]
    assert [(each["baseline"]["name"], each["run"]["name"]) for each in found] == [("a", "c"), ("b", "d")]


def test_a_leaderboard_entry_can_be_compared(workshop):
    workshop.submit("Published one", range(50))
    (comparison,) = toolkit.compare("Published one", workshop.run("mine", range(40)))
    assert comparison.changes["accuracy"].fixed == [*range(40, 50)]


def test_examples_of_one_fold_keep_their_rows(cli, workshop):
    workshop.copy_sample("qnli_rte", times=5)
    runs = [
        toolkit.evaluate("qnli_rte", lambda prompt, label=label: label, fold=3, out=label)
        for label in ("neutral", "?")
    ]
    broken = next(example for example in runs[0].examples() if example.gold == "neutral")
    assert (
        f"| {broken.index} | neutral | neutral | (no answer) ? |"
        in cli("compare", "neutral", "?", "--format", "markdown").out
    )


def test_bad_arguments(cli, workshop):
    run = workshop.run("only")
    assert "nothing to compare" in cli("compare", run, status=2).err
    assert "neither a run folder" in cli("compare", run, "absent", status=2).err
    assert "Did you mean 'accuracy'" in cli("compare", run, run, "--metric", "acuracy", status=2).err
