"""`toolkit train`, and what `eval` then finds."""

import json
import re
import shlex
import shutil
from pathlib import Path

import pytest
from safetensors.torch import load_file

from toolkit.core.places import BUILTIN
from toolkit.runs.record import option_values
from toolkit.specs.lookup import load_group, load_model, load_task
from toolkit.specs.overrides import Overrides
from toolkit.training.recipes import choose_recipe


def accuracy(run):
    return run["scores"]["metrics"]["accuracy"]["value"]


@pytest.mark.parametrize("model", ["t5-ft", "t5-lora", "causal-ft"])
def test_a_model_learns_the_task(train, evaluate, model):
    train(model, epochs=20, held_out=0, learning_rate=0.003)

    assert accuracy(evaluate(model)) >= 80


def test_a_pretrained_name_keeps_its_meaning(train, evaluate):
    before = evaluate("t5")
    [record] = train("t5")
    after = evaluate("t5")

    assert record["model"] == "t5-ft"
    assert (after["model"], after["training"]) == (before["model"], [])
    assert evaluate("t5-ft")["model"] != before["model"]


def test_a_pretrained_model_without_a_tuned_name_needs_a_folder(cli, train, evaluate, tiny_weights):
    shutil.copytree(tiny_weights / "t5", "given")
    refusal = cli("train", "--task", "colours", "--model", "given", status=2)
    train("given", "--out", "mine")

    assert "--out" in refusal.err
    assert evaluate("mine")["training"][0]["rows"] == 40
    assert evaluate("given")["training"] == []


def test_an_untrained_name_is_refused_with_the_command(cli):
    arguments = ["--task", "numhg_reasoning", "--model", "flan-t5-xxl-lora"]

    refusal = cli("eval", *arguments, "--split", "sample", status=2)

    assert f"toolkit train {' '.join(arguments)}" in refusal.err


def test_eval_uses_the_trained_variant_and_precision(cli, train, evaluate):
    train("t5-lora", "--variant", "asking_again", "--dtype", "bfloat16", "--set", "dtype=null")
    run = evaluate("t5-lora", "--set", "dtype=null")
    assert (run["variant"], run["model"]["dtype"]) == ("asking", "bfloat16")
    assert evaluate("t5-lora", "--variant", "asking_again")["training"] == run["training"]

    train("t5-lora")
    refusal = cli("eval", "--task", "colours", "--model", "t5-lora", status=2)
    assert "asking" in refusal.err
    assert "plain" in refusal.err


def test_sample_weights_neither_replace_nor_pass_for_real_ones(cli, train, evaluate):
    [sample] = train("t5-lora", "--split", "sample")
    assert "sample rows" in cli("eval", "--task", "colours", "--model", "t5-lora", status=2).err

    [real] = train("t5-lora")
    train("t5-lora", "--split", "sample", "--seed", 1)

    assert sample["rows"] == 4
    assert evaluate("t5-lora")["training"][0]["identity"] == real["identity"]
    assert evaluate("t5-lora", "--split", "sample")["training"][0]["sample"]


def test_finished_weights_are_reused_or_set_aside(cli, train):
    [first] = train("t5-lora")
    folder = Path(first["folder"])
    weights = (folder / "adapter_model.safetensors").read_bytes()
    assert "already trained" in cli("train", "--task", "colours", "--model", "t5-lora").err

    said = cli("train", "--task", "colours", "--model", "t5-lora", "--limit", 8).err

    [aside] = set(folder.parent.iterdir()) - {folder}
    assert str(aside) in said
    assert (aside / "adapter_model.safetensors").read_bytes() == weights
    assert (folder / "adapter_model.safetensors").read_bytes() != weights


def test_out_never_takes_over_a_folder_with_other_files(cli, project):
    refusal = cli("train", "--task", "colours", "--model", "t5-lora", "--out", "tasks", status=2)

    assert "other files" in refusal.err


def test_an_adapter_is_refused_over_another_base(cli, train, tiny_weights):
    train("t5-lora")

    other = f"weights={tiny_weights / 'causal'}"
    assert (
        "trained from t5"
        in cli("eval", "--task", "colours", "--model", "t5-lora", "--set", other, status=2).err
    )


def test_an_adapter_is_refused_once_its_base_folder_has_changed(cli, train, tiny_weights):
    shutil.copytree(tiny_weights / "t5", "base")
    train("t5-lora", "--set", "weights=base", max_steps=1)
    shutil.copy(tiny_weights / "causal/model.safetensors", "base")

    refusal = cli("eval", "--task", "colours", "--model", "t5-lora", "--set", "weights=base", status=2)

    assert "Train it again" in refusal.err


def test_training_on_an_adapter_adds_to_its_rows_and_budget(train, write_rows):
    [first] = train("t5-lora", "--out", "first")
    write_rows("tasks/train.jsonl", range(40, 50))

    [second] = train("t5-lora", "--set", "adapter=first")

    assert second["budget"].startswith(f"{first['budget']}; then 9 rows")
    assert len(json.loads(Path(second["folder"], "training.json").read_text())["example_keys"]) == 50


def test_a_recipe_is_the_tasks_then_the_models_then_the_command_lines(train):
    with Path("models/t5-lora.yaml").open("a") as model:
        model.write("\nrecipes:\n  slow: {epochs: 0.5, warmup: 0.2, lora: {rank: 2, alpha: 4}}\n")
        model.write("  slow@colours: {warmup: 0.3, lora: {rank: 5}}\n  slow@qqa: {epochs: 9}")

    [record] = train("t5-lora", "--recipe", "slow", **{"lora.rank": 3})

    recipe = record["recipe"]
    assert (recipe["learning_rate"], recipe["epochs"], recipe["warmup"]) == (1e-5, 0.5, 0.3)
    assert (recipe["lora"]["rank"], recipe["lora"]["alpha"]) == (3, 4)
    assert json.loads(Path(record["folder"], "adapter_config.json").read_text())["r"] == 3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--model", "t5-ft", "--recipe", "slwo"], "Did you mean 'slow'?"),
        (["--model", "t5-ft", "--set", "recipe.epoch=1"], "Did you mean 'epochs'?"),
        (["--model", "t5-ft", "--set", "recipe.epochs=0"], "greater than 0"),
        (["--model", "t5-ft", "--fold", 2], "not cross-validated"),
        (["--model", "t5-ft", "--split", "tset"], "Did you mean 'test'?"),
        (["--model", "t5-ft", "--set", "quantization=int8"], "cannot be fine-tuned in full"),
        (["--model", "t5-ft", "--set", "parameters=1000000000000"], "needs over 16000 GB"),
        (["--model", "t5-lora", "--set", "parameters=1000000000000"], "8-bit weights"),
        (["--model", "t5-lora", "--set", "recipe.lora.modules=[query]"], "recipe.lora.modules"),
        (["--model", "openai:some-model"], "cannot be trained"),
    ],
)
def test_bad_input_is_explained(cli, project, options, message):
    assert message in cli("train", "--task", "colours", *options, status=2).err


def test_a_diverged_training_keeps_nothing(cli, project):
    arguments = ["--task", "colours", "--model", "t5-ft"]

    assert "not finite" in cli("train", *arguments, "--set", "recipe.learning_rate=1e30", status=3).err
    assert "has not been trained" in cli("eval", *arguments, status=2).err


@pytest.mark.parametrize("model", ["flan-t5-small-lora-int8", "smollm2-135m-instruct-lora"])
def test_real_models_train_and_evaluate(train, evaluate, model):
    [record] = train(
        model, "--split", "sample", "--limit", 2, task="qqa", epochs=2, gradient_checkpointing=True
    )
    run = evaluate(
        model, "--split", "sample", "--limit", 2, "--set", "generation.max_new_tokens=4", task="qqa"
    )

    adapter = load_file(Path(record["folder"], "adapter_model.safetensors"))
    assert all(tensor.any() for tensor in adapter.values())
    assert (record["precision"] == "int8") == model.endswith("int8")
    config = json.loads(Path(record["folder"], "adapter_config.json").read_text())
    assert (config["base_model_name_or_path"], config["revision"]) == (
        record["base"],
        record["base_revision"],
    )
    assert run["complete"]
    assert run["training"][0]["identity"] == record["identity"]


def test_a_model_that_cannot_read_the_language_is_not_trained(cli):
    refusal = cli("train", "--task", "nquad", "--model", "flan-t5-small-lora", "--split", "sample", status=2)

    assert "cannot read" in refusal.err


def test_each_documented_row_of_the_paper_names_a_task_a_model_and_a_recipe():
    page = (BUILTIN / "docs/training.md").read_text()
    rows = re.findall(r"^\| [2-6] \|.*?`(.+?)`.*?`(.+?)`.*?`(.+?)`.*?`(.+?)`", page, re.MULTILINE)

    assert len(rows) == 25
    for task_name, model_name, variant, split in rows:
        model, group = load_model(model_name), load_group(task_name)
        for task in (load_task(name, variant) for name in (group.tasks if group else [task_name])):
            recipe = choose_recipe(task, model, "paper", {})
            assert split in task.data.splits
            assert recipe.learning_rate <= 5e-5
            assert model.tuning.method == "full" or recipe.lora.modules == ("q", "v")


@pytest.mark.parametrize(
    "row",
    [
        "numhg_headline/dev/flan-t5-base-lora",
        "numhg_reasoning/dev/flan-t5-base-lora-cot",
        "numhg_reasoning/dev/flan-t5-large-lora",
        "numhg_reasoning/dev/flan-t5-large-lora-operator",
    ],
)
def test_the_default_recipe_is_that_of_the_leaderboards_row(row):
    submission = json.loads((BUILTIN / "leaderboard/submissions" / row / "submission.json").read_text())
    provenance = submission["provenance"]
    [command] = provenance["preparation"]
    recorded = Overrides.parse(option_values(shlex.split(command), "--set")).recipe
    task, model = load_task(submission["task"], provenance["variant"]), load_model(provenance["system"])

    assert recorded
    assert choose_recipe(task, model, "default", {}) == choose_recipe(task, model, "default", recorded)
