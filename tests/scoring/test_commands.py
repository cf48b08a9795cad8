"""What `score` and `eval` say of a metric's rows, and which metrics they refuse."""

import re
from pathlib import Path

import pytest

from tests.files import review_task, write
from toolkit.specs.lookup import load_metric, spec_names


def test_each_score_says_on_how_many_rows_it_stands(cli):
    review_task()
    write("metrics/lenient.yaml", "implementation: lenient.py:lenient")
    write("metrics/lenient.py", "def lenient(answer, gold): return 1 if answer == gold else None")
    write("answers.txt", "good\nbad\nbad\nbad\n")
    metrics = ["--metric", "lenient", "--metric", "f1"]
    found = cli("score", "--task", "reviews", "--predictions", "answers.txt", *metrics, "--json").json[
        "metrics"
    ]
    assert found["lenient"]["value"] == 100
    assert {key: score["n"] for key, score in found.items()} == {"lenient": 3, "micro_f1": 4, "macro_f1": 4}


@pytest.mark.parametrize(
    ("task", "metric", "advice"),
    [
        ("numhg_headline", "f1", "list the classes under answer.labels"),
        ("numhg_reasoning", "f1", "Choose among accuracy, or"),
        ("numhg_reasoning", "rouge", "of type numeral"),
        ("numhg_reasoning", "numerals", "of type numeral"),
        ("numhg_headline", "nquad_paper", "of type label"),
        ("numhg_headline", "recall", "of type facts or proof"),
        ("qqa", "bertscore", "Choose among accuracy, f1"),
        ("qqa", "moverscore", "of type label"),
        ("entailmentbank_task1", "accuracy", "Choose among leaves, steps"),
        ("entailmentbank_retrieval", "leaves", "Choose among recall"),
        ("entailmentbank_retrieval", "validity", "of type facts"),
    ],
)
def test_a_metric_for_other_answers_is_refused_before_any_work(cli, task, metric, advice):
    write("models/absent.yaml", "weights: ./absent")
    options = "--task", task, "--split", "sample", "--metric", metric
    for command in [("eval", "--model", "absent"), ("score", "--predictions", "absent.txt")]:
        message = cli(*command, *options, status=2).err
        assert f"{metric} cannot be computed for {task}" in message and advice in message
    assert not Path("runs").exists()


def test_f1_in_a_task_of_free_text_does_not_validate(cli):
    spec = review_task(extra="metrics: [accuracy, f1]")
    cli("validate", "reviews")
    spec.write_text(spec.read_text().replace("labels: [good, bad]", ""))
    assert "metrics: f1 cannot be computed" in cli("validate", "reviews", status=2).err


def test_a_missing_bleurt_says_what_is_lost_and_the_advice_works(cli):
    write("metrics/judge.yaml", "extends: intermediates\nparameters: {model: ./absent}")
    write("proofs.tsv", "$proof$ = sent1 & sent2 -> hypothesis;\n" * 4)
    command = "score", "--task", "entailmentbank_task1", "--split", "sample", "--predictions", "proofs.tsv"
    cause = cli(*command, "--metric", "judge", "--json", status=3).json["missing"]["judge"]
    assert "no such folder" in cause and "Overall is lost too" in cause
    advice = re.search(r"--metric \w+", cause)[0].split()
    assert "overall_jaccard_all_correct" in cli(*command, *advice, "--json").json["metrics"]


def test_every_builtin_metric_pins_its_model():
    models = [load_metric(name).parameters.get("model") for name in spec_names("metrics")]
    assert [bool(re.search("@[0-9a-f]{40}$", model)) for model in models if model] == [True] * 4
