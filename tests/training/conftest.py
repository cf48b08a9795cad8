"""A task and models small enough to train in a moment."""

import json
from pathlib import Path

import pytest

from toolkit.core.records import Runtime
from toolkit.data.examples import training_examples
from toolkit.specs.lookup import load_model, load_task

WORDS = [
    "red",
    "green",
    "blue",
    "black",
    "white",
    "brown",
    "pink",
    "grey",
    "gold",
    "silver",
    "is",
    "the",
    "a",
    "colour",
    "of",
    "thing",
    ":",
    "yes",
    "no",
]

TASK = """
data:
  splits: {train: train.jsonl, test: test.jsonl, sample: test.jsonl, sample_train: sample.jsonl}
  identity: [text]
prompt: {template: "{{ text }}"}
answer: {gold: "{{ label }}"}
generation: {max_new_tokens: 3}
recipes:
  default: {batch_size: 4, learning_rate: 0.01}
  slow: {learning_rate: 1e-5, epochs: 2}
variant: plain
variants:
  plain: {}
  asking: {prompt: {template: "{{ text }} is :"}}
  asking_again: {trained_as: asking, prompt: {template: "{{ text }} is :"}}
"""


def colour_rows(numbers):
    """Each number gives a text of its own. The answer is its first word."""
    texts = (
        [WORDS[n % 4], *(WORDS[4 + int(digit)] for digit in str(n)), *["thing"] * (n % 3)] for n in numbers
    )
    return [{"text": " ".join(words), "label": words[0]} for words in texts]


def make_job(model="t5-ft", seed=0, scored_keys=frozenset(), **recipe):
    from toolkit.training.job import Job

    task = load_task("colours")
    rows = training_examples(task, "test")
    return Job(
        task, load_model(model), "test", rows, Runtime(seed=seed), None, "default", recipe, scored_keys
    )


@pytest.fixture
def write_rows():
    def write(name, numbers):
        Path(name).write_text("".join(json.dumps(row) + "\n" for row in colour_rows(numbers)))

    return write


@pytest.fixture(scope="session")
def tiny_weights(tmp_path_factory):
    import torch
    from tokenizers import Tokenizer, models, pre_tokenizers
    from transformers import (
        GPT2Config,
        GPT2LMHeadModel,
        PreTrainedTokenizerFast,
        T5Config,
        T5ForConditionalGeneration,
    )

    vocabulary = {word: number for number, word in enumerate(["<pad>", "</s>", "<unk>", *WORDS])}
    vocabulary |= {letter: len(vocabulary) + n for n, letter in enumerate("bcdefghijklmnopqrstuvwxyz")}
    words = Tokenizer(models.WordLevel(vocabulary, "<unk>"))
    words.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer = PreTrainedTokenizerFast(
        tokenizer_object=words, pad_token="<pad>", eos_token="</s>", unk_token="<unk>"
    )
    shared = {"vocab_size": len(vocabulary), "eos_token_id": 1, "pad_token_id": 0}
    torch.manual_seed(0)
    networks = {
        "t5": T5ForConditionalGeneration(
            T5Config(
                d_model=32, d_kv=8, d_ff=64, num_layers=1, num_heads=4, decoder_start_token_id=0, **shared
            )
        ),
        "causal": GPT2LMHeadModel(GPT2Config(n_embd=32, n_layer=1, n_head=4, bos_token_id=1, **shared)),
    }
    folder = tmp_path_factory.mktemp("tiny")
    for name, network in networks.items():
        network.save_pretrained(folder / name)
        tokenizer.save_pretrained(folder / name)
    return folder


@pytest.fixture
def project(_own_folders, tiny_weights, write_rows):
    """The task `colours`, and the models `t5` and `causal`, each also as -ft and -lora."""
    for folder in ("tasks", "models"):
        Path(folder).mkdir()
    Path("tasks/colours.yaml").write_text(TASK)
    write_rows("tasks/train.jsonl", range(40))
    write_rows("tasks/test.jsonl", range(100, 120))
    write_rows("tasks/sample.jsonl", range(200, 204))
    for name in ("t5", "causal"):
        Path(f"models/{name}.yaml").write_text(f"weights: {tiny_weights / name}\ndtype: float32")
        Path(f"models/{name}-ft.yaml").write_text(f"extends: {name}\ntuning: {{method: full}}")
        Path(f"models/{name}-lora.yaml").write_text(f"extends: {name}\ntuning: {{method: lora}}")


@pytest.fixture
def train(cli, project):
    """Train on `colours`, and give the records of the results."""

    def run(model, *options, task="colours", **recipe):
        sets = [word for key, value in recipe.items() for word in ("--set", f"recipe.{key}={value}")]
        return cli("train", "--task", task, "--model", model, "--json", *options, *sets).json["trained"]

    return run


@pytest.fixture
def evaluate(cli, project, tmp_path_factory):
    """Evaluate on `colours`, and give the run's record."""

    def run(model, *options, task="colours"):
        out = tmp_path_factory.mktemp("run")
        cli("eval", "--task", task, "--model", model, "--out", out, *options)
        return json.loads((out / "run.json").read_text())

    return run
