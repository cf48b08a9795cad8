"""Each seed has weights of its own, and a run scores the ones that it names."""

import json
import shutil
from pathlib import Path

import pytest
from safetensors.torch import load_file, save_file

pytestmark = pytest.mark.usefixtures("project")

EVAL = ("eval", "--task", "colours", "--model", "t5-lora")
SHORT = ("--set", "recipe.max_steps=1")


def records(outcome):
    return [json.loads(Path(run["folder"], "run.json").read_text()) for run in outcome.json["runs"]]


def seeds_of(runs):
    return [run["training"][0]["seed"] for run in runs]


def test_each_seed_gets_a_training(cli, train, evaluate):
    # As release 0.1.0 left it: any seed's weights in `all`, and no mark of the latest.
    folder = Path(train("t5-lora", "--seed", 7)[0]["folder"])
    folder.rename(folder.with_name("all"))
    folder.with_name("all.latest").unlink()
    assert seeds_of([evaluate("t5-lora"), evaluate("t5-lora", "--train")]) == [7, 7]

    runs = records(cli(*EVAL, "--train", "--seed", 7, "--seed", 42, "--json"))
    assert seeds_of(runs) == [7, 42]
    assert runs[0]["model"]["adapter"] != runs[1]["model"]["adapter"]
    again = records(cli(*EVAL, "--seed", 7, "--seed", 42, "--json"))
    assert [run["identity"] for run in again] == [run["identity"] for run in runs]
    assert "seed 3 has no weights" in cli(*EVAL, "--seed", 7, "--seed", 3, status=2).err


def test_plain_eval_takes_the_latest_training(cli, train, evaluate):
    train("t5-lora", "--seed", 7, max_steps=1)
    assert "all seeds use one training" in cli(*EVAL, "--seed", 1, "--seed", 2).err
    train("t5-lora", max_steps=2)
    assert seeds_of([evaluate("t5-lora")]) == [42]
    train("t5-lora", "--seed", 7, max_steps=1)
    assert seeds_of([evaluate("t5-lora"), evaluate("t5-lora", "--seed", 42)]) == [7, 42]
    assert "also differ in their recipe" in cli(*EVAL, "--seed", 7, "--seed", 42, status=2).err


def test_training_on_from_an_adapter_scores_the_result(train, evaluate):
    train("t5-lora", "--out", "first", max_steps=1)
    run = evaluate("t5-lora", "--train", "--set", "adapter=first", *SHORT)
    assert "--train" in run["command"].split()
    assert "; then " in run["training"][0]["budget"]
    assert run["model"] == evaluate("t5-lora")["model"] != evaluate("first")["model"]


def test_two_models_of_one_name_are_not_scored_with_one_training(cli, tiny_weights):
    Path("t5-lora.yaml").write_text(f"weights: {tiny_weights / 'causal'}\ntuning: {{method: lora}}")
    assert "have changed since" in cli(*EVAL, "--model", "t5-lora.yaml", "--train", *SHORT, status=2).err


def test_an_exported_adapter_is_refused_once_its_base_has_changed(cli, train, tiny_weights):
    base = shutil.copytree(tiny_weights / "t5", Path("base").resolve())
    train("t5-lora", "--set", f"weights={base}", "--out", "mine", max_steps=1)
    doubled = {name: 2 * tensor for name, tensor in load_file(base / "model.safetensors").items()}
    save_file(doubled, base / "model.safetensors")
    assert "other weights" in cli("eval", "--task", "colours", "--model", "mine", status=2).err


def test_each_variant_gets_a_training_and_a_row(cli):
    table = cli(*EVAL, "--train", "--variant", "plain", "--variant", "asking", *SHORT).out
    assert "t5-lora (plain)" in table
    assert "t5-lora (asking)" in table
    assert "±" not in table
    assert "different variants" in cli(*EVAL, "--variant", "plain", "--set", "variant=asking", status=2).err


def test_weights_trained_without_the_chat_template_are_scored_without_it(train, evaluate, tiny_weights):
    base = shutil.copytree(tiny_weights / "causal", Path("base").resolve())
    (base / "chat_template.jinja").write_text("the {{ messages[0].content }}")
    train("causal-lora", "--set", f"weights={base}", "--set", "chat=false", "--out", "mine", max_steps=1)
    assert evaluate("mine")["model"]["chat"] is False
