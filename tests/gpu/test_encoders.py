"""The models of metrics and verifiers, on the device."""

import json
from pathlib import Path

import pytest
import torch

from tests.scoring.test_model_metrics import metric, tiny_bert
from toolkit.backends.opening import release_backends
from toolkit.core.records import Runtime
from toolkit.entailment.provers.specs import Verifier
from toolkit.entailment.provers.verifier import StepVerifier
from toolkit.entailment.provers.verifier_examples import Entailment
from toolkit.runs.folder import load_run
from toolkit.scoring.metrics.networks import PairRater
from toolkit.specs.local_models import TransformersModel

PAIRS = [
    ("ice is cold water", "ice is cold water"),
    ("fire is hot !", "ice cools"),
    ("water cools fire", "hot"),
]


@pytest.mark.parametrize(
    ("name", "parameters"), [("bertscore", {"layer": 2, "baseline": [0, 0, 0]}), ("moverscore", {})]
)
def test_a_metric_scores_as_on_the_cpu(cli, device, monkeypatch, name, parameters):
    if name == "moverscore":
        pytest.importorskip("ot")
    tiny_bert("bert")
    Path("rows.jsonl").write_text("\n".join(json.dumps({"gold": gold}) for gold, _ in PAIRS))
    Path("texts.yaml").write_text("data: {splits: {test: rows.jsonl}}\nanswer: {gold: '{{ gold }}'}")
    Path("outputs.txt").write_text("\n".join(output for _, output in PAIRS))
    command = ["score", "--task", "texts.yaml", "--predictions", "outputs.txt"]
    command += ["--metric", metric(name, model="bert", **parameters)]

    def scores(place, out):
        monkeypatch.setenv("TOOLKIT_CACHE", f"{out}-cache")
        cli(*command, "--device", place, "--out", out)
        run = load_run(out)
        return run.statistics().per_example(list(run.record.scores.metrics)[-1]).tolist()

    same, *different = ours = scores(device, "ours")
    assert ours == pytest.approx(scores("cpu", "theirs"), abs=0.05)
    assert same > max(different)


def test_the_judge_rates_as_transformers_does(device):
    rate = tiny_bert("bert")

    ratings = PairRater("judge", TransformersModel(weights="bert"), Runtime(device)).rate(PAIRS)

    assert ratings == pytest.approx([rate(*pair) for pair in PAIRS], abs=1e-3)


def test_a_verifier_judges_as_transformers_does_and_is_released(device):
    rate = tiny_bert("bert")
    steps = [Entailment((premise,), conclusion) for premise, conclusion in PAIRS]
    expected = torch.tensor([rate(*step.text_pair()) for step in steps]).sigmoid().tolist()
    verifier = StepVerifier(Verifier(kind="verifier", weights="bert"), Runtime(device, "float32"))
    assert verifier(steps) == pytest.approx(expected, abs=1e-3)

    release_backends()

    assert verifier._network is None
    assert verifier(steps) == pytest.approx(expected, abs=1e-3)
