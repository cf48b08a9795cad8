"""Running the proof systems on the sample rows."""

import json
import shutil
from pathlib import Path

import pytest

from tests.entailment.workshops import METRICS


@pytest.fixture
def trained(workshop, tmp_path):
    """A copy of the module's `workshop`, for the test to change."""
    shutil.copytree(workshop / "models", tmp_path / "models")
    shutil.copytree(workshop / "home", tmp_path / ".home")


@pytest.fixture
def evaluate(cli, trained):
    """Returns the scores and the lines of predictions.jsonl."""

    def run(task, model, *options):
        shutil.rmtree("run", ignore_errors=True)
        command = ["eval", "--task", task, "--model", model, "--split", "sample", "--out", "run", "--json"]
        metrics = cli(*command, *METRICS, *options).json["metrics"]
        lines = Path("run/predictions.jsonl").read_text().splitlines()
        return {key: each["value"] for key, each in metrics.items()}, list(map(json.loads, lines))

    return run
