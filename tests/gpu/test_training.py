"""LoRA training on the device, at its default precision unless weights are compared."""

from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file

from tests.gpu.conftest import draw_rows
from toolkit.training.checkpoints import Checkpoints

JOB = ["--task", "letters.yaml", "--model", "lora.yaml"]


@pytest.fixture
def train(cli, project, monkeypatch):
    """Trains in a home of this name. Gives what it said, and the adapter."""

    def run(name, *options, status=0, **recipe):
        monkeypatch.setenv("TOOLKIT_HOME", f"{name}-home")
        sets = [f"--set=recipe.{key}={value}" for key, value in recipe.items()]
        said = cli("train", *JOB, "--out", name, *options, *sets, status=status).err
        return said, None if status else load_file(Path(name, "adapter_model.safetensors"))

    return run


def assert_same_update(ours, theirs):
    """Adam magnifies the rounding of a gradient near zero, so single weights may differ."""
    names = [name for name in theirs if "lora_B" in name]
    first, second = (torch.cat([adapter[name].flatten() for name in names]) for adapter in (ours, theirs))
    assert (first - second).norm() < 0.02 * second.norm()


@pytest.mark.parametrize("weights", ["null", "int8"])
def test_an_adapter_learns_and_is_scored(cli, project, train, rows, weights):
    if weights == "int8":
        pytest.importorskip("bitsandbytes")
    project({**row, "label": "cba"} for row in draw_rows(64, "train"))
    settings = [f"--set=quantization={weights}"]

    train("adapter", *settings, epochs=5, learning_rate=0.01, gradient_checkpointing="true")

    cli("eval", *JOB, *settings, "--out", "run")
    assert Path("run/predictions.jsonl").read_text().count('"output": "cba"') == len(rows)


def test_an_interrupted_training_resumes(train, monkeypatch):
    seal = Checkpoints.seal

    def interrupted(*arguments):
        seal(*arguments)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(Checkpoints, "seal", interrupted)
        train("resumed", "--dtype=float32", checkpoint_steps=2, status=130)
    said, resumed = train("resumed", "--dtype=float32")

    assert "Resuming from step 2" in said
    assert_same_update(resumed, train("straight", "--dtype=float32")[1])


def test_a_step_that_runs_out_of_memory_is_repeated_in_smaller_passes(project, train, scarce_memory):
    context, rows = scarce_memory
    project(rows[:128])
    recipe = {"batch_size": 64, "warmup": 0}

    with context():
        said, squeezed = train("squeezed", "--dtype=float32", micro_batch_tokens=10**6, **recipe)

    assert "Out of memory. Going on" in said
    assert_same_update(squeezed, train("roomy", "--dtype=float32", **recipe)[1])
