import json
from pathlib import Path

import pytest

from tests.boards import workshop  # noqa: F401
from tests.files import read_jsonl
from toolkit.core.records import Example, Prediction, Runtime
from toolkit.specs.lookup import load_metric
from toolkit.specs.task import Task


@pytest.fixture
def score():
    """Score outputs against golds. Other keywords are the examples' fields, one list each."""
    from toolkit.scoring.measuring import score_predictions

    def run(metrics, golds, outputs, *, protocol="default", answer=None, folds=None, **fields):
        task = Task(
            name="own", data={"splits": {"test": "unused"}}, answer={"gold": "{{ gold }}", **(answer or {})}
        )
        examples = [
            Example(
                row,
                {name: values[row] for name, values in fields.items()},
                gold,
                str(row),
                folds and folds[row],
            )
            for row, gold in enumerate(golds)
        ]
        predictions = [Prediction(row, "", output) for row, output in enumerate(outputs)]
        specs = [load_metric(name) for name in metrics.split()]
        return score_predictions(
            task, examples, predictions, metrics=specs, protocol=protocol, runtime=Runtime("cpu")
        )

    return run


@pytest.fixture
def reference():
    """The official scorers' verdicts on model-written inputs."""
    return lambda name: read_jsonl(Path(__file__).parent / "reference" / f"{name}.jsonl")


@pytest.fixture(params=["constructed", "real"])
def headline_pairs(request, reference):
    if request.param == "constructed":
        return reference("headline_pairs")
    return request.getfixturevalue("golden")("numhg/headlines.json")["examples"]


@pytest.fixture
def golden(corpus):
    return lambda name: json.loads((corpus / "golden" / name).read_text())


@pytest.fixture
def score_file(cli, corpus, tmp_path):
    """Run `toolkit score` on the corpus's data, and return the run."""
    from toolkit.runs.folder import load_run

    def run(task, split, predictions, metrics, *options):
        out = tmp_path / f"run-{len(list(tmp_path.glob('run-*')))}"
        chosen = [argument for name in metrics.split() for argument in ("--metric", name)]
        place = ["--task", task, "--split", split, "--data-dir", corpus / "data"]
        cli("score", *place, "--predictions", predictions, *chosen, *options, "--out", out)
        return load_run(out)

    return run
