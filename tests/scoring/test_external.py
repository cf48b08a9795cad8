"""A user's function, and metrics of Hugging Face `evaluate`."""

from pathlib import Path

import numpy as np
import pytest

from tests.files import write
from toolkit.scoring.paired import paired_test
from toolkit.scoring.registry import metric_keys
from toolkit.specs.lookup import load_metric

WORD_RATIO = """
import datasets
import evaluate


class WordRatio(evaluate.Metric):
    def _info(self):
        text = datasets.Value("string")
        features = datasets.Features({"predictions": text, "references": text})
        return evaluate.MetricInfo(description="", citation="", features=features)

    def _compute(self, predictions, references, each=False):
        written, wanted = ([len(text.split()) for text in texts] for texts in (predictions, references))
        if each:
            return {"ratios": [a / b for a, b in zip(written, wanted)], "label": "words"}
        return {"score": sum(written) / sum(wanted)}
"""


def own_metric(spec, code):
    write("metrics/own.yaml", spec)
    write("metrics/mine.py", code)


def test_a_function_beside_the_yaml_file_scores_each_answer(score, capsys):
    code = "def near(answer, gold, within):\n  print('hi')\n  return abs(int(answer) - int(gold)) <= within"
    own_metric("{implementation: 'mine.py:near', parameters: {within: 1}}", code)
    scores, statistics = score("own", ["5", "5"], ["It is 6", "9"], answer={"type": "numeral"})
    assert statistics.per_example("own").tolist() == [100, 0]
    assert capsys.readouterr().out == ""
    own_metric("{implementation: 'mine.py:near', parameters: {within: 1}}", code.replace("<=", "<"))
    assert score("own", ["5"], ["6"])[0].signatures != scores.signatures


def test_a_function_can_give_several_keys_on_its_own_scale_and_skip_rows(score):
    code = (
        "def f(answer, gold, output, fields):\n    return {'length': len(output), 'weight': fields['weight']}"
    )
    own_metric("{implementation: 'mine:f', scale: 1, higher_is_better: false}", code)
    scores, _ = score("own", ["a", "b"], ["x" * 150, "x" * 250], weight=[3, None])
    assert {key: found.value for key, found in scores.metrics.items()} == {"length": 200, "weight": 3}
    assert scores.lower_is_better == ["length", "weight"]


def test_a_function_of_an_installed_module(score):
    own_metric("{implementation: 'posixpath:samefile', keys: [same_file]}", "")
    _, statistics = score("own", [".", "."], ["metrics/..", "metrics"])
    assert statistics.per_example("same_file").tolist() == [100, 0]


def test_asking_about_a_metric_runs_none_of_its_code():
    own_metric("implementation: mine.py:f", "open('ran', 'w')")
    assert load_metric("own").runs_user_code
    assert metric_keys(load_metric("own")) is None
    assert not Path("ran").exists()


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("def check(answer, gold): return 1 / 0", "ZeroDivisionError"),
        ("def check(answer, gold): return float('nan')", "row 0, 'own' is nan"),
        ("def check(answer, gold): return '1'", "not a finite number"),
        ("def check(answer, gold): return None", "none of these examples"),
        ("def check(answer, gold): return {'accuracy': 0}", "already yields 'accuracy'"),
        ("def checks(answer, gold): return 1", "Did you mean 'checks'"),
        ("def check(:", "SyntaxError"),
    ],
)
def test_a_faulty_function_costs_only_its_metric(score, code, cause):
    own_metric("implementation: mine.py:check", code)
    scores, _ = score("own accuracy", ["a"], ["a"])
    assert cause in scores.missing["own"]
    assert scores.metrics["accuracy"].value == 100


def test_an_evaluate_metric_keeps_its_corpus_score_and_gets_an_interval(score):
    pytest.importorskip("evaluate")
    own_metric("implementation: evaluate:mine.py", WORD_RATIO)
    golds = ["w " * (2 + row % 7) for row in range(60)]
    scores, short = score("own", golds, ["w"] * 60)
    _, longer = score("own", golds, ["w w"] * 60)
    found = scores.metrics["own"]
    assert found.value == pytest.approx(100 * 60 / len("".join(golds).split()))
    assert found.value - 5 < found.low < found.value < found.high < found.value + 5
    assert paired_test(short, longer, "own").p < 0.01
    assert np.isnan(short.per_example("own")).all()
    assert "own" not in short.subset([0, 1])


def test_an_evaluate_metric_can_score_each_example(score):
    pytest.importorskip("evaluate")
    own_metric("{implementation: 'evaluate:mine.py', parameters: {each: true}}", WORD_RATIO)
    _, statistics = score("own", ["a b", "a"], ["a", "a"])
    assert statistics.keys() == ["own_ratios"]
    assert statistics.per_example("own_ratios").tolist() == [50, 100]
