"""Folds, and scored rows that a model was trained on."""

from pathlib import Path

import pytest

from toolkit.data.examples import load_dataset
from toolkit.specs.lookup import load_task
from toolkit.training.record import read_record


@pytest.fixture
def folded(project, write_rows):
    """Ten folds of three rows. The first row is also the last."""
    write_rows("tasks/test.jsonl", [*range(100, 129), 100])
    Path("tasks/folded.yaml").write_text("extends: colours\ndata: {folds: 10}")


def test_ten_folds_train_and_score_in_one_command_each(folded, train, evaluate):
    records = train("t5-lora", "--out", "folds", task="folded", max_steps=1)
    run = evaluate("t5-lora", task="folded")

    assert [record["fold"] for record in records] == list(range(1, 11))
    assert [record["identity"] for record in run["training"]] == [record["identity"] for record in records]
    assert run["overlap"]["rows"] == 2
    assert evaluate("folds", task="folded")["training"] == run["training"]
    examples = load_dataset(load_task("folded")).examples
    assert set(read_record(Path("folds/fold-5")).example_keys) == {e.key for e in examples if e.fold != 5}


def test_one_folds_weights_contaminate_the_other_folds(folded, train, evaluate):
    train("t5-lora", "--fold", 5, "--out", "fifth", task="folded", max_steps=1)

    assert evaluate("fifth", "--fold", 5, task="folded")["overlap"] == {"rows": 0, "contaminated": False}
    assert evaluate("fifth", task="folded")["overlap"] == {"rows": 27, "contaminated": True}


@pytest.mark.parametrize(("shared", "contaminated"), [(0, False), (1, False), (8, True)])
def test_a_few_shared_rows_are_counted_and_more_contaminate(
    train, evaluate, write_rows, shared, contaminated
):
    write_rows("tasks/train.jsonl", range(80, 100 + shared))
    train("t5-lora", max_steps=1)

    assert evaluate("t5-lora")["overlap"] == {"rows": shared, "contaminated": contaminated}


def test_only_the_pinned_training_rows_may_share_any(train, evaluate, write_rows):
    write_rows("tasks/train.jsonl", range(80, 103))
    pin = load_dataset(load_task("colours"), "train").fingerprint
    pinned = f"extends: colours\ndata: {{splits: {{train: {{path: train.jsonl, fingerprint: '{pin}'}}}}}}"
    Path("tasks/pinned.yaml").write_text(pinned)
    train("t5-lora", task="pinned", max_steps=1)
    assert evaluate("t5-lora", task="pinned")["overlap"] == {"rows": 3, "contaminated": False}

    write_rows("tasks/train.jsonl", range(80, 101))
    train("t5-lora", task="pinned", max_steps=1)
    assert evaluate("t5-lora", task="pinned")["overlap"] == {"rows": 1, "contaminated": True}


def test_scoring_the_training_split_is_contaminated(train, evaluate):
    train("t5-lora", max_steps=1)

    assert evaluate("t5-lora", "--split", "train")["overlap"] == {"rows": 40, "contaminated": True}
