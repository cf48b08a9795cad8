"""A user's file never stands in for a built-in one unnoticed."""

import json
from pathlib import Path

import pytest

from tests.files import write
from toolkit.evaluation.checks import own_model_warnings
from toolkit.specs.lookup import load_model

RETRIEVE = ("eval", "--task", "entailmentbank_retrieval", "--split", "sample", "--limit", 1, "--json")


def warned(outcome, kind):
    record = json.loads(Path(outcome.json["folder"], "run.json").read_text())
    return [warning["message"] for warning in record["warnings"] if warning["kind"] == kind]


def test_a_built_in_task_uses_built_in_metrics(cli):
    write("metrics/accuracy.yaml", "implementation: kind.py:accuracy")
    write("metrics/kind.py", "open('ran', 'w').close()\ndef accuracy(*_, **__):\n    return 1.0")
    write("inherits.yaml", "extends: numhg_reasoning")
    write("lists.yaml", "extends: numhg_reasoning\nmetrics: [accuracy]")
    write("wrong.txt", "-1\n" * 8)

    def score(task, *options):
        return cli(
            "score", "--task", task, "--split", "sample", "--predictions", "wrong.txt", "--json", *options
        )

    for arguments in (["numhg_reasoning"], ["numhg_reasoning", "--metric", "accuracy"], ["inherits.yaml"]):
        outcome = score(*arguments)
        assert outcome.json["metrics"]["accuracy"]["value"] == 0
        assert not warned(outcome, "own_metric")
    assert not Path("ran").exists()
    own = score("lists.yaml")
    assert own.json["metrics"]["accuracy"]["value"] == 100
    assert warned(own, "own_metric")


def test_a_hidden_model_is_named_in_the_run(cli):
    assert not warned(cli(*RETRIEVE, "--model", "bm25"), "own_model")
    write("models/bm25.yaml", "extends: bm25\nfacts: 1")
    write("models/mine.yaml", "extends: bm25")
    write("named.yaml", "extends: builtin:bm25\nname: bm25\nfacts: 2")
    for model in ("bm25", "mine", "named.yaml"):
        [message] = warned(cli(*RETRIEVE, "--model", model), "own_model")
        assert message.startswith("This bm25 is your own")
    assert not warned(cli(*RETRIEVE, "--model", "builtin:bm25"), "own_model")


def test_hidden_parts_of_a_built_in_system_are_named():
    shipped = load_model("nlproofs")
    assert not own_model_warnings("nlproofs", shipped, {})
    parts = [shipped.prover.model, shipped.search.verifier]
    for name in parts:
        write(f"models/{name}.yaml", f"extends: {name}\nweights: example/other")
    write("tasks/entailmentbank_task2.yaml", "extends: entailmentbank_task2")
    warnings = own_model_warnings("nlproofs", load_model("nlproofs"), {})
    for name, warning in zip([*parts, "entailmentbank_task2"], warnings, strict=True):
        assert name in warning.message


@pytest.mark.parametrize(
    ("name", "key", "count"),
    [
        ("flan-t5-small", "adapter", 1),
        ("flan-t5-small-lora", "weights", 1),
        ("flan-t5-small-lora", "adapter", 0),
    ],
)
def test_other_weights_under_a_built_in_name_are_a_warning(name, key, count):
    overrides = {key: "example/other"}
    assert len(own_model_warnings(name, load_model(name, overrides), overrides)) == count


def test_a_folder_does_not_stand_in_for_a_hub_model(cli):
    write("google/flan-t5-small/config.json", "{}")
    for model in ("flan-t5-small", "hf:google/flan-t5-small"):
        error = cli("eval", "--task", "qqa", "--split", "sample", "--model", model, status=2).err
        assert "a folder here has that name" in error
    assert load_model("flan-t5-small", {"weights": "./google/flan-t5-small"}).weights.startswith("./")


def test_a_path_is_a_folder_even_with_a_registered_name():
    Path("flan-t5-small").mkdir()
    assert load_model(Path("flan-t5-small")).weights == str(Path("flan-t5-small").resolve())
    assert load_model("flan-t5-small").is_builtin
