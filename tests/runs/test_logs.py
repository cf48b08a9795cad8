"""Scoring the logs that lm-eval and Inspect wrote. The scripts beside the logs make them again."""

import json
from pathlib import Path

import pytest

import toolkit
from tests.files import read_jsonl, write_jsonl

LOGS = Path(__file__).parent / "logs"


def score(log, task="numhg_reasoning", **options):
    return toolkit.score(task, LOGS / log, split="sample", metrics=["accuracy"], **options)


def refusal(cli, log, *options, task="numhg_reasoning"):
    return cli("score", "--task", task, "--split", "sample", "--predictions", log, *options, status=2).err


def test_a_document_with_several_filters_is_one_row_with_its_whole_output():
    run = score("samples_filters.jsonl")
    assert [each.output for each in run.predictions()[:2]] == [
        "Of the 9, none. The answer is 46",
        "I count 7",
    ]
    assert run.metrics["accuracy"].value == 25


@pytest.mark.parametrize("name", ["strict", "flexible"])
def test_a_filter_scores_as_it_did_in_lm_eval(name):
    theirs = [
        line["exact_match"] for line in read_jsonl(LOGS / "samples_filters.jsonl") if line["filter"] == name
    ]
    ours = score("samples_filters.jsonl", column=name).statistics().per_example("accuracy")
    assert (ours / 100).tolist() == theirs


@pytest.mark.parametrize(
    ("key", "options"),
    [("acc", {}), ("acc_norm", {"column": "acc_norm"}), ("acc", {"labels": ["Option 1", "Option 2"]})],
)
def test_the_likeliest_choice_is_the_one_that_lm_eval_took(key, options):
    ours = score("samples_choices.jsonl", "qqa", **options).statistics().per_example("accuracy")
    assert (ours / 100).tolist() == [line[key] for line in read_jsonl(LOGS / "samples_choices.jsonl")]


def test_the_lines_of_several_processes_are_put_in_order():
    lines = read_jsonl(LOGS / "samples_filters.jsonl")
    run = score(write_jsonl("mixed.jsonl", lines[1::2] + lines[::2]).absolute())
    assert run.predictions() == score("samples_filters.jsonl").predictions()


def test_lm_eval_logs_that_cannot_be_scored(cli):
    lines = read_jsonl(LOGS / "samples_filters.jsonl")[:8]
    assert "only likelihoods" in refusal(cli, LOGS / "samples_likelihood.jsonl", task="qqa")
    assert "Did you mean 'strict'" in refusal(cli, LOGS / "samples_filters.jsonl", "--column", "strct")
    assert "7 predictions for the 8" in refusal(cli, write_jsonl("few.jsonl", lines[:7]))
    assert "line 9: doc_id 0 is repeated" in refusal(cli, write_jsonl("twice.jsonl", lines * 2))
    assert "line 2: not a sample" in refusal(
        cli, write_jsonl("torn.jsonl", [lines[0], lines[1] | {"resps": []}])
    )
    backwards = [line | {"doc_id": 7 - line["doc_id"], "doc": {}, "target": ""} for line in lines]
    assert "its prompt is that of row 0" in refusal(cli, write_jsonl("backwards.jsonl", backwards))


def test_inspects_ids_from_one_shift_no_row():
    assert score("plain.eval").statistics().per_example("accuracy").tolist() == [100, 100, 0, 0, 0, 0, 0, 0]


@pytest.mark.parametrize(("log", "mean"), [("epochs.eval", 18.75), ("samples_repeats.jsonl", 25)])
def test_epochs_and_repeats_are_samples(log, mean):
    run = score(log)
    assert (run.metrics["accuracy"].value, run.metrics["pass_at_2"].value) == (mean, 25)
    assert json.loads(run.to_pandas()["answers"][1]) == ["7", "7"]


def test_one_epoch_can_be_chosen(cli):
    values = [score("epochs.eval", column=f"epoch{n}").metrics["accuracy"].value for n in (1, 2)]
    assert values == [25, 12.5]
    assert "names an epoch" in refusal(cli, LOGS / "epochs.eval", "--column", "output")


def test_inspects_letters_stand_for_its_own_shuffled_choices():
    samples = sorted(json.loads((LOGS / "choices.json").read_text())["samples"], key=lambda each: each["id"])[
        ::-1
    ]
    run = score("choices.json", "nquad")
    assert [each.output for each in run.predictions()] == [each["choices"][1] for each in samples]
    theirs = [100 * (each["scores"]["choice"]["value"] == "C") for each in samples]
    assert run.statistics().per_example("accuracy").tolist() == theirs


def test_inspect_logs_that_cannot_be_scored(cli):
    assert "another order" in refusal(cli, LOGS / "shuffled.eval")
    Path("torn.eval").write_bytes((LOGS / "plain.eval").read_bytes()[:9000])
    assert "torn.eval: not a whole log" in refusal(cli, "torn.eval")
    log = json.loads((LOGS / "choices.json").read_text())
    first, *others = log["samples"]
    for change, cause in [
        ({"status": "cancelled"}, "did not finish"),
        ({"samples": others}, "q-6 is missing"),
        ({"samples": [first | {"error": {"message": "timeout"}}, *others]}, "q-6 failed"),
    ]:
        Path("log.json").write_text(json.dumps(log | change))
        assert cause in refusal(cli, "log.json", task="nquad")
