"""Accuracy and F1, and what scoring does for every metric."""

import csv
import json
import subprocess
import sys
from pathlib import Path

import pytest

from toolkit.core.errors import InputError
from toolkit.scoring.registry import metric_keys, signature, uses_model
from toolkit.specs.lookup import load_metric, spec_names

YES_OR_NO = {"type": "label", "labels": ["yes", "no", "maybe"]}


def values(scores):
    return {key: round(score.value, 2) for key, score in scores.metrics.items()}


def test_whole_numerals_are_compared(score):
    golds, outputs = ["5", "-5", "1,500", "09", "9/11"], ["25", "5", "1500", "9", " 9/11 "]
    _, statistics = score("accuracy", golds, outputs, answer={"type": "numeral"})
    assert statistics.per_example("accuracy").tolist() == [0, 0, 100, 0, 100]


def test_accuracy_is_split_by_calculation_and_an_empty_part_is_left_out(score):
    programs = ["Copy(1)", "Trans(two)", "Add(1,2)"]
    scores, _ = score("accuracy", ["1", "2", "3"], ["1", "7", "3"], program=programs)
    assert values(scores) == {"accuracy": 66.67, "accuracy_simple": 50, "accuracy_complex": 100}
    scores, _ = score("accuracy", ["1"], ["1"], program=programs)
    assert values(scores) == {"accuracy": 100, "accuracy_simple": 100}


def test_an_unreadable_answer_is_wrong_and_counted_but_no_label(score):
    scores, _ = score("f1", ["yes", "yes", "no"], ["yes", "purple", "no"], answer=YES_OR_NO)
    assert values(scores) == {"micro_f1": 66.67, "macro_f1": 83.33}
    assert scores.unreadable_answers == 1


def test_a_label_that_is_only_predicted_counts_in_macro_f1(score):
    scores, _ = score("f1", ["yes", "yes", "no"], ["yes", "maybe", "no"], answer=YES_OR_NO)
    assert values(scores)["macro_f1"] == 55.56


def test_a_cross_validated_score_is_the_mean_over_folds(score):
    scores, _ = score("f1", ["yes"] * 3, ["yes", "no", "no"], answer=YES_OR_NO, folds=[1, 2, 2])
    assert values(scores) == {"micro_f1": 50, "macro_f1": 50}


def test_the_papers_option_rules_read_only_the_ends_of_an_output(score):
    outputs, letters = ["B 300", "B 30", "A 300", "It is B"], {"labels": ["A", "B"]}
    _, statistics = score("nquad_paper", ["B"] * 4, outputs, answer=letters, numeral=["300 "] * 4)
    assert statistics.per_example("option_accuracy_paper").tolist() == [100, 100, 0, 0]
    assert statistics.per_example("numeral_accuracy_paper").tolist() == [100, 0, 100, 0]


def test_real_answers_get_their_published_accuracy(score_file, corpus):
    run = score_file(
        "numhg_reasoning", "dev", corpus / "predictions/numhg/clulab_reasoning_dev.txt", "accuracy"
    )
    statistics = run.statistics()
    assert statistics.value("accuracy") == pytest.approx(100 * 2320 / 2572)
    assert statistics["accuracy_complex"].rows[:, 1].sum() == 379


def test_real_labels_get_their_published_f1(score_file, corpus):
    folder = corpus / "predictions/quantitative101"
    rows = csv.reader((folder / "qnli_stress_experiment_results.csv").read_text().splitlines())
    published = next(row[1:] for row in rows if row[0] == "inst_org")
    options = ("--column", "preds", "--labels", "entailment,contradiction,neutral")
    run = score_file("qnli_stress", "test", folder / "results_QNLI-Stress Test.json", "f1", *options)
    assert [f"{run.statistics().value(key):.4f}" for key in ("micro_f1", "macro_f1")] == published


def test_a_metric_for_another_kind_of_task_is_missing_and_the_others_are_kept(score):
    scores, _ = score("steps accuracy recall numerals", ["a"], ["a"])
    assert values(scores) == {"accuracy": 100}
    assert list(scores.missing) == ["steps", "recall", "numerals"]
    assert "answers of type proof" in scores.missing["steps"]
    assert "field 'numerals'" in scores.missing["numerals"]


def test_too_few_predictions_are_refused(score):
    with pytest.raises(InputError, match="1 predictions for 2 examples"):
        score("accuracy", ["a", "b"], ["a"])


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("implementation: ruge", "Did you mean 'rouge'"),
        (
            "{implementation: recall, parameters: {kk: 3}}",
            "'mine', parameters: kk: unknown key. Did you mean 'k'",
        ),
        ("{implementation: recall, parameters: {k: 0}}", "'mine', parameters: k: should be greater than 0"),
        ("implementation: absent.py:f", "no file 'absent.py'"),
        ("implementation: accuracy", "both yield 'accuracy'"),
    ],
)
def test_a_bad_metric_is_refused(score, spec, message):
    Path("mine.yaml").write_text(spec)
    with pytest.raises(InputError, match=message):
        score("accuracy mine.yaml", ["a"], ["a"])


def test_builtin_metrics_tell_their_keys_and_cost_without_running():
    metrics = {name: load_metric(name) for name in spec_names("metrics")}
    slow = {name for name, metric in metrics.items() if uses_model(metric)}
    assert slow == {"bertscore", "bertscore_base", "moverscore", "intermediates"}
    assert all(metric_keys(metric) and not metric.runs_user_code for metric in metrics.values())
    assert len({signature(metric, "default") for metric in metrics.values()}) == len(metrics)
    differing = {name for name, m in metrics.items() if "protocol=" in signature(m, "official")}
    assert differing == {"moverscore", "leaves", "steps", "intermediates", "intermediates_jaccard"}


def test_metrics_import_no_heavy_library_until_a_model_runs():
    program = (
        "import json, sys, toolkit.scoring.measuring, toolkit.scoring.paired\n"
        "from toolkit.scoring.registry import signature\n"
        "from toolkit.specs.lookup import load_metric, spec_names\n"
        "[signature(load_metric(name), 'default') for name in spec_names('metrics')]\n"
        "print(json.dumps(list(sys.modules)))"
    )
    loaded = json.loads(
        subprocess.run([sys.executable, "-c", program], capture_output=True, check=True).stdout
    )
    assert "toolkit.scoring.metrics.moverscore" in loaded
    assert not {"torch", "transformers", "scipy", "sklearn", "nltk"} & set(loaded)
