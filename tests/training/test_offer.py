"""`eval` of a model that has not been trained: in a script, on a terminal, and with a published adapter."""

import os
import pty
import sys
from pathlib import Path

import pytest

import toolkit
from toolkit.core.errors import InputError
from toolkit.training import estimate

MAIN_JOB = ["eval", "--task", "numhg_reasoning", "--model", "flan-t5-xxl-lora", "--device", "cpu"]
TINY_JOB = ["eval", "--task", "colours", "--model", "t5-lora", "--set", "parameters=20000"]


@pytest.fixture
def machine(monkeypatch):
    def resize(memory, disk=1000):
        monkeypatch.setattr(estimate, "total_memory", lambda device: memory * 1e9)
        monkeypatch.setattr(estimate, "_free_disk", lambda: disk * 1e9)

    return resize


@pytest.fixture
def terminal(monkeypatch):
    """Calls a function with its input and its messages on a pseudo-terminal. Gives what that showed."""

    def run(keys, function):
        keyboard, device = pty.openpty()
        os.write(keyboard, keys.encode())
        with (
            os.fdopen(device) as reader,
            os.fdopen(os.dup(device), "w") as writer,
            monkeypatch.context() as patch,
        ):
            patch.setenv("TERM", "dumb")  # no animation, which would fill a terminal that nobody reads yet
            patch.setattr(sys, "stdin", reader)
            patch.setattr(sys, "stderr", writer)
            function()
            print("THE END", file=writer, flush=True)
            shown = b""
            while b"THE END" not in shown:
                shown += os.read(keyboard, 4096)
        os.close(keyboard)
        return shown.decode()

    return run


def test_a_script_is_told_the_ways_on(cli, machine):
    machine(memory=80)

    error = cli(*MAIN_JOB, "--dtype", "float32", status=2).err

    for words in ("Download  up to 44.5 GB", "of 80.0 GB", "Add --train", "--set adapter="):
        assert words in error


@pytest.mark.parametrize(
    ("sizes", "largest"),
    [((16, 1000), "flan-t5-xl-lora"), ((9, 1000), "flan-t5-xl-lora-int8"), ((80, 20), "flan-t5-xl-lora")],
)
def test_what_cannot_fit_is_not_offered(cli, machine, terminal, sizes, largest):
    machine(*sizes)

    shown = terminal("y\n", lambda: cli(*MAIN_JOB, "--split", "sample", "--dtype", "float32", status=2))

    assert f"The largest size that fits is --model {largest} --train" in shown
    assert "[y/N]" not in shown


def test_a_terminal_is_asked_and_a_yes_trains_and_scores(cli, project, terminal):
    shown = terminal("y\n", lambda: cli(*TINY_JOB, "--out", "run"))

    assert shown.index("Download") < shown.index("Memory") < shown.index("Time") < shown.index("[y/N]")
    assert toolkit.load_run("run").record.training[0]["rows"] == 40


@pytest.mark.parametrize("keys", ["\n", "no\n", "\x04"])
def test_anything_else_trains_nothing(cli, project, terminal, keys):
    shown = terminal(keys, lambda: cli(*TINY_JOB, status=2))

    assert "Nothing was trained. Add --train" in shown
    assert not list(Path(os.environ["TOOLKIT_HOME"]).rglob("*.safetensors"))


def test_the_python_api_never_asks(project, terminal):
    def evaluate():
        with pytest.raises(InputError, match="has not been trained"):
            toolkit.evaluate("colours", "t5-lora")

    assert "[y/N]" not in terminal("y\n", evaluate)


def test_a_published_adapter_serves_its_variant_until_one_is_trained(cli, train, evaluate):
    [theirs] = train("t5-lora", "--variant", "asking", "--limit", 8, "--out", "theirs")
    published = "published: {colours: {adapter: ../theirs, variant: asking}}"
    Path("models/shared.yaml").write_text(f"extends: t5-lora\n{published}")

    run = evaluate("shared")
    assert (run["variant"], run["training"][0]["identity"]) == ("asking", theirs["identity"])
    refusal = cli("eval", "--task", "colours", "--model", "shared", "--variant", "plain", status=2)
    assert "has not been trained" in refusal.err

    [own] = train("shared", "--variant", "asking", "--limit", 4)
    assert evaluate("shared")["training"][0]["identity"] == own["identity"]
