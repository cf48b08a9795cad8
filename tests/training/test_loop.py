"""Resuming, sharing and splitting steps, and selection."""

import os
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from safetensors.torch import load_file

import toolkit
from tests.training.conftest import make_job
from toolkit.specs.recipe import Recipe
from toolkit.training.batches import BatchOrder, micro_batches
from toolkit.training.loop import Objective, fit

COMMAND = [sys.executable, "-m", "toolkit", "train", "--task", "colours", "--model", "t5-lora"]
MAIN = Path(toolkit.__file__).with_name("__main__.py")
# The libraries are imported once, before the processes are forked. That takes longer than the training.
TORCHRUN = "import toolkit.training.text, torch.distributed.run as torchrun; torchrun.main()"


def adapter_in(folder):
    return load_file(Path(folder, "adapter_model.safetensors"))


def test_a_killed_training_resumes_to_the_same_weights(cli, train, monkeypatch):
    recipe = {"epochs": 12, "dropout": "true", "lora.dropout": 0.1, "checkpoint_steps": 7}
    sets = [f"--set=recipe.{key}={value}" for key, value in recipe.items()]
    checkpoints = Path(os.environ["TOOLKIT_HOME"], "checkpoints")
    with subprocess.Popen([*COMMAND, *sets], stderr=subprocess.DEVNULL) as process:
        while process.poll() is None and not any(checkpoints.glob("*/checkpoint-*/clock.json")):
            time.sleep(0.005)
        process.kill()
    [workspace] = checkpoints.glob("*/")
    (workspace / "checkpoint-99").mkdir(exist_ok=True)  # as a kill in the middle of saving leaves it

    assert "Resuming from step" in cli(*COMMAND[3:], *sets, "--out", "resumed").err
    assert not workspace.exists()
    monkeypatch.setenv("TOOLKIT_HOME", "elsewhere")
    train("t5-lora", "--out", "straight", **recipe)
    torch.testing.assert_close(adapter_in("resumed"), adapter_in("straight"), atol=0, rtol=0)


def test_two_processes_learn_what_one_does(train, monkeypatch):
    # 37 rows to train on, so that one step has a single row for the two.
    recipe = {"max_held_out": 3, "checkpoint_steps": 4, "learning_rate": 0.001}
    train("t5-lora", "--out", "one", **recipe)
    monkeypatch.setenv("TOOLKIT_HOME", "elsewhere")
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    launch = [sys.executable, "-c", TORCHRUN, "--nproc-per-node=2", "--master-addr=127.0.0.1"]
    with socket.create_server(("127.0.0.1", 0)) as free:
        launch.append(f"--master-port={free.getsockname()[1]}")
    sets = [f"--set=recipe.{key}={value}" for key, value in recipe.items()]

    finished = subprocess.run(
        [
            *launch,
            "--start-method=fork",
            "--run-path",
            MAIN,
            *COMMAND[3:],
            *sets,
            "--device=cpu",
            "--out=two",
        ],
        capture_output=True,
        text=True,
        timeout=600,
    )

    assert finished.returncode == 0, finished.stderr
    assert finished.stdout.count("37 rows") == 1
    torch.testing.assert_close(adapter_in("two"), adapter_in("one"), atol=1e-4, rtol=0)


@pytest.mark.parametrize("model", ["t5-lora", "causal-lora"])
@pytest.mark.parametrize("saving", [{"micro_batch_tokens": 1}, {"gradient_checkpointing": "true"}])
def test_saving_memory_changes_no_weight(train, monkeypatch, model, saving):
    train(model, "--out", "whole", learning_rate=0.001)
    monkeypatch.setenv("TOOLKIT_HOME", "elsewhere")

    train(model, "--out", "frugal", learning_rate=0.001, **saving)

    torch.testing.assert_close(adapter_in("frugal"), adapter_in("whole"), atol=1e-4, rtol=0)


def test_held_out_rows_are_neither_trained_on_nor_scored(project):
    scored = frozenset(row.key for row in make_job().rows[:30])

    job = make_job(scored_keys=scored, held_out=0.5)

    held_out = {row.key for row in job.held_out}
    assert len(held_out) == 5
    assert not held_out & (scored | {row.key for row in job.examples})


def test_the_weights_that_do_best_on_held_out_rows_are_kept(project):
    """Training pulls one number from 0 towards 10. The held-out row wants it at 3."""
    network = torch.nn.ParameterList([torch.zeros(())])
    objective = Objective(
        draw=lambda epoch: [10.0],
        loss=lambda net, rows: (net[0] - rows[0]).abs(),
        learning_rate=1,
        held_out=[3.0],
    )
    job = make_job(epochs=8, learning_rate=1, warmup=0, weight_decay=0, schedule="constant_with_warmup")

    result = fit(network, objective, job)

    assert (result.steps, result.selection["step"]) == (8, 3)
    assert network[0].item() == pytest.approx(3, abs=0.01)


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.lists(st.integers(1, 99), min_size=1, max_size=200), st.integers(1, 9), st.integers(1, 300))
def test_an_epoch_has_each_row_once_and_passes_keep_to_their_tokens(lengths, size, tokens):
    plan = BatchOrder(
        lambda epoch: [(epoch, n) for n in lengths], lambda row: row[1], Recipe(epochs=2, batch_size=size), 0
    )

    steps = map(plan.rows, range(plan.steps))
    passes = [part for rows in steps for part in micro_batches(rows, lambda row: row[1], tokens)]

    assert sorted(row for part in passes for row in part) == sorted((e, n) for e in (0, 1) for n in lengths)
    assert all(len(part) == 1 or len(part) * max(n for _, n in part) <= tokens for part in passes)
